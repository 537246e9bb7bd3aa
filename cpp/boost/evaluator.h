// Scores one evaluation set from its margins.
#pragma once

#include <string>
#include <vector>

#include "base/buffer.h"
#include "metric/metric.h"
#include "objective/objective.h"

namespace hornbeam {

// Turns margins into scores. `scores` may be `margins`.
void compute_scores(Team& team, const Objective& objective, Planes<const double> margins,
                    Planes<double> scores);

class Evaluator {
 public:
  // Throws if the labels suit neither the objective nor a metric. They must outlive the evaluator.
  Evaluator(const Params& params, const Targets& targets, const std::vector<std::string>& metrics);

  // One value for each metric.
  std::vector<double> evaluate(Planes<const double> margins, int threads);

 private:
  std::unique_ptr<Objective> objective_;
  size_t rows_;
  std::vector<Metric> metrics_;
  Buffer<double> scores_;
};

}  // namespace hornbeam
