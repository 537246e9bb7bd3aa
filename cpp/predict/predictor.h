// Some rounds of a forest, laid out for walking many rows at once.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "data/feature_source.h"
#include "model/forest.h"
#include "predict/category_sets.h"

namespace hornbeam {

// It keeps no reference to the forest, and may be used by many threads at once.
class Predictor {
 public:
  Predictor(const Forest& forest, size_t first_round, size_t end_round);

  // Adds each row's leaves to its margins, in the order of the trees.
  void add_to(Team& team, const FeatureSource& source, Planes<double> margins) const;

  // The work of one row, in steps down a tree.
  size_t steps() const { return steps_; }

 private:
  // Rows are read in tiles that hold each used feature twice: first with missing values as NaN,
  // which go left, and then as infinity, which go right. A step picks the copy that it needs:
  //   next = left + (tile[place + row] >= threshold)
  // A leaf's threshold is NaN and its `left` is itself, so rows that arrive early stay there.
  // A step on categories has an infinite threshold, and also goes right for a value in its set.
  template <class T>
  struct Step {
    T threshold;
    uint32_t place;
    uint32_t left;
  };
  struct TreeWalk {
    uint32_t root;
    uint32_t depth;
    size_t output;
    bool has_categories;
    size_t vectors;  // The place of its root's vector in vectors_, or SIZE_MAX.
  };

  void add_tree(const Tree& tree);
  template <class T>
  void walk(Team& team, const FeatureSource& source, const std::vector<Step<T>>& steps,
            Planes<double> margins) const;
  template <class T>
  void walk_tile(const std::vector<Step<T>>& steps, const T* tile, Planes<double> margins) const;
  const FeatureSlots& slots() const;

  size_t features_;
  size_t outputs_;
  size_t steps_ = 0;
  std::vector<uint32_t> used_features_;
  size_t tile_rows_;
  size_t tile_stride_;
  mutable std::once_flag slots_once_;
  mutable std::unique_ptr<FeatureSlots> slots_;  // Made when a sparse source first needs them.
  std::vector<TreeWalk> trees_;
  std::vector<Step<float>> narrow_steps_;
  std::vector<Step<double>> wide_steps_;
  std::vector<double> leaf_values_;
  std::vector<double> vectors_;
  CategorySets sets_;  // One for each step.
};

}  // namespace hornbeam
