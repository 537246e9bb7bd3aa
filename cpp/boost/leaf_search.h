// The leaf values of the steps other than Newton's.
#pragma once

#include "objective/objective.h"
#include "tree/leaf_values.h"

namespace hornbeam {

struct LineSearch {
  const Objective* objective;  // Null to take one Newton step, whatever the loss.
  size_t output;
  const Targets& targets;
  Span<const double> margins;
  const Gradients& gradients;
  Span<const float> factors;  // Empty, or what sampling multiplies each row's weight by.
  Penalty<double> penalty;
};

// Friedman's step: each leaf takes the constant that best fits its rows.
void search_line(Team& team, const LineSearch& search, Leaves& leaves);

// AdaBoost's step. Each leaf votes 1 or -1, and the tree weighs ln((1 - error) / error) / 2. The
// hessians are the rows' weights, and the gradients those times minus their classes.
void vote(Leaves& leaves);

}  // namespace hornbeam
