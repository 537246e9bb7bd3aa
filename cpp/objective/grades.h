// What ranking losses and metrics make of relevance grades and of ranks.
#pragma once

#include <cmath>
#include <vector>

#include "data/queries.h"

namespace hornbeam {

// Throws unless the grades suit the measure, which is "ndcg" or else takes only 0 and 1.
inline void check_grades(const Targets& targets, const std::string& user, bool is_ndcg,
                         bool exp_gain) {
  if (!is_ndcg) return check_binary_labels(targets, user);
  check_labels(targets, user, "of 0 or more", [](double y) { return y >= 0; });
  if (exp_gain) {
    check_labels(targets, user, "up to 31, or else ndcg_exp_gain=False",
                 [](double y) { return y <= 31; });
  }
}

// NDCG's constants for some queries, counting the first `top` ranks of each.
struct Discounts {
  Discounts(const Targets& targets, const Queries& queries, bool exp_gain, size_t top) {
    for (const double y : targets.labels) gains.push_back(exp_gain ? std::exp2(y) - 1 : y);
    std::vector<double> sorted;
    for (size_t query = 0; query < queries.size(); ++query) {
      sorted.clear();
      for (const size_t row : queries.rows(query)) sorted.push_back(gains[row]);
      while (by_rank.size() < sorted.size())
        by_rank.push_back(1 / std::log2(static_cast<double>(by_rank.size() + 2)));
      std::sort(sorted.rbegin(), sorted.rend());
      double& sum = ideal.emplace_back();
      for (size_t rank = 0; rank < std::min(top, sorted.size()); ++rank)
        sum += sorted[rank] * by_rank[rank];
    }
  }

  std::vector<double> gains;  // By row.
  std::vector<double> by_rank;
  std::vector<double> ideal;  // By query: the discounted gain of the best order.
};

}  // namespace hornbeam
