// The accelerated failure time model: ln(time) = margin + scale * z, where z is normal, logistic or
// extreme-value noise. A row's time is known to lie between two bounds.
#pragma once

#include <cmath>

#include "base/error.h"
#include "base/numbers.h"
#include "data/targets.h"
#include "params/params.h"

namespace hornbeam {

class FailureTime {
 public:
  struct Fit {
    double likelihood;  // Of an exact time, the density of its logarithm.
    double gradient;    // These two are of -ln(likelihood), with respect to the margin.
    double hessian;
  };

  explicit FailureTime(const Params& params)
      : kind_(params.aft_loss_distribution[0]),
        inverse_scale_(1 / params.aft_loss_distribution_scale) {}

  // The logarithms of the lower bounds, then of the upper ones.
  static std::vector<double> log_bounds(const Targets& targets) {
    std::vector<double> logs(targets.labels.data(), targets.labels.data() + 2 * targets.rows());
    for (double& bound : logs) bound = std::log(bound);
    return logs;
  }

  static void check(const Targets& targets) {
    if (targets.columns != 2) fail("Survival times need label_lower_bound and label_upper_bound.");
    for (size_t i = 0; i < targets.rows(); ++i) {
      const double lower = targets.labels[i];
      const double upper = targets.planes()[1][i];
      if (lower >= 0 && lower <= upper && upper > 0 && std::isfinite(lower)) continue;
      fail(
          "Survival times need 0 <= label_lower_bound <= label_upper_bound, a finite lower bound "
          "and an upper one above 0, but row ",
          targets.peers->row_number(i), " has ", lower, " and ", upper, ".");
    }
  }

  Fit fit(double log_lower, double log_upper, double margin) const {
    const double low = (log_lower - margin) * inverse_scale_;
    if (log_lower == log_upper) return exact(low);
    const double high = (log_upper - margin) * inverse_scale_;
    const Point a = at(low);
    const Point b = at(high);
    // The smaller tails keep their precision.
    const double chance = low > 0 ? a.above - b.above : b.below - a.below;
    if (chance < 1e-200)
      return {chance, exact(low > 0 ? low : high).gradient, exact(low > 0 ? low : high).hessian};
    const double gradient = (b.density - a.density) / chance;
    const double curvature = (b.density * b.slope - a.density * a.slope) / chance;
    return {chance, gradient * inverse_scale_,
            (gradient * gradient - curvature) * inverse_scale_ * inverse_scale_};
  }

 private:
  struct Point {
    double density;
    double slope;  // These two are the first derivative of ln(density), and minus the second.
    double bend;
    double below = 0;
    double above = 0;
  };

  Point shape(double z) const {
    if (kind_ == 'n') return {0.3989422804014327 * std::exp(-z * z / 2), -z, 1};
    const double w = std::exp(std::min(z, 300.0));
    if (kind_ == 'e') return {w * std::exp(-w), 1 - w, w};
    const double above = 1 / (1 + w);
    return {w * above * above, 2 * above - 1, 2 * w * above * above, w * above, above};
  }

  Point at(double z) const {
    if (std::isinf(z)) return {0, 0, 0, z > 0 ? 1.0 : 0, z > 0 ? 0 : 1.0};
    Point point = shape(z);
    if (kind_ == 'n') {
      const double tail = std::erfc(std::abs(z) * 0.7071067811865476) / 2;
      point.below = z < 0 ? tail : 1 - tail;
      point.above = z < 0 ? 1 - tail : tail;
    } else if (kind_ == 'e') {
      point.above = point.density / std::max(point.bend, 1e-300);
      point.below = -std::expm1(-point.bend);
    }
    return point;
  }

  Fit exact(double z) const {
    const Point point = shape(z);
    return {point.density * inverse_scale_, point.slope * inverse_scale_,
            point.bend * inverse_scale_ * inverse_scale_};
  }

  char kind_;
  double inverse_scale_;
};

}  // namespace hornbeam
