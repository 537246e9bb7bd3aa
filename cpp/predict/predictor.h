// A compiled forest, which chooses the fastest way to predict for each batch.
#pragma once

#include "predict/flat_forest.h"

namespace hornbeam {

// It keeps no reference to the forest, and may be used by many threads at once.
class Predictor {
 public:
  Predictor(const Forest& forest, size_t first_round, size_t end_round)
      : flat_(forest, first_round, end_round) {}

  // Adds each row's leaves to its margins, in the order of the trees.
  void add_to(Team& team, const FeatureSource& source, Planes<double> margins) const;
  // Sets leaves[row * trees + tree] to the number of the node that the row ends in.
  void find_leaves(Team& team, const FeatureSource& source, Span<float> leaves) const;

  // About the nanoseconds that add_to takes on one thread.
  size_t work(const FeatureSource& source) const;
  const FlatForest& flat() const { return flat_; }

 private:
  FlatForest flat_;
};

}  // namespace hornbeam
