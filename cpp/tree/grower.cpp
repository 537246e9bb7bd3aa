#include "tree/grower.h"

#include <algorithm>

#include "base/numbers.h"
#include "tree/split_score.h"

namespace hornbeam {
namespace {

baseline::Sums<double> sums_of(GradientSum sum) { return {sum.hessian, sum.gradient}; }

// Leaves are float32 numbers, so that XGBoost's file format holds them exactly.
double round_leaf(double value, double label_scale) {
  const auto narrow = static_cast<float>(value);
  const bool fits = std::isnormal(narrow) || (std::isfinite(narrow) && label_scale > 1e-20);
  return fits ? narrow : value;
}

class Grower {
 public:
  Grower(Team& team, Finder& finder, GrowthTask task)
      : team_(team), finder_(finder), task_(std::move(task)), penalty_(penalty_of(task_.params)) {}

  Tree grow() {
    finder_.start_tree(team_, task_.gradients, task_.sampler);
    add_node(0);
    request_split(0);
    while (true) {
      queue_requested_splits();
      const std::vector<Branch> branches = take_branches();
      if (branches.empty()) break;
      finder_.apply_splits(team_, branches);
    }
    set_values();
    return std::move(tree_);
  }

 private:
  struct Candidate {
    size_t node;
    double gain;
    Split split;

    // The greatest has the largest gain, then the lowest node.
    bool operator<(const Candidate& other) const {
      return gain != other.gain ? gain < other.gain : node > other.node;
    }
  };

  bool leaves_allow_split() const {
    const auto limit = static_cast<size_t>(task_.params.max_leaves);
    return limit == 0 || (tree_.nodes.size() + 1) / 2 < limit;
  }

  bool depth_allows_split(size_t depth) const {
    return task_.params.max_depth == 0 || depth < static_cast<size_t>(task_.params.max_depth);
  }

  void add_node(size_t depth) {
    tree_.nodes.emplace_back();
    depths_.push_back(depth);
  }

  void request_split(size_t node) {
    const size_t depth = depths_[node];
    requests_.push_back(
        {node, task_.sampler.node_features(node, depth), depth_allows_split(depth + 1)});
  }

  void queue_requested_splits() {
    if (!leaves_allow_split()) return;
    const std::vector<std::optional<Split>> splits = finder_.find_splits(team_, requests_);
    for (size_t i = 0; i < splits.size(); ++i) {
      const std::optional<Split>& split = splits[i];
      const double gain =
          split ? baseline::split_gain(sums_of(split->left), sums_of(split->right), penalty_) : 0;
      if (!split || gain <= 0 || gain < task_.params.gamma) {
        finder_.close(requests_[i].node);
        continue;
      }
      queue_.push_back({requests_[i].node, gain, *split});
      if (best_first_) std::push_heap(queue_.begin(), queue_.end());
    }
    requests_.clear();
  }

  // Splits the whole queue, which is one level, or else its best candidate.
  std::vector<Branch> take_branches() {
    size_t first = 0;
    if (best_first_ && !queue_.empty()) {
      std::pop_heap(queue_.begin(), queue_.end());
      first = queue_.size() - 1;
    }
    std::vector<Branch> branches;
    for (size_t i = first; i < queue_.size() && leaves_allow_split(); ++i) {
      branches.push_back(branch(queue_[i].node, queue_[i].split));
    }
    queue_.resize(first);
    return branches;
  }

  Branch branch(size_t id, Split split) {
    if (split.missing == Missing::kNoneInData) without_missing_.push_back(id);
    if (split.missing == Missing::kNoneInNode) {
      split.missing = split.left.hessian >= split.right.hessian ? Missing::kLeft : Missing::kRight;
    }
    const size_t left = tree_.nodes.size();
    Node& node = tree_.nodes[id];
    node.left = static_cast<int32_t>(left);
    node.right = node.left + 1;
    node.feature = split.feature;
    node.value = split.threshold;
    node.default_left = split.missing == Missing::kLeft;

    const size_t depth = depths_[id] + 1;
    for (const GradientSum& child : {split.left, split.right}) {
      add_node(depth);
      if (depth_allows_split(depth) && child.hessian >= 2 * penalty_.min_hessian) {
        request_split(tree_.nodes.size() - 1);
      }
    }
    return {id, left, split};
  }

  // Weights, gains and covers come from full-precision sums, not from the finder's estimates.
  void set_values() {
    std::vector<size_t> leaves;
    for (size_t id = 0; id < tree_.nodes.size(); ++id) {
      if (tree_.nodes[id].is_leaf()) leaves.push_back(id);
    }
    const std::vector<NodeTotals> leaf_totals = finder_.sum_leaves(team_, leaves);
    std::vector<NodeTotals> totals(tree_.nodes.size());
    for (size_t i = 0; i < leaves.size(); ++i) totals[leaves[i]] = leaf_totals[i];

    const double eta = task_.params.eta / static_cast<double>(task_.params.num_parallel_tree);
    for (size_t id = tree_.nodes.size(); id-- > 0;) {
      Node& node = tree_.nodes[id];
      if (!node.is_leaf()) {
        const NodeTotals& left = totals[node.left];
        const NodeTotals& right = totals[node.right];
        totals[id] = {left.sum + right.sum, left.weight + right.weight};
        node.gain =
            round_to_24_bits(baseline::split_gain(sums_of(left.sum), sums_of(right.sum), penalty_));
      }
      const double weight = baseline::leaf_weight(sums_of(totals[id].sum), penalty_);
      node.cover = round_to_24_bits(totals[id].sum.hessian);
      node.weight = round_leaf(node.is_leaf() ? eta * weight : weight, task_.label_scale);
      if (node.is_leaf()) node.value = node.weight;
    }
    for (const size_t id : without_missing_) {
      Node& node = tree_.nodes[id];
      node.default_left = totals[node.left].weight >= totals[node.right].weight;
    }

    std::vector<double> values(leaves.size());
    for (size_t i = 0; i < leaves.size(); ++i) values[i] = tree_.nodes[leaves[i]].value;
    finder_.add_to_margins(team_, leaves, values, task_.margins);
  }

  Team& team_;
  Finder& finder_;
  GrowthTask task_;
  Penalty<double> penalty_;
  bool best_first_ = task_.params.grow_policy == "lossguide";
  Tree tree_;
  std::vector<size_t> depths_;
  std::vector<size_t> without_missing_;  // Splits whose missing values follow the heavier child.
  std::vector<SplitRequest> requests_;
  std::vector<Candidate> queue_;
};

}  // namespace

Tree grow_tree(Team& team, Finder& finder, GrowthTask task) {
  return Grower(team, finder, std::move(task)).grow();
}

}  // namespace hornbeam
