// What is known about each row beside its features.
#pragma once

#include <string>

#include "base/communicator.h"
#include "base/team.h"

namespace hornbeam {

// Labels are finite, but for a survival time's upper bound. Weights are finite, non-negative and
// not all 0; without any, each row has 1.
struct Targets {
  Span<const double> labels;  // The first column. Any others follow it in memory.
  Span<const double> weights;
  size_t columns = 1;
  Span<const int64_t> queries{};  // Empty, or each row's, numbered from 0 without gaps.
  const Communicator* peers = &Communicator::alone();  // Those who have the other rows.

  size_t rows() const { return labels.size(); }
  double weight(size_t row) const { return weights.empty() ? 1 : weights[row]; }
  // The labels of an output. A single column serves them all.
  Planes<const double> planes() const {
    return {labels.data(), columns, rows(), columns > 1 ? rows() : 0};
  }
  Targets column(size_t output) const { return {planes()[output], weights, 1, queries, peers}; }
  // Of every worker's rows.
  bool has_queries() const { return peers->max_of(queries.empty() ? 0 : 1) > 0; }
  double largest_weight() const;
};

// Throws, naming `user`, unless every label is valid. `rule` says which are.
void check_labels(const Targets& targets, const std::string& user, const char* rule,
                  bool (*is_valid)(double));
void check_binary_labels(const Targets& targets, const std::string& user);
void check_probability_labels(const Targets& targets, const std::string& user);

// Calls add(row, sums) for each row in turn, and returns the `width` sums over all workers.
template <class Add>
std::vector<double> sum_over_rows(const Targets& targets, size_t width, const Add& add) {
  return targets.peers->sum_by_part(targets.rows(), width,
                                    [&](size_t first, size_t count, double* __restrict sums) {
                                      for (size_t row = first; row < first + count; ++row)
                                        add(row, sums);
                                    });
}

// Calls fill(first, count, out) for blocks of rows, and returns the weighted mean of what it
// writes. Neither the threads nor the instruction set change the order of the sum.
double mean_over_rows(Team& team, const Targets& targets,
                      const std::function<void(size_t, size_t, double*)>& fill);

}  // namespace hornbeam
