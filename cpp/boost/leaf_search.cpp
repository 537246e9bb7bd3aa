#include "boost/leaf_search.h"

#include "tree/split_score.h"

namespace hornbeam {

void search_line(Team& team, const LineSearch& search, Leaves& leaves) {
  struct alignas(64) Scratch {
    std::vector<uint32_t> rows;
    std::vector<Weighted> residuals;
  };
  std::vector<Scratch> scratch(team.size());
  const auto factor = [&](size_t row) {
    return search.factors.empty() ? 1 : double{search.factors[row]};
  };
  team.for_each(leaves.weights.size(), [&](size_t leaf, size_t thread) {
    auto& [rows, residuals] = scratch[thread];
    rows.clear();
    leaves.list_rows(leaf, rows);
    if (search.objective == nullptr) {
      GradientSum sum;
      for (const size_t row : rows) {
        const Gradient own = search.gradients.rows[row];
        sum = sum + GradientSum{own.hessian * factor(row), own.gradient * factor(row)};
      }
      const GradientSum unit = search.gradients.unit;
      leaves.weights[leaf] = baseline::leaf_weight(
          {sum.hessian * unit.hessian, sum.gradient * unit.gradient}, search.penalty);
      return;
    }
    residuals.resize(rows.size());
    size_t count = 0;
    for (const size_t row : rows) {
      residuals[count] = {search.targets.labels[row] - search.margins[row],
                          search.targets.weight(row) * factor(row)};
      count += residuals[count].weight > 0 ? 1 : 0;
    }
    leaves.weights[leaf] = search.objective->best_step({residuals.data(), count}, search.output);
  });
}

void vote(Leaves& leaves) {
  double weight = 0;
  double lead = 0;  // Of the rows that are classed rightly over the others.
  for (size_t leaf = 0; leaf < leaves.weights.size(); ++leaf) {
    leaves.weights[leaf] = leaves.weights[leaf] > 0 ? 1 : -1;
    weight += leaves.sums[leaf].hessian;
    lead -= leaves.weights[leaf] * leaves.sums[leaf].gradient;
  }
  const double error = weight > 0 ? std::clamp((1 - lead / weight) / 2, 1e-10, 0.5) : 0.5;
  for (double& value : leaves.weights) value *= std::log((1 - error) / error) / 2;
}

}  // namespace hornbeam
