// Thresholds are float64, and `x < threshold` goes left. XGBoost rounds x to float32 first. These
// functions translate between the two exactly, so that one comparison serves both precisions.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

namespace hornbeam {

// The threshold t for which x < t exactly when float32(x) < narrow. Rounding t gives `narrow` back.
// It steps through bit patterns, because model files need it for every split and nextafter is slow.
inline double widen_threshold(float narrow) {
  if (!std::isfinite(narrow)) return narrow;
  uint32_t bits = 0;
  std::memcpy(&bits, &narrow, sizeof(bits));
  if (bits == 0) bits = 0x80000000;  // Both zeros step down to the least negative number.
  // A step up, in the bits. A branch on the sign would often be mispredicted.
  const int64_t up = 1 - 2 * int64_t{bits >> 31};
  const auto previous_bits = static_cast<uint32_t>(bits - up);
  float previous = 0;
  std::memcpy(&previous, &previous_bits, sizeof(previous));
  double middle = (narrow + (std::isinf(previous) ? -0x1p128 : double{previous})) / 2;
  // A tie rounds to the even float, so an odd one's range starts just above the middle.
  uint64_t middle_bits = 0;
  std::memcpy(&middle_bits, &middle, sizeof(middle));
  middle_bits += up * (bits & 1);
  std::memcpy(&middle, &middle_bits, sizeof(middle));
  return middle;
}

// The threshold to compare values of type T with: the least T that is not below `threshold`.
template <class T>
T threshold_for(double threshold) {
  const auto nearest = static_cast<T>(threshold);
  return nearest < threshold ? std::nextafter(nearest, std::numeric_limits<T>::infinity())
                             : nearest;
}

// Whether two fractions differ only by the rounding of arithmetic, as 0.1 + 0.2 and 0.3 do. A split
// there would fit noise, and need a float64 model. The gap must be negligible beside both the
// values and the feature's range, and no more than rounding leaves: a few units in the last place,
// or what remains after subtracting numbers of everyday size.
inline bool same_but_for_rounding(double low, double high, double spread) {
  const bool whole = std::floor(low) == low && std::floor(high) == high;
  const double gap = high - low;
  return !whole && gap <= 1e-9 * std::min(std::abs(high), spread) &&
         gap <= std::max(0x1p-50 * std::abs(high), 1e-10);
}

// A threshold above `low` and at most `high`, as is `wanted`. It is the one that float32 expresses
// nearest to `wanted`, or else to `high`. Failing both, it is `wanted` itself.
inline double threshold_between(double low, double wanted, double high) {
  const auto below = static_cast<float>(low);
  for (const double target : {wanted, high}) {
    const auto narrow = static_cast<float>(target);
    // Between two numbers under its normal range, float32 would move the cut a long way.
    const bool precise = narrow == target || std::isnormal(narrow) || std::isnormal(below);
    if (precise && below < narrow && std::isfinite(narrow)) return widen_threshold(narrow);
  }
  return wanted;
}

}  // namespace hornbeam
