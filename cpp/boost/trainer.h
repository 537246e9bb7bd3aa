// One round of boosting: gradients, then trees, then margins.
#pragma once

#include <memory>
#include <vector>

#include "data/feature_source.h"
#include "model/forest.h"
#include "objective/objective.h"
#include "tree/finder.h"

namespace hornbeam {

// The base margins that suit these rows.
std::vector<double> estimate_base_margins(const Params& params, const Targets& targets);

class Trainer {
 public:
  // `margins` are the rows' margins under the model so far, and each round updates them. They, the
  // matrix and the targets must outlive the trainer. make_finder says what kind of matrix it is.
  Trainer(const Params& params, const FeatureSource& matrix, const Targets& targets,
          Planes<double> margins);

  // The trees of the given round, ordered by output. After an exception, the margins and the
  // trainer are unusable.
  std::vector<Tree> grow_round(size_t round, int threads);

 private:
  std::vector<Gradients> compute_gradients(Team& team);
  void check_weights_allow_learning(const Gradients& gradients, bool no_splits) const;

  Params params_;
  const FeatureSource& matrix_;
  std::vector<double> rebalanced_weights_;
  Targets targets_;
  Planes<double> margins_;
  std::unique_ptr<Objective> objective_;
  std::unique_ptr<Finder> finder_;
  Buffer<Gradient> gradients_;
  double label_scale_ = 1;
  double margin_unit_ = 1;
  double largest_weight_ = 1;
  bool weights_checked_ = false;
};

}  // namespace hornbeam
