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
};

// `sums` starts at the first feature's cells, `allowed` is by feature index or null, and `penalty`
// is for whole numbers. Packed cells are ranked in float32, wide ones in float64.
//
// In a feature with more than `local_bins` bins, only the cuts at that many quantiles of the node's
// hessians are tried: the approximate method's local proposal.
//
// Ties go as in XGBoost: to the lowest feature, then to missing values on the right and the lowest
// bin, then to missing values on the left and the highest bin.
HORNBEAM_KERNEL(template <class Sum> BestCut scan(Span<const PanelFeature> features,
                                                  const Sum* sums, const uint8_t* allowed,
                                                  const Penalty<double>& penalty, size_t local_bins))

}  // namespace hornbeam
