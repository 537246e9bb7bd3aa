// Thresholds are float64, and `x < threshold` goes left. XGBoost rounds x to float32 first. These
// functions translate between the two exactly, so that one comparison serves both precisions.
#pragma once

#include <cmath>
#include <limits>

namespace hornbeam {

// The threshold t for which x < t exactly when float32(x) < narrow. Rounding t gives `narrow` back.
inline double widen_threshold(float narrow) {
  if (!std::isfinite(narrow)) return narrow;
  const float previous = std::nextafter(narrow, -std::numeric_limits<float>::infinity());
  const double middle = (narrow + (std::isinf(previous) ? -0x1p128 : double{previous})) / 2;
  return static_cast<float>(middle) == narrow ? middle : std::nextafter(middle, double{narrow});
}

// The threshold to compare values of type T with: the least T that is not below `threshold`.
template <class T>
T threshold_for(double threshold) {
  const auto nearest = static_cast<T>(threshold);
  return nearest < threshold ? std::nextafter(nearest, std::numeric_limits<T>::infinity())
                             : nearest;
}

}  // namespace hornbeam
