// Grows one tree: decides which nodes to split and in what order.
#pragma once

#include "tree/constraints.h"
#include "tree/finder.h"
#include "tree/leaf_values.h"

namespace hornbeam {

struct GrowthTask {
  const Params& params;
  const Constraints& constraints;
  Span<const Gradients> outputs;  // One, unless the leaves are vectors.
  Sampler sampler;
  LeafRule leaves;
  // Where training saw no missing value, whether one goes where 0 does or to the heavier child.
  bool missing_follows_zero;
  // The new tree's leaves are added to these.
  Planes<double> margins;
};

Tree grow_tree(Team& team, Finder& finder, GrowthTask task);

}  // namespace hornbeam
