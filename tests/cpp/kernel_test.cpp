// Each histogram kernel against a plain version of itself.
#include <cmath>
#include <numeric>

#include "support.h"
#include "tree/hist/add_rows.h"
#include "tree/hist/cumulate.h"
#include "tree/hist/scan.h"
#include "tree/route.h"

namespace hornbeam {
namespace {

template <class Cell>
Cell random_cell(Draw& draw) {
  return convert_cell<Cell>(WideCell{static_cast<double>(draw.below(1000)),
                                     static_cast<double>(draw.below(2001)) - 1000});
}

template <class A, class B>
bool same_sums(const std::vector<A>& a, const std::vector<B>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](A x, B y) {
    const WideCell difference = convert_cell<WideCell>(x) - convert_cell<WideCell>(y);
    return difference[0] == 0 && difference[1] == 0;
  });
}

template <class Cell, class Code>
void check_add_rows(size_t columns) {
  constexpr size_t kRows = 2500;
  constexpr size_t kWidth = 64 / sizeof(Code);
  const size_t stride = sizeof(Code) == 1 ? RowPanels::kByteStride : 600;
  Draw draw(columns);
  std::vector<Code> codes((kRows + 1) * kWidth);
  for (Code& code : codes) code = static_cast<Code>(draw.below(stride - 8));
  std::vector<Gradient> gradients;
  std::vector<uint32_t> rows;
  std::vector<WideCell> expected(columns * stride);
  for (uint32_t row = 0; row < kRows; ++row) {
    const Gradient g{static_cast<float>(draw.uniform()), static_cast<float>(draw.normal())};
    gradients.push_back(g);
    if (draw.below(3) == 0) continue;
    rows.push_back(row);
    for (size_t j = 0; j < columns; ++j) {
      expected[j * stride + codes[row * kWidth + j]] +=
          WideCell{std::nearbyint(g.hessian * 4096), std::nearbyint(g.gradient * 1024)};
    }
  }
  const size_t count = rows.size();
  rows.resize(count + kPrefetchRows);
  const RowBatch batch{{rows.data(), count},
                       gradients.data(),
                       reinterpret_cast<const uint8_t*>(codes.data()),
                       64,
                       sizeof(Code),
                       columns,
                       stride};
  std::vector<Cell> cells(expected.size());
  HORNBEAM_DISPATCH(add_rows<Cell>)(batch, {{4096, 1024}, {}, true}, cells.data());
  REQUIRE(same_sums(cells, expected));
}

template <class Cell, class Sum>
void check_cumulate(const std::vector<uint32_t>& radices) {
  std::vector<PanelFeature> features;
  size_t codes = 1;
  size_t size = 0;
  for (const uint32_t radix : radices) {
    features.push_back({0, radix, radix, size});
    codes *= radix;
    size += round_up(radix, kCellGroup);
  }
  Draw draw(codes);
  std::vector<WideCell> expected(size);
  std::vector<Sum> sums(size, random_cell<Sum>(draw));
  std::vector<Cell> cells(round_up(codes, kCellGroup));
  for (const bool add : {false, true}) {
    for (size_t code = 0; code < codes; ++code) {
      cells[code] = random_cell<Cell>(draw);
      size_t rest = code;
      for (auto feature = features.rbegin(); feature != features.rend(); ++feature) {
        for (size_t b = rest % feature->codes; b < round_up(feature->codes, kCellGroup); ++b) {
          expected[feature->first_cell + b] += convert_cell<WideCell>(cells[code]);
        }
        rest /= feature->codes;
      }
    }
    HORNBEAM_DISPATCH(cumulate<Cell, Sum>)(features, cells.data(), sums.data(), add);
    REQUIRE(same_sums(sums, expected));
    REQUIRE(same_sums(cells, std::vector<Cell>(cells.size())));
  }
}

// The textbook formulas: twice the loss that the two best leaves remove, or 0 if one is too light.
double plain_scores(WideCell left, WideCell right, const Penalty<double>& penalty) {
  double total = 0;
  for (const WideCell side : {left, right}) {
    if (side[0] < penalty.min_hessian) return 0;
    const double shrunk = std::copysign(std::max(std::abs(side[1]) - penalty.alpha, 0.0), side[1]);
    double w = -shrunk / (side[0] + penalty.lambda);
    w = std::clamp(w, penalty.lower, penalty.upper);
    total -= 2 * side[1] * w + (side[0] + penalty.lambda) * w * w + 2 * penalty.alpha * std::abs(w);
  }
  return total;
}

