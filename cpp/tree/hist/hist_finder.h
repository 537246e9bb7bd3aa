// Finds splits from histograms of binned rows.
#pragma once

#include <vector>

#include "tree/hist/histogram_builder.h"

namespace hornbeam {

class HistFinder final : public Finder {
 public:
  // Histograms are kept for subtraction while they take less than `kept_bytes`.
  HistFinder(const BinnedMatrix& matrix, const Params& params, size_t kept_bytes);

  void start_tree(Team& team, const Gradients& gradients, const Sampler& sampler) override;
  std::vector<std::optional<Split>> find_splits(Team& team,
                                                Span<const SplitRequest> requests) override;
  void apply_splits(Team& team, Span<const Branch> branches) override;
  void close(size_t node) override;
  std::vector<NodeTotals> sum_leaves(Team& team, Span<const size_t> leaves) override;
  void add_to_margins(Team& team, Span<const size_t> leaves, Span<const double> values,
                      Span<double> margins) override;

 private:
  struct NodeState {
    size_t parent = 0;
    size_t sibling = 0;
    Histogram histogram;
  };

  bool fits_packed(size_t node) const;
  bool is_worth_keeping(const SplitRequest* request) const;
  Family family_of_one(const SplitRequest& request);
  Family family_of_two(const SplitRequest& first, const SplitRequest* second);
  std::optional<Split> split_of(const BestCut& cut) const;

  const BinnedMatrix& matrix_;
  Penalty<double> penalty_;
  size_t kept_bytes_;
  bool panels_by_tree_;
  bool has_panels_ = false;
  RowPanels panels_;
  RowPartition partition_;
  HistogramPool pool_;
  HistogramBuilder builder_;

  Gradients gradients_{};
  FixedPoint fixed_{};
  std::vector<NodeState> nodes_;
  std::vector<size_t> last_split_;
};

}  // namespace hornbeam
