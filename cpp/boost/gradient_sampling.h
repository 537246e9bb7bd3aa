// Minimal variance sampling (Ibragimov and Gusev, 2019). A row's chance grows with its derivatives,
// and a row that is drawn has them divided by its chance, so that every sum stays unbiased.
#pragma once

#include <vector>

#include "base/team.h"
#include "objective/gradient.h"
#include "tree/sampling.h"

namespace hornbeam {

class GradientSampling {
 public:
  // Draws about `share` of the rows into `sampler`, and returns the reweighted outputs.
  std::vector<Gradients> draw(Team& team, Span<const Gradients> outputs, double share,
                              Sampler& sampler);
  // By row: 1 over its chance if it was drawn, and otherwise 0.
  const std::vector<float>& factors() const { return factors_; }

 private:
  void set_sizes(Team& team, Span<const Gradients> outputs);
  float find_threshold(Team& team, const Communicator& peers, double share) const;

  std::vector<float> factors_;  // First each row's size.
  std::vector<Gradient> rows_;
};

}  // namespace hornbeam
