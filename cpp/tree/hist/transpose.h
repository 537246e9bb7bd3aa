// Turns columns of codes into rows.
#pragma once

#include <cstdint>

#include "base/isa.h"
#include "base/span.h"

namespace hornbeam {

// out[i * columns.size() + j] = columns[j][i]. The number of columns is a power of two.
HORNBEAM_KERNEL(template <class Code>
                void transpose(Span<const Code* const> columns, size_t rows, Code* out))

// out[i] = numbers[i] * radix + digits[i]. `out` may be `numbers`.
HORNBEAM_KERNEL(template <class Code> void append_digits(Span<const Code> numbers,
                                                         const Code* digits, Code radix, Code* out))

}  // namespace hornbeam
