// Squared error: loss (m - y)^2 / 2, gradient m - y, hessian 1.
#include "objective/formulas.h"

HORNBEAM_BEGIN_KERNELS
namespace {

class SquaredError final : public Objective {
 public:
  using Objective::Objective;

  bool has_units() const override { return true; }
  bool has_constant_hessian() const override { return true; }

  double best_constant(const Targets& column, size_t /*output*/) const override {
    return mean_label(column);
  }

  void compute_gradients(const RowBlock& block, Planes<Gradient> out) const override {
    differentiate(block, out, [&](size_t /*k*/, Doubles m, Doubles y) {
      return Derivatives{splat<Doubles>(1.0), m - y};
    });
  }
};

}  // namespace

std::unique_ptr<Objective> make_squared_error(const Params& params) {
  return std::make_unique<SquaredError>(params);
}

HORNBEAM_END_KERNELS
