#include "explain/tree_shap.h"

#include "base/numbers.h"
#include "base/simd.h"
#include "predict/row_tile.h"

HORNBEAM_BEGIN_KERNELS
namespace {

using Doubles = Vec<double>;
using Mask = decltype(Doubles{} < Doubles{});
constexpr size_t kWidth = kLanes<double>;

// Bit operations, because SSE2 cannot choose by a 64-bit mask.
Doubles choose(Mask mask, Doubles yes, Doubles no) {
  const auto others = reinterpret_cast<Mask>(no);
  return reinterpret_cast<Doubles>(others ^ (mask & (reinterpret_cast<Mask>(yes) ^ others)));
}

Doubles choose(Mask mask, double yes, double no) {
  return choose(mask, splat<Doubles>(yes), splat<Doubles>(no));
}

// One thread's pass over trees, for kVectors vectors of rows.
template <size_t kVectors, bool kPairs>
class Pass {
 public:
  static constexpr size_t kRows = kVectors * kWidth;

  Pass(const FlatForest& forest, size_t levels, size_t cells)
      : forest_(forest),
        levels_(levels),
        cells_(cells),
        credits_(forest.used_features.size()),
        pair_credits_(kPairs ? pair_index(credits_.size(), 0) : 0) {}

  void clear() {
    std::memset(credits_.data(), 0, credits_.size() * sizeof(Rows));
    std::memset(pair_credits_.data(), 0, pair_credits_.size() * sizeof(Rows));
  }

  // `output` counts from the tree's first.
  void add_tree(const FlatTree& tree, const TreeEdges& edges, size_t output,
                const RowTile<WideStep>& tile, Team& team, size_t thread) {
    start(*edges.rule);
    size_t level = 0;
    for (const Edge& edge : edges.edges) {
      for (; level >= edge.level; --level) climb(level);
      if (edge.child == forest_.child(edge.parent, false)) test(tree, edge, tile);
      if (forest_.is_leaf(edge.child)) {
        descend<true>(edge, forest_.values[tree.value_at(edge.child) + output]);
      } else {
        descend<false>(edge, 1);
      }
      level = edge.level;
      if (edge.child % 256 == 0) team.check_interrupt(thread);
    }
    for (; level > 0; --level) climb(level);
  }

  // Writes the credits of one of the rows.
  void write(size_t row, double* result) const {
    const auto of_row = [&](const Rows& credits) { return credits[row / kWidth][row % kWidth]; };
    const std::vector<uint32_t>& used = forest_.used_features;
    const size_t width = forest_.features + 1;
    for (size_t i = 0; i < used.size(); ++i) {
      double own = of_row(credits_[i]);
      for (size_t j = 0; kPairs && j < used.size(); ++j) {
        if (j == i) continue;
        const double half = of_row(pair_credits_[pair_index(i, j)]) / 2;
        result[used[i] * width + used[j]] = half;
        own -= half;
      }
      result[kPairs ? used[i] * (width + 1) : used[i]] = own;
    }
  }

 private:
  using Rows = Doubles[kVectors];

  // An edge of the current path. Level 0 stands for a feature that no split has yet tested.
  struct Level {
    Mask passed[kVectors];  // o, of the edge's feature.
    Mask goes_right[kVectors];
    double share;  // z, likewise.
    uint32_t slot;
    uint32_t earlier;
    bool is_right;
    bool is_last;  // Whether no edge below it has its feature.
  };
  // A level's numbers at one point of the quadrature.
  struct Cell {
    Rows product;    // Of f, and the point's weight.
    Rows below;      // The sum of v times the product, over the leaves seen below.
    double inverse;  // 1 / f, where o is 1.
    double passing;  // g, where o is 1.
    double failing;  // g, where o is 0. It is -1 / (1 - t) for any z, so it is kept at level 0.
  };

  static size_t pair_index(size_t i, size_t j) {
    return std::max(i, j) * (std::max(i, j) - 1) / 2 + std::min(i, j);
  }
  Cell* cells_of(size_t level) const { return &cells_[level * rule_->size()]; }

