#include "objective/quantiles.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "data/radix_sort.h"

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

// Finds the result's sort key a digit at a time, from the weight of each digit.
double weighted_quantile(const Communicator& peers, Span<Weighted> items, double share) {
  if (peers.is_alone()) return weighted_quantile(items, share);
  double largest = 0;
  for (const Weighted& item : items) largest = std::max(largest, item.weight);
  largest = peers.max_of(largest);
  if (largest == 0) return 0;
  const double scale =
      power_of_two_below(0x1p62 / largest / static_cast<double>(peers.total_rows(0)));

  uint64_t key = 0;
  std::optional<int64_t> wanted;
  for (int shift = 56; shift >= 0; shift -= 8) {
    const auto digit_of = [=](double value) { return sort_key(value) >> shift & 255; };
    std::array<int64_t, 256> weights{};
    for (const Weighted& item : items) {
      weights[digit_of(item.value)] += static_cast<int64_t>(item.weight * scale);
    }
    peers.sum(weights);
    const auto total =
        static_cast<double>(std::accumulate(weights.begin(), weights.end(), int64_t{0}));
    int64_t rest = wanted.value_or(std::max(share * total * (1 - 1e-14), 1.0));
    uint64_t digit = 0;
    while (weights[digit] < rest) rest -= weights[digit++];
    wanted = rest;
    key |= digit << shift;
    items = items.slice(0, move_to_front(items, [&](double x) { return digit_of(x) == digit; }));
  }
  return key_value<double>(key);
}

double label_quantile(const Targets& targets, double share) {
  if (!targets.weights.empty() || !targets.peers->is_alone()) {
    std::vector<Weighted> items;
    for (size_t i = 0; i < targets.rows(); ++i) {
      if (targets.weight(i) > 0) items.push_back({targets.labels[i], targets.weight(i)});
    }
    return weighted_quantile(*targets.peers, items, share);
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
