// The approximate method with global proposals: histograms, on bins made anew for each tree.
#pragma once

#include "tree/finder.h"

namespace hornbeam {

template <class Base, class Proposer>
class ApproxFinder final : public Base {
 public:
  // With `constant_hessians`, the first proposal serves every tree.
  ApproxFinder(std::unique_ptr<Proposer> proposal, const Params& params, size_t kept_bytes,
               bool constant_hessians)
      : Base(proposal->matrix(), params, kept_bytes),
        proposal_(std::move(proposal)),
        constant_hessians_(constant_hessians) {}

  void start_tree(Team& team, Span<const Gradients> outputs, const Sampler& sampler) override {
    const Gradients& gradients = outputs[0];
    if (!has_proposed_ || !constant_hessians_) {
      weights_.resize(gradients.rows.size());
      const double scale = 0x1p30 / std::max<double>(gradients.largest.hessian, 0x1p-100);
      team.for_each_block(weights_.size(), 8192,
                          [&](size_t first, size_t count, size_t /*thread*/) {
                            for (size_t i = first; i < first + count; ++i) {
                              weights_[i] = static_cast<int32_t>(gradients.rows[i].hessian * scale);
                            }
                          });
      proposal_->propose(team, weights_);
      has_proposed_ = true;
    }
    Base::start_tree(team, outputs, sampler);
  }

 private:
  std::unique_ptr<Proposer> proposal_;
  bool constant_hessians_;
  bool has_proposed_ = false;
  std::vector<uint32_t> weights_;  // The hessians as whole numbers, whose sums are exact.
};

}  // namespace hornbeam
