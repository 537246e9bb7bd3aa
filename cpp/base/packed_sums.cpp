#include "base/packed_sums.h"

#include <cmath>

#include "base/error.h"

namespace hornbeam {
namespace {

constexpr int32_t kMark = INT32_MIN;

}  // namespace

std::vector<double> pack_sums(Span<const double> numbers, int32_t* steps) {
  std::vector<double> others;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const double before = i < 2 ? 0 : numbers[i - 2];
    const double gap = numbers[i] - before;
    steps[i] = std::abs(gap) <= INT32_MAX ? static_cast<int32_t>(gap) : 0;
    if (before + steps[i] == numbers[i]) continue;
    steps[i] = kMark;
    others.push_back(numbers[i]);
  }
  return others;
}

void add_packed_sums(const int32_t* steps, Span<const double> others, Span<double> sums) {
  const double* other = others.begin();
  double before = 0;
  double last = 0;
  for (size_t i = 0; i < sums.size(); ++i) {
    if (steps[i] == kMark && other == others.end()) fail("A worker's message is too short.");
    const double number = steps[i] == kMark ? *other++ : before + steps[i];
    before = std::exchange(last, number);
    sums[i] += number;
  }
}

}  // namespace hornbeam
