#include "data/cuts.h"

#include <cmath>

#include "base/numbers.h"
#include "data/threshold.h"

namespace hornbeam {
namespace {

// The values that get a bin each: those that outweigh an equal share of what the rest leave.
struct HeavyValues {
  double least_weight = kInfinity;
  size_t count = 0;
  double weight = 0;
};

HeavyValues find_heavy(const Summary& summary, size_t bins) {
  HeavyValues heavy;
  while (true) {
    HeavyValues more{(summary.total_weight() - heavy.weight) /
                     static_cast<double>(bins - heavy.count)};
    for (const SummaryEntry& entry : summary.entries()) {
      if (entry.weight < more.least_weight) continue;
      ++more.count;
      more.weight += entry.weight;
    }
    if (more.count <= heavy.count || more.count >= bins) return heavy;
    heavy = more;
  }
}

std::vector<double> divide(const Summary& summary, size_t bins) {
  const std::vector<SummaryEntry>& entries = summary.entries();
  const auto rank = [&](size_t i) {
    if (i == entries.size()) return summary.total_weight();
    return (entries[i].min_rank + entries[i].max_rank_before()) / 2;
  };
  HeavyValues ahead = entries.size() > bins ? find_heavy(summary, bins) : HeavyValues{};
  std::vector<double> starts;
  starts.reserve(std::min(entries.size(), bins));
  double bin_end = 0;
  for (size_t i = 0; i < entries.size() && starts.size() < bins; ++i) {
    const size_t unused = bins - starts.size();
    const bool heavy = entries[i].weight >= ahead.least_weight;
    const bool full = (rank(i) + rank(i + 1)) / 2 >= bin_end && unused > ahead.count;
    if (i > 0 && !heavy && !full && entries.size() - i > unused) continue;
    starts.push_back(entries[i].value);
    if (heavy) {
      --ahead.count;
      ahead.weight -= entries[i].weight;
      bin_end = rank(i);
    } else {
      const size_t light_bins = std::max(unused, ahead.count + 1) - ahead.count;
      const double light_weight = summary.total_weight() - rank(i) - ahead.weight;
      bin_end = rank(i) + light_weight / static_cast<double>(light_bins);
    }
  }
  return starts;
}

}  // namespace

std::vector<double> choose_bin_starts(const FeatureSketch& sketch, size_t max_bin) {
  // Missing values need a code too. One bin fewer keeps the codes in one byte, and always in two.
  const bool free_a_byte_code =
      max_bin == 256 && sketch.has_missing && sketch.summary.entries().size() > max_bin;
  return divide(sketch.summary, free_a_byte_code ? 255 : std::min<size_t>(max_bin, 65535));
}

Cuts choose_cuts(const FeatureSketch& sketch, size_t max_bin) {
  const std::vector<double> starts = choose_bin_starts(sketch, max_bin);
  Cuts cuts;
  cuts.reserve(starts.empty() ? 0 : starts.size() - 1);
  for (size_t bin = 1; bin < starts.size(); ++bin) {
    if (same_but_for_rounding(starts[bin - 1], starts[bin], starts.back() - starts[0])) continue;
    cuts.push_back(threshold_between(starts[bin - 1], starts[bin], starts[bin]));
  }
  return cuts;
}

}  // namespace hornbeam
