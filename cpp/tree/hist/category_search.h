// Finds the best set of a feature's categories to split from the rest.
//
// With few levels, each is tried alone. Otherwise the node's categories are sorted by the weight
// that each would take as a leaf. The best set is then a run from one end of that order (Fisher,
// 1958), and runs shorter than max_cat_threshold are tried.
#pragma once

#include "tree/hist/scan.h"

namespace hornbeam {

struct CategorySums {
  uint32_t code;
  WholeSums sums;
};

struct NodeCategories {
  uint32_t feature;
  size_t levels;
  bool has_missing;                  // In any node.
  Span<const CategorySums> present;  // Those with rows in this node. Ties go by this order.
  WholeSums total;                   // Its missing values included.
};

// Replaces `best` if a split of these categories outranks it. Merits are in Real's precision.
HORNBEAM_KERNEL(template <class Real> void search_categories(const NodeCategories& node,
                                                             const ScanRules& rules, BestCut& best))

}  // namespace hornbeam