template <class Sum>
void check_scan(uint64_t seed) {
  Draw draw(seed);
  const double step = seed % 4 == 1 ? 0.05 : kInfinity;
  const Penalty<double> penalty{500 * draw.uniform(), seed % 3 == 1 ? 800.0 : 0,
                                1 + static_cast<double>(draw.below(9000)), -step, step};
  std::vector<Sum> rows(100);
  for (Sum& row : rows) row = random_cell<Sum>(draw);
  const auto total = convert_cell<WideCell>(std::accumulate(rows.begin(), rows.end(), Sum{}));
  const std::vector<uint8_t> allowed{1, 1, 0, 1, 1};
  std::vector<PanelFeature> features;
  std::vector<Sum> sums;
  double best = 0;
  for (uint32_t index = 0; index < allowed.size(); ++index) {
    const auto bins = static_cast<uint32_t>(1 + draw.below(40));
    const PanelFeature feature{index, bins, bins + index % 2, sums.size()};
    features.push_back(feature);
    sums.resize(sums.size() + round_up(feature.codes, kCellGroup));
    for (const Sum row : rows) {
      for (size_t b = feature.first_cell + draw.below(feature.codes); b < sums.size(); ++b) {
        sums[b] += row;
      }
    }
    const WideCell missing = total - convert_cell<WideCell>(sums[feature.first_cell + bins - 1]);
    for (size_t b = 0; b < bins && allowed[index] != 0; ++b) {
      const auto left = convert_cell<WideCell>(sums[feature.first_cell + b]);
      best = std::max({best, plain_scores(left, total - left, penalty),
                       plain_scores(left + missing, total - left - missing, penalty)});
    }
  }
  const BestCut cut = HORNBEAM_DISPATCH(scan<Sum>)(features, {sums.data(), 1, sums.size(), 0},
                                                   {penalty, allowed.data()});
  // Packed cells are ranked in float32.
  REQUIRE(plain_scores(cut.left, cut.right, penalty) == doctest::Approx(best).epsilon(1e-6));
  const PanelFeature& winner = features[cut.feature];
  const bool by_right = cut.missing == Missing::kLeft;
  const auto present = convert_cell<WideCell>(sums[winner.first_cell + winner.bins - 1]);
  const auto through = convert_cell<WideCell>(sums[winner.first_cell + cut.bin]);
  if (best > 0) REQUIRE((by_right ? present - cut.right : cut.left)[1] == through[1]);
}

}  // namespace

TEST_CASE("add_rows adds each row to its cell in each column") {
  on_each_instruction_set([] {
    for (const size_t columns : {1, 2, 3, 5, 8, 9, 13, 16, 17, 28, 32}) {
      check_add_rows<PackedCell, uint8_t>(columns);
      check_add_rows<PackedCell, uint8_t>(2 * columns);
      check_add_rows<PackedCell, uint16_t>(columns);
      check_add_rows<WideCell, uint8_t>(columns);
      check_add_rows<WideCell, uint16_t>(columns);
    }
  });
}

TEST_CASE("cumulate gives each feature of a column its running sums") {
  const std::vector<std::vector<uint32_t>> columns{
      {2}, {255}, {256}, {700}, {2, 128}, {16, 16}, {3, 5, 17}, {2, 2, 2, 2, 2, 2, 2, 2}};
  on_each_instruction_set([&] {
    for (const std::vector<uint32_t>& radices : columns) {
      check_cumulate<PackedCell, PackedCell>(radices);
      check_cumulate<PackedCell, WideCell>(radices);
      check_cumulate<WideCell, WideCell>(radices);
    }
  });
}

TEST_CASE("a parent too large for packed cells leaves a sibling that fits them") {
  on_each_instruction_set([] {
    const std::vector<WideCell> parent(8, WideCell{4e9, -4e9});
    const std::vector<PackedCell> child(8, convert_cell<PackedCell>(WideCell{2e9, -1.9e9}));
    std::vector<PackedCell> sibling(8);
    HORNBEAM_DISPATCH(subtract<WideCell, PackedCell>)(parent.data(), child, sibling.data());
    CHECK(same_sums(sibling, std::vector<WideCell>(8, WideCell{2e9, -2.1e9})));
  });
}

TEST_CASE("scan finds the cut with the greatest gain") {
  on_each_instruction_set([] {
    for (uint64_t seed = 0; seed < 200; ++seed) {
      CAPTURE(seed);
      check_scan<PackedCell>(seed);
      check_scan<WideCell>(seed);
    }
  });
}

TEST_CASE_TEMPLATE("route agrees with std::stable_partition", Code, uint8_t, uint16_t) {
  on_each_instruction_set([] {
    for (uint64_t seed = 0; seed < 300; ++seed) {
      Draw draw(seed);
      const size_t end = sizeof(Code) == 1 ? 256 : 65536;
      std::vector<Code> codes(seed);
      std::vector<uint16_t> rows;
      for (size_t i = 0; i < codes.size(); ++i) {
        codes[i] = static_cast<Code>(draw.below(9) == 0 ? end - 1 : draw.below(end));
        if (seed % 3 == 0 || draw.below(2) == 0) rows.push_back(static_cast<uint16_t>(i));
      }
      const RouteRule rule{static_cast<uint16_t>(draw.below(end - 1)),
                           static_cast<uint16_t>(seed % 2 * (end - 1))};
      std::vector<uint16_t> expected = rows;
      const auto middle = std::stable_partition(expected.begin(), expected.end(), [&](size_t row) {
        return codes[row] <= rule.bin || codes[row] == rule.also_left;
      });
      if (rows.empty()) continue;
      std::vector<uint16_t> spare(rows.size() + 8);
      const size_t lefts = HORNBEAM_DISPATCH(route<Code>)(rows, codes.data(), rule, spare.data());
      REQUIRE(lefts == middle - expected.begin());
      REQUIRE(rows == expected);
    }
  });
}

}  // namespace hornbeam
