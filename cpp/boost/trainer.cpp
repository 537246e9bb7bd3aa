#include "boost/trainer.h"

#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "objective/weigh.h"
#include "tree/grower.h"
#include "tree/make_finder.h"

namespace hornbeam {
namespace {

// The targets with scale_pos_weight applied. New weights go in `storage`.
Targets rebalance(const Params& params, const Targets& targets, std::vector<double>& storage) {
  if (params.scale_pos_weight == 1) return targets;
  storage.resize(targets.rows());
  for (size_t i = 0; i < targets.rows(); ++i) {
    storage[i] = targets.weight(i) * (targets.labels[i] == 1 ? params.scale_pos_weight : 1);
  }
  return {targets.labels, storage};
}

double largest_size(Span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

}  // namespace

std::vector<double> estimate_base_margins(const Params& params, const Targets& targets) {
  const std::unique_ptr<Objective> objective = make_objective(params);
  objective->check_labels(targets.labels);
  std::vector<double> weights;
  return objective->estimate_base_margins(rebalance(params, targets, weights));
}

Trainer::Trainer(const Params& params, const FeatureSource& matrix, const Targets& targets,
                 Planes<double> margins)
    : params_(params),
      matrix_(matrix),
      targets_(rebalance(params, targets, rebalanced_weights_)),
      margins_(margins),
      objective_(make_objective(params)),
      gradients_(margins.outputs * margins.rows) {
  if (matrix.rows() == 0 || targets.rows() != matrix.rows() || margins.rows != matrix.rows() ||
      margins.outputs != objective_->outputs()) {
    fail("The data, labels and margins do not have one shape.");
  }
  objective_->check_labels(targets.labels);
  if (objective_->has_units()) {
    label_scale_ = largest_size(targets.labels);
    margin_unit_ = power_of_two_below(std::max(label_scale_, largest_size(margins[0])));
    if (label_scale_ == 0) label_scale_ = 1;
  }
  if (!targets_.weights.empty()) largest_weight_ = largest_size(targets_.weights);
}

std::vector<Tree> Trainer::grow_round(size_t round, int threads) {
  const Random random = Random(static_cast<uint64_t>(params_.seed)).fork(round);
  // Scanning a feature's bins costs about as much as a thousand rows do. The exact method has no
  // bins, but visits every entry at every level.
  const size_t work = params_.tree_method == "exact"
                          ? 10 * matrix_.entries()
                          : matrix_.entries() + 1000 * matrix_.features();
  std::vector<Tree> trees;
  Team::run(threads_for(work, threads), [&](Team& team) {
    if (!finder_) finder_ = make_finder(team, matrix_, params_, objective_->has_constant_hessian());
    const std::vector<Gradients> gradients = compute_gradients(team);
    for (size_t output = 0; output < gradients.size(); ++output) {
      const Gradient largest = gradients[output].largest;
      if (!std::isfinite(largest.gradient + largest.hessian)) {
        fail("Training diverged: round ", round, " has a gradient that is not finite. Lower eta.");
      }
      for (int64_t parallel = 0; parallel < params_.num_parallel_tree; ++parallel) {
        const Sampler sampler(params_, matrix_.features(), random.fork(trees.size()));
        trees.push_back(grow_tree(team, *finder_,
                                  {params_, gradients[output], sampler, label_scale_,
                                   matrix_.absent() == 0.0, margins_[output]}));
        trees.back().output = output;
      }
    }
    const auto is_stump = [](const Tree& tree) { return tree.nodes.size() == 1; };
    if (!std::exchange(weights_checked_, true)) {
      check_weights_allow_learning(gradients[0], std::all_of(trees.begin(), trees.end(), is_stump));
    }
  });
  return trees;
}

std::vector<Gradients> Trainer::compute_gradients(Team& team) {
  constexpr size_t kBlock = 1024;
  const size_t outputs = margins_.outputs;
  const Planes<Gradient> planes{gradients_.data(), outputs, margins_.rows, margins_.rows};
  const double weight_unit = power_of_two_below(largest_weight_);
  const auto greater = [](float a, float b) { return std::isnan(a) || a > b ? a : b; };
  const auto widen = [&](Gradient& largest, Gradient other) {
    largest = {greater(largest.hessian, other.hessian), greater(largest.gradient, other.gradient)};
  };

  // Each thread's maxima are a cache line clear of the next's.
  const size_t stride = outputs + 8;
  std::vector<Gradient> largest(team.size() * stride, Gradient{0, 0});
  team.for_each_block(margins_.rows, kBlock, [&](size_t first, size_t count, size_t thread) {
    const Planes<Gradient> block = planes.slice(first, count);
    objective_->compute_gradients(targets_.labels.slice(first, count), margins_.slice(first, count),
                                  1 / margin_unit_, block);
    Span<const double> weights;
    if (!targets_.weights.empty()) weights = targets_.weights.slice(first, count);
    for (size_t k = 0; k < outputs; ++k) {
      widen(largest[thread * stride + k],
            HORNBEAM_DISPATCH(weigh)(block[k], weights, 1 / weight_unit));
    }
  });

  std::vector<Gradients> gradients;
  for (size_t k = 0; k < outputs; ++k) {
    for (size_t i = stride + k; i < largest.size(); i += stride) widen(largest[k], largest[i]);
    gradients.push_back({{planes[k].data(), planes.rows},
                         {weight_unit, weight_unit * margin_unit_},
                         largest[k],
                         targets_.weights,
                         largest_weight_});
  }
  return gradients;
}

// Weights that sum to 1 are common, and would leave a constant model. It is their fault if the
// penalties stop learning, but would not with weights that average 1.
void Trainer::check_weights_allow_learning(const Gradients& gradients, bool no_splits) const {
  if (targets_.weights.empty()) return;
  double hessian = 0;
  double weight = 0;
  double weighted_rows = 0;
  for (size_t i = 0; i < targets_.rows(); ++i) {
    hessian += gradients.rows[i].hessian * gradients.unit.hessian * params_.subsample;
    weight += targets_.weights[i];
    weighted_rows += targets_.weights[i] > 0 ? 1 : 0;
  }
  const double factor = weighted_rows / weight;
  const auto stopped_below = [&](double needed) {
    return hessian < needed && hessian * factor >= 2 * needed;
  };
  if ((no_splits && stopped_below(3 * params_.min_child_weight)) ||
      stopped_below(params_.lambda / 10)) {
    fail("Nothing can be learnt: min_child_weight=", params_.min_child_weight,
         " and lambda=", params_.lambda, " are in units of weight, and the rows' weights sum to ",
         weight, ". Multiply the weights by ", factor,
         " so that they average 1, or divide both parameters by it.");
  }
}

}  // namespace hornbeam
