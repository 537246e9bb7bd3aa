// Small exact operations on floating-point numbers.
#pragma once

#include <cmath>
#include <cstring>
#include <limits>

namespace hornbeam {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

template <class To, class From>
To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// The largest power of two that is at most x, or 1 for 0. Scaling by it rounds nothing.
inline double power_of_two_below(double x) { return x > 0 ? std::ldexp(1.0, std::ilogb(x)) : 1; }

// Rounds to float32's 24 significant bits, but keeps float64's range (Veltkamp's splitting).
inline double round_to_24_bits(double x) {
  const double spread = x * (0x1p29 + 1);
  return spread - (spread - x);
}

}  // namespace hornbeam
