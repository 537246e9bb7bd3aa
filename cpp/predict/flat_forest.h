// Some rounds of a forest, laid out for walking. Every way of predicting starts from it.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "data/feature_source.h"
#include "model/forest.h"
#include "predict/category_sets.h"

namespace hornbeam {

// Rows are walked in blocks of this many. A block holds each used feature twice: first with missing
// values as NaN, which go left, and then as infinity, which go right.
constexpr size_t kBlockRows = 8;

// A node, which picks the copy of its feature that it needs:
//   next = left + (block[place + row] >= threshold)
// A leaf's threshold is NaN and its `left` is itself, so rows that arrive early stay there.
// A step on categories has an infinite threshold, and also goes right for a value in its set.
template <class T>
struct Step {
  T threshold;
  uint32_t place;
  uint32_t left;

  // Its feature's place among the used ones.
  uint32_t slot() const { return place / (2 * kBlockRows); }
  bool missing_goes_right() const { return place / kBlockRows % 2 != 0; }
};

// Its steps are in breadth-first order, so siblings are neighbours.
struct FlatTree {
  uint32_t root;
  uint32_t size;
  uint32_t depth;
  uint32_t first_output;
  uint32_t outputs;  // More than one if its leaves are vectors.
  bool has_categories;
  size_t first_value;

  uint32_t end() const { return root + size; }
  // The place among the forest's values of a step's first.
  size_t value_at(size_t step) const { return first_value + (step - root) * outputs; }
};

// It keeps no reference to the forest, and may be used by many threads at once.
class FlatForest {
 public:
  FlatForest(const Forest& forest, size_t first_round, size_t end_round);

  // Throws unless the source has the model's features, and tells apart what the trees do.
  void check(const FeatureSource& source) const;

  bool is_leaf(size_t step) const { return wide_steps[step].left == step; }
  template <class T>
  const Step<T>* steps() const {
    if constexpr (std::is_same_v<T, float>) {
      return narrow_steps.data();
    } else {
      return wide_steps.data();
    }
  }
  // Calls visit(T{}) with the narrowest type that values can be rounded to and compared in.
  template <class Visitor>
  void with_value_type(const Visitor& visit) const {
    if (is_narrow) {
      visit(float{});
    } else {
      visit(double{});
    }
  }
  // The number of values in a block. Leaves read place 0, even if no feature is used.
  size_t block_size() const { return std::max<size_t>(used_features.size(), 1) * 2 * kBlockRows; }
  const FeatureSlots& slots() const;

  size_t features;
  size_t outputs;
  std::vector<uint32_t> used_features;
  std::vector<FlatTree> trees;
  size_t levels = 0;      // Of all the trees together, leaves included: the most that a row walks.
  bool is_narrow = true;  // Whether rounding a value to float32 never changes its side.
  std::vector<Step<double>> wide_steps;
  std::vector<Step<float>> narrow_steps;
  std::vector<int32_t> node_ids;  // Each step's number in its own tree.
  std::vector<double> values;     // What each step adds to a margin if it is a leaf.
  CategorySets sets;              // One for each step, if any tree has categories.

 private:
  mutable std::once_flag slots_once_;
  mutable std::unique_ptr<FeatureSlots> slots_;  // Made when a sparse source first needs them.
};

}  // namespace hornbeam
