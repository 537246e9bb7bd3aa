// Who is still at risk at each event, for Cox's partial likelihood. A label is a time, negative if
// censored. Rows with one time share a risk set (Breslow's rule).
#pragma once

#include <cmath>
#include <vector>

#include "data/radix_sort.h"
#include "data/targets.h"

namespace hornbeam {

class RiskSets {
 public:
  struct Row {
    SortKey<double> key;
    uint32_t index;
    bool is_event;
    double weight;
  };

  explicit RiskSets(const Targets& targets) : hazards_(targets.rows()), risks_(targets.rows()) {
    std::vector<Row> items(2 * targets.rows());
    for (uint32_t i = 0; i < targets.rows(); ++i) {
      items[i] = {sort_key(std::abs(targets.labels[i])), i, targets.labels[i] > 0,
                  targets.weight(i)};
    }
    const Row* sorted = radix_sort(items.data(), items.data() + targets.rows(), targets.rows());
    rows_.assign(sorted, sorted + targets.rows());
  }

  // Sets the hazards, given by row, and sums them.
  void update(Team& team, const double* hazards) {
    team.for_each_block(rows_.size(), 4096, [&](size_t first, size_t count, size_t /*thread*/) {
      for (size_t i = first; i < first + count; ++i) hazards_[i] = hazards[rows_[i].index];
    });
    double risk = 0;
    for (size_t i = rows_.size(); i-- > 0;) risks_[i] = risk += rows_[i].weight * hazards_[i];
    for (size_t i = 1; i < rows_.size(); ++i) risks_[i] = is_tied(i) ? risks_[i - 1] : risks_[i];
  }

  // All three are in order of time.
  const std::vector<Row>& rows() const { return rows_; }
  const std::vector<double>& hazards() const { return hazards_; }
  const std::vector<double>& risks() const { return risks_; }
  bool is_tied(size_t place) const { return rows_[place].key == rows_[place - 1].key; }

 private:
  std::vector<Row> rows_;
  std::vector<double> hazards_;
  std::vector<double> risks_;
};

}  // namespace hornbeam
