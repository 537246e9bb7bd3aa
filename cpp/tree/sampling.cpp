#include "tree/sampling.h"

#include <algorithm>
#include <cmath>

namespace hornbeam {

Sampler::Sampler(const Params& params, size_t features, Random random, Span<const double> weights)
    : features_(features),
      weights_(weights),
      subsample_(params.subsample),
      level_rate_(params.colsample_bylevel),
      node_rate_(params.colsample_bynode),
      rows_(random.fork(0)),
      by_level_(random.fork(1)),
      by_node_(random.fork(2)),
      cuts_(random.fork(4)),
      tree_(draw(nullptr, params.colsample_bytree, random.fork(3))) {}

FeatureMask Sampler::node_features(uint64_t node_key, size_t depth) {
  while (levels_.size() <= depth) {
    levels_.push_back(draw(tree_, level_rate_, by_level_.fork(levels_.size())));
  }
  return draw(levels_[depth], node_rate_, by_node_.fork(node_key));
}

// Keeps max(1, floor(rate * n)) of the n features in `from`, by selection sampling.
FeatureMask Sampler::draw(const FeatureMask& from, double rate, Random random) const {
  if (rate == 1) return from;
  std::vector<uint8_t> mask = from ? *from : std::vector<uint8_t>(features_, 1);
  auto unseen = static_cast<uint64_t>(std::count(mask.begin(), mask.end(), 1));
  // The margin keeps 0.29 * 100 from rounding down to 28.
  const double share = rate * static_cast<double>(unseen) * (1 + 1e-12);
  uint64_t wanted = std::max<uint64_t>(static_cast<uint64_t>(share), 1);
  if (!weights_.empty()) {
    // Each feature waits an exponential time at the rate of its weight, and the first to come win.
    std::vector<std::pair<double, size_t>> arrivals;
    for (size_t feature = 0; feature < features_; ++feature) {
      if (std::exchange(mask[feature], 0) == 0 || weights_[feature] == 0) continue;
      arrivals.emplace_back(-std::log1p(-random.uniform(feature)) / weights_[feature], feature);
    }
    const size_t count = std::min<size_t>(wanted, arrivals.size());
    std::nth_element(arrivals.begin(), arrivals.begin() + static_cast<ptrdiff_t>(count),
                     arrivals.end());
    for (size_t i = 0; i < count; ++i) mask[arrivals[i].second] = 1;
  }
  for (size_t feature = 0; feature < features_ && weights_.empty(); ++feature) {
    if (mask[feature] == 0) continue;
    mask[feature] = ((random.bits(feature) >> 32) * unseen-- >> 32) < wanted ? 1 : 0;
    wanted -= mask[feature];
  }
  return std::make_shared<const std::vector<uint8_t>>(std::move(mask));
}

}  // namespace hornbeam
