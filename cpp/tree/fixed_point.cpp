#include "tree/fixed_point.h"

#include <algorithm>

namespace hornbeam {
namespace {

// Below this many rows, wide sums cost next to nothing.
constexpr size_t kFewRows = 1024;

// The scale that takes `largest` to `limit`, and still fits float32.
double scale_to(double limit, float largest) { return limit / std::max<double>(largest, 0x1p-100); }

FixedPoint make_fixed_point(const Gradients& gradients, GradientSum scale, bool narrow) {
  return {scale,
          {gradients.unit.hessian / scale.hessian, gradients.unit.gradient / scale.gradient},
          narrow};
}

// Hessians are scaled by a power of two, so that counts of rows meet min_child_weight exactly.
// Gradients use the whole range, so that they round alike whatever the labels' units.
FixedPoint narrow_fixed_point(const Gradients& gradients) {
  const size_t per_row = INT32_MAX / std::min(gradients.total_rows(), kPackedRows) - 1;
  const auto limit = static_cast<double>(per_row);
  return make_fixed_point(gradients,
                          {power_of_two_below(scale_to(limit, gradients.largest.hessian)),
                           static_cast<float>(scale_to(limit, gradients.largest.gradient))},
                          true);
}

// Judges by a fixed sample of rows.
bool is_precise_enough(const FixedPoint& narrow, const Gradients& gradients,
                       const Penalty<double>& penalty) {
  // float32 merits would overflow.
  if (narrow.convert(penalty).lambda > 0x1p30) return false;

  const size_t draws = std::clamp<size_t>(gradients.total_rows() / 128, 256, 2048);
  const std::vector<double> sample =
      gradients.peers->sample(gradients.rows.size(), draws, 2, [&](size_t row, double* out) {
        out[0] = gradients.rows[row].hessian;
        out[1] = gradients.rows[row].gradient;
      });
  double hessian = 0;
  double blurred_hessian = 0;
  bool faint_hessians = false;
  for (size_t draw = 0; draw < draws; ++draw) {
    const GradientSum row{sample[2 * draw], sample[2 * draw + 1]};
    const double size = std::abs(row.gradient) * narrow.scale.gradient;
    hessian += row.hessian;
    blurred_hessian += size > 0 && size < 4 ? row.hessian : 0;
    faint_hessians |= row.hessian > 0 && row.hessian * narrow.scale.hessian < 16;
  }
  // Rows with a real share of the weight would lose their gradients, as beside a huge outlier.
  if (blurred_hessian > 0.02 * hessian) return false;
  // Rows would lose their hessians, though a few thousand of them could carry a leaf.
  return !faint_hessians || 4096 * narrow.step.hessian <= penalty.lambda + penalty.min_hessian;
}

}  // namespace

Penalty<double> FixedPoint::convert(const Penalty<double>& penalty) const {
  const double per_weight = step.hessian / step.gradient;
  return {penalty.lambda / step.hessian,
          penalty.alpha / step.gradient,
          std::max(std::ceil(penalty.min_hessian / step.hessian), 1.0),
          penalty.lower * per_weight,
          penalty.upper * per_weight,
          penalty.lift * per_weight / step.gradient,
          penalty.directions,
          penalty.min_rows,
          penalty.restraint.in_steps(step.hessian, step.gradient)};
}

FixedPoint wide_fixed_point(const Gradients& gradients) {
  const double limit =
      0x1p53 / static_cast<double>(std::max<size_t>(gradients.total_rows(), 8) + 1);
  return make_fixed_point(gradients,
                          {power_of_two_below(scale_to(limit - 1, gradients.largest.hessian)),
                           power_of_two_below(scale_to(limit - 1, gradients.largest.gradient))},
                          false);
}

FixedPoint choose_fixed_point(const Gradients& gradients, const Penalty<double>& penalty) {
  if (gradients.total_rows() >= kFewRows) {
    const FixedPoint narrow = narrow_fixed_point(gradients);
    if (is_precise_enough(narrow, gradients, penalty)) return narrow;
  }
  return wide_fixed_point(gradients);
}

}  // namespace hornbeam