  void start(const Quadrature& rule) {
    rule_ = &rule;
    levels_[0].share = 1;
    for (Mask& passed : levels_[0].passed) passed = ~Mask{};
    for (size_t q = 0; q < rule.size(); ++q) {
      Cell& cell = cells_[q];
      for (Doubles& product : cell.product) product = splat<Doubles>(rule.weights[q]);
      cell.inverse = 1;
      cell.passing = 0;
      cell.failing = -1 / (1 - rule.points[q]);
    }
  }

  // Finds the rows that a split sends right, for both of its edges.
  void test(const FlatTree& tree, const Edge& edge, const RowTile<WideStep>& tile) {
    const WideStep step = forest_.wide_steps[edge.parent];
    Mask* right = levels_[edge.level].goes_right;
    for (size_t v = 0; v < kVectors; ++v) {
      right[v] = load<Doubles>(tile.row(v * kWidth) + step.place) >= step.threshold;
    }
    if (!tree.has_categories || step.threshold != kInfinity) return;
    for (size_t row = 0; row < kRows; ++row) {
      const bool in_set = forest_.sets.contains(edge.parent, tile.row(row)[step.place]);
      right[row / kWidth][row % kWidth] |= in_set ? -1 : 0;
    }
  }

  // Replaces the f of the edge's feature in the product. A leaf multiplies that by its value.
  template <bool kLeaf>
  void descend(const Edge& edge, double value) {
    const WideStep& step = forest_.wide_steps[edge.parent];
    Level& level = levels_[edge.level];
    Level& earlier = levels_[edge.earlier];
    const double share = earlier.share * edge.share;
    level.share = share;
    level.slot = step.slot();
    level.earlier = edge.earlier;
    level.is_right = edge.child != edge.parent + step.to_left;
    level.is_last = true;
    earlier.is_last = false;
    const int64_t flip = level.is_right ? 0 : -1;
    for (size_t v = 0; v < kVectors; ++v) {
      level.passed[v] = earlier.passed[v] & (level.goes_right[v] ^ flip);
    }
    Cell* cells = cells_of(edge.level);
    const Cell* above = cells_of(edge.level - 1);
    const Cell* before = cells_of(edge.earlier);
    const double failed_before = edge.share * value;
    for (size_t q = 0; q < rule_->size(); ++q) {
      const double t = rule_->points[q];
      const double failed = share * (1 - t);
      const double scale = before[q].inverse * value;
      cells[q].inverse = 1 / (failed + t);
      cells[q].passing = (1 - share) * cells[q].inverse;
      Doubles* result = kLeaf ? cells[q].below : cells[q].product;
#pragma GCC unroll 8
      for (size_t v = 0; v < kVectors; ++v) {
        const Doubles ratio = choose(level.passed[v], (failed + t) * scale, failed * scale);
        result[v] =
            above[q].product[v] * choose(earlier.passed[v], ratio, splat<Doubles>(failed_before));
      }
    }
  }

  void climb(size_t at) {
    const Level& level = levels_[at];
    Level& earlier = levels_[level.earlier];
    Cell* cells = cells_of(at);
    Cell* above = cells_of(at - 1);
    const Cell* before = cells_of(level.earlier);
    Rows credit{};
    for (size_t q = 0; q < rule_->size(); ++q) {
      const double passing = cells[q].passing - before[q].passing;
      const double failing = cells_[q].failing - before[q].passing;
      const bool is_second = level.is_right && at > 1;
#pragma GCC unroll 8
      for (size_t v = 0; v < kVectors; ++v) {
        const Doubles below = cells[q].below[v];
        above[q].below[v] = is_second ? above[q].below[v] + below : below;
        const Doubles change = below * choose(level.passed[v], passing, failing);
        credit[v] += change;
        if constexpr (kPairs) cells[q].below[v] = choose(earlier.passed[v], change, Doubles{});
      }
    }
    // Where the row had already failed, g has not changed.
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) {
      credits_[level.slot][v] += choose(earlier.passed[v], credit[v], Doubles{});
    }
    if constexpr (kPairs) credit_pairs(at);
    earlier.is_last = true;
  }

