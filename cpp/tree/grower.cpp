#include "tree/grower.h"

#include <algorithm>
#include <queue>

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

// The finder splits the nodes of a draft. The policy takes the draft's splits in its own order, and
// the tree is those taken, less any that are pruned.
class Grower {
 public:
  Grower(Team& team, Finder& finder, GrowthTask task)
      : team_(team), finder_(finder), task_(std::move(task)), penalty_(penalty_of(task_.params)) {}

  Tree grow() {
    finder_.start_tree(team_, task_.gradients, task_.sampler);
    draft_.emplace_back();
    if (split_limit_ > 0) search({request_for(0)});
    offer(queue_, 0, 0);
    for (take_splits(); !queue_.empty() && taken_.size() < split_limit_; take_splits()) {
      divide(next_to_divide());
    }
    if (prunes_) prune();
    return finish();
  }

 private:
  struct DraftNode {
    size_t depth = 0;
    uint64_t path = 0;  // A hash of the turns from the root.
    Split split;
    double gain = 0;  // 0 if it has no split.
    size_t left = 0;  // 0 until the finder has divided its rows. The right child is next.
    bool taken = false;
  };
  struct Candidate {
    size_t node;
    double priority;
    size_t number;  // In the tree, before pruning.

    bool operator<(const Candidate& other) const {
      return priority != other.priority ? priority < other.priority : number > other.number;
    }
  };
  using Queue = std::priority_queue<Candidate>;

  bool depth_allows_split(size_t depth) const {
    return task_.params.max_depth == 0 || depth < static_cast<size_t>(task_.params.max_depth);
  }

  SplitRequest request_for(size_t id) {
    const DraftNode& node = draft_[id];
    return {id, task_.sampler.node_features(node.path, node.depth),
            depth_allows_split(node.depth + 1)};
  }

  void search(const std::vector<SplitRequest>& requests) {
    if (requests.empty()) return;
    const std::vector<std::optional<Split>> splits = finder_.find_splits(team_, requests);
    for (size_t i = 0; i < splits.size(); ++i) {
      const Split split = splits[i].value_or(Split{});
      const double gain = gain_of(split.left, split.right);
      if (gain <= 0 || (gain < task_.params.gamma && !prunes_)) {
        finder_.close(requests[i].node);
        continue;
      }
      draft_[requests[i].node].split = split;
      draft_[requests[i].node].gain = gain;
    }
  }

  void offer(Queue& queue, size_t node, size_t number) const {
    if (draft_[node].gain > 0) queue.push({node, best_first_ ? draft_[node].gain : 0, number});
  }

  // Takes the next split in the queue, as the tree's `count`-th, and offers its children's.
  size_t pop(Queue& queue, size_t count) const {
    const size_t node = queue.top().node;
    queue.pop();
    for (size_t side = 0; side < 2 && draft_[node].left != 0; ++side) {
      offer(queue, draft_[node].left + side, 2 * count + 1 + side);
    }
    return node;
  }

  void take_splits() {
    while (!queue_.empty() && taken_.size() < split_limit_ && draft_[queue_.top().node].left != 0) {
      taken_.push_back(pop(queue_, taken_.size()));
      draft_[taken_.back()].taken = true;
    }
  }

  // Best first and with a limit, only the next split is sure to be taken. If a search for one node
  // costs as much as for all, the others that now look due are divided too.
  bool divides_ahead() const {
    return best_first_ && task_.params.max_leaves > 0 && finder_.scans_every_row();
  }

  std::vector<size_t> next_to_divide() const {
    if (best_first_ && task_.params.max_leaves > 0 && !divides_ahead()) return {queue_.top().node};
    std::vector<size_t> nodes;
    Queue queue = queue_;
    for (size_t count = taken_.size(); count < split_limit_ && !queue.empty(); ++count) {
      const size_t node = pop(queue, count);
      if (draft_[node].left == 0) nodes.push_back(node);
    }
    return nodes;
  }

  void divide(const std::vector<size_t>& nodes) {
    const bool is_last = !divides_ahead() && taken_.size() + nodes.size() == split_limit_;
    std::vector<Branch> branches;
    std::vector<SplitRequest> requests;
    for (const size_t id : nodes) {
      Split split = draft_[id].split;
      if (split.missing == Missing::kNoneInNode) {
        split.missing =
            split.left.hessian >= split.right.hessian ? Missing::kLeft : Missing::kRight;
      }
      draft_[id].split.missing = split.missing;
      draft_[id].left = draft_.size();
      branches.push_back({id, draft_.size(), split});
      const size_t depth = draft_[id].depth + 1;
      for (const GradientSum& child : {split.left, split.right}) {
        const uint64_t path = Random(draft_[id].path).bits(draft_.size() - draft_[id].left);
        draft_.push_back({depth, path, {}});
        if (!is_last && depth_allows_split(depth) && child.hessian >= 2 * penalty_.min_hessian) {
          requests.push_back(request_for(draft_.size() - 1));
        }
      }
    }
    finder_.apply_splits(team_, branches);
    search(requests);
  }

