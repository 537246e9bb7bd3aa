// Divides a forest's margins among the features.
//
// With only some features known, a tree's value is the mean of the leaves that a row may still
// reach, weighted by cover. A feature's contribution is its Shapley value in that game (Lundberg,
// Erion and Lee, 2018).
#pragma once

#include <map>

#include "explain/quadrature.h"
#include "predict/flat_forest.h"

namespace hornbeam {

// From a split to one of its children.
struct Edge {
  uint32_t parent;  // Both are steps of the flat forest.
  uint32_t child;
  uint32_t level;    // The child's depth.
  uint32_t earlier;  // The level of the nearest edge above with the same feature, or 0.
  double share;      // Of the parent's cover.
};

struct TreeEdges {
  std::vector<Edge> edges;  // Depth first, left before right.
  const Quadrature* rule;
};

enum class Explanation : uint8_t {
  kContributions,
  kInteractions,
  // Saabas's: each split on a row's path credits its feature with the change in the mean.
  kPathContributions,
};

// It keeps no reference to the forest, and may be used by many threads at once.
class Explainer {
 public:
  Explainer(const Forest& forest, size_t first_round, size_t end_round);

  // `result` holds zeros, and has the shape (rows, outputs, features + 1), with the last axis twice
  // for interactions. The places after the features' are left for the bias.
  void explain(Team& team, const FeatureSource& source, Explanation kind,
               Span<double> result) const;

  // About the nanoseconds that it takes on one thread.
  size_t work(size_t rows, Explanation kind) const;
  // What the trees add to each output's margin when no feature is known.
  const std::vector<double>& expected() const { return expected_; }
  const FlatForest& flat() const { return flat_; }
  const std::vector<TreeEdges>& trees() const { return trees_; }
  // The numbers of the trees that add to an output.
  const std::vector<uint32_t>& trees_of(size_t output) const { return trees_of_[output]; }

 private:
  void add_tree(const FlatTree& tree, const Tree& original, std::vector<uint32_t>& last_levels);
  void follow_paths(Team& team, const FeatureSource& source, double* result) const;

  FlatForest flat_;
  std::vector<TreeEdges> trees_;
  std::vector<std::vector<uint32_t>> trees_of_;
  std::map<size_t, Quadrature> rules_;  // By size.
  std::vector<double> means_;           // Of the leaves below each step, laid out as their values.
  std::vector<double> expected_;
};

}  // namespace hornbeam
