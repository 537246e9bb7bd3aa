#include <cmath>

#include "base/error.h"
#include "base/simd_math.h"
#include "base/team.h"
#include "support.h"

namespace hornbeam {

TEST_CASE("a team runs every task once, loop after loop") {
  for (const int threads : {1, 2, 7}) {
    Team::run(threads, [](Team& team) {
      for (size_t count = 0; count < 200; ++count) {
        std::vector<int> runs(count);
        team.for_each(count, [&](size_t task, size_t /*thread*/) { ++runs[task]; });
        REQUIRE(runs == std::vector<int>(count, 1));
      }
    });
  }
}

TEST_CASE("an exception in a task reaches the caller") {
  const auto algorithm = [](Team& team) {
    team.for_each(100, [](size_t task, size_t /*thread*/) {
      if (task == 77) fail("task ", task);
    });
  };
  for (const int threads : {1, 4}) CHECK_THROWS_WITH(Team::run(threads, algorithm), "task 77");
}

TEST_CASE("small jobs get one thread") {
  CHECK(threads_for(1000, 16) == 1);
  CHECK(threads_for(1'000'000'000, 16) == 16);
}

TEST_CASE("exp and log are within four units in the last place") {
  using namespace baseline;
  Draw draw(1);
  for (int i = 0; i < 20000; ++i) {
    const double x = -std::exp(13 * draw.uniform() - 6.5);
    const double y = std::exp(x);
    REQUIRE(std::abs(exp_of_negative(splat<Vec<double>>(x))[0] / y - 1) < 4 * 0x1p-52);
    REQUIRE(std::abs(baseline::log(splat<Vec<double>>(y))[0] / std::log(y) - 1) < 4 * 0x1p-52);
    const auto narrow = static_cast<float>(x / 8);
    const float result = exp_of_negative(splat<Vec<float>>(narrow))[0];
    REQUIRE(std::abs(result / std::exp(double{narrow}) - 1) < 4 * 0x1p-23);
  }
}

}  // namespace hornbeam
