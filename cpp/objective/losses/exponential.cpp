// AdaBoost's loss. With t = 2y - 1 it is e^(-t m), which is also the hessian; the gradient is -t
// times that. The best margin is half the log odds.
#include "base/numbers.h"
#include "objective/formulas.h"

HORNBEAM_BEGIN_KERNELS
namespace {

class Exponential final : public LogitLink<2> {
 public:
  using LogitLink::LogitLink;

  void check(const Targets& targets) const override {
    check_binary_labels(targets, params().objective);
  }

  double best_constant(const Targets& column, size_t /*output*/) const override {
    return params().step == "discrete" ? 0 : logit(mean_label(column)) / 2;
  }

  // The classic algorithm rescales its rows' weights each round, so that they never vanish.
  void prepare(Team& /*team*/, const Targets& targets, Planes<const double> margins,
               size_t /*round*/) override {
    worst_.assign(outputs(), params().step == "discrete" ? -kInfinity : 0);
    for (size_t k = 0; k < outputs() && params().step == "discrete"; ++k) {
      for (size_t i = 0; i < targets.rows(); ++i) {
        const double loss = (1 - 2 * targets.planes()[k][i]) * margins[k][i];
        worst_[k] = targets.weight(i) > 0 ? std::max(worst_[k], loss) : worst_[k];
      }
      worst_[k] = targets.peers->max_of(worst_[k]);
    }
  }

  void compute_gradients(const RowBlock& block, Planes<Gradient> out) const override {
    differentiate(block, out, [&](size_t k, Doubles m, Doubles y) {
      const Doubles loss = exp(min((1 - 2 * y) * m - worst_[k], splat<Doubles>(60.0)));
      return Derivatives{loss, (1 - 2 * y) * loss};
    });
  }

 private:
  std::vector<double> worst_;
};

}  // namespace

std::unique_ptr<Objective> make_exponential(const Params& params) {
  return std::make_unique<Exponential>(params);
}

HORNBEAM_END_KERNELS
