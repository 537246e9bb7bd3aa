#include "objective/objective.h"

#include "base/error.h"
#include "base/isa.h"

namespace hornbeam {

// Declares the function that losses/name.cpp defines for each instruction set, and one that
// chooses among them.
#define HORNBEAM_LOSS(name)                                              \
  HORNBEAM_KERNEL(std::unique_ptr<Objective> make_##name(const Params&)) \
  static std::unique_ptr<Objective> name(const Params& params) {         \
    return HORNBEAM_DISPATCH(make_##name)(params);                       \
  }

HORNBEAM_LOSS(squared_error)
HORNBEAM_LOSS(squared_log_error)
HORNBEAM_LOSS(pseudo_huber)
HORNBEAM_LOSS(huber)
HORNBEAM_LOSS(absolute_error)
HORNBEAM_LOSS(quantile)
HORNBEAM_LOSS(expectile)
HORNBEAM_LOSS(logistic)
HORNBEAM_LOSS(exponential)
HORNBEAM_LOSS(hinge)
HORNBEAM_LOSS(softmax)
HORNBEAM_LOSS(tweedie)
HORNBEAM_LOSS(cox)
HORNBEAM_LOSS(aft)
HORNBEAM_LOSS(lambda_rank)

const std::vector<ObjectiveSpec>& objective_specs() {
  static const std::vector<std::string> weighted{"scale_pos_weight"};
  static const std::vector<std::string> ranked{
      "lambdarank_pair_method", "lambdarank_num_pair_per_sample", "lambdarank_normalization",
      "lambdarank_score_normalization", "ndcg_exp_gain"};
  // clang-format off
  static const std::vector<ObjectiveSpec> specs = {
    {"reg:squarederror", squared_error, "rmse", "score", "number", "reg_loss_param", weighted},
    {"reg:squaredlogerror", squared_log_error, "rmsle", "score", "number", "", {}},
    {"reg:pseudohubererror", pseudo_huber, "mphe", "score", "number", "pseudo_huber_param",
     {"huber_slope"}},
    {"reg:huber", huber, "mae", "score", "number", "", {"huber_alpha"}},
    {"reg:absoluteerror", absolute_error, "mae", "score", "number", "", {}},
    {"reg:quantileerror", quantile, "quantile", "score", "one", "quantile_loss_param",
     {"quantile_alpha"}},
    {"reg:expectileerror", expectile, "expectile", "score", "one", "expectile_loss_param",
     {"expectile_alpha"}},
    {"reg:logistic", logistic, "rmse", "score", "number", "reg_loss_param", weighted},
    {"binary:logistic", logistic, "logloss", "score", "number", "reg_loss_param", weighted},
    {"binary:logitraw", logistic, "logloss", "margin", "number", "reg_loss_param", weighted},
    {"binary:exponential", exponential, "logloss", "score", "number", "", weighted},
    {"binary:hinge", hinge, "error", "score", "number", "", weighted},
    {"multi:softprob", softmax, "mlogloss", "score", "class", "softmax_multiclass_param",
     {"num_class"}},
    {"multi:softmax", softmax, "mlogloss", "class", "class", "softmax_multiclass_param",
     {"num_class"}},
    {"count:poisson", tweedie, "poisson-nloglik", "score", "number", "poisson_regression_param",
     {"max_delta_step"}},
    {"reg:gamma", tweedie, "gamma-deviance", "score", "number", "reg_loss_param", weighted},
    {"reg:tweedie", tweedie, "tweedie-nloglik", "score", "number", "tweedie_regression_param",
     {"tweedie_variance_power"}},
    {"survival:cox", cox, "cox-nloglik", "score", "one", "", {}},
    {"survival:aft", aft, "aft-nloglik", "score", "bounds", "aft_loss_param",
     {"aft_loss_distribution", "aft_loss_distribution_scale"}},
    {"rank:pairwise", lambda_rank, "ndcg", "score", "grade", "lambdarank_param", ranked},
    {"rank:ndcg", lambda_rank, "ndcg", "score", "grade", "lambdarank_param", ranked},
    {"rank:map", lambda_rank, "map", "score", "grade", "lambdarank_param", ranked},
  };
  // clang-format on
  return specs;
}

std::unique_ptr<Objective> make_objective(const Params& params) {
  for (const ObjectiveSpec& spec : objective_specs()) {
    if (spec.name == params.objective) return spec.make(params);
  }
  fail("Unknown objective '", params.objective, "'.");
}

std::vector<double> Objective::estimate_base_margins(const Targets& targets) const {
  std::vector<double> margins(outputs());
  for (size_t k = 0; k < margins.size(); ++k) margins[k] = best_constant(targets.column(k), k);
  return margins;
}

// The second pass removes the rounding of the first, so the mean of a constant is that constant.
double mean_label(const Targets& targets) {
  double mean = 0;
  for (int pass = 0; pass < 2; ++pass) {
    const std::vector<double> sums = sum_over_rows(targets, 2, [&](size_t i, double* out) {
      out[0] += targets.weight(i) * (targets.labels[i] - mean);
      out[1] += targets.weight(i);
    });
    mean += sums[0] / sums[1];
  }
  return mean;
}

}  // namespace hornbeam
