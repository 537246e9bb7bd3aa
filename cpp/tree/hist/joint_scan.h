// Finds the best cut for several outputs at once. Their gains add, and min_child_weight tests the
// mean of their hessians.
#pragma once

#include "tree/hist/scan.h"

namespace hornbeam {

// One set of derivatives that histograms sum.
struct Channel {
  const Gradient* gradients;
  FixedPoint fixed;
};

// `sums` has each output's cells, and then any counts of rows. The penalty, the merit, which is the
// gain, and the sides' mean hessians are in the user's units.
HORNBEAM_KERNEL(template <class Sum> BestCut scan_jointly(Span<const PanelFeature> features,
                                                          bool is_sparse, Planes<const Sum> sums,
                                                          Span<const Channel> outputs,
                                                          const ScanRules& rules))

}  // namespace hornbeam
