// First and second derivatives of the loss with respect to a row's margin.
#pragma once

#include "base/span.h"

namespace hornbeam {

// The hessian comes first because it is never negative: as the low half of a packed histogram
// cell, it never borrows from the gradient.
struct Gradient {
  float hessian;
  float gradient;
};

// In the user's units.
struct GradientSum {
  double hessian = 0;
  double gradient = 0;

  GradientSum operator+(GradientSum other) const {
    return {hessian + other.hessian, gradient + other.gradient};
  }
};

// What one tree is fitted to. The true derivatives are `rows` times `unit`, which is a pair of
// powers of two that keeps any scale of labels and weights within float32's range.
struct Gradients {
  Span<const Gradient> rows;
  GradientSum unit;
  Gradient largest;  // The greatest magnitudes in `rows`.
  Span<const double> weights;
  double largest_weight;
};

}  // namespace hornbeam
