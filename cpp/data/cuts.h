// Chooses a feature's cuts: the thresholds between its bins.
#pragma once

#include <vector>

#include "data/sketch.h"

namespace hornbeam {

// Ascending. A value's bin is the number of cuts that it is not below.
using Cuts = std::vector<double>;

// The summary size that `max_bin` bins call for.
constexpr size_t summary_size(size_t max_bin) { return 8 * std::max<size_t>(max_bin, 256); }

// The least value of each bin. With at most `max_bin` distinct values, each gets a bin. Otherwise a
// value that would fill a bin gets one to itself, and the others share the rest equally by weight.
std::vector<double> choose_bin_starts(const FeatureSketch& sketch, size_t max_bin);

// The thresholds between those bins.
Cuts choose_cuts(const FeatureSketch& sketch, size_t max_bin);

}  // namespace hornbeam
