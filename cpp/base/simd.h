// The compiler's vector types at the width of the instruction set being compiled, with shims for
// the few operations that have no operator.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "base/isa.h"
#include "base/span.h"

HORNBEAM_BEGIN_KERNELS

#ifdef HORNBEAM_AVX2
constexpr size_t kVectorBytes = 32;
#else
constexpr size_t kVectorBytes = 16;
#endif

template <class T>
constexpr size_t kLanes = kVectorBytes / sizeof(T);

template <class T, size_t N>
struct VectorOf {
  using Type [[gnu::vector_size(N * sizeof(T))]] = T;
};
template <class T, size_t N = kLanes<T>>
using Vec = typename VectorOf<T, N>::Type;

template <class V>
using LaneOf = std::decay_t<decltype(std::declval<V>()[0])>;
template <class V>
constexpr size_t kLanesOf = sizeof(V) / sizeof(LaneOf<V>);

// Reads the first `count` lanes, and zeroes the rest.
template <class V>
inline V load(const void* from, size_t count = kLanesOf<V>) {
  V vector{};
  std::memcpy(&vector, from, count * sizeof(LaneOf<V>));
  return vector;
}

template <class V>
inline void store(void* to, V vector, size_t count = kLanesOf<V>) {
  std::memcpy(to, &vector, count * sizeof(LaneOf<V>));
}

// Calls body(i, count) for each vector of `size` items. Only the last may be partial.
template <size_t kCount, class Body>
[[gnu::flatten]] inline void for_each_vector(size_t size, const Body& body) {
  size_t i = 0;
  for (; i + kCount <= size; i += kCount) body(i, kCount);
  if (i < size) body(i, size - i);
}

// A V, vector or scalar, that holds `value` throughout.
template <class V, class T>
inline V splat(T value) {
  return value - V{};
}

template <class V>
inline V min(V a, V b) {
  return a < b ? a : b;
}
template <class V>
inline V max(V a, V b) {
  return a > b ? a : b;
}
template <class V>
inline V abs(V a) {
  return max(a, -a);
}

template <class V>
inline LaneOf<V> largest_lane(V vector) {
  LaneOf<V> largest = vector[0];
  for (size_t lane = 1; lane < kLanesOf<V>; ++lane) largest = max(largest, LaneOf<V>{vector[lane]});
  return largest;
}

// Bit i is set where lane i of a comparison's result is true.
template <class Mask>
inline unsigned lane_bits(Mask mask) {
#ifdef __x86_64__
  constexpr size_t kLaneBytes = sizeof(mask[0]);
  if constexpr (kLaneBytes == 2) {
    return _mm_movemask_epi8(_mm_packs_epi16(reinterpret_cast<__m128i>(mask), __m128i{}));
  } else if constexpr (sizeof mask == 16 && kLaneBytes == 4) {
    return _mm_movemask_ps(reinterpret_cast<__m128>(mask));
  } else if constexpr (sizeof mask == 16) {
    return _mm_movemask_pd(reinterpret_cast<__m128d>(mask));
  } else if constexpr (kLaneBytes == 4) {
    return _mm256_movemask_ps(reinterpret_cast<__m256>(mask));
  } else {
    return _mm256_movemask_pd(reinterpret_cast<__m256d>(mask));
  }
#else
  unsigned bits = 0;
  for (size_t lane = 0; lane < kLanesOf<Mask>; ++lane) bits |= mask[lane] & (1U << lane);
  return bits;
#endif
}

// Byte i of the result is byte order[i] of `bytes`. SSE2 has no such instruction.
#if defined(HORNBEAM_AVX2) || defined(__aarch64__)
#define HORNBEAM_HAS_BYTE_SHUFFLE
template <class V>
inline V shuffle_bytes(V bytes, Vec<uint8_t, 16> order) {
#ifdef __aarch64__
  return reinterpret_cast<V>(
      vqtbl1q_u8(reinterpret_cast<uint8x16_t>(bytes), reinterpret_cast<uint8x16_t>(order)));
#else
  return reinterpret_cast<V>(
      _mm_shuffle_epi8(reinterpret_cast<__m128i>(bytes), reinterpret_cast<__m128i>(order)));
#endif
}
#endif

// The first or second half of the lanes.
template <int kHalf>
inline Vec<double> to_doubles(Vec<int32_t> wholes) {
#ifdef HORNBEAM_AVX2
  return _mm256_cvtepi32_pd(_mm256_extracti128_si256(reinterpret_cast<__m256i>(wholes), kHalf));
#else
  return __builtin_convertvector(__builtin_shufflevector(wholes, wholes, 2 * kHalf, 2 * kHalf + 1),
                                 Vec<double>);
#endif
}

template <class Order, class V, size_t... kLane>
inline V shuffle_lanes(V a, V b, std::index_sequence<kLane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, Order::source(kLane)...);
}

// Lane i of the result is lane Order::source(i) of a followed by b.
template <class Order, class V>
inline V shuffle(V a, V b) {
  return shuffle_lanes<Order>(a, b, std::make_index_sequence<kLanesOf<V>>());
}

// Picks one member of each pair. The pairs come out in the order that takes one instruction: no
// lane crosses a 16-byte boundary.
template <class V, size_t kMember>
struct Unzip {
  static constexpr size_t source(size_t lane) {
    constexpr size_t kPairs = 8 / sizeof(LaneOf<V>);
    const size_t run = lane / kPairs;
    return run % 2 * kLanesOf<V> + 2 * (run / 2 * kPairs + lane % kPairs) + kMember;
  }
};

// Pairs up the lanes of two vectors, and picks the first or second half of the pairs.
template <class V, size_t kHalf>
struct Zip {
  static constexpr size_t source(size_t lane) {
    return lane % 2 * kLanesOf<V> + (kHalf * kLanesOf<V> + lane) / 2;
  }
};

HORNBEAM_END_KERNELS
