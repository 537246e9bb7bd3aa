// Sends a node's rows to its children.
#pragma once

#include "base/isa.h"
#include "base/span.h"

namespace hornbeam {

struct RouteRule {
  uint16_t bin;        // Codes up to this go left,
  uint16_t also_left;  // and so does this one.
};

// Moves the rows that go left to the front, keeps the order on each side, and returns their count.
// `rows` ascend, and index `codes`. `spare` has room for 8 more than them.
HORNBEAM_KERNEL(template <class Code> size_t route(Span<uint16_t> rows, const Code* codes,
                                                   RouteRule rule, uint16_t* spare))

}  // namespace hornbeam
