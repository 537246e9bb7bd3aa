// What the grower needs from a way of finding splits. A finder knows which rows each node holds.
#pragma once

#include <optional>
#include <vector>

#include "base/team.h"
#include "objective/gradient.h"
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
  uint32_t bin = 0;  // The last that goes left.
  double threshold = 0;
  Missing missing = Missing::kNoneInData;
  GradientSum left;
  GradientSum right;
};

struct SplitRequest {
  size_t node;
  FeatureMask features;
  bool children_may_split;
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
};

class Finder {
 public:
  virtual ~Finder() = default;

  // Puts every row in node 0.
  virtual void start_tree(Team& team, const Gradients& gradients, const Sampler& sampler) = 0;
  // Each node's best split that leaves enough hessian in both children, if it has one. Siblings are
  // requested together, the left first.
  virtual std::vector<std::optional<Split>> find_splits(Team& team,
                                                        Span<const SplitRequest> requests) = 0;
  virtual void apply_splits(Team& team, Span<const Branch> branches) = 0;
  // Says that a node will not be split.
  virtual void close(size_t node) = 0;

  virtual std::vector<NodeTotals> sum_leaves(Team& team, Span<const size_t> leaves) = 0;
  // Adds values[i] to the margin of every row in leaves[i], sampled or not.
  virtual void add_to_margins(Team& team, Span<const size_t> leaves, Span<const double> values,
                              Span<double> margins) = 0;
};

}  // namespace hornbeam
