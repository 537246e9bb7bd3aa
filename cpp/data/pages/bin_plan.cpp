#include "data/pages/bin_plan.h"

namespace hornbeam {

BinPlan::BinPlan(const RawSource& sample, size_t rows, size_t max_bin,
                 const BinnedMatrix* reference)
    : sample_(sample), rows_(rows), max_bin_(max_bin), reference_(reference) {}

void BinPlan::add(Team& team, BlockSketches& sketches, Span<const uint32_t> features) {
  const std::vector<std::pair<uint32_t, size_t>> seen = sketches.seen();
  const size_t first = features_.size();
  features_.resize(first + seen.size());
  team.for_each_block(seen.size(), 4, [&](size_t begin, size_t count, size_t /*thread*/) {
    for (size_t i = begin; i < begin + count; ++i) {
      BinnedFeature& feature = features_[first + i];
      feature.index = features[seen[i].first];
      feature.entries = seen[i].second;
      feature.levels = sample_.levels(feature.index);
      feature.cut(sketches.finish(seen[i].first), max_bin_);
      if (reference_ != nullptr) feature.cut_as(reference_->feature(feature.index));
    }
  });
}

BinnedMatrix BinPlan::layout() {
  std::sort(features_.begin(), features_.end(),
            [](const BinnedFeature& a, const BinnedFeature& b) { return a.index < b.index; });
  return {sample_, rows_, std::move(features_)};
}

}  // namespace hornbeam
