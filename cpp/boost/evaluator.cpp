#include "boost/evaluator.h"

#include "base/error.h"

namespace hornbeam {

void compute_scores(Team& team, const Objective& objective, Planes<const double> margins,
                    Planes<double> scores) {
  team.for_each_block(margins.rows, 2048, [&](size_t first, size_t count, size_t /*thread*/) {
    for (size_t k = 0; k < margins.outputs && scores.data != margins.data; ++k) {
      std::copy_n(&margins[k][first], count, &scores[k][first]);
    }
    objective.to_scores(scores.slice(first, count));
  });
}

Evaluator::Evaluator(const Params& params, const Targets& targets,
                     const std::vector<std::string>& metrics)
    : objective_(make_objective(params)),
      rows_(targets.rows()),
      scores_(objective_->outputs() * rows_) {
  if (targets.columns > 1 && targets.columns != objective_->outputs() &&
      params.objective != "survival:aft") {
    fail("There are ", targets.columns, " columns of labels for ", objective_->outputs(),
         " outputs.");
  }
  objective_->check(targets);
  for (const std::string& name : metrics) {
    metrics_.push_back(make_metric(name, params, targets, objective_->outputs()));
  }
}

std::vector<double> Evaluator::evaluate(Planes<const double> margins, int threads) {
  if (margins.rows != rows_ || margins.outputs != objective_->outputs()) {
    fail("The labels and margins do not have one shape.");
  }
  const Planes<double> scores{scores_.data(), margins.outputs, rows_, rows_};
  std::vector<double> values;
  Team::run(threads_for(12 * scores_.size(), threads), [&](Team& team) {
    compute_scores(team, *objective_, margins, scores);
    for (const Metric& metric : metrics_) values.push_back(metric(team, scores));
  });
  return values;
}

}  // namespace hornbeam
