// Summarises every value of every feature in one pass.
//
// Blocks of kSketchBlock rows are summarised, then merged in pairs up a binary tree, with a prune
// at each step. So a feature's summary has error at most (3 + floor(log2 blocks)) / size. The
// blocks and the tree are fixed, so the thread count cannot change the result.
//
// Zeros are counted apart, and weights are rounded so that their sums are exact. A sparse matrix
// therefore gets the same summaries as its dense equal, from its stored entries alone.
#pragma once

#include <functional>

#include "data/block_summariser.h"
#include "data/feature_source.h"

namespace hornbeam {

constexpr size_t kSketchBlock = 65536;

struct FeatureSketch {
  Summary summary;  // Of the values that are present and have weight.
  bool has_missing = false;
};
using SketchDone = std::function<void(size_t, const FeatureSketch&)>;

// Merges a stream of summaries with an error that grows as the logarithm of their number.
class SummaryMerger {
 public:
  explicit SummaryMerger(size_t size) : size_(size) {}
  void add(Summary summary);
  Summary result() const;

 private:
  size_t size_;
  size_t added_ = 0;
  std::vector<Summary> pending_;  // One for each set bit of added_, the largest first.
};

// Calls done(feature, sketch) once for each feature, in parallel. `weights` may be empty.
void sketch_features(Team& team, const FeatureSource& source, Span<const double> weights,
                     size_t size, const SketchDone& done);
// The same, calling done(index of the column, sketch).
void sketch_columns(Team& team, const SparseColumns& columns, bool fits_float32,
                    Span<const double> weights, size_t size, const SketchDone& done);

}  // namespace hornbeam
