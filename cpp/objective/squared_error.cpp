// Squared error: loss (m - y)^2 / 2, gradient m - y, hessian 1.
#include "objective/losses.h"

HORNBEAM_BEGIN_KERNELS
namespace {

class SquaredError final : public Objective {
 public:
  bool has_units() const override { return true; }
  bool has_constant_hessian() const override { return true; }

  std::vector<double> estimate_base_margins(const Targets& targets) const override {
    return {mean_label(targets)};
  }

  void compute_gradients(Span<const double> labels, Planes<const double> margins, double scale,
                         Planes<Gradient> out) const override {
    for (size_t i = 0; i < labels.size(); ++i) {
      out[0][i] = {1, static_cast<float>((margins[0][i] - labels[i]) * scale)};
    }
  }
};

}  // namespace

std::unique_ptr<Objective> make_squared_error(const Params& /*params*/) {
  return std::make_unique<SquaredError>();
}

HORNBEAM_END_KERNELS
