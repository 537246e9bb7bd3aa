// Which rows and features a tree may use.
#pragma once

#include <memory>
#include <vector>

#include "base/random.h"
#include "base/span.h"
#include "params/params.h"

namespace hornbeam {

// Non-zero for each feature that may be used. Null allows all.
using FeatureMask = std::shared_ptr<const std::vector<uint8_t>>;

class Sampler {
 public:
  // `random` is the tree's own stream. `weights` is empty, or has one for each feature.
  Sampler(const Params& params, size_t features, Random random, Span<const double> weights = {});

  size_t features() const { return features_; }
  // Unless it is empty, a row is drawn by its number here.
  void number_rows(Span<const uint32_t> numbers) { row_numbers_ = numbers; }
  // In [0, 1).
  double row_draw(size_t row) const {
    return rows_.uniform(row_numbers_.empty() ? row : row_numbers_[row]);
  }
  // From now on, takes the rows whose factor is not 0.
  void take_rows(const float* factors) { factors_ = factors; }

  bool takes_every_row() const { return subsample_ == 1; }
  bool takes_row(size_t row) const {
    return factors_ != nullptr ? factors_[row] > 0 : row_draw(row) < subsample_;
  }

  // The samples nest: a node's features are among its level's, and those among the tree's.
  const FeatureMask& tree_features() const { return tree_; }
  FeatureMask node_features(uint64_t node_key, size_t depth);
  // The key that draws a node's cuts.
  uint64_t cut_key(uint64_t node_key) const { return cuts_.bits(node_key); }

 private:
  FeatureMask draw(const FeatureMask& from, double rate, Random random) const;

  size_t features_;
  Span<const double> weights_;
  Span<const uint32_t> row_numbers_;
  const float* factors_ = nullptr;
  double subsample_;
  double level_rate_;
  double node_rate_;
  Random rows_;
  Random by_level_;
  Random by_node_;
  Random cuts_;
  FeatureMask tree_;
  std::vector<FeatureMask> levels_;
};

}  // namespace hornbeam
