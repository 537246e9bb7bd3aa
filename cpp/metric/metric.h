// A measure of how well scores fit labels, found by name in the table in metric.cpp.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/team.h"
#include "data/targets.h"

namespace hornbeam {

using Metric = std::function<double(Team&, Planes<const double> scores)>;

std::vector<std::string> metric_names();

// The metric over these rows, for a model with `outputs` outputs. Throws if it suits neither them
// nor the labels. `name` may carry an argument, as in "error@0.7".
Metric make_metric(const std::string& name, const Targets& targets, size_t outputs);

}  // namespace hornbeam
