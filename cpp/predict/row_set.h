// A set of the rows of a tile, one bit for each.
#pragma once

#include "base/simd.h"

HORNBEAM_BEGIN_KERNELS

template <size_t kSize>
struct RowSet {
  static constexpr size_t kRows = kSize;
  static constexpr size_t kPartBytes = kRows / 8 < kVectorBytes ? kRows / 8 : kVectorBytes;
  static constexpr size_t kParts = kRows / 8 / kPartBytes;
  using Part = Vec<uint64_t, kPartBytes / 8>;

  // operation(part, ...) of the sets' parts, for each part.
  template <class Operation, class... Sets>
  [[gnu::always_inline]] static RowSet of(const Operation& operation, const Sets&... sets) {
    RowSet result;
#pragma GCC unroll 4
    for (size_t i = 0; i < kParts; ++i) result.parts[i] = operation(sets.parts[i]...);
    return result;
  }

  RowSet operator&(const RowSet& other) const {
    return of([&](Part a, Part b) { return a & b; }, *this, other);
  }
  RowSet operator|(const RowSet& other) const {
    return of([&](Part a, Part b) { return a | b; }, *this, other);
  }
  RowSet operator^(const RowSet& other) const {
    return of([&](Part a, Part b) { return a ^ b; }, *this, other);
  }
  RowSet operator~() const {
    return of([&](Part a) { return ~a; }, *this);
  }
  // Part by part: a copy of the whole would go through narrower registers.
  void assign(const RowSet& other) {
#pragma GCC unroll 4
    for (size_t i = 0; i < kParts; ++i) parts[i] = other.parts[i];
  }
  void add(const RowSet& other) { assign(*this | other); }
  void clear() { assign(RowSet{}); }

  uint8_t* bytes() { return reinterpret_cast<uint8_t*>(parts); }
  void add_row(size_t row) { bytes()[row / 8] |= 1U << row % 8; }
  bool is_empty() const {
    uint64_t any = 0;
    for (const Part& part : parts) {
      for (size_t lane = 0; lane < kPartBytes / 8; ++lane) any |= part[lane];
    }
    return any == 0;
  }

  Part parts[kParts];
};

// Bit i is set where lane i of a comparison's result is true. Unlike lane_bits, it takes bytes.
template <class Mask>
inline uint32_t true_lanes(Mask mask) {
  if constexpr (sizeof(mask[0]) > 1) {
    return lane_bits(mask);
  } else {
#ifdef HORNBEAM_AVX2
    return _mm256_movemask_epi8(reinterpret_cast<__m256i>(mask));
#elif defined(__x86_64__)
    return _mm_movemask_epi8(reinterpret_cast<__m128i>(mask));
#else
    // The product gathers the lowest bits of eight bytes in the highest byte.
    const auto halves = reinterpret_cast<Vec<uint64_t>>(mask & 1) * 0x0102040810204080 >> 56;
    return halves[0] | halves[1] << 8;
#endif
  }
}

// Sets the first `rows` bits by a comparison of vectors of values, which it reads in runs of 32.
template <class Set, class T, class Comparison>
inline void select_rows(Set& set, const T* values, size_t rows, const Comparison& comparison) {
  for (size_t row = 0; row < rows; row += 32) {
    uint32_t word = 0;
#pragma GCC unroll 16
    for (size_t k = 0; k < 32; k += kLanes<T>) {
      word |= true_lanes(comparison(load<Vec<T>>(values + row + k))) << k;
    }
    std::memcpy(set.bytes() + row / 8, &word, sizeof word);
  }
}

HORNBEAM_END_KERNELS
