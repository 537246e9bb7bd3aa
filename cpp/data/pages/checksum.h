// A checksum that is faster than copying the bytes, since each page is checked at every reading.
#pragma once

#include <cstdint>

#include "base/isa.h"
#include "base/span.h"

namespace hornbeam {

// It guards against damage, not against forgery. Any change to a single word changes it.
HORNBEAM_KERNEL(uint64_t checksum(Span<const uint8_t> bytes))

}  // namespace hornbeam
