#include "objective/objective.h"

#include "base/error.h"
#include "objective/losses.h"

namespace hornbeam {

const std::vector<ObjectiveSpec>& objective_specs() {
  const auto squared = [](const Params& p) { return HORNBEAM_DISPATCH(make_squared_error)(p); };
  const auto logistic = [](const Params& p) { return HORNBEAM_DISPATCH(make_logistic)(p); };
  const auto softmax = [](const Params& p) { return HORNBEAM_DISPATCH(make_softmax)(p); };
  static const std::vector<ObjectiveSpec> specs = {
      {"reg:squarederror", squared, "rmse", "score"},
      {"reg:logistic", logistic, "rmse", "score"},
      {"binary:logistic", logistic, "logloss", "score"},
      {"binary:logitraw", logistic, "logloss", "margin"},
      {"multi:softprob", softmax, "mlogloss", "score"},
      {"multi:softmax", softmax, "mlogloss", "class"},
  };
  return specs;
}

std::unique_ptr<Objective> make_objective(const Params& params) {
  for (const ObjectiveSpec& spec : objective_specs()) {
    if (spec.name != params.objective) continue;
    std::unique_ptr<Objective> objective = spec.make(params);
    if (params.num_class > 1 && objective->outputs() == 1) {
      fail("num_class is ", params.num_class, ", but the objective ", params.objective,
           " has one output. Remove num_class, or use multi:softprob.");
    }
    return objective;
  }
  fail("Unknown objective '", params.objective, "'.");
}

// The second pass removes the rounding of the first, so the mean of a constant is that constant.
double mean_label(const Targets& targets) {
  double mean = 0;
  for (int pass = 0; pass < 2; ++pass) {
    double excess = 0;
    double weight = 0;
    for (size_t i = 0; i < targets.rows(); ++i) {
      excess += targets.weight(i) * (targets.labels[i] - mean);
      weight += targets.weight(i);
    }
    mean += excess / weight;
  }
  return mean;
}

void check_probability_labels(Span<const double> labels, const std::string& user) {
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] >= 0 && labels[i] <= 1) continue;
    fail(user, " needs labels from 0 to 1, but label[", i, "] is ", labels[i],
         ". Recode two classes as 0 and 1; for more, use multi:softprob.");
  }
}

}  // namespace hornbeam
