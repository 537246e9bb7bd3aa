// Finds splits from histograms of binned rows.
#pragma once

#include <vector>

#include "tree/exact/column_scanner.h"
#include "tree/finder.h"
#include "tree/hist/many_levels.h"

namespace hornbeam {

class HistFinder : public Finder {
 public:
  // Histograms are kept for subtraction while they take less than `kept_bytes`. In a feature with
  // more than `local_bins` bins, each node proposes about that many cuts, and tries only those.
  HistFinder(const BinnedMatrix& matrix, const Params& params, size_t kept_bytes,
             size_t local_bins = SIZE_MAX)
      : HistFinder(matrix, {matrix.rows()}, params, kept_bytes, local_bins) {}

  void start_tree(Team& team, Span<const Gradients> outputs, const Sampler& sampler) override;
  std::vector<std::optional<Split>> find_splits(Team& team,
                                                Span<const SplitRequest> requests) override;
  bool scans_every_row() const override { return thin_features_ != nullptr; }
  void apply_splits(Team& team, Span<const Branch> branches) override;
  void close(size_t node) override;

 protected:
  struct NodeState {
    size_t parent = 0;
    size_t sibling = 0;
    Histogram histogram;
    size_t rows = 0;  // Those that are sampled, of every worker.
    // With pages, the sums of its rows: for the panels, if they are to be built, and by category.
    WideCell* summed = nullptr;
    WideCell* summed_levels = nullptr;
  };

  HistFinder(const BinnedMatrix& layout, const std::vector<size_t>& page_rows, const Params& params,
             size_t kept_bytes, size_t local_bins);

  // Lays out the panels for a tree. `is_new` says that the matrix has changed since the last.
  virtual void load_panels(Team& team, const Sampler& sampler, bool is_new);
  TreeInputs inputs_for(const RowPartition& partition, Span<const Channel> channels) const;
  // Appends the requests' splits. Their parents' histograms stay until close_parents.
  void search(Team& team, Span<const SplitRequest> requests,
              std::vector<std::optional<Split>>& splits);
  void close_parents();
  void add_children(Span<const Branch> branches);

  const BinnedMatrix& layout() const { return matrix_; }
  size_t kept_bytes() const { return kept_bytes_; }
  RowPanels& panels() { return panels_; }
  HistogramBuilder& builder() { return builder_; }
  HistogramPool& pool() { return pool_; }
  const ManyLevels& many_levels() const { return many_levels_; }
  const std::vector<Channel>& channels() const { return channels_; }
  NodeState& state_of(size_t node) { return nodes_[node]; }

 private:
  void set_channels(Team& team, Span<const Gradients> outputs);
  const FixedPoint& fixed() const { return channels_[0].fixed; }
  std::vector<BestCut> scan_histograms(Team& team, const TreeInputs& inputs,
                                       Span<const SplitRequest> requests);
  void scan_thin_features(Team& team, Span<const SplitRequest> requests, Span<const BestCut> rivals,
                          Span<std::optional<Split>> splits);
  bool is_packed(size_t node) const;
  bool is_worth_keeping(const SplitRequest* request) const;
  void keep_if_worthwhile(Family::Member& member, bool packed);
  Family family_of_one(const SplitRequest& request);
  Family family_of_two(const SplitRequest& first, const SplitRequest* second);
  std::optional<Split> split_of(const BestCut& cut) const;

  const BinnedMatrix& matrix_;
  Params params_;
  Penalty<double> penalty_;
  size_t kept_bytes_;
  size_t local_bins_;
  std::optional<size_t> loaded_version_;
  RowPanels panels_;
  std::unique_ptr<ColumnScanner> thin_features_;
  ManyLevels many_levels_;
  HistogramPool pool_;
  HistogramBuilder builder_;

  std::vector<Channel> channels_;
  size_t outputs_ = 1;
  std::vector<Gradient> counted_;  // A hessian of 1 for each row that counts.
  std::vector<NodeState> nodes_;
  std::vector<size_t> last_split_;
};

}  // namespace hornbeam
