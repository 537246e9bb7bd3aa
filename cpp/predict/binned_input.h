// Whether binned rows can stand in for the values they were made from.
#pragma once

#include "base/error.h"
#include "data/binned_matrix.h"
#include "model/forest.h"

namespace hornbeam {

// Throws unless each threshold, from `first_round` on, is one of the matrix's cuts.
inline void check_separates(const BinnedMatrix& matrix, const Forest& forest, size_t first_round) {
  for (size_t i = forest.round_starts().at(first_round); i < forest.trees().size(); ++i) {
    for (const Node& node : forest.trees()[i].nodes) {
      if (node.is_leaf() || matrix.separates(node.feature, node.value)) continue;
      fail(
          "This QuantileDMatrix has other bins than the model was trained on, and no longer has "
          "its values. Build it with ref= the training matrix, or use a DMatrix.");
    }
  }
}

}  // namespace hornbeam
