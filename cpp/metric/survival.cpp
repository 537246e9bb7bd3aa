#include "metric/survival.h"

#include <memory>

#include "objective/failure_time.h"
#include "objective/risk_sets.h"

namespace hornbeam {

Metric make_cox_metric(const MetricSetup& setup) {
  auto sets = std::make_shared<RiskSets>(setup.targets);
  std::vector<double> weights;
  for (const RiskSets::Row& row : sets->rows()) weights.push_back(row.is_event ? row.weight : 0);
  return [sets, weights](Team& team, Planes<const double> scores) {
    sets->update(team, scores.data);
    return mean_over_rows(team, {weights, weights}, [&](size_t first, size_t count, double* out) {
      for (size_t i = first; i < first + count; ++i)
        *out++ = std::log(sets->risks()[i] / sets->hazards()[i]);
    });
  };
}

Metric make_aft_metric(const MetricSetup& setup) {
  return [model = FailureTime(setup.params), logs = FailureTime::log_bounds(setup.targets),
          targets = setup.targets](Team& team, Planes<const double> scores) {
    return mean_over_rows(team, targets, [&](size_t first, size_t count, double* out) {
      for (size_t i = first; i < first + count; ++i) {
        const double lower = logs[i];
        const double upper = logs[targets.rows() + i];
        const double likelihood = model.fit(lower, upper, std::log(scores[0][i])).likelihood;
        *out++ = (lower == upper ? lower : 0) - std::log(std::max(likelihood, 1e-12));
      }
    });
  };
}

Metric make_interval_metric(const MetricSetup& setup) {
  return [targets = setup.targets](Team& team, Planes<const double> scores) {
    return mean_over_rows(team, targets, [&](size_t first, size_t count, double* out) {
      for (size_t i = first; i < first + count; ++i) {
        *out++ =
            targets.labels[i] <= scores[0][i] && scores[0][i] <= targets.planes()[1][i] ? 1 : 0;
      }
    });
  };
}

}  // namespace hornbeam
