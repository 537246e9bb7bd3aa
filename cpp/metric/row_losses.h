// The per-row terms of the metrics that are weighted means.
#pragma once

#include "base/isa.h"
#include "base/span.h"

namespace hornbeam {

struct ScoredRows {
  Span<const double> labels;
  Planes<const double> scores;
  double threshold;  // A binary score above it predicts 1.
};

using RowLosses = void (*)(ScoredRows rows, double* losses);

HORNBEAM_KERNEL(void squared_errors(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void absolute_errors(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void log_losses(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void binary_errors(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void class_log_losses(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void class_errors(ScoredRows rows, double* losses))

}  // namespace hornbeam
