#include "objective/weigh.h"

#include "base/numbers.h"
#include "base/simd.h"

HORNBEAM_BEGIN_KERNELS

Gradient weigh(Span<Gradient> rows, Span<const double> weights, double weight_scale) {
  for (size_t i = 0; i < weights.size(); ++i) {
    const auto weight = static_cast<float>(weights[i] * weight_scale);
    rows[i] = {rows[i].hessian * weight, rows[i].gradient * weight};
  }
  // Magnitudes order as their bits do, and that way a NaN comes out greatest.
  using Bits = Vec<int32_t>;
  Bits largest{};
  for_each_vector<kLanes<float> / 2>(rows.size(), [&](size_t i, size_t count) {
    largest = max(largest, load<Bits>(&rows[i], 2 * count) & 0x7fffffff);
  });
  return {bit_cast<float>(largest_lane(shuffle<Unzip<Bits, 0>>(largest, largest))),
          bit_cast<float>(largest_lane(shuffle<Unzip<Bits, 1>>(largest, largest)))};
}

HORNBEAM_END_KERNELS
