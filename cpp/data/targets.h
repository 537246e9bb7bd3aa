// What is known about each row beside its features.
#pragma once

#include <string>

#include "base/team.h"

namespace hornbeam {

// Labels are finite, but for a survival time's upper bound. Weights are finite, non-negative and
// not all 0; without any, each row has 1.
struct Targets {
  Span<const double> labels;  // The first column. Any others follow it in memory.
  Span<const double> weights;
  size_t columns = 1;
  Span<const int64_t> queries{};  // Empty, or each row's, numbered from 0 without gaps.

  size_t rows() const { return labels.size(); }
  double weight(size_t row) const { return weights.empty() ? 1 : weights[row]; }
  // The labels of an output. A single column serves them all.
  Planes<const double> planes() const {
    return {labels.data(), columns, rows(), columns > 1 ? rows() : 0};
  }
  Targets column(size_t output) const { return {planes()[output], weights, 1, queries}; }
};

// Throws, naming `user`, unless every label is valid. `rule` says which are.
void check_labels(const Targets& targets, const std::string& user, const char* rule,
                  bool (*is_valid)(double));
void check_probability_labels(const Targets& targets, const std::string& user);

// Calls fill(first, count, out) for blocks of rows, and returns the weighted mean of what it
// writes. Neither the threads nor the instruction set change the order of the sum.
double mean_over_rows(Team& team, const Targets& targets,
                      const std::function<void(size_t, size_t, double*)>& fill);

}  // namespace hornbeam
