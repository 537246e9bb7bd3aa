// What the grower needs from a way of finding splits. A finder knows which rows each node holds.
#pragma once

#include <optional>
#include <vector>

#include "tree/node_rows.h"

namespace hornbeam {

class Finder {
 public:
  explicit Finder(const std::vector<size_t>& page_rows) : rows_(page_rows) {}
  virtual ~Finder() = default;

  // Puts every row in node 0. A tree has one output, unless its leaves are vectors.
  virtual void start_tree(Team& team, Span<const Gradients> outputs, const Sampler& sampler);
  // Each node's best split that leaves enough hessian in both children, if it has one. Siblings are
  // requested together, the left first.
  virtual std::vector<std::optional<Split>> find_splits(Team& team,
                                                        Span<const SplitRequest> requests) = 0;
  // Whether find_splits costs about as much for two nodes as for all.
  virtual bool scans_every_row() const = 0;
  virtual void apply_splits(Team& team, Span<const Branch> branches) = 0;
  // Says that a node will not be split.
  virtual void close(size_t /*node*/) {}

  std::vector<NodeTotals> sum_leaves(Team& team, Span<const size_t> leaves, size_t output);
  const NodeRows& rows() const { return rows_; }
  // Adds values[i] to the margin of every row in leaves[i], sampled or not.
  void add_to_margins(Team& team, Span<const size_t> leaves, Span<const double> values,
                      Span<double> margins);

 protected:
  // Called before leaves are summed, for a finder that puts off applying splits.
  virtual void settle(Team& /*team*/) {}
  RowPartition& partition(size_t page = 0) { return rows_.page(page); }
  const Gradients& gradients() const { return outputs_[0]; }
  const Communicator& peers() const { return *gradients().peers; }

 private:
  NodeRows rows_;
  Span<const Gradients> outputs_;
};

}  // namespace hornbeam
