// Hinge loss. With t = 2y - 1, a row with t m < 1 has gradient -t and hessian 1, and any other 0.
#include "objective/formulas.h"

HORNBEAM_BEGIN_KERNELS
namespace {

class Hinge final : public Objective {
 public:
  using Objective::Objective;

  void check(const Targets& targets) const override {
    check_binary_labels(targets, params().objective);
  }

  double best_constant(const Targets& column, size_t /*output*/) const override {
    return mean_label(column) > 0.5 ? 1 : 0;
  }

  void compute_gradients(const RowBlock& block, Planes<Gradient> out) const override {
    differentiate(block, out, [&](size_t /*k*/, Doubles m, Doubles y) {
      const Doubles inside = (2 * y - 1) * m < 1 ? splat<Doubles>(1.0) : Doubles{};
      return Derivatives{inside, (1 - 2 * y) * inside};
    });
  }

  void to_scores(Planes<double> margins) const override {
    transform(margins, [&](Doubles m) { return m > 0 ? splat<Doubles>(1.0) : Doubles{}; });
  }
};

}  // namespace

std::unique_ptr<Objective> make_hinge(const Params& params) {
  return std::make_unique<Hinge>(params);
}

HORNBEAM_END_KERNELS
