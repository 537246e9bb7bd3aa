// Searches the categorical features that have too many levels for histograms. Each node's rows are
// summed by category afresh, so the work follows the rows however many levels there are.
#pragma once

#include "tree/hist/category_search.h"
#include "tree/hist/histogram_builder.h"

namespace hornbeam {

class ManyLevels {
 public:
  explicit ManyLevels(const BinnedMatrix& matrix);

  // Improves cuts[i] for requests[i], ranking in float32 if is_packed(its node).
  void run(Team& team, const TreeInputs& inputs, Span<const SplitRequest> requests,
           const std::function<bool(size_t)>& is_packed, Span<BestCut> cuts);

 private:
  struct alignas(64) Scratch {
    std::vector<WideCell> cells;  // By code. Zero between searches.
    std::vector<uint32_t> counts;
    std::vector<CategorySums> present;
  };

  // Fills scratch.present, and returns the node's total.
  template <class Cell>
  WholeSums sum_by_category(const TreeInputs& inputs, const BinnedFeature& feature, size_t node,
                            Scratch& scratch) const;

  const BinnedMatrix& matrix_;
  std::vector<const BinnedFeature*> features_;
  std::vector<Scratch> scratch_;
};

}  // namespace hornbeam
