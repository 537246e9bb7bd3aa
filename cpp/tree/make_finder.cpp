#include "tree/make_finder.h"

#include "base/error.h"
#include "tree/exact/exact_finder.h"
#include "tree/hist/approx_finder.h"

namespace hornbeam {

std::unique_ptr<Finder> make_finder(Team& team, const FeatureSource& source, const Params& params,
                                    bool constant_hessians) {
  if (params.proposal == "local" && params.tree_method != "approx") {
    fail("proposal='local' needs tree_method='approx', not '", params.tree_method, "'.");
  }
  if (params.multi_strategy == "multi_output_tree" && params.tree_method != "hist" &&
      params.tree_method != "auto") {
    fail("multi_strategy='multi_output_tree' needs tree_method='hist'.");
  }
  if (params.tree_method == "exact") {
    return std::make_unique<ExactFinder>(team, dynamic_cast<const RawSource&>(source));
  }
  const auto& matrix = dynamic_cast<const BinnedMatrix&>(source);
  const size_t kept_bytes = std::max(size_t{256} << 20, matrix.entries());
  const auto max_bin = static_cast<size_t>(params.max_bin);
  const auto has_more_bins = [&](const BinnedFeature& feature) {
    return feature.cuts.size() >= max_bin;
  };
  if (params.tree_method != "approx" ||
      std::none_of(matrix.stored().begin(), matrix.stored().end(), has_more_bins)) {
    return std::make_unique<HistFinder>(matrix, params, kept_bytes);
  }
  if (params.proposal == "local") {
    return std::make_unique<HistFinder>(matrix, params, kept_bytes, max_bin);
  }
  return std::make_unique<ApproxFinder>(std::make_unique<Proposal>(matrix, max_bin), params,
                                        kept_bytes, constant_hessians);
}

}  // namespace hornbeam
