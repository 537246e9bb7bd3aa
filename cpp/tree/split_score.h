// Leaf weights and split gains. Each formula works on numbers and on vectors of them.
//
// A leaf whose rows sum to gradient G and hessian H takes the weight w that minimises
//   G w + (H + lambda) w^2 / 2 + alpha |w|,   with |w| <= max_step,
// and scores twice the loss that this removes: G^2 / (H + lambda) in the plain case. Then
//   gain = score(left) + score(right) - score(parent).
#pragma once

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
inline V weight_size(Sums<V> sums, const Penalty<Real>& penalty) {
  const V size = max(abs(sums.gradient) - penalty.alpha, V{}) / (sums.hessian + penalty.lambda);
  return penalty.max_step > 0 ? min(size, splat<V>(penalty.max_step)) : size;
}

inline double leaf_weight(Sums<double> sums, const Penalty<double>& penalty) {
  if (sums.hessian <= 0) return 0;
  return sums.gradient > 0 ? -weight_size(sums, penalty) : weight_size(sums, penalty);
}

template <class V, class Real>
inline V leaf_score(Sums<V> sums, const Penalty<Real>& penalty) {
  const V size = weight_size(sums, penalty);
  return size * (2 * (abs(sums.gradient) - penalty.alpha) - (sums.hessian + penalty.lambda) * size);
}

// Orders one node's splits as their gains do. It is 0 where a child is too light, and is the same
// for a split and its mirror image.
//
// With a = H_left + lambda and b = H_right + lambda, whose sum is the same for every split,
//   G_left^2 / a + G_right^2 / b = (G^2 + (G_left b - G_right a)^2 / (a b)) / (a + b).
// The plain case ranks by the last term alone. That takes one division, and a large parent score
// cannot swamp it.
template <bool kPlain, class V, class Real>
inline V split_merit(Sums<V> left, Sums<V> right, const Penalty<Real>& penalty) {
  V merit;
  if constexpr (kPlain) {
    const V a = left.hessian + penalty.lambda;
    const V b = right.hessian + penalty.lambda;
    const V contrast = left.gradient * b - right.gradient * a;
    merit = contrast * contrast / (a * b);
  } else {
    merit = leaf_score(left, penalty) + leaf_score(right, penalty);
  }
  return min(left.hessian, right.hessian) >= penalty.min_hessian ? merit : V{};
}

// One split's merit, to the same bits as a scan of cells in this precision gives.
template <class Real>
inline double merit_in(WholeSums left, WholeSums right, const Penalty<double>& wide) {
  const Penalty<Real> penalty = wide.as<Real>();
  const Sums<Real> a{static_cast<Real>(left.hessian), static_cast<Real>(left.gradient)};
  const Sums<Real> b{static_cast<Real>(right.hessian), static_cast<Real>(right.gradient)};
  return wide.is_plain() ? split_merit<true>(a, b, penalty) : split_merit<false>(a, b, penalty);
}

// A gain within rounding error of the scores counts as 0, so the least gain has no units.
inline double split_gain(Sums<double> left, Sums<double> right, const Penalty<double>& penalty) {
  const Sums<double> parent{left.hessian + right.hessian, left.gradient + right.gradient};
  const auto score = [&](Sums<double> sums) {
    return sums.hessian > 0 ? leaf_score(sums, penalty) : 0;
  };
  const double children = score(left) + score(right);
  const double gain = children - score(parent);
  return gain > 1e-14 * children ? gain : 0;
}

HORNBEAM_END_KERNELS
