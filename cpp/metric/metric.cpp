#include "metric/metric.h"

#include <array>
#include <cmath>
#include <locale>
#include <numeric>

#include "base/error.h"
#include "metric/auc.h"
#include "metric/row_losses.h"
#include "objective/objective.h"

namespace hornbeam {
namespace {

enum class Task : uint8_t { kRegression, kBinary, kMulticlass, kAnyClasses };

struct MetricSpec {
  std::string name;
  Task task;
  RowLosses losses;  // Null if the metric is not a mean over rows.
  bool root = false;
  bool takes_threshold = false;
};

std::vector<MetricSpec> metric_specs() {
  return {
      {"rmse", Task::kRegression, HORNBEAM_DISPATCH(squared_errors), true},
      {"mae", Task::kRegression, HORNBEAM_DISPATCH(absolute_errors)},
      {"logloss", Task::kBinary, HORNBEAM_DISPATCH(log_losses)},
      {"error", Task::kBinary, HORNBEAM_DISPATCH(binary_errors), false, true},
      {"mlogloss", Task::kMulticlass, HORNBEAM_DISPATCH(class_log_losses)},
      {"merror", Task::kMulticlass, HORNBEAM_DISPATCH(class_errors)},
      {"auc", Task::kAnyClasses, nullptr},
  };
}

// Sums in an order that neither the threads nor the instruction set change.
template <class Term>
double sum_of(size_t count, const Term& term) {
  std::array<double, 4> sums{};
  size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (size_t k = 0; k < 4; ++k) sums[k] += term(i + k);
  }
  for (; i < count; ++i) sums[0] += term(i);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

double total_loss(Team& team, RowLosses losses, double threshold, const Targets& targets,
                  Planes<const double> scores) {
  constexpr size_t kBlock = 2048;
  std::vector<double> sums(divide_up(targets.rows(), kBlock));
  team.for_each_block(targets.rows(), kBlock, [&](size_t first, size_t count, size_t /*thread*/) {
    std::array<double, kBlock> loss;
    losses({targets.labels.slice(first, count), scores.slice(first, count), threshold},
           loss.data());
    if (!targets.weights.empty()) {
      for (size_t i = 0; i < count; ++i) loss[i] *= targets.weights[first + i];
    }
    sums[first / kBlock] = sum_of(count, [&](size_t i) { return loss[i]; });
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void check_task(const MetricSpec& spec, const Targets& targets, size_t outputs) {
  if (outputs == 1 && spec.task == Task::kMulticlass) {
    fail("The metric ", spec.name, " needs a multi: objective. With one output, use ",
         spec.name.substr(1), ".");
  }
  if (outputs > 1 && (spec.task == Task::kRegression || spec.task == Task::kBinary)) {
    fail("The metric ", spec.name, " needs one output, but the model has ", outputs,
         ". Use mlogloss, merror or auc.");
  }
  if (outputs == 1 && spec.task != Task::kRegression) {
    check_probability_labels(targets.labels, "The metric " + spec.name);
  }
}

double parse_threshold(const MetricSpec& spec, const std::string& name) {
  if (name == spec.name) return 0.5;
  std::istringstream text(name.substr(spec.name.size() + 1));
  text.imbue(std::locale::classic());
  double threshold = 0;
  if (!spec.takes_threshold || !(text >> threshold) || !text.eof()) {
    fail("Unknown metric '", name, "'. Did you mean '", spec.name,
         spec.takes_threshold ? "@0.5" : "", "'?");
  }
  return threshold;
}

}  // namespace

std::vector<std::string> metric_names() {
  std::vector<std::string> names;
  for (const MetricSpec& spec : metric_specs()) names.push_back(spec.name);
  return names;
}

Metric make_metric(const std::string& name, const Targets& targets, size_t outputs) {
  for (const MetricSpec& spec : metric_specs()) {
    if (spec.name != name.substr(0, name.find('@'))) continue;
    const double threshold = parse_threshold(spec, name);
    check_task(spec, targets, outputs);
    if (spec.losses == nullptr) {
      return [=](Team& team, Planes<const double> scores) { return auc(team, targets, scores); };
    }
    const double weight = sum_of(targets.rows(), [&](size_t i) { return targets.weight(i); });
    return [=, losses = spec.losses, root = spec.root](Team& team, Planes<const double> scores) {
      const double mean = total_loss(team, losses, threshold, targets, scores) / weight;
      return root ? std::sqrt(mean) : mean;
    };
  }
  fail("Unknown metric '", name, "'.");
}

}  // namespace hornbeam
