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

// The least value of each bin.
std::vector<double> choose_bin_starts(const Summary& summary, size_t bins) {
  const std::vector<SummaryEntry>& entries = summary.entries();
  const auto rank = [&](size_t i) {
    if (i == entries.size()) return summary.total_weight();
    return (entries[i].min_rank + entries[i].max_rank_before()) / 2;
  };
  HeavyValues ahead = find_heavy(summary, bins);
  std::vector<double> starts;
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

// Whether two fractions differ only by the rounding of arithmetic, as 0.1 + 0.2 and 0.3 do. A split
// there would fit noise, and need a float64 model. The gap must be negligible beside both the
// values and the feature's range, and no more than rounding leaves: a few units in the last place,
// or what remains after subtracting numbers of everyday size.
bool same_but_for_rounding(double low, double high, double spread) {
  const bool whole = std::floor(low) == low && std::floor(high) == high;
  const double gap = high - low;
  return !whole && gap <= 1e-9 * std::min(std::abs(high), spread) &&
         gap <= std::max(0x1p-50 * std::abs(high), 1e-10);
}

// A threshold above `low` and at most `high`. Where it can, it is one that float32 expresses.
double cut_between(double low, double high) {
  const auto narrow = static_cast<float>(high);
  const auto below = static_cast<float>(low);
  // Between two numbers under its normal range, float32 would move the cut a long way.
  const bool precise = narrow == high || std::isnormal(narrow) || std::isnormal(below);
  return precise && below < narrow && std::isfinite(narrow) ? widen_threshold(narrow) : high;
}

}  // namespace

Cuts choose_cuts(const FeatureSketch& sketch, size_t max_bin) {
  // Missing values need a code too. One bin fewer keeps the codes in one byte, and always in two.
  const bool free_a_byte_code =
      max_bin == 256 && sketch.has_missing && sketch.summary.entries().size() > max_bin;
  const size_t bins = free_a_byte_code ? 255 : std::min<size_t>(max_bin, 65535);

  const std::vector<double> starts = choose_bin_starts(sketch.summary, bins);
  Cuts cuts;
  for (size_t bin = 1; bin < starts.size(); ++bin) {
    if (same_but_for_rounding(starts[bin - 1], starts[bin], starts.back() - starts[0])) continue;
    cuts.push_back(cut_between(starts[bin - 1], starts[bin]));
  }
  return cuts;
}

}  // namespace hornbeam
