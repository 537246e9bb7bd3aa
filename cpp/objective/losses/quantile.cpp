// Pinball loss, with an output for each quantile a. Its gradient is 1 - a above the label and -a
// below. Newton steps round the corner off over the residuals' scale S: with u = (m - y) / 0.04 S,
// gradient S (tanh u + 1 - 2a) / 2, and hessian 12.5 max(tanh(u) / u, 0.0003).
#include "objective/formulas.h"

HORNBEAM_BEGIN_KERNELS
namespace {

class Quantile final : public Objective {
 public:
  explicit Quantile(const Params& params) : Objective(params) {
    check_ascending("quantile_alpha", params.quantile_alpha);
  }

  size_t outputs() const override { return params().quantile_alpha.size(); }
  bool has_units() const override { return true; }
  bool searches_line() const override { return true; }

  double best_constant(const Targets& column, size_t output) const override {
    return label_quantile(column, params().quantile_alpha[output]);
  }

  void prepare(Team& team, const Targets& targets, Planes<const double> margins,
               size_t /*round*/) override {
    scales_ = residual_scales(team, targets, margins);
  }

  void compute_gradients(const RowBlock& block, Planes<Gradient> out) const override {
    const bool rounded = params().step == "newton";
    differentiate(block, out, [&](size_t k, Doubles m, Doubles y) {
      const double a = params().quantile_alpha[k];
      const auto scale = splat<Doubles>(scales_[k]);
      if (!rounded) return Derivatives{splat<Doubles>(1.0), m > y ? (1 - a) * scale : -a * scale};
      const Doubles u = max(abs(m - y) * (25 / scales_[k]), splat<Doubles>(1e-6));
      const Doubles tanh = 1 - 2 * lesser_probability(2 * u);
      const Doubles pull = m > y ? tanh : (m < y ? -tanh : Doubles{});
      return Derivatives{12.5 * max(tanh / u, splat<Doubles>(3e-4)),
                         scale * (pull + (1 - 2 * a)) / 2};
    });
  }

  double best_step(Span<Weighted> residuals, size_t output) const override {
    return weighted_quantile(residuals, params().quantile_alpha[output]);
  }

  // Sorting each row keeps the quantiles from crossing.
  void to_scores(Planes<double> margins) const override {
    for (size_t end = 1; end < margins.outputs; ++end) {
      for (size_t k = end; k > 0; --k) {
        for_each_vector<kLanes<double>>(margins.rows, [&](size_t i, size_t count) {
          const auto first = load<Doubles>(&margins[k - 1][i], count);
          const auto second = load<Doubles>(&margins[k][i], count);
          store(&margins[k - 1][i], min(first, second), count);
          store(&margins[k][i], max(first, second), count);
        });
      }
    }
  }

 private:
  std::vector<double> scales_;
};

}  // namespace

std::unique_ptr<Objective> make_quantile(const Params& params) {
  return std::make_unique<Quantile>(params);
}

HORNBEAM_END_KERNELS
