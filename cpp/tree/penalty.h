// The regularisation that a split is scored under.
#pragma once

#include "params/params.h"

namespace hornbeam {

template <class Real>
struct Penalty {
  Real lambda;
  Real alpha;
  Real max_step;     // 0 means no limit.
  Real min_hessian;  // Of each child.

  // Whether a leaf's weight is just -G / (H + lambda).
  bool is_plain() const { return alpha == 0 && max_step == 0; }

  template <class Other>
  Penalty<Other> as() const {
    return {static_cast<Other>(lambda), static_cast<Other>(alpha), static_cast<Other>(max_step),
            static_cast<Other>(min_hessian)};
  }
};

inline Penalty<double> penalty_of(const Params& params) {
  return {params.lambda, params.alpha, params.max_delta_step, params.min_child_weight};
}

}  // namespace hornbeam
