#include "tree/hist/transpose.h"

#include <algorithm>
#include <array>

#include "base/simd.h"

HORNBEAM_BEGIN_KERNELS
namespace {

// The codes in 16 bytes, which no single shuffle can leave.
template <class Code>
constexpr size_t kSide = 16 / sizeof(Code);

// Zip, within each 16 bytes.
template <class Code, size_t kHalf>
struct ZipInside {
  static constexpr size_t source(size_t lane) {
    const size_t inside = lane % kSide<Code>;
    return lane % 2 * kLanes<Code> + lane - inside + (kHalf * kSide<Code> + inside) / 2;
  }
};

// Zipping the two halves of the columns rotates the bits of each item's (column, row) address by
// one place, so repeating it moves the column's bits to the end.
template <class Code, size_t kColumns>
void transpose_group(const Code* const* from, size_t rows, size_t width, Code* out) {
  std::array<const Code*, kColumns> columns;
  std::copy_n(from, kColumns, columns.begin());
  for (size_t row = 0; row < rows; row += kLanes<Code>) {
    std::array<Vec<Code>, kColumns> block;
#pragma GCC unroll 16
    for (size_t j = 0; j < kColumns; ++j) block[j] = load<Vec<Code>>(columns[j] + row);
#pragma GCC unroll 4
    for (size_t step = 1; step < kColumns; step *= 2) {
      const std::array<Vec<Code>, kColumns> old = block;
#pragma GCC unroll 8
      for (size_t j = 0; j < kColumns / 2; ++j) {
        block[2 * j] = shuffle<ZipInside<Code, 0>>(old[j], old[j + kColumns / 2]);
        block[2 * j + 1] = shuffle<ZipInside<Code, 1>>(old[j], old[j + kColumns / 2]);
      }
    }
#pragma GCC unroll 16
    for (size_t j = 0; j < kColumns; ++j) {
      Code* to = out + (row + j * kSide<Code> / kColumns) * width;
      const auto words = reinterpret_cast<Vec<uint64_t>>(block[j]);
      store(to, __builtin_shufflevector(words, words, 0, 1));
      if constexpr (kVectorBytes == 32)
        store(to + kSide<Code> * width, __builtin_shufflevector(words, words, 2, 3));
    }
  }
}

template <class Code, size_t kColumns>
void transpose_groups(Span<const Code* const> columns, size_t rows, Code* out) {
  if constexpr (kColumns > 1) {
    if (columns.size() < kColumns) return transpose_groups<Code, kColumns / 2>(columns, rows, out);
  }
  for (size_t j = 0; j < columns.size(); j += kColumns) {
    transpose_group<Code, kColumns>(&columns[j], rows, columns.size(), out + j);
  }
}

}  // namespace

template <class Code>
void transpose(Span<const Code* const> columns, size_t rows, Code* out) {
  const size_t whole = rows / kLanes<Code> * kLanes<Code>;
  transpose_groups<Code, kSide<Code>>(columns, whole, out);
  for (size_t j = 0; j < columns.size(); ++j) {
    for (size_t i = whole; i < rows; ++i) out[i * columns.size() + j] = columns[j][i];
  }
}

template <class Code>
void append_digits(Span<const Code> numbers, const Code* digits, Code radix, Code* out) {
  // No byte's product overflows, so two are multiplied as one.
  using Pairs = Vec<uint16_t>;
  for_each_vector<kLanes<Code>>(numbers.size(), [=](size_t i, size_t count) {
    const auto high = reinterpret_cast<Pairs>(load<Vec<Code>>(&numbers[i], count));
    const auto shifted = reinterpret_cast<Vec<Code>>(high * uint16_t{radix});
    store(out + i, shifted + load<Vec<Code>>(digits + i, count), count);
  });
}

template void append_digits(Span<const uint8_t>, const uint8_t*, uint8_t, uint8_t*);
template void append_digits(Span<const uint16_t>, const uint16_t*, uint16_t, uint16_t*);
template void transpose(Span<const uint8_t* const>, size_t, uint8_t*);
template void transpose(Span<const uint16_t* const>, size_t, uint16_t*);

HORNBEAM_END_KERNELS
