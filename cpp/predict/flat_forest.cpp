#include "predict/flat_forest.h"

#include <unordered_map>

#include "base/error.h"
#include "base/numbers.h"
#include "data/binned_matrix.h"
#include "data/threshold.h"

namespace hornbeam {
namespace {

using SlotMap = std::unordered_map<uint32_t, uint32_t>;

// Fills in the used features, and returns each one's slot.
SlotMap find_features(Span<const Tree> trees, std::vector<uint32_t>& used) {
  SlotMap slots;
  for (const Tree& tree : trees) {
    for (const Node& node : tree.nodes) {
      if (!node.is_leaf() && slots.try_emplace(node.feature).second) used.push_back(node.feature);
    }
  }
  std::sort(used.begin(), used.end());
  for (uint32_t slot = 0; slot < used.size(); ++slot) slots[used[slot]] = slot;
  return slots;
}

// Returns the tree's depth.
uint32_t add_steps(FlatForest& flat, const Tree& tree, const SlotMap& slots) {
  uint32_t depth = 0;
  flat.node_ids.push_back(0);
  size_t level_end = flat.node_ids.size();
  for (size_t at = level_end - 1; at < flat.node_ids.size(); ++at) {
    if (at == level_end) {
      ++depth;
      level_end = flat.node_ids.size();
    }
    const Node& node = tree.nodes[flat.node_ids[at]];
    WideStep step{kNaN, 0, 0};
    if (!node.is_leaf()) {
      const size_t copy = 2 * slots.at(node.feature) + (node.default_left ? 0 : 1);
      step = {node.categories > 0 ? kInfinity : node.value,
              static_cast<uint32_t>(copy * WideStep::kBlockRows),
              static_cast<uint32_t>(flat.node_ids.size() - at)};
      flat.node_ids.push_back(node.left);
      flat.node_ids.push_back(node.right);
      flat.is_narrow &= widen_threshold(static_cast<float>(step.threshold)) == step.threshold;
    }
    flat.wide_steps.push_back(step);
  }
  return depth;
}

void add_tree(FlatForest& flat, const Tree& tree, const SlotMap& slots) {
  FlatTree added{};
  added.root = flat.node_ids.size();
  added.depth = add_steps(flat, tree, slots);
  added.size = flat.node_ids.size() - added.root;
  const auto balanced_depth = static_cast<uint32_t>(std::ilogb(added.size));
  added.usual_depth = added.depth <= balanced_depth + 4 ? added.depth : balanced_depth + 1;
  added.has_categories = !tree.categories.empty();
  added.first_output = tree.output;
  added.outputs = tree.vectors.empty() ? 1 : flat.outputs;
  added.first_value = flat.trees.empty() ? 0 : flat.trees.back().value_at(added.root);
  double* values = &flat.values[added.first_value];
  for (size_t at = added.root; at < added.end(); ++at) {
    const size_t id = flat.node_ids[at];
    const double* own =
        tree.vectors.empty() ? &tree.nodes[id].value : &tree.vectors[id * added.outputs];
    for (size_t k = 0; k < added.outputs; ++k) *values++ = own[k] * tree.weight;
  }

  if (flat.trees.size() % kTreesAbreast == 0) flat.reaches.emplace_back();
  Reach& reach = flat.reaches.back();
  reach = {std::max(reach.depth, added.depth), std::max(reach.usual_depth, added.usual_depth),
           reach.has_categories || added.has_categories};
  flat.trees.push_back(added);
  flat.roots.push_back(added.root);
  flat.has_vectors |= added.outputs > 1;
  flat.most_leaves = std::max<size_t>(flat.most_leaves, added.leaves());
  flat.levels += (added.depth + 3 * added.usual_depth) / 4 + 1;
}

void add_sets(FlatForest& flat, const Tree& tree) {
  std::vector<const uint32_t*> starts{tree.categories.data()};
  for (const Node& node : tree.nodes) starts.push_back(starts.back() + node.categories);
  for (size_t at = flat.trees.back().root; at < flat.trees.back().end(); ++at) {
    const int32_t id = flat.node_ids[at];
    flat.sets.add({starts[id], tree.nodes[id].categories});
  }
}

void add_narrow_steps(FlatForest& flat) {
  flat.narrow_steps = Buffer<NarrowStep>(flat.wide_steps.size());
  for (const FlatTree& tree : flat.trees) {
    for (size_t at = tree.root; at < tree.end(); ++at) {
      flat.narrow_steps[at] = NarrowStep::of(flat.wide_steps[at], at - tree.root);
    }
  }
}

}  // namespace

FlatForest::FlatForest(const Forest& forest, size_t first_round, size_t end_round)
    : features(forest.features()), outputs(forest.outputs()) {
  if (first_round > end_round || end_round > forest.rounds()) {
    fail("iteration_range is (", first_round, ", ", end_round, "), but the model has rounds 0 to ",
         forest.rounds(), ".");
  }
  const size_t first = forest.round_starts()[first_round];
  const Span<const Tree> chosen(forest.trees().data() + first,
                                forest.round_starts()[end_round] - first);
  const SlotMap slot_map = find_features(chosen, used_features);
  size_t nodes = 0;
  size_t value_count = 0;
  bool has_categories = false;
  for (const Tree& tree : chosen) {
    nodes += tree.nodes.size();
    value_count += std::max(tree.nodes.size(), tree.vectors.size());
    has_categories |= !tree.categories.empty();
  }
  if (std::max(block_size<WideStep>(used_features.size()), nodes) > UINT32_MAX) {
    fail("The model has ", nodes, " nodes and uses ", used_features.size(),
         " features, more than prediction can index.");
  }
  wide_steps.reserve(nodes);
  node_ids.reserve(nodes);
  values = Buffer<double>(value_count);
  for (const Tree& tree : chosen) {
    add_tree(*this, tree, slot_map);
    if (has_categories) add_sets(*this, tree);
  }
  if (is_narrow && 2 * most_leaves <= NarrowStep::kMostInTree &&
      used_features.size() <= NarrowStep::kMostFeatures) {
    add_narrow_steps(*this);
  }
}

void FlatForest::check(const FeatureSource& source) const {
  if (source.features() != features) {
    fail("The data has ", source.features(), " features, but the model has ", features, ".");
  }
  const auto* matrix = dynamic_cast<const BinnedMatrix*>(&source);
  for (size_t at = 0; matrix != nullptr && at < wide_steps.size(); ++at) {
    const WideStep& step = wide_steps[at];
    if (is_leaf(at) || matrix->separates(used_features[step.slot()], step.threshold)) continue;
    fail(
        "This QuantileDMatrix has other bins than the model was trained on, and no longer has "
        "its values. Use a DMatrix; or, if the model was trained by tree_method='hist', build it "
        "with ref= the training matrix and the max_bin of training.");
  }
}

const FeatureSlots& FlatForest::slots() const {
  std::call_once(slots_once_, [this] { slots_ = std::make_unique<FeatureSlots>(used_features); });
  return *slots_;
}

}  // namespace hornbeam
