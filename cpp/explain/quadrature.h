// Gauss-Legendre quadrature on [0, 1].
#pragma once

#include <cmath>
#include <vector>

#include "base/span.h"

namespace hornbeam {

// The sum of weights[q] * f(points[q]) is the integral of f, if f is a polynomial whose degree is
// below twice the size.
struct Quadrature {
  // Each point is a root of the Legendre polynomial P_size, found by Newton's method.
  explicit Quadrature(size_t size) {
    const auto n = static_cast<double>(size);
    for (size_t q = 0; q < size; ++q) {
      double x = std::cos(M_PI * (static_cast<double>(q) + 0.75) / (n + 0.5));
      double slope = 1;
      for (int step = 0; step < 8; ++step) {
        double lower = 0;
        double value = 1;
        for (size_t degree = 1; degree <= size; ++degree) {
          const auto k = static_cast<double>(degree);
          lower = std::exchange(value, ((2 * k - 1) * x * value - (k - 1) * lower) / k);
        }
        slope = n * (x * value - lower) / (x * x - 1);
        x -= value / slope;
      }
      points.push_back((1 - x) / 2);
      weights.push_back(1 / ((1 - x * x) * slope * slope));
    }
  }

  size_t size() const { return points.size(); }

  std::vector<double> points;
  std::vector<double> weights;
};

}  // namespace hornbeam
