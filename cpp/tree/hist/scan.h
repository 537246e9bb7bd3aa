// Finds the best cut in a node's cumulative histogram.
#pragma once

#include "base/isa.h"
#include "tree/finder.h"
#include "tree/hist/cell.h"
#include "tree/hist/row_panels.h"

namespace hornbeam {

struct BestCut {
  double merit = 0;  // 0 means that there is none.
  uint32_t feature = 0;
  uint32_t bin = 0;
  Missing missing = Missing::kNoneInData;
  WideCell left{};
  WideCell right{};

  bool loses_to(double other_merit, uint32_t other_feature) const {
    return other_merit > merit || (other_merit == merit && other_feature < feature);
  }
};

// `sums` starts at the first feature's cells, `allowed` is by feature index or null, and `penalty`
// is for whole numbers. Packed cells are ranked in float32, wide ones in float64.
//
// Ties go as in XGBoost: to the lowest feature, then to missing values on the right and the lowest
// bin, then to missing values on the left and the highest bin.
HORNBEAM_KERNEL(template <class Sum> BestCut scan(Span<const PanelFeature> features,
                                                  const Sum* sums, const uint8_t* allowed,
                                                  const Penalty<double>& penalty))

}  // namespace hornbeam
