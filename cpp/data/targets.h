// What is known about each row beside its features.
#pragma once

#include "base/span.h"

namespace hornbeam {

// Labels are finite. Weights are finite, non-negative and not all 0; without any, each row has 1.
struct Targets {
  Span<const double> labels;
  Span<const double> weights;

  size_t rows() const { return labels.size(); }
  double weight(size_t row) const { return weights.empty() ? 1 : weights[row]; }
};

}  // namespace hornbeam
