// Grows one tree: decides which nodes to split and in what order, and sets the leaf values.
#pragma once

#include "model/forest.h"
#include "tree/finder.h"

namespace hornbeam {

struct GrowthTask {
  const Params& params;
  const Gradients& gradients;
  Sampler sampler;
  // The size of the labels. Leaves are rounded to float32 unless that would lose values this size.
  double label_scale;
  // Where training saw no missing value, whether one goes where 0 does or to the heavier child.
  bool missing_follows_zero;
  // The new tree's leaves are added to these.
  Span<double> margins;
};

Tree grow_tree(Team& team, Finder& finder, GrowthTask task);

}  // namespace hornbeam
