// The per-row terms of the metrics that are weighted means.
#pragma once

#include "base/isa.h"
#include "base/span.h"

namespace hornbeam {

struct ScoredRows {
  Span<const double> labels;
  Planes<const double> scores;
  double argument;  // The threshold, slope, level or power, for a loss that has one.
};

using RowLosses = void (*)(ScoredRows rows, double* losses);

HORNBEAM_KERNEL(void squared_errors(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void absolute_errors(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void squared_log_errors(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void relative_errors(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void pseudo_huber_losses(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void pinball_losses(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void expectile_losses(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void poisson_losses(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void gamma_losses(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void gamma_deviances(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void tweedie_losses(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void log_losses(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void binary_errors(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void class_log_losses(ScoredRows rows, double* losses))
HORNBEAM_KERNEL(void class_errors(ScoredRows rows, double* losses))

}  // namespace hornbeam
