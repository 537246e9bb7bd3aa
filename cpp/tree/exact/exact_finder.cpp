#include "tree/exact/exact_finder.h"

#include "data/threshold.h"
#include "tree/route.h"

namespace hornbeam {
namespace {

// Where float32 can express them, these are XGBoost's thresholds.
double threshold_of(const ColumnCut& cut) {
  if (std::isnan(cut.high)) {
    const double beyond = cut.low + (std::abs(cut.low) + 1e-6);
    return std::isfinite(beyond) ? threshold_between(cut.low, beyond, beyond) : kInfinity;
  }
  const auto middle = [](double low, double high) { return low / 2 + high / 2; };
  const double narrow = middle(static_cast<float>(cut.low), static_cast<float>(cut.high));
  const bool narrow_fits = cut.low < narrow && narrow <= cut.high && std::abs(narrow) > 1e-30;
  const double wanted = narrow_fits ? narrow : middle(cut.low, cut.high);
  return threshold_between(cut.low, wanted > cut.low ? wanted : cut.high, cut.high);
}

}  // namespace

ExactFinder::ExactFinder(Team& team, const RawSource& source, const Params& params)
    : source_(source),
      penalty_(penalty_of(params)),
      scanner_(ColumnBlocks(team, source.columns(team), source.fits_float32()), true) {}

std::vector<std::optional<Split>> ExactFinder::find_splits(Team& team,
                                                           Span<const SplitRequest> requests) {
  const ColumnScanner::Inputs inputs{partition(), gradients().rows.data(),
                                     wide_fixed_point(gradients()), penalty_};
  std::vector<std::optional<Split>> splits;
  for (ColumnScanner::Found& found : scanner_.run(team, inputs, requests, {})) {
    found.split.threshold = threshold_of(found.cut);
    splits.push_back(found.cut.merit > 0 ? std::optional(found.split) : std::nullopt);
  }
  return splits;
}

void ExactFinder::apply_splits(Team& team, Span<const Branch> branches) {
  const auto route_run = [&](const Branch& branch, RowPartition::Run run,
                             const RowPartition::Scratch& scratch) {
    const Split& split = branch.split;
    const bool missing_left = split.missing == Missing::kLeft;
    std::array<double, 256> values;
    for (size_t first = 0; first < run.offsets.size(); first += values.size()) {
      const Span<const uint16_t> offsets =
          run.offsets.slice(first, std::min(values.size(), run.offsets.size() - first));
      source_.gather(split.feature, run.first_row, offsets, values.data());
      for (size_t i = 0; i < offsets.size(); ++i) {
        const double x = values[i];
        scratch.codes[offsets[i]] = missing_left ? x >= split.threshold : !(x < split.threshold);
      }
    }
    return HORNBEAM_DISPATCH(route<uint16_t>)(run.offsets, scratch.codes.data(), {0, 0},
                                              scratch.spare.data());
  };
  partition().split(team, branches, route_run);
}

}  // namespace hornbeam
