// What the grower and a finder say to each other.
#pragma once

#include "objective/gradient.h"
#include "tree/penalty.h"
#include "tree/sampling.h"

namespace hornbeam {

// Where a split sends missing values.
enum class Missing : uint8_t {
  kLeft,
  kRight,
  kNoneInNode,  // Other rows have some, so the grower settles it before the split is applied.
  kNoneInData,
};

struct Split {
  uint32_t feature = 0;
  uint32_t bin = 0;  // In binned data, the last that goes left.
  double threshold = 0;
  Missing missing = Missing::kNoneInData;
  GradientSum left;
  GradientSum right;
  // In place of the threshold, for a categorical feature: the codes that go right.
  std::vector<uint32_t> categories{};
  // With several outputs: the sum of their gains. `left` and `right` then hold mean hessians alone.
  double joint_gain = 0;
};

// Of two cuts with one merit, that on the lower feature wins. A merit of 0 means no cut.
inline bool outranks(double merit, uint32_t feature, double other_merit, uint32_t other_feature) {
  return merit > other_merit || (merit > 0 && merit == other_merit && feature < other_feature);
}

struct SplitRequest {
  size_t node;
  FeatureMask features;
  bool children_may_split;
  Penalty<double> penalty;  // In the user's units.
};

// The right child is `left + 1`.
struct Branch {
  size_t node;
  size_t left;
  Split split;
};

// Sums over a node's sampled rows, at full precision.
struct NodeTotals {
  GradientSum sum;
  double weight = 0;

  NodeTotals operator+(const NodeTotals& other) const {
    return {sum + other.sum, weight + other.weight};
  }
};

}  // namespace hornbeam
