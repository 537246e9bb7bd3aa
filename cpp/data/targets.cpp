#include "data/targets.h"

#include <array>

#include "base/error.h"

namespace hornbeam {
namespace {

double sum_of(const double* terms, size_t count) {
  std::array<double, 4> sums{};
  size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (size_t k = 0; k < 4; ++k) sums[k] += terms[i + k];
  }
  for (; i < count; ++i) sums[0] += terms[i];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace

double Targets::largest_weight() const {
  if (!weights.empty()) return peers->max_of(*std::max_element(weights.begin(), weights.end()));
  // Other workers' rows may have weights, if this one has no rows.
  const double largest = peers->max_of(rows() > 0 ? 1 : 0);
  return largest > 0 ? largest : 1;
}

void check_labels(const Targets& targets, const std::string& user, const char* rule,
                  bool (*is_valid)(double)) {
  for (size_t k = 0; k < targets.columns; ++k) {
    const Span<const double> labels = targets.planes()[k];
    const double* bad = std::find_if_not(labels.begin(), labels.end(), is_valid);
    if (bad == labels.end()) continue;
    fail(user, " needs labels ", rule, ", but label[",
         targets.peers->row_number(bad - labels.begin()),
         targets.columns > 1 ? ", " + std::to_string(k) : "", "] is ", *bad, ".");
  }
}

void check_binary_labels(const Targets& targets, const std::string& user) {
  check_labels(targets, user, "of 0 or 1", [](double y) { return y == 0 || y == 1; });
}

void check_probability_labels(const Targets& targets, const std::string& user) {
  check_labels(targets, user, "from 0 to 1 (two classes as 0 and 1; for more, use multi:softprob)",
               [](double y) { return y >= 0 && y <= 1; });
}

double mean_over_rows(Team& team, const Targets& targets,
                      const std::function<void(size_t, size_t, double*)>& fill) {
  constexpr size_t kBlock = 2048;
  const auto add_part = [&](size_t start, size_t rows, double* totals) {
    std::vector<double> sums(divide_up(rows, kBlock));
    std::vector<double> weights(sums.size());
    team.for_each_block(rows, kBlock, [&](size_t first, size_t count, size_t /*thread*/) {
      std::array<double, kBlock> terms;
      fill(start + first, count, terms.data());
      weights[first / kBlock] = static_cast<double>(count);
      if (!targets.weights.empty()) {
        const double* own = &targets.weights[start + first];
        for (size_t i = 0; i < count; ++i) terms[i] = own[i] > 0 ? terms[i] * own[i] : 0;
        weights[first / kBlock] = sum_of(own, count);
      }
      sums[first / kBlock] = sum_of(terms.data(), count);
    });
    totals[0] = sum_of(sums.data(), sums.size());
    totals[1] = sum_of(weights.data(), weights.size());
  };
  const std::vector<double> totals = targets.peers->sum_by_part(targets.rows(), 2, add_part);
  return totals[0] / totals[1];
}

}  // namespace hornbeam
