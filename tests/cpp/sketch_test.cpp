#include "data/sketch.h"

#include <map>

#include "data/cuts.h"
#include "support.h"

namespace hornbeam {
namespace {

// The weight of each distinct value.
using Distribution = std::map<double, double>;

Summary exact_summary(const Distribution& distribution) {
  std::vector<SummaryEntry> entries;
  double rank = 0;
  for (const auto& [value, weight] : distribution) {
    entries.push_back({value, rank, rank + weight, weight});
    rank += weight;
  }
  return Summary::pruned_from(entries, entries.size() + 1);
}

// Holds the summary to the true ranks: each entry's bounds are true, and they place every value
// within `error` of the total weight. Weights are whole numbers, so no rounding excuses a miss.
void check_summary(const Summary& summary, const Distribution& truth, double error) {
  const std::vector<SummaryEntry>& entries = summary.entries();
  REQUIRE(entries.front().value == truth.begin()->first);
  REQUIRE(entries.back().value == truth.rbegin()->first);
  double rank = 0;
  double widest = 0;
  size_t next = 0;
  bool bounds_hold = true;
  for (const auto& [value, weight] : truth) {
    const SummaryEntry& entry = entries[next];
    const double least = entry.value == value ? entry.min_rank : entries[next - 1].min_rank_after();
    bounds_hold &= least <= rank && rank <= entry.max_rank_before();
    widest = std::max(widest, entry.max_rank_before() - least);
    rank += weight;
    if (entry.value != value) continue;
    bounds_hold &= rank <= entry.max_rank && entry.weight <= weight;
    ++next;
  }
  REQUIRE(bounds_hold);
  REQUIRE(next == entries.size());
  REQUIRE(summary.total_weight() == rank);
  REQUIRE(widest <= summary.error() * rank * (1 + 1e-12));
  REQUIRE(summary.error() <= error * (1 + 1e-12));
}

template <class T>
FeatureSketch sketch_of(const std::vector<T>& values, const std::vector<double>& weights) {
  FeatureSketch result;
  Team::run(1, [&](Team& team) {
    sketch_features(team, view_of(values, 1), weights, summary_size(256),
                    [&](size_t /*feature*/, const FeatureSketch& sketch) { result = sketch; });
  });
  return result;
}

}  // namespace

TEST_CASE("any order of merges and prunes keeps the stated bounds") {
  for (uint64_t seed = 0; seed < 140; ++seed) {
    CAPTURE(seed);
    Draw draw(seed);
    std::vector<std::pair<Summary, Distribution>> parts(2 + draw.below(8));
    for (auto& [summary, truth] : parts) {
      for (size_t i = 1 + draw.below(300); i > 0; --i) {
        truth[draw.shaped(seed % Draw::kShapes)] += std::ceil(std::exp(2 * draw.normal()));
      }
      summary = exact_summary(truth);
      check_summary(summary, truth, 0);
    }
    while (parts.size() > 1) {
      const auto last = parts.back();
      parts.pop_back();
      auto& [summary, truth] = parts[draw.below(parts.size())];
      for (const auto& [value, weight] : last.second) truth[value] += weight;
      const Summary merged = Summary::merge(summary, last.first);
      check_summary(merged, truth, std::max(summary.error(), last.first.error()));

      const size_t size = 2 + draw.below(60);
      summary = merged.prune(size);
      check_summary(summary, truth, merged.error() + 1 / static_cast<double>(size));
      REQUIRE(summary.entries().size() <= 2 * size + 2);
      if (merged.entries().size() <= size) {
        REQUIRE(summary.entries().size() == merged.entries().size());
      }
    }
  }
}

TEST_CASE_TEMPLATE("a feature's sketch keeps the stated bound", T, float, double) {
  for (uint64_t seed = 0; seed < 2 * Draw::kShapes; ++seed) {
    CAPTURE(seed);
    Draw draw(seed);
    const size_t rows = seed % 4 == 0 ? 5000 : 2 * kSketchBlock + draw.below(kSketchBlock);
    std::vector<T> values(rows);
    std::vector<double> weights(seed % 2 == 0 ? 0 : rows);
    for (T& value : values) value = static_cast<T>(draw.shaped(seed % Draw::kShapes));
    for (double& weight : weights) weight = std::floor(std::exp(2 * draw.normal()));
    if (seed % 3 == 0) std::sort(values.begin(), values.end());
    if (seed % 5 == 0) values[rows / 2] = static_cast<T>(kNaN);
    Distribution truth;
    for (size_t i = 0; i < rows; ++i) {
      const double weight = weights.empty() ? 1 : weights[i];
      if (!std::isnan(values[i]) && weight > 0) truth[values[i]] += weight;
    }

    const FeatureSketch sketch = sketch_of(values, weights);
    const double levels = std::floor(std::log2(divide_up(rows, kSketchBlock)));
    check_summary(sketch.summary, truth, (3 + levels) / summary_size(256));
    CHECK(sketch.has_missing == (seed % 5 == 0));
    if (truth.size() <= summary_size(256)) CHECK(sketch.summary.entries().size() == truth.size());
  }
}

TEST_CASE("cuts give continuous values bins of nearly equal weight") {
  Draw draw(3);
  std::vector<double> values(300000);
  for (double& value : values) value = draw.shaped(1);
  const Cuts cuts = choose_cuts(sketch_of(values, {}), 256);
  REQUIRE(cuts.size() == 255);
  std::vector<double> counts(256);
  for (const double x : values)
    ++counts[std::upper_bound(cuts.begin(), cuts.end(), x) - cuts.begin()];
  CHECK(*std::max_element(counts.begin(), counts.end()) < 1.3 * 300000 / 256);
  CHECK(*std::min_element(counts.begin(), counts.end()) > 0.7 * 300000 / 256);
}

TEST_CASE("a dominant value gets one bin, and leaves the rest to the tails") {
  Draw draw(4);
  std::vector<double> values(200000);
  for (size_t i = 0; i < values.size(); i += 200) values[i] = draw.normal();
  const Cuts cuts = choose_cuts(sketch_of(values, {}), 256);
  CHECK(cuts.size() == 255);
  const auto above = std::upper_bound(cuts.begin(), cuts.end(), 0.0);
  const auto shares_the_bin = [&](double x) { return x != 0 && x >= above[-1] && x < above[0]; };
  CHECK(std::count_if(values.begin(), values.end(), shares_the_bin) == 0);
}

TEST_CASE_TEMPLATE("the radix sort agrees with std::stable_sort", T, float, double) {
  for (uint64_t seed = 0; seed < 3 * Draw::kShapes; ++seed) {
    Draw draw(seed);
    std::vector<SortItem<T, true>> items(draw.below(3000));
    std::vector<std::pair<T, double>> expected;
    for (auto& item : items) {
      const auto value = static_cast<T>(draw.shaped(seed % Draw::kShapes));
      item = {sort_key(value), draw.uniform()};
      expected.emplace_back(value, item.weight);
    }
    std::stable_sort(expected.begin(), expected.end(),
                     [](auto a, auto b) { return a.first < b.first; });
    auto spare = items;
    const auto* sorted = radix_sort(items.data(), spare.data(), items.size());
    std::vector<std::pair<T, double>> found(items.size());
    for (size_t i = 0; i < items.size(); ++i) {
      found[i] = {key_value<T>(sorted[i].key), sorted[i].weight};
    }
    REQUIRE(found == expected);
  }
}

}  // namespace hornbeam
