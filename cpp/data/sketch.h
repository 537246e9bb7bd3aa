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
#include <map>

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
  size_t added() const { return added_; }
  size_t bytes() const;
  Summary result() const;

 private:
  size_t size_;
  size_t added_ = 0;
  std::vector<Summary> pending_;  // One for each set bit of added_, the largest first.
};

// What is known of one feature, from the blocks so far.
struct Tally {
  explicit Tally(size_t size) : merger(size) {}

  // Adds empty blocks until there are so many.
  void skip_to(size_t blocks);
  // Of a table with so many rows and so much weight, where each row that was not added is `absent`.
  FeatureSketch finish(size_t rows, double weight, double absent) const;

  SummaryMerger merger;
  double zero_weight = 0;
  bool has_missing = false;
  // Of a sparse column.
  size_t entries = 0;
  double stored_weight = 0;
};

// Sketches rows that come a block at a time, to the same bits as if they had come together.
class BlockSketches {
 public:
  // The weights of all the rows decide how each is rounded. `largest_weight` is 0 without any.
  BlockSketches(size_t size, size_t rows, double largest_weight, size_t most_bytes);

  // Every block but the last has kSketchBlock rows.
  void add(Team& team, const RawSource& block, Span<const double> weights);

  // As plain numbers, for another worker.
  std::vector<double> save() const;
  // Adds the rows of a saved sketch, in place of blocks. Each counts as one in the error bound.
  void absorb(Span<const double> saved);

  // Whenever the summaries outgrow `most_bytes`, the last features are given up. Those below this
  // number remain, and it is never 0.
  size_t kept() const { return kept_; }
  // Each feature that has had an entry, with the number of them.
  std::vector<std::pair<uint32_t, size_t>> seen() const;
  // Frees what was kept for the feature. Several threads may finish different ones at once.
  FeatureSketch finish(uint32_t feature);

 private:
  void give_up_excess();

  size_t size_;
  double weight_scale_;
  size_t most_bytes_;
  size_t kept_ = SIZE_MAX;
  size_t blocks_ = 0;
  size_t rows_ = 0;
  double weight_ = 0;
  std::optional<double> absent_;
  std::map<uint32_t, Tally> tallies_;
};

// Calls done(feature, sketch) once for each feature, in parallel. `weights` may be empty.
void sketch_features(Team& team, const FeatureSource& source, Span<const double> weights,
                     size_t size, const SketchDone& done);
// The same, calling done(index of the column, sketch).
void sketch_columns(Team& team, const SparseColumns& columns, bool fits_float32,
                    Span<const double> weights, size_t size, const SketchDone& done);

}  // namespace hornbeam
