// exp and log on vectors. They use only +, -, * and /, so every CPU gives the same bits.
#pragma once

#include <array>
#include <cmath>
#include <limits>

#include "base/simd.h"

HORNBEAM_BEGIN_KERNELS

// Horner's rule on the even and odd powers side by side, which halves the latency.
template <class V, class T, size_t N>
inline V polynomial(V x, const std::array<T, N>& coefficients) {
  static_assert(N % 2 == 0);
  const V square = x * x;
  V even = splat<V>(coefficients[N - 2]);
  V odd = splat<V>(coefficients[N - 1]);
#pragma GCC unroll 8
  for (size_t i = N - 2; i > 0; i -= 2) {
    even = even * square + coefficients[i - 2];
    odd = odd * square + coefficients[i - 1];
  }
  return even + odd * x;
}

// e^x for x <= 0, within a few units in the last place. It never falls below the smallest normal
// number. With x = k ln 2 + r and |r| <= (ln 2) / 2, it is 2^k times the Taylor series of e^r.
template <class V>
inline V exp_of_negative(V x) {
  using T = LaneOf<V>;
  constexpr bool kSingle = sizeof(T) == 4;
  using Bits = Vec<std::conditional_t<kSingle, uint32_t, uint64_t>, kLanesOf<V>>;
  constexpr int kMantissa = std::numeric_limits<T>::digits - 1;
  constexpr T kRounder = T{1.5} * (uint64_t{1} << kMantissa);
  constexpr auto kSeries = [] {
    std::array<T, kSingle ? 8 : 14> series{1};
    for (size_t i = 1; i < series.size(); ++i) series[i] = series[i - 1] / static_cast<T>(i);
    return series;
  }();

  x = max(x, splat<V>(T{kSingle ? -86 : -707}));
  const V shifted = x * static_cast<T>(1.4426950408889634) + kRounder;
  const V k = shifted - kRounder;
  // ln 2 in two parts, the first short enough that its product with k is exact.
  const V r = (x - k * T{0.693359375}) + k * static_cast<T>(2.1219444005469058e-4);
  const auto exponent = reinterpret_cast<Bits>(shifted) << kMantissa;
  return reinterpret_cast<V>(reinterpret_cast<Bits>(polynomial(r, kSeries)) + exponent);
}

// e^x, up to e^700.
inline Vec<double> exp(Vec<double> x) { return exp_of_negative(min(x, splat<Vec<double>>(700.0))); }

template <class V>
inline V sqrt(V x) {
  for (size_t lane = 0; lane < kLanesOf<V>; ++lane) x[lane] = std::sqrt(x[lane]);
  return x;
}

// The lesser of sigmoid(x) and 1 - sigmoid(x), which keeps its precision however small it is.
template <class V>
inline V lesser_probability(V x) {
  const V odds = exp_of_negative(-abs(x));
  return odds / (1 + odds);
}

template <class V>
inline V sigmoid(V x) {
  const V lesser = lesser_probability(x);
  return x > 0 ? 1 - lesser : lesser;
}

// ln x for normal x > 0. With x = 2^k m and m within a factor sqrt 2 of 1, it is
// k ln 2 + 2 artanh(s), where s = (m - 1) / (m + 1).
inline Vec<double> log(Vec<double> x) {
  using Bits = Vec<uint64_t>;
  constexpr uint64_t kOne = 0x3ff0000000000000;
  constexpr uint64_t kRootHalf = 0x3fe6a09e667f3bcd;
  constexpr uint64_t kTwoTo52 = 0x4330000000000000;
  constexpr auto kSeries = [] {
    std::array<double, 10> series{};
    for (size_t i = 0; i < series.size(); ++i) series[i] = 2 / static_cast<double>(2 * i + 1);
    return series;
  }();

  const Bits bits = reinterpret_cast<Bits>(x);
  const Bits biased_k = (bits + (kOne - kRootHalf)) >> 52;
  const auto m = reinterpret_cast<Vec<double>>(bits - (biased_k << 52) + kOne);
  const auto k = reinterpret_cast<Vec<double>>(biased_k | kTwoTo52) - (0x1p52 + 1023);
  const Vec<double> s = (m - 1) / (m + 1);
  return k * 0.6931471805599453 + s * polynomial(s * s, kSeries);
}

// ln(1 + x). The second term restores what adding 1 rounded away.
inline Vec<double> log1p(Vec<double> x) {
  const Vec<double> sum = 1 + x;
  return log(sum) + (x - (sum - 1)) / sum;
}

HORNBEAM_END_KERNELS
