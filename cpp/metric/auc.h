// The area under the ROC curve ("auc") or the precision-recall curve ("aucpr").
#pragma once

#include "metric/metric.h"

namespace hornbeam {

// Tied scores are joined by a straight line in true and false positives. Classes are each taken
// against the rest, and weighted by prevalence; several columns of labels count equally. With
// queries it is the mean of theirs. It is NaN without both a positive and a negative.
Metric make_auc(const MetricSetup& setup);

}  // namespace hornbeam
