// Replaces values by the codes of their bins.
#pragma once

#include <limits>
#include <vector>

#include "base/isa.h"
#include "data/cuts.h"
#include "data/threshold.h"

namespace hornbeam {

// A feature's cuts, laid out for searching values of type T.
template <class T>
struct CutTable {
  static constexpr size_t kGroup = 16;

  explicit CutTable(const Cuts& from)
      : count(from.size()), cuts(round_up(count + 1, kGroup), std::numeric_limits<T>::infinity()) {
    for (size_t i = 0; i < count; ++i) cuts[i] = threshold_for<T>(from[i]);
  }

  size_t count;
  std::vector<T> cuts;  // Whole groups, the last of which ends in infinity.
};

// NaN gets the code after the last bin. `values` can be read up to a multiple of 16.
HORNBEAM_KERNEL(template <class T, class Code>
                void find_bins(const CutTable<T>& table, Span<const T> values, Code* codes))

}  // namespace hornbeam
