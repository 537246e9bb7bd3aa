#include "model/forest.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "base/error.h"

namespace hornbeam {
namespace {

void validate_categories(const Tree& tree, size_t index) {
  size_t start = 0;
  for (const Node& node : tree.nodes) {
    bool valid = node.categories <= tree.categories.size() - start;
    for (size_t i = start; valid && i < start + node.categories; ++i) {
      valid = !node.is_leaf() && tree.categories[i] < kMaxLevels &&
              (i == start || tree.categories[i - 1] < tree.categories[i]);
    }
    if (!valid)
      fail("Node ", &node - tree.nodes.data(), " of tree ", index, " has invalid categories.");
    start += node.categories;
  }
  if (start < tree.categories.size())
    fail("Tree ", index, " has categories that belong to no node.");
}

}  // namespace

Forest::Forest(size_t features, std::vector<double> base_margins)
    : features_(features), base_margins_(std::move(base_margins)) {
  if (base_margins_.empty()) fail("A model needs at least one output.");
  for (const double margin : base_margins_) {
    if (!std::isfinite(margin)) fail("The base score is ", margin, ", which is not finite.");
  }
}

void Forest::add_round(std::vector<Tree> trees) {
  for (size_t i = 0; i < trees.size(); ++i) validate(trees[i], trees_.size() + i);
  std::move(trees.begin(), trees.end(), std::back_inserter(trees_));
  round_starts_.push_back(trees_.size());
}

void Forest::set_weights(const std::vector<double>& weights) {
  const auto is_valid = [](double weight) { return weight >= 0 && weight < 1e30; };
  if (weights.size() != trees_.size() || !std::all_of(weights.begin(), weights.end(), is_valid)) {
    fail("There must be a valid weight for each of the ", trees_.size(), " trees.");
  }
  for (size_t i = 0; i < weights.size(); ++i) trees_[i].weight = weights[i];
}

void Forest::validate(const Tree& tree, size_t index) const {
  if (tree.output >= outputs()) {
    fail("Tree ", index, " is for output ", tree.output, ", but the model has ", outputs(), ".");
  }
  validate_categories(tree, index);
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (!tree.vectors.empty() &&
      (tree.vectors.size() != tree.nodes.size() * outputs() ||
       !std::all_of(tree.vectors.begin(), tree.vectors.end(), is_finite))) {
    fail("Tree ", index, " does not have a finite value for each node and output.");
  }
  // Each node must be reached exactly once, which rules out cycles.
  std::vector<bool> reached(tree.nodes.size());
  std::vector<int32_t> waiting{0};
  size_t count = 0;
  for (; !waiting.empty(); ++count) {
    const int32_t id = waiting.back();
    waiting.pop_back();
    if (id < 0 || static_cast<size_t>(id) >= reached.size()) {
      fail("Tree ", index, " refers to node ", id, ", but has ", reached.size(), " nodes.");
    }
    if (reached[id]) fail("Tree ", index, " reaches node ", id, " twice, so it is not a tree.");
    reached[id] = true;
    const Node& node = tree.nodes[id];
    const bool leaf = node.left == -1 && node.right == -1;
    if (leaf ? !std::isfinite(node.value) : std::isnan(node.value)) {
      fail("Node ", id, " of tree ", index, " has the value ", node.value, ".");
    }
    if (leaf) continue;
    if (node.feature >= features_) {
      fail("Tree ", index, " splits on feature ", node.feature, ", but the model has ", features_,
           ".");
    }
    waiting.insert(waiting.end(), {node.left, node.right});
  }
  if (count < reached.size()) {
    fail("Tree ", index, " has ", reached.size() - count, " nodes that its root does not reach.");
  }
}

}  // namespace hornbeam
