#include "predict/predictor.h"

#include <array>

#include "base/error.h"
#include "base/numbers.h"
#include "data/threshold.h"

namespace hornbeam {
namespace {

// Rows walked side by side, so that each hides the others' loads.
constexpr size_t kAbreast = 8;

template <class T>
T with_missing_high(T value) {
  return std::isnan(value) ? std::numeric_limits<T>::infinity() : value;
}

// One thread's tile of rows, with its two copies of each feature.
template <class T>
class RowTile {
 public:
  // A sparse source needs `slots`.
  RowTile(const FeatureSource& source, Span<const uint32_t> features, const FeatureSlots* slots,
          size_t stride)
      : source_(source),
        features_(features),
        slots_(slots),
        stride_(stride),
        copy_(features.size() * stride),
        absent_(static_cast<T>(source.absent().value_or(0))),
        values_(2 * copy_ + stride, absent_) {
    if (std::isnan(absent_)) std::fill_n(&values_[copy_], copy_, with_missing_high(absent_));
  }

  const T* load(size_t first_row, size_t rows) {
    if (slots_ != nullptr) {
      // Only the cells that the last rows set need clearing.
      for (const Entry& entry : entries_) set(entry, absent_);
      entries_.clear();
      source_.list_entries(first_row, rows, *slots_, entries_);
      for (const Entry& entry : entries_) set(entry, static_cast<T>(entry.value));
      return values_.data();
    }
    source_.read(Tile<T>{first_row, rows, features_, values_.data(), stride_});
    for (T* low = values_.data(); low != values_.data() + copy_; low += stride_) {
      std::transform(low, low + rows, low + copy_, [](T x) { return with_missing_high(x); });
    }
    return values_.data();
  }

 private:
  void set(const Entry& entry, T value) {
    values_[entry.slot * stride_ + entry.row] = value;
    values_[copy_ + entry.slot * stride_ + entry.row] = with_missing_high(value);
  }

  const FeatureSource& source_;
  Span<const uint32_t> features_;
  const FeatureSlots* slots_;
  size_t stride_;
  size_t copy_;
  T absent_;
  std::vector<T> values_;
  std::vector<Entry> entries_;
};

template <bool kCategories, class Step, class T>
std::array<size_t, kAbreast> find_leaves(const Step* steps, const CategorySets& sets, size_t root,
                                         size_t depth, const T* values) {
  std::array<size_t, kAbreast> at;
  at.fill(root);
  for (size_t level = 1; level <= depth; ++level) {
#pragma GCC unroll 8
    for (size_t k = 0; k < kAbreast; ++k) {
      const Step& step = steps[at[k]];
      const T value = (values + k)[step.place];
      unsigned right = value >= step.threshold ? 1 : 0;
      if constexpr (kCategories) right |= sets.contains(at[k], value) ? 1 : 0;
      at[k] = step.left + right;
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
  // A wide tile has few rows, so that it stays in cache. A narrow one's stride is a little more
  // than its rows, so that a row's values fall in different cache sets.
  const bool wide = used_features_.size() > 1024;
  tile_rows_ = wide ? 16 : 128;
  tile_stride_ = wide ? 16 : 144;
  if (2 * used_features_.size() * tile_stride_ > UINT32_MAX) {
    fail("The model uses ", used_features_.size(), " features, more than prediction can index.");
  }
  for (const Tree& tree : trees) {
    if (tree.weight != 0) add_tree(tree);
  }
}

// Breadth first, so that siblings are neighbours.
void Predictor::add_tree(const Tree& tree) {
  const auto root = static_cast<uint32_t>(wide_steps_.size());
  std::vector<std::pair<int32_t, uint32_t>> order{{0, 0}};  // Nodes, with their depths.
  order.reserve(tree.nodes.size());
  const size_t vectors = tree.vectors.empty() ? SIZE_MAX : vectors_.size();
  std::vector<const uint32_t*> categories{tree.categories.data()};
  for (const Node& node : tree.nodes) categories.push_back(categories.back() + node.categories);
  for (uint32_t i = 0; i < order.size(); ++i) {
    const auto [id, depth] = order[i];
    const Node& node = tree.nodes[id];
    Step<double> step{kNaN, 0, root + i};
    if (!node.is_leaf()) {
      const size_t slot =
          std::lower_bound(used_features_.begin(), used_features_.end(), node.feature) -
          used_features_.begin();
      const size_t copy = node.default_left ? 0 : used_features_.size();
      step = {node.categories > 0 ? kInfinity : node.value,
              static_cast<uint32_t>((copy + slot) * tile_stride_),
              static_cast<uint32_t>(root + order.size())};
      order.insert(order.end(), {{node.left, depth + 1}, {node.right, depth + 1}});
    }
    wide_steps_.push_back(step);
    narrow_steps_.push_back({threshold_for<float>(step.threshold), step.place, step.left});
    leaf_values_.push_back(node.value * tree.weight);
    for (size_t k = 0; k < outputs_ && !tree.vectors.empty(); ++k)
      vectors_.push_back(tree.vectors[id * outputs_ + k] * tree.weight);
    sets_.add({categories[id], node.categories});
  }
  trees_.push_back({root, order.back().second, tree.output, !tree.categories.empty(), vectors});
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
  const FeatureSlots* wanted = source.absent() ? &slots() : nullptr;
  std::vector<std::optional<RowTile<T>>> tiles(team.size());
  // A small model takes several tiles to a task.
  const size_t block = 128 * std::clamp<size_t>(128 / (steps_ + 1), 1, 16);
  team.for_each_block(source.rows(), block, [&](size_t first, size_t count, size_t thread) {
    std::optional<RowTile<T>>& tile = tiles[thread];
    if (!tile) tile.emplace(source, used_features_, wanted, tile_stride_);
    for (size_t row = first; row < first + count; row += tile_rows_) {
      const size_t rows = std::min(tile_rows_, first + count - row);
      walk_tile(steps, tile->load(row, rows), margins.slice(row, rows));
    }
  });
}

template <class T>
void Predictor::walk_tile(const std::vector<Step<T>>& steps, const T* tile,
                          Planes<double> margins) const {
  for (const TreeWalk& tree : trees_) {
    double* out = margins[tree.output].data();
    for (size_t row = 0; row < margins.rows; row += kAbreast) {
      const auto leaves =
          tree.has_categories
              ? find_leaves<true>(steps.data(), sets_, tree.root, tree.depth, tile + row)
              : find_leaves<false>(steps.data(), sets_, tree.root, tree.depth, tile + row);
      if (tree.vectors != SIZE_MAX) {
        for (size_t k = 0; k < std::min(kAbreast, margins.rows - row); ++k) {
          const double* vector = &vectors_[tree.vectors + (leaves[k] - tree.root) * outputs_];
          for (size_t output = 0; output < outputs_; ++output)
            margins[output][row + k] += vector[output];
        }
        continue;
      }
#pragma GCC unroll 8
      for (size_t k = 0; k < kAbreast; ++k) {
        if (row + k < margins.rows) out[row + k] += leaf_values_[leaves[k]];
      }
    }
  }
}

const FeatureSlots& Predictor::slots() const {
  std::call_once(slots_once_, [this] { slots_ = std::make_unique<FeatureSlots>(used_features_); });
  return *slots_;
}

}  // namespace hornbeam
