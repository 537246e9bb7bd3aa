// Logistic loss. With p = 1 / (1 + e^-m): gradient p - y, hessian p (1 - p).
#include <cmath>

#include "base/error.h"
#include "base/simd_math.h"
#include "objective/gradient_vectors.h"
#include "objective/losses.h"

HORNBEAM_BEGIN_KERNELS
namespace {

// The lesser of p and 1 - p, which keeps its precision however small it is.
template <class V>
V lesser_probability(V margin) {
  const V odds = exp_of_negative(-abs(margin));
  return odds / (1 + odds);
}

class Logistic final : public Objective {
 public:
  explicit Logistic(const Params& params)
      : name_(params.objective), rebalanced_(params.scale_pos_weight != 1) {}

  void check_labels(Span<const double> labels) const override {
    check_probability_labels(labels, name_);
  }

  // With scale_pos_weight, XGBoost starts one Newton step from a margin of 0.
  std::vector<double> estimate_base_margins(const Targets& targets) const override {
    const double mean = mean_label(targets);
    return {rebalanced_ ? 4 * (mean - 0.5) : logit(mean)};
  }

  void compute_gradients(Span<const double> labels, Planes<const double> margins, double /*scale*/,
                         Planes<Gradient> out) const override {
    for_each_vector<kLanes<float>>(labels.size(), [=](size_t i, size_t count) {
      const Floats margin = load_narrowed(&margins[0][i], count);
      const Floats label = load_narrowed(&labels[i], count);
      const Floats lesser = lesser_probability(margin);
      const Floats gradient = margin > 0 ? (1 - label) - lesser : lesser - label;
      const Floats hessian = max(lesser * (1 - lesser), splat<Floats>(kLeastHessian));
      store_gradients(&out[0][i], hessian, gradient, count);
    });
  }

  void to_scores(Planes<double> margins) const override {
    for_each_vector<kLanes<double>>(margins.rows, [=](size_t i, size_t count) {
      const auto margin = load<Doubles>(&margins[0][i], count);
      const Doubles lesser = lesser_probability(margin);
      store(&margins[0][i], margin > 0 ? 1 - lesser : lesser, count);
    });
  }

  double to_margin(double base_score) const override {
    if (name_ == "binary:logitraw") return base_score;
    if (base_score < 0 || base_score > 1) {
      fail("With ", name_, ", base_score is a probability, from 0 to 1, but it is ", base_score,
           ".");
    }
    return logit(base_score);
  }

 private:
  static double logit(double p) {
    p = std::clamp(p, 1e-6, 1 - 1e-6);
    return std::log(p / (1 - p));
  }

  std::string name_;
  bool rebalanced_;
};

}  // namespace

std::unique_ptr<Objective> make_logistic(const Params& params) {
  return std::make_unique<Logistic>(params);
}

HORNBEAM_END_KERNELS
