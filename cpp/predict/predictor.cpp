#include "predict/predictor.h"

#include <array>

#include "base/error.h"
#include "base/numbers.h"
#include "data/threshold.h"

namespace hornbeam {
namespace {

constexpr size_t kTileRows = 128;
// A little more than a tile, so that a row's values fall in different cache sets.
constexpr size_t kTileStride = kTileRows + 16;
// Rows walked side by side, so that each hides the others' loads.
constexpr size_t kAbreast = 8;

template <class T>
void copy_with_missing_high(T* tile, size_t features, size_t rows) {
  T* copy = tile + features * kTileStride;
  for (size_t start = 0; start < features * kTileStride; start += kTileStride) {
    for (size_t i = start; i < start + rows; ++i) {
      copy[i] = std::isnan(tile[i]) ? std::numeric_limits<T>::infinity() : tile[i];
    }
  }
}

template <class Step, class T>
std::array<size_t, kAbreast> find_leaves(const Step* steps, size_t root, size_t depth,
                                         const T* values) {
  std::array<size_t, kAbreast> at;
  at.fill(root);
  for (size_t level = 1; level <= depth; ++level) {
#pragma GCC unroll 8
    for (size_t k = 0; k < kAbreast; ++k) {
      const Step& step = steps[at[k]];
      at[k] = step.left + ((values + k)[step.place] >= step.threshold ? 1U : 0U);
    }
    // Most paths of a lopsided tree are far shorter than its longest.
    if (level % 4 != 0 || level < 8) continue;
    bool arrived = true;
    for (size_t k = 0; k < kAbreast; ++k) arrived &= steps[at[k]].left == at[k];
    if (arrived) break;
  }
  return at;
}

}  // namespace

Predictor::Predictor(const Forest& forest, size_t first_round, size_t end_round)
    : features_(forest.features()), outputs_(forest.outputs()) {
  if (first_round > end_round || end_round > forest.rounds()) {
    fail("iteration_range is (", first_round, ", ", end_round, "), but the model has rounds 0 to ",
         forest.rounds(), ".");
  }
  const size_t first = forest.round_starts()[first_round];
  const Span<const Tree> trees(forest.trees().data() + first,
                               forest.round_starts()[end_round] - first);
  for (const Tree& tree : trees) {
    for (const Node& node : tree.nodes) {
      if (!node.is_leaf()) used_features_.push_back(node.feature);
    }
  }
  std::sort(used_features_.begin(), used_features_.end());
  used_features_.erase(std::unique(used_features_.begin(), used_features_.end()),
                       used_features_.end());
  if (2 * used_features_.size() * kTileStride > UINT32_MAX) {
    fail("The model uses ", used_features_.size(), " features, more than prediction can index.");
  }
  for (const Tree& tree : trees) add_tree(tree);
}

// Breadth first, so that siblings are neighbours.
void Predictor::add_tree(const Tree& tree) {
  const auto root = static_cast<uint32_t>(wide_steps_.size());
  std::vector<std::pair<int32_t, uint32_t>> order{{0, 0}};  // Nodes, with their depths.
  order.reserve(tree.nodes.size());
  for (uint32_t i = 0; i < order.size(); ++i) {
    const auto [id, depth] = order[i];
    const Node& node = tree.nodes[id];
    Step<double> step{kNaN, 0, root + i};
    if (!node.is_leaf()) {
      const size_t slot =
          std::lower_bound(used_features_.begin(), used_features_.end(), node.feature) -
          used_features_.begin();
      const size_t copy = node.default_left ? 0 : used_features_.size();
      step = {node.value, static_cast<uint32_t>((copy + slot) * kTileStride),
              static_cast<uint32_t>(root + order.size())};
      order.insert(order.end(), {{node.left, depth + 1}, {node.right, depth + 1}});
    }
    wide_steps_.push_back(step);
    narrow_steps_.push_back({threshold_for<float>(step.threshold), step.place, step.left});
    leaf_values_.push_back(node.value);
  }
  trees_.push_back({root, order.back().second, tree.output});
  steps_ += order.back().second + 1;
}

void Predictor::add_to(Team& team, const FeatureSource& source, Planes<double> margins) const {
  if (source.features() != features_ || margins.outputs != outputs_ ||
      margins.rows != source.rows()) {
    fail("The data or its margins do not have the model's shape.");
  }
  if (source.fits_float32()) {
    walk(team, source, narrow_steps_, margins);
  } else {
    walk(team, source, wide_steps_, margins);
  }
}

template <class T>
void Predictor::walk(Team& team, const FeatureSource& source, const std::vector<Step<T>>& steps,
                     Planes<double> margins) const {
  const size_t copy = used_features_.size() * kTileStride;
  std::vector<std::vector<T>> tiles(team.size());

  const auto walk_tile = [&](size_t first, size_t rows, std::vector<T>& tile) {
    source.read(Tile<T>{first, rows, used_features_, tile.data(), kTileStride});
    copy_with_missing_high(tile.data(), used_features_.size(), rows);
    for (const TreeWalk& tree : trees_) {
      double* out = &margins[tree.output][first];
      for (size_t row = 0; row < rows; row += kAbreast) {
        const auto leaves = find_leaves(steps.data(), tree.root, tree.depth, tile.data() + row);
#pragma GCC unroll 8
        for (size_t k = 0; k < kAbreast; ++k) {
          if (row + k < rows) out[row + k] += leaf_values_[leaves[k]];
        }
      }
    }
  };
  // A small model takes several tiles to a task.
  const size_t block = kTileRows * std::clamp<size_t>(128 / (steps_ + 1), 1, 16);
  team.for_each_block(source.rows(), block, [&](size_t first, size_t count, size_t thread) {
    tiles[thread].resize(2 * copy + kTileStride);
    for (size_t i = 0; i < count; i += kTileRows) {
      walk_tile(first + i, std::min(kTileRows, count - i), tiles[thread]);
    }
  });
}

}  // namespace hornbeam