  // Pairs an edge, whose `below` now holds its change, with each other feature above it.
  void credit_pairs(size_t at) {
    const Cell* cells = cells_of(at);
    const auto integrate = [&](const Cell* factors, double Cell::* factor, Rows& sum) {
      for (size_t q = 0; q < rule_->size(); ++q) {
#pragma GCC unroll 8
        for (size_t v = 0; v < kVectors; ++v) sum[v] += cells[q].below[v] * (factors[q].*factor);
      }
    };
    Rows failing{};
    integrate(cells_of(0), &Cell::failing, failing);
    for (size_t other = 1; other < at; ++other) {
      const Level& level = levels_[other];
      if (!level.is_last) continue;
      Rows passing{};
      integrate(cells_of(other), &Cell::passing, passing);
      Rows& credit = pair_credits_[pair_index(level.slot, levels_[at].slot)];
#pragma GCC unroll 8
      for (size_t v = 0; v < kVectors; ++v) {
        credit[v] += choose(level.passed[v], passing[v], failing[v]);
      }
    }
  }

  const FlatForest& forest_;
  const Quadrature* rule_ = nullptr;
  Buffer<Level> levels_;
  Buffer<Cell> cells_;
  Buffer<Rows> credits_;       // By slot.
  Buffer<Rows> pair_credits_;  // By pair_index.
};

struct Job {
  const Explainer& explainer;
  const FeatureSource& source;
  double* result;
  size_t levels = 1;  // What the longest path needs.
  size_t cells = 1;
};

template <class Pass>
void run(Team& team, const Job& job, size_t result_size) {
  const FlatForest& forest = job.explainer.flat();
  std::vector<std::unique_ptr<Pass>> passes(team.size());
  const auto visit = [&](const RowTile<WideStep>& tile, size_t first, size_t rows, size_t thread) {
    if (!passes[thread]) passes[thread] = std::make_unique<Pass>(forest, job.levels, job.cells);
    Pass& pass = *passes[thread];
    for (size_t output = 0; output < forest.outputs; ++output) {
      pass.clear();
      for (const size_t i : job.explainer.trees_of(output)) {
        const FlatTree& tree = forest.trees[i];
        pass.add_tree(tree, job.explainer.trees()[i], output - tree.first_output, tile, team,
                      thread);
      }
      for (size_t row = 0; row < rows; ++row) {
        pass.write(row, job.result + ((first + row) * forest.outputs + output) * result_size);
      }
    }
  };
  for_each_row_tile<WideStep>(team, forest, job.source, Pass::kRows, visit);
}

// Wide tiles share the scalar work of an edge among more rows, if there are the rows and the room.
template <bool kPairs>
void run_in_tiles(Team& team, const Job& job) {
  const size_t width = job.explainer.flat().features + 1;
  const size_t result_size = kPairs ? width * width : width;
  const size_t vectors = divide_up(job.source.rows(), kWidth * team.size());
  if (vectors <= 1 || job.cells >= (size_t{1} << 16)) {
    run<Pass<1, kPairs>>(team, job, result_size);
  } else if (vectors <= 4) {
    run<Pass<2, kPairs>>(team, job, result_size);
  } else {
    run<Pass<8, kPairs>>(team, job, result_size);
  }
}

}  // namespace

void tree_shap(Team& team, const Explainer& explainer, const FeatureSource& source, bool pairs,
               double* result) {
  Job job{explainer, source, result};
  for (size_t i = 0; i < explainer.trees().size(); ++i) {
    const size_t levels = explainer.flat().trees[i].depth + 1;
    job.levels = std::max(job.levels, levels);
    job.cells = std::max(job.cells, levels * explainer.trees()[i].rule->size());
  }
  if (pairs) {
    run_in_tiles<true>(team, job);
  } else {
    run_in_tiles<false>(team, job);
  }
}

HORNBEAM_END_KERNELS
