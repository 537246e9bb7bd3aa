// Cox's partial likelihood. With hazard u = e^m, and A and B the sums of 1 / R and 1 / R^2 over the
// events up to a row's time, R being the hazard then at risk: gradient u A - event, hessian
// u A - u^2 B.
#include "objective/formulas.h"
#include "objective/risk_sets.h"

HORNBEAM_BEGIN_KERNELS
namespace {

class Cox final : public LogLink {
 public:
  using LogLink::LogLink;

  void prepare(Team& team, const Targets& targets, Planes<const double> margins,
               size_t /*round*/) override {
    if (!sets_) sets_ = std::make_unique<RiskSets>(targets);
    const size_t count = targets.rows();
    gradients_.resize(count);
    sums_.resize(count);
    hazards_.resize(count);
    team.for_each_block(count, 4096, [&](size_t first, size_t size, size_t /*thread*/) {
      std::copy_n(&margins[0][first], size, &hazards_[first]);
      transform({&hazards_[first], 1, size, 0}, [&](Doubles m) {
        return exp(max(min(m, splat<Doubles>(150.0)), splat<Doubles>(-150.0)));
      });
    });
    sets_->update(team, hazards_.data());

    const std::vector<RiskSets::Row>& rows = sets_->rows();
    std::array<double, 2> sums{};
    for (size_t i = 0; i < count; ++i) {
      const double inverse = 1 / std::max(sets_->risks()[i], 1e-140);
      const double share = rows[i].weight * static_cast<double>(rows[i].is_event) * inverse;
      sums_[i] = sums = {sums[0] + share, sums[1] + share * inverse};
    }
    for (size_t i = count - 1; i > 0; --i) {
      if (sets_->is_tied(i)) sums_[i - 1] = sums_[i];
    }
    team.for_each_block(count, 4096, [&](size_t first, size_t size, size_t /*thread*/) {
      for (size_t i = first; i < first + size; ++i) {
        const double u = rows[i].weight > 0 ? sets_->hazards()[i] : 0;
        const double expected = u * sums_[i][0];
        gradients_[rows[i].index] = {
            static_cast<float>(std::max(expected - u * u * sums_[i][1], 0.0)),
            static_cast<float>(expected - static_cast<double>(rows[i].is_event))};
      }
    });
  }

  void compute_gradients(const RowBlock& block, Planes<Gradient> out) const override {
    std::copy_n(&gradients_[block.first_row], out.rows, out.data);
  }

 private:
  std::unique_ptr<RiskSets> sets_;
  std::vector<double> hazards_;
  std::vector<std::array<double, 2>> sums_;
  std::vector<Gradient> gradients_;
};

}  // namespace

std::unique_ptr<Objective> make_cox(const Params& params) { return std::make_unique<Cox>(params); }

HORNBEAM_END_KERNELS
