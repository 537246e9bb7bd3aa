// A loss to minimise. Each has a file of its own and a line in the table in objective.cpp.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/targets.h"
#include "objective/gradient.h"
#include "params/params.h"

namespace hornbeam {

class Objective {
 public:
  virtual ~Objective() = default;

  virtual size_t outputs() const { return 1; }
  // Throws unless every label is in the loss's domain.
  virtual void check_labels(Span<const double> /*labels*/) const {}
  // Whether margins and gradients are in the labels' units, and so may be of any size.
  virtual bool has_units() const { return false; }
  virtual bool has_constant_hessian() const { return false; }

  virtual std::vector<double> estimate_base_margins(const Targets& targets) const = 0;
  // Unweighted. Gradients, but not hessians, are multiplied by `scale`, which is 1 without units.
  virtual void compute_gradients(Span<const double> labels, Planes<const double> margins,
                                 double scale, Planes<Gradient> out) const = 0;

  // Turns margins into scores, such as probabilities, in place. Metrics are given scores.
  virtual void to_scores(Planes<double> /*margins*/) const {}
  // The margin that a `base_score` stands for.
  virtual double to_margin(double base_score) const { return base_score; }
};

struct ObjectiveSpec {
  std::string name;
  std::unique_ptr<Objective> (*make)(const Params&);
  std::string default_metric;
  std::string predicts;  // "score", "margin" or "class".
};

const std::vector<ObjectiveSpec>& objective_specs();
std::unique_ptr<Objective> make_objective(const Params& params);

double mean_label(const Targets& targets);

// Throws, naming `user`, unless every label is in [0, 1].
void check_probability_labels(Span<const double> labels, const std::string& user);

}  // namespace hornbeam
