// A measure of how well scores fit labels, found by name in the table in metric.cpp.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "data/targets.h"
#include "params/params.h"

namespace hornbeam {

using Metric = std::function<double(Team&, Planes<const double> scores)>;

struct MetricSetup {
  const Params& params;
  const Targets& targets;  // They outlive the metric.
  size_t outputs;
  std::string name;
  double argument;  // What follows the @, or else the metric's default.
  bool has_minus;   // Whether the name ends in "-".
};

// Each metric's name, and whether higher is better.
std::map<std::string, bool> metric_directions();

// The metric over these rows, for a model with `outputs` outputs. Throws if it suits neither them
// nor the labels. `name` may carry an argument, as in "error@0.7".
Metric make_metric(const std::string& name, const Params& params, const Targets& targets,
                   size_t outputs);

}  // namespace hornbeam