  // From the bottom up, so that a weak split stays if it leads to a strong one.
  void prune() {
    for (auto id = taken_.rbegin(); id != taken_.rend(); ++id) {
      DraftNode& node = draft_[*id];
      node.taken =
          node.gain >= task_.params.gamma || draft_[node.left].taken || draft_[node.left + 1].taken;
    }
  }

  double gain_of(GradientSum left, GradientSum right) const {
    return baseline::split_gain(sums_of(left), sums_of(right), penalty_);
  }

  // Weights, gains and covers come from full-precision sums, not from the finder's estimates.
  Tree finish() {
    std::vector<size_t> leaves;
    for (size_t id = 0; id < draft_.size(); ++id) {
      if (draft_[id].left == 0) leaves.push_back(id);
    }
    const std::vector<NodeTotals> leaf_totals = finder_.sum_leaves(team_, leaves);
    std::vector<NodeTotals> totals(draft_.size());
    for (size_t id = draft_.size(), leaf = leaves.size(); id-- > 0;) {
      const size_t left = draft_[id].left;
      totals[id] = left == 0 ? leaf_totals[--leaf] : totals[left] + totals[left + 1];
    }

    // Each draft node's place in the tree, or that of the leaf above it.
    std::vector<size_t> places(draft_.size());
    std::vector<size_t> order{0};
    Tree tree{{node_of(0, totals)}};
    for (const size_t id : taken_) {
      if (!draft_[id].taken) continue;
      tree.nodes[places[id]].left = static_cast<int32_t>(tree.nodes.size());
      tree.nodes[places[id]].right = static_cast<int32_t>(tree.nodes.size() + 1);
      for (const size_t child : {draft_[id].left, draft_[id].left + 1}) {
        places[child] = tree.nodes.size();
        order.push_back(child);
        tree.nodes.push_back(node_of(child, totals));
      }
    }
    for (const size_t id : order) {
      std::vector<uint32_t>& codes = draft_[id].split.categories;
      std::sort(codes.begin(), codes.end());
      if (draft_[id].taken)
        tree.categories.insert(tree.categories.end(), codes.begin(), codes.end());
    }
    for (size_t id = 0; id < draft_.size(); ++id) {
      const size_t left = draft_[id].left;
      if (left != 0 && !draft_[id].taken) places[left] = places[left + 1] = places[id];
    }

    std::vector<double> values(leaves.size());
    for (size_t i = 0; i < leaves.size(); ++i) values[i] = tree.nodes[places[leaves[i]]].value;
    finder_.add_to_margins(team_, leaves, values, task_.margins);
    return tree;
  }

  // Without its children.
  Node node_of(size_t id, const std::vector<NodeTotals>& totals) const {
    const double eta = task_.params.eta / static_cast<double>(task_.params.num_parallel_tree);
    const double weight = baseline::leaf_weight(sums_of(totals[id].sum), penalty_);
    Node node;
    node.cover = round_to_24_bits(totals[id].sum.hessian);
    node.value = node.weight =
        round_leaf(draft_[id].taken ? weight : eta * weight, task_.label_scale);
    if (!draft_[id].taken) return node;

    const Split& split = draft_[id].split;
    const NodeTotals& left = totals[draft_[id].left];
    const NodeTotals& right = totals[draft_[id].left + 1];
    node.feature = split.feature;
    node.value = split.threshold;
    node.categories = static_cast<uint32_t>(split.categories.size());
    node.gain = round_to_24_bits(gain_of(left.sum, right.sum));
    node.default_left = split.missing == Missing::kLeft;
    if (split.missing == Missing::kNoneInData) {
      node.default_left = task_.missing_follows_zero && node.categories == 0
                              ? 0 < split.threshold
                              : left.weight >= right.weight;
    }
    return node;
  }

  Team& team_;
  Finder& finder_;
  GrowthTask task_;
  Penalty<double> penalty_;
  bool best_first_ = task_.params.grow_policy == "lossguide";
  // As in XGBoost, the exact method applies gamma after growing, and the others while growing.
  bool prunes_ = task_.params.tree_method == "exact";
  size_t split_limit_ = static_cast<size_t>(task_.params.max_leaves) - 1;  // 0 wraps to no limit.
  std::vector<DraftNode> draft_;
  std::vector<size_t> taken_;
  Queue queue_;
};

}  // namespace

Tree grow_tree(Team& team, Finder& finder, GrowthTask task) {
  return Grower(team, finder, std::move(task)).grow();
}

}  // namespace hornbeam
