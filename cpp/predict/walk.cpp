#include "predict/walk.h"

#include <array>
#include <numeric>

#include "predict/row_tile.h"

namespace hornbeam {
namespace {

constexpr size_t kMostRows = 256;

// Takes walk k from the step root_of(k) to its leaf at[k], by the cells at row_of(k). All go down
// together, two levels at a time, so that none waits for its own loads.
template <bool kCategories, class Step, class RootOf, class RowOf>
void descend(const Step* steps, const CategorySets& sets, Reach reach, Span<uint32_t> at,
             RootOf root_of, RowOf row_of) {
  const auto next = [&](size_t here, size_t k) {
    const Step step = steps[here];
    const typename Step::Cell cell = step.cell_in(row_of(k));
    const bool in_set = kCategories && sets.contains(here, Step::value_of(cell));
    return here + step.stride(cell) + (in_set ? 1 : 0);
  };
  const size_t size = at.size();
  const auto pass = [&](const auto& advance) {
#pragma GCC unroll 4
    for (size_t k = 0; k < size; ++k) {
      size_t step = advance(k);
      asm("" : "+r"(step));  // Keeps the loop scalar: in vectors, it takes twice as long.
      at[k] = step;
    }
  };
  if (reach.usual_depth % 2 == 1) {
    pass([&](size_t k) { return next(root_of(k), k); });
  } else {
    pass([&](size_t k) { return next(next(root_of(k), k), k); });
  }
  for (size_t left = reach.usual_depth; left > 2; left -= 2) {
    pass([&](size_t k) { return next(next(at[k], k), k); });
  }
  if (reach.usual_depth == reach.depth) return;
  // Most paths of a lopsided tree are far shorter than its longest, so arrivals drop out.
  std::array<uint16_t, kMostRows> walking;
  size_t count = size;
  std::iota(walking.begin(), walking.begin() + count, 0);
  while (count > 0) {
    const Span<const uint16_t> before(walking.data(), std::exchange(count, 0));
    for (const size_t k : before) {
      const uint32_t here = at[k];
      at[k] = next(next(here, k), k);
      walking[count] = k;
      count += at[k] != here ? 1 : 0;
    }
  }
}

template <class Step, class... Sources>
void descend(const FlatForest& forest, const Step* steps, Reach reach, Span<uint32_t> at,
             Sources... sources) {
  if (reach.has_categories) {
    descend<true>(steps, forest.sets, reach, at, sources...);
  } else {
    descend<false>(steps, forest.sets, reach, at, sources...);
  }
}

// Calls visit(tree, leaves) for each tree, with the leaf of each of a tile's rows.
template <class Step, class Visitor>
void walk_rows(const FlatForest& forest, const Step* steps, const RowTile<Step>& tile, size_t rows,
               const Visitor& visit) {
  std::array<const typename Step::Cell*, kMostRows> cells;
  for (size_t row = 0; row < rows; ++row) cells[row] = tile.row(row);
  std::array<uint32_t, kMostRows> at;
  for (const FlatTree& tree : forest.trees) {
    descend(
        forest, steps, tree, {at.data(), rows}, [root = tree.root](size_t) { return root; },
        [rows = cells.data()](size_t row) { return rows[row]; });
    visit(tree, at.data());
  }
}

// The row's margin for output k is margins[k * stride].
template <class Step>
void walk_trees(const FlatForest& forest, const Step* steps, const typename Step::Cell* row,
                double* margins, size_t stride) {
  std::array<uint32_t, kTreesAbreast> at;
  const double* values = forest.values.data();
  for (size_t first = 0; first < forest.roots.size(); first += kTreesAbreast) {
    const Span<uint32_t> leaves(at.data(), std::min(kTreesAbreast, forest.roots.size() - first));
    descend(
        forest, steps, forest.reaches[first / kTreesAbreast], leaves,
        [roots = &forest.roots[first]](size_t tree) { return roots[tree]; },
        [row](size_t) { return row; });
    if (forest.outputs == 1) {
      double sum = *margins;
#pragma GCC unroll 4
      for (const size_t leaf : leaves) sum += values[leaf];
      *margins = sum;
      continue;
    }
    const FlatTree* tree = &forest.trees[first];
    for (size_t i = 0; i < leaves.size(); ++i, ++tree) {
      double* own = margins + tree->first_output * stride;
      const double* leaf = values + tree->value_at(leaves[i]);
      own[0] += leaf[0];
      for (size_t k = 1; k < tree->outputs; ++k) own[k * stride] += leaf[k];
    }
  }
}

template <class Step>
void add_tile(const FlatForest& forest, const Step* steps, const RowTile<Step>& tile,
              Planes<double> margins) {
  if (margins.rows < std::min(forest.trees.size(), 2 * kBlockRows)) {
    for (size_t row = 0; row < margins.rows; ++row) {
      walk_trees(forest, steps, tile.row(row), margins.data + row, margins.stride);
    }
    return;
  }
  walk_rows(forest, steps, tile, margins.rows, [&](FlatTree tree, const uint32_t* leaves) {
    for (size_t k = 0; k < tree.outputs; ++k) {
      double* sums = margins[tree.first_output + k].data();
      const double* values = forest.values.data() + k;
      for (size_t row = 0; row < margins.rows; ++row)
        sums[row] += values[tree.value_at(leaves[row])];
    }
  });
}

// Calls visit(steps, tile, first_row, rows) for tiles that cover a source.
template <class Visitor>
void for_each_walk(Team& team, const FlatForest& forest, const FeatureSource& source,
                   size_t most_rows, const Visitor& visit) {
  // The more rows that a tree meets at once, the less of it is fetched again. But they must stay in
  // cache, and each thread needs some.
  const size_t fitting = std::clamp((size_t{1} << 19) / forest.block_size(), kBlockRows, most_rows);
  const size_t tile_rows = std::clamp<size_t>(divide_up(source.rows(), team.size()), 1, fitting);
  forest.with_steps([&](const auto* steps) {
    for_each_row_tile<std::decay_t<decltype(*steps)>>(
        team, forest, source, tile_rows,
        [&](const auto& tile, size_t first, size_t rows, size_t /*thread*/) {
          visit(steps, tile, first, rows);
        });
  });
}

}  // namespace

void walk_row(const FlatForest& forest, const double* row, double* margins) {
  forest.with_steps([&](const auto* steps) {
    using Step = std::decay_t<decltype(*steps)>;
    thread_local std::vector<typename Step::Cell> cells;
    cells.resize(std::max(cells.size(), forest.block_size()));
    typename Step::Cell* block = cells.data();
    for (size_t slot = 0; slot < forest.used_features.size(); ++slot) {
      const double value = row[forest.used_features[slot]];
      set_cell<Step>(block, slot, 0, rounded_to<typename Step::Value>(value));
    }
    walk_trees(forest, steps, block, margins, 1);
  });
}

void walk_to_margins(Team& team, const FlatForest& forest, const FeatureSource& source,
                     Planes<double> margins) {
  const auto visit = [&](const auto* steps, const auto& tile, size_t first, size_t rows) {
    add_tile(forest, steps, tile, margins.slice(first, rows));
  };
  for_each_walk(team, forest, source, kMostRows, visit);
}

void walk_to_leaves(Team& team, const FlatForest& forest, const FeatureSource& source,
                    float* leaves) {
  const size_t trees = forest.trees.size();
  const auto visit = [&](const auto* steps, const auto& tile, size_t first, size_t rows) {
    float* column = leaves + first * trees;
    walk_rows(forest, steps, tile, rows, [&](const FlatTree& /*tree*/, const uint32_t* found) {
      for (size_t row = 0; row < rows; ++row) {
        column[row * trees] = static_cast<float>(forest.node_ids[found[row]]);
      }
      ++column;
    });
  };
  // Each row's result holds a line of cache until sixteen trees have filled it.
  for_each_walk(team, forest, source, kMostRows / 2, visit);
}

}  // namespace hornbeam
