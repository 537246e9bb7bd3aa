// Finds the best cut in a node's cumulative histogram.
#pragma once

#include "base/isa.h"
#include "tree/cell.h"
#include "tree/hist/row_panels.h"
#include "tree/split.h"

namespace hornbeam {

struct BestCut {
  double merit = 0;  // 0 means that there is none.
  uint32_t feature = 0;
  uint32_t bin = 0;
  Missing missing = Missing::kNoneInData;
  WideCell left{};
  WideCell right{};
  std::vector<uint32_t> categories{};  // Those that go right, in place of `bin`.

  void keep_better(const BestCut& other) {
    if (outranks(other.merit, other.feature, merit, feature)) *this = other;
  }
};

struct ScanRules {
  Penalty<double> penalty;           // For whole numbers.
  const uint8_t* allowed = nullptr;  // By feature index. Null allows all.
  // In a feature with more bins than this, only the cuts at that many quantiles of the node's
  // hessians are tried: the approximate method's local proposal.
  size_t local_bins = SIZE_MAX;
  size_t max_cat_to_onehot = 0;
  size_t max_cat_threshold = 0;
};

// `sums` are the features' cells, and then, for min_child_samples, cells whose hessians count rows.
// Packed ones are ranked in float32, wide ones in float64.
//
// Ties go as in XGBoost: to the lowest feature, then to missing values on the right and the lowest
// bin, then to missing values on the left and the highest bin.
HORNBEAM_KERNEL(template <class Sum> BestCut scan(Span<const PanelFeature> features,
                                                  Planes<const Sum> sums, const ScanRules& rules))
// The same for a whole sparse panel.
HORNBEAM_KERNEL(template <class Sum> BestCut scan_sparse(Span<const PanelFeature> features,
                                                         Planes<const Sum> sums,
                                                         const ScanRules& rules))

}  // namespace hornbeam
