#include "objective/quantiles.h"

#include <algorithm>

namespace hornbeam {
namespace {

double weight_of(Span<const Weighted> items) {
  double weight = 0;
  for (const Weighted& item : items) weight += item.weight;
  return weight;
}

// Moves the items whose values pass the test to the front, without branching on them.
template <class Test>
size_t move_to_front(Span<Weighted> items, const Test& test) {
  size_t count = 0;
  for (Weighted& place : items) {
    const Weighted item = place;
    place = items[count];
    items[count] = item;
    count += test(item.value) ? 1 : 0;
  }
  return count;
}

}  // namespace

// Quickselect. The margin keeps 0.1 of 30 equal weights from rounding up past the third.
double weighted_quantile(Span<Weighted> items, double share) {
  double wanted = share * weight_of(items) * (1 - 1e-14);
  for (uint64_t draw = 1; !items.empty(); draw = draw * 6364136223846793005 + 1442695040888963407) {
    const double pivot = items[(draw >> 32) * items.size() >> 32].value;
    const size_t below = move_to_front(items, [=](double x) { return x < pivot; });
    const double below_weight = weight_of(items.slice(0, below));
    if (below_weight >= wanted && below_weight > 0) {
      items = items.slice(0, below);
      continue;
    }
    items = items.slice(below, items.size() - below);
    const size_t equal = move_to_front(items, [=](double x) { return x <= pivot; });
    wanted -= below_weight + weight_of(items.slice(0, equal));
    if (wanted <= 0 || equal == items.size()) return pivot;
    items = items.slice(equal, items.size() - equal);
  }
  return 0;
}

double label_quantile(const Targets& targets, double share) {
  if (!targets.weights.empty()) {
    std::vector<Weighted> items;
    for (size_t i = 0; i < targets.rows(); ++i) {
      if (targets.weights[i] > 0) items.push_back({targets.labels[i], targets.weights[i]});
    }
    return weighted_quantile(items, share);
  }
  std::vector<double> labels(targets.labels.begin(), targets.labels.end());
  const double place = share * static_cast<double>(labels.size() - 1);
  const auto low = labels.begin() + static_cast<ptrdiff_t>(place);
  std::nth_element(labels.begin(), low, labels.end());
  const double high = low + 1 == labels.end() ? *low : *std::min_element(low + 1, labels.end());
  return *low + (place - static_cast<double>(low - labels.begin())) * (high - *low);
}

double huber_step(Span<Weighted> items, double delta) {
  const double median = weighted_quantile(items, 0.5);
  double pull = 0;
  for (const Weighted& item : items)
    pull += item.weight * std::clamp(item.value - median, -delta, delta);
  return items.empty() ? 0 : median + pull / weight_of(items);
}

}  // namespace hornbeam
