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

void add_steps(FlatForest& flat, const Tree& tree, const SlotMap& slots) {
  const size_t root = flat.node_ids.size();
  flat.node_ids.push_back(0);
  for (size_t at = root; at < flat.node_ids.size(); ++at) {
    const Node& node = tree.nodes[flat.node_ids[at]];
    Step<double> step{kNaN, 0, static_cast<uint32_t>(at)};
    if (!node.is_leaf()) {
      const size_t copy = 2 * slots.at(node.feature) + (node.default_left ? 0 : 1);
      step = {node.categories > 0 ? kInfinity : node.value,
              static_cast<uint32_t>(copy * kBlockRows),
              static_cast<uint32_t>(flat.node_ids.size())};
      flat.node_ids.push_back(node.left);
      flat.node_ids.push_back(node.right);
      flat.is_narrow &= widen_threshold(static_cast<float>(step.threshold)) == step.threshold;
    }
    flat.wide_steps.push_back(step);
    flat.narrow_steps.push_back({static_cast<float>(step.threshold), step.place, step.left});
  }
}

void add_tree(FlatForest& flat, const Tree& tree, const SlotMap& slots) {
  const auto root = static_cast<uint32_t>(flat.node_ids.size());
  add_steps(flat, tree, slots);
  FlatTree added{root,
                 static_cast<uint32_t>(flat.node_ids.size() - root),
                 0,
                 static_cast<uint32_t>(tree.output),
                 static_cast<uint32_t>(tree.vectors.empty() ? 1 : flat.outputs),
                 !tree.categories.empty(),
                 flat.values.size()};
  // A level ends where the children of the one above do.
  size_t level_end = added.root + 1;
  size_t children_end = level_end;
  for (size_t at = added.root; at < added.end(); ++at) {
    if (at == level_end) {
      ++added.depth;
      level_end = children_end;
    }
    const size_t id = flat.node_ids[at];
    children_end += tree.nodes[id].is_leaf() ? 0 : 2;
    const double* values =
        tree.vectors.empty() ? &tree.nodes[id].value : &tree.vectors[id * added.outputs];
    for (size_t k = 0; k < added.outputs; ++k) flat.values.push_back(values[k] * tree.weight);
  }
  flat.trees.push_back(added);
  flat.levels += added.depth + 1;
}

void add_sets(FlatForest& flat, const Tree& tree) {
  std::vector<const uint32_t*> starts{tree.categories.data()};
  for (const Node& node : tree.nodes) starts.push_back(starts.back() + node.categories);
  for (size_t at = flat.trees.back().root; at < flat.trees.back().end(); ++at) {
    const int32_t id = flat.node_ids[at];
    flat.sets.add({starts[id], tree.nodes[id].categories});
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
  bool has_categories = false;
  for (const Tree& tree : chosen) {
    nodes += tree.nodes.size();
    has_categories |= !tree.categories.empty();
  }
  if (std::max(block_size(), nodes) > UINT32_MAX) {
    fail("The model has ", nodes, " nodes and uses ", used_features.size(),
         " features, more than prediction can index.");
  }
  wide_steps.reserve(nodes);
  narrow_steps.reserve(nodes);
  node_ids.reserve(nodes);
  values.reserve(nodes);
  for (const Tree& tree : chosen) {
    add_tree(*this, tree, slot_map);
    if (has_categories) add_sets(*this, tree);
  }
}

void FlatForest::check(const FeatureSource& source) const {
  if (source.features() != features) {
    fail("The data has ", source.features(), " features, but the model has ", features, ".");
  }
  const auto* matrix = dynamic_cast<const BinnedMatrix*>(&source);
  for (size_t at = 0; matrix != nullptr && at < wide_steps.size(); ++at) {
    const Step<double>& step = wide_steps[at];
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
