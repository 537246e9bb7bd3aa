#include "data/binned_matrix.h"
#include "data/threshold.h"
#include "support.h"

namespace hornbeam {
namespace {

template <class T>
void check_codes(const BinnedMatrix& matrix, const std::vector<T>& values) {
  size_t wrong = 0;
  matrix.with_code_type([&](auto code) {
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t feature = i % matrix.features();
      const Cuts& cuts = matrix.feature(feature).cuts;
      const size_t expected =
          std::isnan(values[i])
              ? cuts.size() + 1
              : std::upper_bound(cuts.begin(), cuts.end(), values[i]) - cuts.begin();
      wrong += matrix.column<decltype(code)>(feature)[i / matrix.features()] != expected ? 1 : 0;
    }
  });
  REQUIRE(wrong == 0);
}

}  // namespace

TEST_CASE_TEMPLATE("binning agrees with std::upper_bound", T, float, double) {
  on_each_instruction_set([] {
    for (const size_t max_bin : {2, 16, 17, 18, 33, 256, 257, 1000, 20000}) {
      CAPTURE(max_bin);
      Draw draw(max_bin);
      std::vector<T> values((max_bin + 1237) * Draw::kShapes);
      for (size_t i = 0; i < values.size(); ++i) {
        values[i] = static_cast<T>(draw.shaped(i % Draw::kShapes));
      }
      Team::run(3, [&](Team& team) {
        const BinnedMatrix matrix(team, view_of(values, Draw::kShapes), {}, max_bin);
        CHECK(matrix.feature(0).bins() == max_bin);
        check_codes(matrix, values);
        // New rows may have missing values where the reference had none.
        for (size_t i = 0; i < values.size(); i += 5) values[i] = static_cast<T>(kNaN);
        check_codes(BinnedMatrix(team, view_of(values, Draw::kShapes), matrix), values);
      });
    }
  });
}

TEST_CASE("a widened threshold divides float64 values as rounding to float32 does") {
  Draw draw(5);
  std::vector<float> thresholds{0, 1, -1, 0x1p-149F, 0x1.fffffep127F, -0x1.fffffep127F};
  for (int i = 0; i < 2000; ++i) thresholds.push_back(static_cast<float>(draw.normal()));
  for (const float narrow : thresholds) {
    const double wide = widen_threshold(narrow);
    REQUIRE(static_cast<float>(wide) == narrow);
    REQUIRE(static_cast<float>(std::nextafter(wide, -kInfinity)) < narrow);
    REQUIRE(threshold_for<float>(wide) == narrow);
  }
}

}  // namespace hornbeam
