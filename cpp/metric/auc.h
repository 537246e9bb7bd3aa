// The area under the ROC curve.
#pragma once

#include "base/team.h"
#include "data/targets.h"

namespace hornbeam {

// The weighted chance that a positive row outscores a negative one, a tie counting half. With
// several classes, it is the mean of each against the rest, weighted by prevalence. NaN if the
// labels hold one class only.
double auc(Team& team, const Targets& targets, Planes<const double> scores);

}  // namespace hornbeam
