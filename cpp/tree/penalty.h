// The regularisation and limits that a node's splits are scored under.
#pragma once

#include "base/numbers.h"
#include "params/params.h"

namespace hornbeam {

// What keeps a search of histograms from picking the split that best fits the noise.
struct Restraint {
  size_t max_cuts = 0;    // For each feature. 0 means all.
  uint64_t cut_key = 0;   // The node's own, which draws them.
  double cat_prior = 0;   // A hessian that each category is taken to have at the node's mean.
  double cat_chance = 0;  // The score that a category is taken to reach by chance.

  // The same, for sums that count steps of these sizes.
  Restraint in_steps(double hessian, double gradient) const {
    return {max_cuts, cut_key, cat_prior / hessian, cat_chance / gradient * hessian / gradient};
  }
};

template <class Real>
struct Penalty {
  Real lambda;
  Real alpha;
  Real min_hessian;  // Of each child.
  // A child's weight stays between these, for max_delta_step and for monotone constraints.
  Real lower = -std::numeric_limits<Real>::infinity();
  Real upper = std::numeric_limits<Real>::infinity();
  // Added to merits. Where the bounds exclude 0 a score can be negative, but a merit must not be.
  Real lift = 0;
  const int8_t* directions = nullptr;  // By feature: 1 to rise, -1 to fall, or 0. May be null.
  int64_t min_rows = 0;                // Of each child.
  Restraint restraint{};

  // Whether a leaf's weight is just -G / (H + lambda).
  bool is_plain() const { return alpha == 0 && std::isinf(upper) && directions == nullptr; }
  int direction(size_t feature) const { return directions == nullptr ? 0 : directions[feature]; }

  template <class Other>
  Penalty<Other> as() const {
    const auto cast = [](Real x) { return static_cast<Other>(x); };
    return {cast(lambda), cast(alpha), cast(min_hessian), cast(lower),
            cast(upper),  cast(lift),  directions,        min_rows};
  }
};

inline Penalty<double> penalty_of(const Params& params) {
  const double step = params.max_delta_step > 0 ? params.max_delta_step : kInfinity;
  // A child always has a row, so a limit of 1 need not be counted.
  const int64_t rows = params.min_child_samples > 1 ? params.min_child_samples : 0;
  return {params.lambda, params.alpha, params.min_child_weight, -step, step, 0, nullptr, rows};
}

}  // namespace hornbeam
