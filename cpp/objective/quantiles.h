// Weighted quantiles, for the losses whose best constant is one.
#pragma once

#include <vector>

#include "data/targets.h"

namespace hornbeam {

struct Weighted {
  double value;
  double weight;
};

// The least value that, with those below it, has this share of the weight. Reorders the items.
double weighted_quantile(Span<Weighted> items, double share);

// The same, of all the workers' items.
double weighted_quantile(const Communicator& peers, Span<Weighted> items, double share);

// Alone and without weights, it interpolates between the two nearest labels, as NumPy does.
double label_quantile(const Targets& targets, double share);

// The median, plus the mean distance from it, each capped at `delta`: a step towards the constant
// with the least Huber loss (Friedman, 2001).
double huber_step(Span<Weighted> items, double delta);

}  // namespace hornbeam
