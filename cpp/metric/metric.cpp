#include "metric/metric.h"

#include <cmath>
#include <locale>

#include "base/error.h"
#include "base/numbers.h"
#include "metric/auc.h"
#include "metric/ranking.h"
#include "metric/row_losses.h"
#include "metric/survival.h"

namespace hornbeam {
namespace {

// The labels that a metric takes.
enum Labels : uint8_t {
  kAny,
  kAboveMinusOne,
  kNotNegative,
  kPositive,
  kNotZero,
  kProbabilities,
  kClasses,
  kTwoOrMoreClasses,
  kSingle,
  kBounds
};

struct MetricSpec {
  std::string name;
  Labels labels;
  std::function<Metric(const MetricSetup&)> make;
  bool higher_is_better = false;
  double argument = kNaN;  // The default. NaN if it takes none.
};

// The weighted mean of some loss over the rows, and then over the outputs.
std::function<Metric(const MetricSetup&)> mean_of(RowLosses losses, bool root = false,
                                                  std::vector<double> Params::* alphas = nullptr) {
  return [=](const MetricSetup& setup) -> Metric {
    const size_t parts = setup.params.num_class > 1 ? 1 : setup.outputs;
    std::vector<double> arguments(parts,
                                  setup.name == "mphe" ? setup.params.huber_slope : setup.argument);
    if (alphas != nullptr) arguments = setup.params.*alphas;
    if (arguments.size() == 1) arguments.resize(parts, arguments[0]);
    if (arguments.size() != parts)
      fail("The metric ", setup.name, " needs ", setup.name,
           "_alpha, with a value for each output.");
    return [=, targets = setup.targets](Team& team, Planes<const double> scores) {
      double sum = 0;
      for (size_t k = 0; k < parts; ++k) {
        const Planes<const double> own{scores[k].data(), scores.outputs - k, scores.rows,
                                       scores.stride};
        sum += mean_over_rows(team, targets, [&](size_t first, size_t count, double* out) {
          losses({targets.planes()[k].slice(first, count), own.slice(first, count), arguments[k]},
                 out);
        });
      }
      const double mean = sum / static_cast<double>(parts);
      return root ? std::sqrt(mean) : mean;
    };
  };
}

// The term ln(y!) needs no scores, so it is summed once.
Metric poisson(const MetricSetup& setup) {
  const Targets& targets = setup.targets;
  double constant = 0;
  Team::run(1, [&](Team& team) {
    for (size_t k = 0; k < targets.columns; ++k) {
      constant += mean_over_rows(team, targets, [&](size_t first, size_t count, double* out) {
        int sign = 0;
        for (size_t i = 0; i < count; ++i)
          out[i] = lgamma_r(targets.planes()[k][first + i] + 1, &sign);
      });
    }
  });
  return [rest = mean_of(HORNBEAM_DISPATCH(poisson_losses))(setup),
          mean = constant / static_cast<double>(targets.columns)](
             Team& team, Planes<const double> scores) { return mean + rest(team, scores); };
}

std::vector<MetricSpec> metric_specs(const Params& params) {
  const auto ranking = HORNBEAM_DISPATCH(make_ranking_metric);
  // As in XGBoost, a ranking metric counts as many ranks as the loss pairs.
  const double ranks = params.lambdarank_pair_method == "topk"
                           ? static_cast<double>(params.lambdarank_num_pair_per_sample)
                           : kInfinity;
  // clang-format off
  return {
    {"rmse", kAny, mean_of(HORNBEAM_DISPATCH(squared_errors), true)},
    {"rmsle", kAboveMinusOne, mean_of(HORNBEAM_DISPATCH(squared_log_errors), true)},
    {"mae", kAny, mean_of(HORNBEAM_DISPATCH(absolute_errors))},
    {"mape", kNotZero, mean_of(HORNBEAM_DISPATCH(relative_errors))},
    {"mphe", kAny, mean_of(HORNBEAM_DISPATCH(pseudo_huber_losses))},
    {"quantile", kAny, mean_of(HORNBEAM_DISPATCH(pinball_losses), false, &Params::quantile_alpha)},
    {"expectile", kAny,
     mean_of(HORNBEAM_DISPATCH(expectile_losses), false, &Params::expectile_alpha)},
    {"logloss", kProbabilities, mean_of(HORNBEAM_DISPATCH(log_losses))},
    {"error", kProbabilities, mean_of(HORNBEAM_DISPATCH(binary_errors)), false, 0.5},
    {"mlogloss", kClasses, mean_of(HORNBEAM_DISPATCH(class_log_losses))},
    {"merror", kClasses, mean_of(HORNBEAM_DISPATCH(class_errors))},
    {"poisson-nloglik", kNotNegative, poisson},
    {"gamma-nloglik", kPositive, mean_of(HORNBEAM_DISPATCH(gamma_losses))},
    {"gamma-deviance", kPositive, mean_of(HORNBEAM_DISPATCH(gamma_deviances))},
    {"tweedie-nloglik", kNotNegative, mean_of(HORNBEAM_DISPATCH(tweedie_losses)), false,
     params.tweedie_variance_power},
    {"cox-nloglik", kSingle, make_cox_metric},
    {"aft-nloglik", kBounds, make_aft_metric},
    {"interval-regression-accuracy", kBounds, make_interval_metric, true},
    {"auc", kTwoOrMoreClasses, make_auc, true},
    {"aucpr", kTwoOrMoreClasses, make_auc, true},
    {"ndcg", kSingle, ranking, true, ranks},
    {"map", kSingle, ranking, true, ranks},
    {"pre", kSingle, ranking, true, ranks},
  };
  // clang-format on
}

void check_task(Labels labels, const MetricSetup& setup) {
  const std::string user = "The metric " + setup.name;
  const Targets& targets = setup.targets;
  const bool has_classes = setup.params.num_class > 1;
  if (!has_classes && labels == kClasses) {
    fail(user, " needs a multi: objective. Otherwise use ", setup.name.substr(1), ".");
  }
  if (has_classes && labels != kClasses && labels != kTwoOrMoreClasses) {
    fail(user, " needs one output, but the model has ", setup.outputs,
         ". Use mlogloss, merror or auc.");
  }
  if ((labels == kBounds) != (setup.params.objective == "survival:aft")) {
    fail(user, " does not suit the objective ", setup.params.objective, ".");
  }
  if (labels == kSingle && setup.outputs > 1)
    fail(user, " needs one output, but the model has ", setup.outputs, ".");
  if (labels == kAboveMinusOne)
    check_labels(targets, user, "above -1", [](double y) { return y > -1; });
  if (labels == kNotNegative)
    check_labels(targets, user, "of 0 or more", [](double y) { return y >= 0; });
  if (labels == kPositive) check_labels(targets, user, "above 0", [](double y) { return y > 0; });
  if (labels == kNotZero)
    check_labels(targets, user, "other than 0", [](double y) { return y != 0; });
  const bool is_graded = setup.name == "auc" && targets.has_queries();
  if (labels == kProbabilities || (labels == kTwoOrMoreClasses && !has_classes && !is_graded)) {
    check_probability_labels(targets, user);
  }
}

}  // namespace

std::map<std::string, bool> metric_directions() {
  std::map<std::string, bool> directions;
  for (const MetricSpec& spec : metric_specs({})) directions[spec.name] = spec.higher_is_better;
  return directions;
}

Metric make_metric(const std::string& name, const Params& params, const Targets& targets,
                   size_t outputs) {
  const bool has_minus = !name.empty() && name.back() == '-';
  const std::string plain = name.substr(0, name.size() - (has_minus ? 1 : 0));
  for (const MetricSpec& spec : metric_specs(params)) {
    if (spec.name != plain.substr(0, plain.find('@'))) continue;
    MetricSetup setup{params, targets, outputs, spec.name, spec.argument, has_minus};
    bool is_valid = !has_minus || spec.name == "ndcg" || spec.name == "map";
    if (plain != spec.name) {
      std::istringstream text(plain.substr(spec.name.size() + 1));
      text.imbue(std::locale::classic());
      is_valid = is_valid && !std::isnan(spec.argument) && text >> setup.argument && text.eof();
    }
    if (spec.name == "tweedie-nloglik")
      is_valid = is_valid && setup.argument >= 1 && setup.argument < 2;
    if (!is_valid) {
      fail("Unknown metric '", name, "'. Did you mean '", spec.name,
           spec.name == "error" ? "@0.5" : "", "'?");
    }
    check_task(spec.labels, setup);
    return spec.make(setup);
  }
  fail("Unknown metric '", name, "'.");
}

}  // namespace hornbeam
