// What the user asks of particular features.
#pragma once

#include <algorithm>
#include <vector>

#include "tree/sampling.h"

namespace hornbeam {

struct Constraints {
  std::vector<int8_t> directions;             // Empty, or by feature: 1 to rise, -1 to fall, or 0.
  std::vector<std::vector<uint32_t>> groups;  // Empty, or the ascending features that may interact.
  std::vector<double> feature_weights;        // Empty, or each feature's chance in a sample.

  // Those in `sampled` that a node may use, given the ascending features on its path: these, and
  // every group that holds them all.
  FeatureMask allowed_after(const std::vector<uint32_t>& path, const FeatureMask& sampled,
                            size_t features) const {
    if (groups.empty() || path.empty()) return sampled;
    std::vector<uint8_t> mask(features);
    const auto allow = [&](const std::vector<uint32_t>& group) {
      for (const uint32_t feature : group) mask[feature] = sampled ? (*sampled)[feature] : 1;
    };
    allow(path);
    for (const std::vector<uint32_t>& group : groups) {
      if (std::includes(group.begin(), group.end(), path.begin(), path.end())) allow(group);
    }
    return std::make_shared<const std::vector<uint8_t>>(std::move(mask));
  }
};

}  // namespace hornbeam
