#include "predict/walk.h"

#include <array>

#include "predict/row_tile.h"

namespace hornbeam {
namespace {

// Walks go side by side, so that each hides the others' loads.
using Walks = std::array<size_t, kBlockRows>;

// Walk k reads the row at rows + k * kRowStep: one tree for a block, or several trees for one row.
template <size_t kRowStep, bool kCategories, class T>
[[gnu::always_inline]] inline Walks descend(const FlatForest& forest, Walks at, size_t depth,
                                            const T* rows) {
  const Step<T>* steps = forest.steps<T>();
  for (size_t level = 1; level <= depth; ++level) {
#pragma GCC unroll 8
    for (size_t k = 0; k < at.size(); ++k) {
      const Step<T>& step = steps[at[k]];
      const T value = (rows + k * kRowStep)[step.place];
      unsigned right = value >= step.threshold ? 1 : 0;
      if constexpr (kCategories) right |= forest.sets.contains(at[k], value) ? 1 : 0;
      at[k] = step.left + right;
    }
    // Most paths of a lopsided tree are far shorter than its longest.
    if (level % 4 != 0 || level < 8) continue;
    bool arrived = true;
#pragma GCC unroll 8
    for (size_t k = 0; k < at.size(); ++k) arrived &= steps[at[k]].left == at[k];
    if (arrived) break;
  }
  return at;
}

template <class T>
Walks find_leaves(const FlatForest& forest, const FlatTree& tree, const T* block) {
  Walks roots;
  roots.fill(tree.root);
  return tree.has_categories ? descend<1, true>(forest, roots, tree.depth, block)
                             : descend<1, false>(forest, roots, tree.depth, block);
}

// Of up to eight trees.
template <class T>
Walks find_leaves(const FlatForest& forest, Span<const FlatTree> trees, const T* row) {
  Walks roots;
  uint32_t depth = 0;
  bool has_categories = false;
#pragma GCC unroll 8
  for (size_t k = 0; k < roots.size(); ++k) {
    const FlatTree& tree = trees[std::min(k, trees.size() - 1)];
    roots[k] = tree.root;
    depth = std::max(depth, tree.depth);
    has_categories |= tree.has_categories;
  }
  return has_categories ? descend<0, true>(forest, roots, depth, row)
                        : descend<0, false>(forest, roots, depth, row);
}

void add_leaf(const FlatForest& forest, const FlatTree& tree, size_t leaf, double* margins,
              size_t stride) {
  const double* values = &forest.values[tree.value_at(leaf)];
  margins += tree.first_output * stride;
  if (tree.outputs == 1) {
    *margins += *values;
  } else {
    for (size_t k = 0; k < tree.outputs; ++k) margins[k * stride] += values[k];
  }
}

// The more rows that a tree meets at once, the less of it is fetched again. But they must stay in
// cache, and each thread needs some.
size_t tile_rows(const Team& team, const FlatForest& forest, size_t rows) {
  const size_t fitting = std::clamp<size_t>((size_t{1} << 19) / forest.block_size(), 8, 512);
  return round_up(std::clamp<size_t>(divide_up(rows, team.size()), 1, fitting), kBlockRows);
}

template <class T>
void add_tile(const FlatForest& forest, const RowTile<T>& tile, Planes<double> margins) {
  const size_t in_blocks = margins.rows - margins.rows % kBlockRows;
  for (size_t i = 0; i < forest.trees.size() && in_blocks > 0; ++i) {
    const FlatTree tree = forest.trees[i];
    for (size_t row = 0; row < in_blocks; row += kBlockRows) {
      const Walks leaves = find_leaves(forest, tree, tile.row(row));
#pragma GCC unroll 8
      for (size_t k = 0; k < kBlockRows; ++k) {
        add_leaf(forest, tree, leaves[k], margins.data + row + k, margins.stride);
      }
    }
  }
  for (size_t row = in_blocks; row < margins.rows; ++row) {
    walk_row(forest, tile.row(row), margins.data + row, margins.stride);
  }
}

template <class T>
void list_leaves(const FlatForest& forest, const RowTile<T>& tile, size_t rows, float* leaves) {
  const size_t trees = forest.trees.size();
  // Trees go in groups that fill a cache line of each row's result.
  for (size_t first = 0; first < trees; first += 16) {
    for (size_t row = 0; row < rows; row += kBlockRows) {
      for (size_t tree = first; tree < std::min(first + 16, trees); ++tree) {
        const Walks found = find_leaves(forest, forest.trees[tree], tile.row(row));
        for (size_t k = 0; k < std::min(kBlockRows, rows - row); ++k) {
          leaves[(row + k) * trees + tree] = static_cast<float>(forest.node_ids[found[k]]);
        }
      }
    }
  }
}

}  // namespace

template <class T>
void walk_row(const FlatForest& forest, const T* row, double* margins, size_t stride) {
  const Span<const FlatTree> trees = forest.trees;
  for (size_t first = 0; first < trees.size(); first += kBlockRows) {
    const Span<const FlatTree> group =
        trees.slice(first, std::min(kBlockRows, trees.size() - first));
    const Walks leaves = find_leaves(forest, group, row);
    for (size_t k = 0; k < group.size(); ++k)
      add_leaf(forest, group[k], leaves[k], margins, stride);
  }
}

template void walk_row(const FlatForest&, const float*, double*, size_t);
template void walk_row(const FlatForest&, const double*, double*, size_t);

void walk_to_margins(Team& team, const FlatForest& forest, const FeatureSource& source,
                     Planes<double> margins) {
  forest.with_value_type([&](auto type) {
    for_each_row_tile<decltype(type)>(
        team, forest, source, tile_rows(team, forest, source.rows()),
        [&](const auto& tile, size_t first, size_t rows, size_t /*thread*/) {
          add_tile(forest, tile, margins.slice(first, rows));
        });
  });
}

void walk_to_leaves(Team& team, const FlatForest& forest, const FeatureSource& source,
                    float* leaves) {
  forest.with_value_type([&](auto type) {
    for_each_row_tile<decltype(type)>(
        team, forest, source, tile_rows(team, forest, source.rows()),
        [&](const auto& tile, size_t first, size_t rows, size_t /*thread*/) {
          list_leaves(forest, tile, rows, leaves + first * forest.trees.size());
        });
  });
}

}  // namespace hornbeam
