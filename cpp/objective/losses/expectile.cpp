// Expectile loss, with an output for each level a: c r^2 / 2, where r is score less label, and c is
// 1 - a above the label and a below. So that they never cross, each score after the first is the
// last plus softplus of its own margin. A margin then moves its own score and every later one.
#include "objective/formulas.h"

HORNBEAM_BEGIN_KERNELS
namespace {

constexpr double kLeastGap = 1e-6;

class Expectile final : public Objective {
 public:
  explicit Expectile(const Params& params) : Objective(params) {
    check_ascending("expectile_alpha", params.expectile_alpha);
  }

  size_t outputs() const override { return params().expectile_alpha.size(); }
  bool has_units() const override { return true; }

  std::vector<double> estimate_base_margins(const Targets& targets) const override {
    return to_base_margins(Objective::estimate_base_margins(targets));
  }

  // Newton's method, which ends once no row changes sides.
  double best_constant(const Targets& column, size_t output) const override {
    const double a = params().expectile_alpha[output];
    double score = mean_label(column);
    for (int step = 0; step < 8; ++step) {
      const std::vector<double> sums = sum_over_rows(column, 2, [&](size_t i, double* out) {
        const double c =
            column.weight(i) * (a + (1 - 2 * a) * static_cast<double>(score >= column.labels[i]));
        out[0] += c * (score - column.labels[i]);
        out[1] += c;
      });
      score -= sums[1] > 0 ? sums[0] / sums[1] : 0;
    }
    return score;
  }

  void compute_gradients(const RowBlock& block, Planes<Gradient> out) const override {
    // Each output's derivatives with respect to its score, summed over it and the later outputs.
    std::vector<double> values(2 * out.outputs * out.rows);
    const Planes<double> gradients{values.data(), out.outputs, out.rows, out.rows};
    const Planes<double> hessians{values.data() + out.outputs * out.rows, out.outputs, out.rows,
                                  out.rows};
    for (size_t k = 0; k < out.outputs; ++k)
      std::copy_n(block.margins[k].data(), out.rows, gradients[k].data());
    to_scores(gradients);
    for (size_t k = out.outputs; k-- > 0;) {
      const double a = params().expectile_alpha[k];
      const bool is_last = k + 1 == out.outputs;
      for (size_t i = 0; i < out.rows; ++i) {
        const double r = gradients[k][i] - block.labels[0][i];
        const double c = r >= 0 ? 1 - a : a;
        hessians[k][i] = c + (is_last ? 0 : hessians[k + 1][i]);
        gradients[k][i] = c * r + (is_last ? 0 : gradients[k + 1][i]);
      }
    }
    for (size_t k = 1; k < out.outputs; ++k) {
      for_each_vector<kLanes<double>>(out.rows, [&](size_t i, size_t count) {
        const Doubles slope = sigmoid(load<Doubles>(&block.margins[k][i], count));
        store(&gradients[k][i], load<Doubles>(&gradients[k][i], count) * slope, count);
        store(&hessians[k][i], load<Doubles>(&hessians[k][i], count) * slope * slope, count);
      });
    }
    differentiate({0, gradients, hessians, block.scale}, out,
                  [&](size_t /*k*/, Doubles h, Doubles g) { return Derivatives{h, g}; });
  }

  void to_scores(Planes<double> margins) const override {
    for (size_t k = 1; k < margins.outputs; ++k) {
      for_each_vector<kLanes<double>>(margins.rows, [&](size_t i, size_t count) {
        const auto m = load<Doubles>(&margins[k][i], count);
        const Doubles softplus = max(m, Doubles{}) + log1p(exp(-abs(m)));
        store(&margins[k][i], load<Doubles>(&margins[k - 1][i], count) + kLeastGap + softplus,
              count);
      });
    }
  }

  std::vector<double> to_base_margins(std::vector<double> scores) const override {
    for (size_t k = scores.size(); k-- > 1;) {
      const double gap = std::max(scores[k] - scores[k - 1] - kLeastGap, kLeastGap);
      scores[k] = gap + std::log(-std::expm1(-gap));
    }
    return scores;
  }
  std::vector<double> to_base_scores(std::vector<double> margins) const override {
    return as_scores(margins);
  }
};

}  // namespace

std::unique_ptr<Objective> make_expectile(const Params& params) {
  return std::make_unique<Expectile>(params);
}

HORNBEAM_END_KERNELS
