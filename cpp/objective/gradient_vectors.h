// Moves float32 vectors between a loss's formula and the arrays of rows.
#pragma once

#include <algorithm>

#include "base/simd.h"
#include "objective/gradient.h"

HORNBEAM_BEGIN_KERNELS

using Floats = Vec<float>;
using Doubles = Vec<double>;

// Keeps a saturated probability from leaving a leaf without weight.
constexpr float kLeastHessian = 1e-16F;

inline Floats load_narrowed(const double* from, size_t count) {
  Vec<double, kLanes<float>> wide{};
  std::memcpy(&wide, from, count * sizeof(double));
  return __builtin_convertvector(wide, Floats);
}

inline void store_gradients(Gradient* out, Floats hessian, Floats gradient, size_t count) {
  constexpr size_t kHalf = kLanes<float> / 2;
  store(out, shuffle<Zip<Floats, 0>>(hessian, gradient), 2 * std::min(count, kHalf));
  if (count > kHalf) {
    store(out + kHalf, shuffle<Zip<Floats, 1>>(hessian, gradient), 2 * (count - kHalf));
  }
}

HORNBEAM_END_KERNELS
