#include "tree/hist/many_levels.h"

namespace hornbeam {

ManyLevels::ManyLevels(const BinnedMatrix& matrix) : matrix_(matrix) {
  for (const BinnedFeature& feature : matrix.stored()) {
    if (feature.has_many_levels()) features_.push_back(&feature);
  }
}

void ManyLevels::run(Team& team, const TreeInputs& inputs, Span<const SplitRequest> requests,
                     const std::function<bool(size_t)>& is_packed, Span<BestCut> cuts) {
  if (features_.empty()) return;
  scratch_.resize(std::max(scratch_.size(), team.size()));
  std::vector<BestCut> found(requests.size() * features_.size());
  team.for_each(found.size(), [&](size_t task, size_t thread) {
    const SplitRequest& request = requests[task % requests.size()];
    const BinnedFeature& feature = *features_[task / requests.size()];
    const ScanRules rules = inputs.rules_for(request);
    if (rules.allowed != nullptr && rules.allowed[feature.index] == 0) return;
    Scratch& scratch = scratch_[thread];
    const WholeSums total =
        inputs.channels[0].fixed.narrow
            ? sum_by_category<PackedCell>(inputs, feature, request.node, scratch)
            : sum_by_category<WideCell>(inputs, feature, request.node, scratch);
    const auto search = is_packed(request.node) ? HORNBEAM_DISPATCH(search_categories<float>)
                                                : HORNBEAM_DISPATCH(search_categories<double>);
    search({feature.index, feature.levels, feature.has_missing, scratch.present, total}, rules,
           found[task]);
  });
  for (size_t task = 0; task < found.size(); ++task) {
    cuts[task % requests.size()].keep_better(found[task]);
  }
}

template <class Cell>
WholeSums ManyLevels::sum_by_category(const TreeInputs& inputs, const BinnedFeature& feature,
                                      size_t node, Scratch& scratch) const {
  scratch.cells.resize(std::max(scratch.cells.size(), feature.bins() + 1));
  WideCell* cells = scratch.cells.data();
  const auto* codes = matrix_.column<uint32_t>(feature.index);
  const Quantiser<Cell> quantise(inputs.channels[0].fixed);
  inputs.partition.for_each_sampled_row(
      node, [=, gradients = inputs.channels[0].gradients](size_t row) {
        cells[codes[row]] += convert_cell<WideCell>(quantise(gradients[row]));
      });

  const bool counts = inputs.channels.size() > 1;
  if (counts) {
    scratch.counts.resize(scratch.cells.size());
    inputs.partition.for_each_sampled_row(node, [&](size_t row) {
      scratch.counts[codes[row]] += inputs.channels[1].gradients[row].hessian > 0 ? 1 : 0;
    });
  }
  const auto take = [&](size_t code) {
    WholeSums sums = WholeSums::of(std::exchange(cells[code], WideCell{}));
    if (counts) sums.rows = std::exchange(scratch.counts[code], 0);
    return sums;
  };

  WholeSums total = take(feature.bins());
  const size_t rows = inputs.partition.sampled_rows(node);
  scratch.present.resize(std::min(rows, feature.bins()) + 1);
  size_t count = 0;
  const auto collect = [&](uint32_t code) {
    const WholeSums sums = take(code);
    scratch.present[count] = {code, sums};
    count += (sums.hessian | sums.gradient) != 0 ? 1 : 0;
    total = total + sums;
  };
  if (feature.bins() <= 2 * rows) {
    for (uint32_t code = 0; code < feature.bins(); ++code) collect(code);
  } else {
    inputs.partition.for_each_sampled_row(node, [&](size_t row) { collect(codes[row]); });
  }
  scratch.present.resize(count);
  return total;
}

}  // namespace hornbeam
