#include "tree/fixed_point.h"

#include "support.h"
#include "tree/cell.h"

namespace hornbeam {
namespace {

FixedPoint choose(const std::vector<Gradient>& rows) {
  Gradient largest{0, 0};
  for (const Gradient row : rows) {
    largest = {std::max(largest.hessian, row.hessian),
               std::max(largest.gradient, std::abs(row.gradient))};
  }
  return choose_fixed_point({rows, {1, 1}, largest, {}, 1}, {1, 0, 0, 1});
}

}  // namespace

TEST_CASE("the most rows of the largest derivatives do not overflow a packed cell") {
  Draw draw(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Gradient row{trial % 4 == 0 ? 1 : static_cast<float>(0.01 + draw.uniform()),
                       static_cast<float>(draw.normal())};
    const size_t count = trial % 3 == 0 ? 40000 : 1024 + draw.below(40000);
    const FixedPoint fixed = choose(std::vector<Gradient>(count, row));
    REQUIRE(fixed.narrow);
    const PackedCell one = Quantiser<PackedCell>(fixed)(row);
    const size_t most = std::min(count, kPackedRows);
    const WideCell error = convert_cell<WideCell>(one * most) -
                           convert_cell<WideCell>(one) * static_cast<double>(most);
    REQUIRE(error[0] == 0);
    REQUIRE(error[1] == 0);
  }
}

TEST_CASE("cells are wide only where narrow ones would blur rows that matter") {
  Draw draw(2);
  std::vector<Gradient> rows(50000);
  for (Gradient& row : rows) row = {1, static_cast<float>(draw.normal())};
  CHECK(choose(rows).narrow);
  SUBCASE("an outlier") { rows[7].gradient = 1e9; }
  SUBCASE("heavy weights") {
    for (size_t i = 0; i < rows.size(); i += 2) rows[i] = {1e8, 1e8F * rows[i].gradient};
  }
  SUBCASE("tiny hessians") {
    for (Gradient& row : rows) row.hessian = 1e-12F;
  }
  CHECK_FALSE(choose(rows).narrow);
}

}  // namespace hornbeam
