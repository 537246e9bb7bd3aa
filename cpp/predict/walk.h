// Prediction by walking from the root to a leaf, many walks abreast and without branches.
#pragma once

#include "predict/flat_forest.h"

namespace hornbeam {

// Adds each row's leaves to its margins, in the order of the trees.
void walk_to_margins(Team& team, const FlatForest& forest, const FeatureSource& source,
                     Planes<double> margins);

// The same for one row of floats or doubles, which has a value for every feature. It adds nothing,
// and returns false, if one that the trees use is infinite.
template <class T>
bool walk_row(const FlatForest& forest, const T* row, double* margins);

// Sets leaves[row * trees + tree] to the number of the node that the row ends in.
void walk_to_leaves(Team& team, const FlatForest& forest, const FeatureSource& source,
                    float* leaves);

}  // namespace hornbeam
