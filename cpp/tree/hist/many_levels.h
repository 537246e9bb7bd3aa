// Searches the categorical features that have too many levels for histograms. A small node's rows
// are summed by category afresh, so the work follows the rows however many levels there are.
#pragma once

#include <map>

#include "tree/hist/category_search.h"
#include "tree/hist/histogram_builder.h"

namespace hornbeam {

class ManyLevels {
 public:
  explicit ManyLevels(const BinnedMatrix& matrix);

  struct Node {
    const SplitRequest& request;
    bool in_float32;   // Whether to rank its splits as a scan of packed cells does.
    WideCell* summed;  // Its cells for every feature, if it is large or paged. Or null.
    size_t parent = 0;
    size_t sibling = 0;
  };

  // The number of those cells, for each channel.
  size_t cells() const { return starts_.back(); }
  // Adds a page's rows to the nodes' cells.
  void add(Team& team, const TreeInputs& inputs, const BinnedMatrix& page,
           Span<const Node> nodes) const;
  // Improves cuts[i] for nodes[i].
  void search(Team& team, const TreeInputs& inputs, Span<const Node> nodes, Span<BestCut> cuts);

  // Without pages, these keep the sums of large nodes, so that a child's may come by subtraction.
  void start_tree(FeatureMask features);
  void sum_large_nodes(Team& team, const TreeInputs& inputs, Span<Node> nodes);
  void close(size_t node) { kept_.erase(node); }

 private:
  struct alignas(64) Scratch {
    std::vector<WideCell> cells;  // Zero between searches.
    std::vector<uint64_t> seen;   // A bit for each code. Zero between searches.
    std::vector<CategorySums> present;
  };

  // Calls visit(task, node, feature, its summed cells or null, thread) for each allowed pair.
  template <class Visitor>
  void for_each_pair(Team& team, size_t channels, Span<const Node> nodes,
                     const Visitor& visit) const;
  // Copies the cells to scratch.present, in order of code, and returns the node's total.
  WholeSums collect(const TreeInputs& inputs, const BinnedFeature& feature, const Node& node,
                    WideCell* cells, Scratch& scratch) const;

  const BinnedMatrix& matrix_;
  std::vector<const BinnedFeature*> features_;
  std::vector<size_t> starts_{0};
  std::vector<Scratch> scratch_;
  FeatureMask tree_features_;
  std::map<size_t, std::vector<WideCell>> kept_;  // By node.
};

}  // namespace hornbeam
