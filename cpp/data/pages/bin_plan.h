// Chooses the bins of data that comes a block of rows at a time. They are those of the whole.
#pragma once

#include "data/binned_matrix.h"

namespace hornbeam {

class BinPlan {
 public:
  // `sample` is any of the rows. With a `reference`, its cuts are taken in place of new ones.
  BinPlan(const RawSource& sample, size_t rows, size_t max_bin, const BinnedMatrix* reference);

  // Takes the finished sketch of some features. Its j-th is features[j].
  void add(Team& team, BlockSketches& sketches, Span<const uint32_t> features);
  // The features, once all are added. It has no codes.
  BinnedMatrix layout();

 private:
  const RawSource& sample_;
  size_t rows_;
  size_t max_bin_;
  const BinnedMatrix* reference_;
  std::vector<BinnedFeature> features_;
};

}  // namespace hornbeam
