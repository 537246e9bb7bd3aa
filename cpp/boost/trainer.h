// One round of boosting: gradients, then trees, then margins.
#pragma once

#include <memory>
#include <vector>

#include "boost/gradient_sampling.h"
#include "boost/row_gradients.h"
#include "data/feature_source.h"
#include "tree/grower.h"
#include "tree/make_finder.h"

namespace hornbeam {

// The base margins that suit these rows.
std::vector<double> estimate_base_margins(const Params& params, const Targets& targets);

struct Round {
  size_t number;
  double eta;
  // The user's own derivatives, if any, in place of the objective's.
  Planes<const double> gradients{};
  Planes<const double> hessians{};
};

class Trainer {
 public:
  // `margins` are the rows' margins under the model so far, and each round updates them. They, the
  // matrix and the targets must outlive the trainer.
  // Without labels, every round needs the user's derivatives.
  Trainer(const Params& params, const TrainingRows& rows, const Targets& targets,
          Planes<double> margins, Constraints constraints = {});

  // The round's trees, ordered by output. After an exception, the margins and the trainer are
  // unusable.
  std::vector<Tree> grow_round(const Round& round, int threads);

 private:
  void compute_gradients(Team& team, const Round& round);
  // A tree for some outputs, which start at `first`.
  Tree grow(Team& team, const Round& round, Span<const Gradients> outputs, size_t first,
            Random random);
  void check_weights_allow_learning(const Gradients& gradients, bool no_splits) const;

  Params params_;
  Constraints constraints_;
  TrainingRows rows_;
  Targets targets_;
  Planes<double> margins_;
  std::vector<double> margins_before_;  // For the line searches of parallel trees.
  std::vector<uint32_t> row_numbers_;   // Among all the workers' rows, for sampling.
  std::unique_ptr<Objective> objective_;
  RowGradients gradients_;
  GradientSampling sampling_;
  std::unique_ptr<Finder> finder_;
  bool labels_checked_ = false;
  bool weights_checked_ = false;
};

}  // namespace hornbeam
