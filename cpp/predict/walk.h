// Prediction by walking from the root to a leaf, eight walks abreast and without branches.
#pragma once

#include "predict/flat_forest.h"

namespace hornbeam {

// Adds each row's leaves to its margins, in the order of the trees.
void walk_to_margins(Team& team, const FlatForest& forest, const FeatureSource& source,
                     Planes<double> margins);

// The same for one row of a block, whose margin for output k is margins[k * stride].
template <class T>
void walk_row(const FlatForest& forest, const T* row, double* margins, size_t stride);

// Sets leaves[row * trees + tree] to the number of the node that the row ends in.
void walk_to_leaves(Team& team, const FlatForest& forest, const FeatureSource& source,
                    float* leaves);

}  // namespace hornbeam
