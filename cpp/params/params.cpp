#include "params/params.h"

#include <type_traits>

#include "base/error.h"

namespace hornbeam {

const std::vector<ParamSpec>& param_specs() {
  using namespace std::string_literals;
  using Int = int64_t;
  // clang-format off
  static const std::vector<ParamSpec> specs = {
    {{"objective"}, &Params::objective, "name", "reg:squarederror"s, "",
     "The loss to minimise."},
    {{"num_class"}, &Params::num_class, "integer", Int{0}, "[0, 100000]",
     "The number of classes, for the `multi:` objectives."},
    {{"base_score"}, {}, "reals", {}, "[-1e100, 1e100]",
     "The prediction before any tree; for the `multi:` objectives, a margin, or one for each "
     "class. Unset, it is estimated from the labels."},
    {{"scale_pos_weight"}, &Params::scale_pos_weight, "real", 1.0, "(0, 1e30]",
     "Multiplies the weight of rows whose label is 1. Not for the `multi:` objectives."},
    {{"eval_metric"}, {}, "names", {}, "",
     "A metric or a list of metrics for the evaluation sets. Unset, the objective's own."},
    {{"disable_default_eval_metric"}, {}, "flag", false, "",
     "Reports no metric unless `eval_metric` names one."},

    {{"eta", "learning_rate"}, &Params::eta, "real", 0.3, "[0, 2)",
     "Scales each tree's leaf values. From 2 up, boosting diverges."},
    {{"gamma", "min_split_loss"}, &Params::gamma, "real", 0.0, "[0, 1e300]",
     "The least gain that earns a split."},
    {{"lambda", "reg_lambda"}, &Params::lambda, "real", 1.0, "[0, 1e50]",
     "The L2 penalty on leaf values."},
    {{"alpha", "reg_alpha"}, &Params::alpha, "real", 0.0, "[0, 1e150]",
     "The L1 penalty on leaf values."},
    {{"max_delta_step"}, &Params::max_delta_step, "real", 0.0, "[0, 1e100]",
     "The largest size of a leaf value, before `eta`. 0 means no limit."},
    {{"min_child_weight"}, &Params::min_child_weight, "real", 1.0, "[0, 1e100]",
     "The least sum of hessians in each child of a split."},

    {{"max_depth"}, &Params::max_depth, "integer", Int{6}, "[0, 2147483647]",
     "The most splits between the root and a leaf. 0 means no limit."},
    {{"max_leaves"}, &Params::max_leaves, "integer", Int{0}, "[0, 2147483647]",
     "The most leaves in a tree. 0 means no limit."},
    {{"grow_policy"}, &Params::grow_policy, "choice", "depthwise"s, "depthwise lossguide",
     "Splits a level at a time, or the leaf with the largest gain first."},
    {{"tree_method"}, &Params::tree_method, "choice", "auto"s, "auto hist approx exact",
     "Tries cuts between fixed bins (`hist`, `auto`), at quantiles weighted by the hessians "
     "(`approx`), or between all values (`exact`)."},
    {{"proposal"}, &Params::proposal, "choice", "global"s, "global local",
     "Whether `approx` proposes its cuts for each tree or for each node."},
    {{"max_bin"}, &Params::max_bin, "integer", Int{256}, "[2, 65536]",
     "The most bins for a feature's values, in `hist` and `approx`."},
    {{"max_cat_to_onehot"}, &Params::max_cat_to_onehot, "integer", Int{4}, "[1, 2147483647]",
     "A feature with fewer categories than this splits one of them from the rest. Others split "
     "off a set."},
    {{"max_cat_threshold"}, &Params::max_cat_threshold, "integer", Int{64}, "[2, 2147483647]",
     "Such a set has fewer categories than this."},
    {{"num_parallel_tree"}, &Params::num_parallel_tree, "integer", Int{1}, "[1, 1000000]",
     "The trees grown for each output in a round. They share its gradients and divide `eta`."},

    {{"subsample"}, &Params::subsample, "real", 1.0, "(0, 1]",
     "Each row's chance of taking part in a tree."},
    {{"sampling_method"}, {}, "choice", "uniform"s, "uniform",
     "How `subsample` draws rows."},
    {{"colsample_bytree"}, &Params::colsample_bytree, "real", 1.0, "(0, 1]",
     "The share of features that a tree may use."},
    {{"colsample_bylevel"}, &Params::colsample_bylevel, "real", 1.0, "(0, 1]",
     "The share of the tree's features that a level may use."},
    {{"colsample_bynode"}, &Params::colsample_bynode, "real", 1.0, "(0, 1]",
     "The share of the level's features that a node may use."},
    {{"seed", "random_state"}, &Params::seed, "integer", Int{0},
     "[-9223372036854775808, 9223372036854775807]",
     "The key of every random draw."},

    {{"nthread", "n_jobs"}, {}, "integer", Int{0}, "[-1, 1024]",
     "The most threads to use. 0 and -1 mean all that the process may use. The model does not "
     "depend on it."},
    {{"verbosity"}, {}, "integer", Int{1}, "[0, 3]",
     "0 hides the progress bar."},
    {{"booster"}, {}, "choice", "gbtree"s, "gbtree",
     "The kind of model."},
    {{"device"}, {}, "choice", "cpu"s, "cpu",
     "Where to train."},
    {{"multi_strategy"}, {}, "choice", "one_output_per_tree"s, "one_output_per_tree",
     "How a model with several outputs is built."},
    {{"max_cached_hist_node"}, {}, "integer", Int{65536}, "[1, 2147483647]",
     "Changes nothing: histograms are limited by their bytes."},
    {{"validate_parameters"}, {}, "flag", true, "",
     "Changes nothing: parameters are always checked."},
    {{"enable_categorical"}, {}, "flag", true, "",
     "Changes nothing: categories always work."},
    {{"use_rmm"}, {}, "flag", false, "",
     "Changes nothing: it concerns GPU memory."},
  };
  // clang-format on
  return specs;
}

Params::Params() {
  for (const ParamSpec& spec : param_specs()) set(spec.names.front(), spec.fallback);
}

void Params::set(const std::string& name, const ParamValue& value) {
  const auto assign = [&](auto field) {
    if constexpr (std::is_member_pointer_v<decltype(field)>) {
      this->*field = std::get<std::decay_t<decltype(this->*field)>>(value);
    }
  };
  for (const ParamSpec& spec : param_specs()) {
    if (spec.names.front() != name) continue;
    std::visit(assign, spec.field);
    return;
  }
  fail("Unknown parameter '", name, "'.");
}

}  // namespace hornbeam
