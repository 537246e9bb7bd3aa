// Leaf weights and split gains. Each formula works on numbers and on vectors of them.
//
// A leaf whose rows sum to gradient G and hessian H takes the weight w that minimises
//   G w + (H + lambda) w^2 / 2 + alpha |w|,   with w within its bounds,
// and scores twice the loss that this removes: G^2 / (H + lambda) in the plain case. Then
//   gain = score(left) + score(right) - score(parent).
#pragma once

#include <algorithm>

#include "base/simd.h"
#include "tree/cell.h"
#include "tree/penalty.h"

HORNBEAM_BEGIN_KERNELS

template <class V>
struct Sums {
  V hessian;
  V gradient;
};

template <class V, class Real>
inline V weight_of(Sums<V> sums, const Penalty<Real>& penalty) {
  const V size = max(abs(sums.gradient) - penalty.alpha, V{}) / (sums.hessian + penalty.lambda);
  return min(max(sums.gradient > 0 ? -size : size, splat<V>(penalty.lower)),
             splat<V>(penalty.upper));
}

inline double leaf_weight(Sums<double> sums, const Penalty<double>& penalty) {
  return sums.hessian > 0 ? weight_of(sums, penalty)
                          : std::clamp(0.0, penalty.lower, penalty.upper);
}

template <class V, class Real>
inline V score_at(V weight, Sums<V> sums, const Penalty<Real>& penalty) {
  return -weight * (2 * sums.gradient + (sums.hessian + penalty.lambda) * weight) -
         2 * penalty.alpha * abs(weight);
}

inline double leaf_score(Sums<double> sums, const Penalty<double>& penalty) {
  return score_at(leaf_weight(sums, penalty), sums, penalty);
}

// Orders one node's splits as their gains do. It is 0 where a child is too light, or where the
// weights go against the `direction` of a monotone constraint.
//
// With a = H_left + lambda and b = H_right + lambda, whose sum is the same for every split,
//   G_left^2 / a + G_right^2 / b = (G^2 + (G_left b - G_right a)^2 / (a b)) / (a + b).
// The plain case ranks by the last term alone. That takes one division, and a large parent score
// cannot swamp it.
template <bool kPlain, class V, class Real>
inline V split_merit(Sums<V> left, Sums<V> right, const Penalty<Real>& penalty, int direction) {
  V merit;
  if constexpr (kPlain) {
    const V a = left.hessian + penalty.lambda;
    const V b = right.hessian + penalty.lambda;
    const V contrast = left.gradient * b - right.gradient * a;
    merit = contrast * contrast / (a * b);
  } else {
    const V a = weight_of(left, penalty);
    const V b = weight_of(right, penalty);
    merit = (score_at(a, left, penalty) + score_at(b, right, penalty)) + penalty.lift;
    merit = (b - a) * static_cast<Real>(direction) >= 0 ? merit : V{};
  }
  return min(left.hessian, right.hessian) >= penalty.min_hessian ? merit : V{};
}

// One split's merit, to the same bits as a scan of cells in this precision gives.
template <bool kPlain, class Real>
inline Real merit_of(WholeSums left, WholeSums right, const Penalty<Real>& penalty, int direction) {
  if (std::min(left.rows, right.rows) < penalty.min_rows) return 0;
  const Sums<Real> a{static_cast<Real>(left.hessian), static_cast<Real>(left.gradient)};
  const Sums<Real> b{static_cast<Real>(right.hessian), static_cast<Real>(right.gradient)};
  return split_merit<kPlain>(a, b, penalty, direction);
}

template <class Real>
inline double merit_in(WholeSums left, WholeSums right, const Penalty<double>& wide,
                       int direction) {
  return wide.is_plain() ? merit_of<true>(left, right, wide.as<Real>(), direction)
                         : merit_of<false>(left, right, wide.as<Real>(), direction);
}

// A gain within rounding error of the scores counts as 0, so the least gain has no units.
inline double split_gain(Sums<double> left, Sums<double> right, const Penalty<double>& penalty) {
  const Sums<double> parent{left.hessian + right.hessian, left.gradient + right.gradient};
  const double children = leaf_score(left, penalty) + leaf_score(right, penalty);
  const double gain = children - leaf_score(parent, penalty);
  return gain > 1e-14 * std::abs(children) ? gain : 0;
}

HORNBEAM_END_KERNELS
