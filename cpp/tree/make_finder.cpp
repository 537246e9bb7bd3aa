#include "tree/make_finder.h"

#include "base/error.h"
#include "data/pages/paged_proposal.h"
#include "tree/exact/exact_finder.h"
#include "tree/hist/approx_finder.h"
#include "tree/hist/paged_finder.h"

namespace hornbeam {
namespace {

template <class Base, class Proposer, class Matrix, class... Peers>
std::unique_ptr<Finder> make_binned(const Matrix& matrix, const BinnedMatrix& layout,
                                    const Params& params, size_t kept_bytes, bool constant_hessians,
                                    const Peers&... peers) {
  const auto max_bin = static_cast<size_t>(params.max_bin);
  const auto has_more_bins = [&](const BinnedFeature& feature) {
    return feature.cuts.size() >= max_bin;
  };
  if (params.tree_method != "approx" ||
      std::none_of(layout.stored().begin(), layout.stored().end(), has_more_bins)) {
    return std::make_unique<Base>(matrix, params, kept_bytes);
  }
  if (params.proposal == "local")
    return std::make_unique<Base>(matrix, params, kept_bytes, max_bin);
  return std::make_unique<ApproxFinder<Base, Proposer>>(
      std::make_unique<Proposer>(matrix, max_bin, peers...), params, kept_bytes, constant_hessians);
}

}  // namespace

std::unique_ptr<Finder> make_finder(Team& team, const TrainingRows& rows, const Communicator& peers,
                                    const Params& params, bool constant_hessians) {
  if (params.proposal == "local" && params.tree_method != "approx") {
    fail("proposal='local' needs tree_method='approx', not '", params.tree_method, "'.");
  }
  if (params.multi_strategy == "multi_output_tree" && params.tree_method != "hist" &&
      params.tree_method != "auto") {
    fail("multi_strategy='multi_output_tree' needs tree_method='hist'.");
  }
  if (!peers.is_alone() && rows.pages == nullptr) fail("Workers can share only rows in pages.");
  if (params.tree_method == "exact") {
    return std::make_unique<ExactFinder>(team, dynamic_cast<const RawSource&>(rows.source));
  }
  const auto& matrix = dynamic_cast<const BinnedMatrix&>(rows.source);
  const size_t room = std::min(std::max(size_t{256} << 20, matrix.entries()), rows.histogram_bytes);
  // Every worker must keep the same histograms, so all take the least room.
  const auto kept_bytes = static_cast<size_t>(-peers.max_of(-static_cast<double>(room)));
  if (rows.pages != nullptr) {
    return make_binned<PagedFinder, PagedProposal>(*rows.pages, matrix, params, kept_bytes / 2,
                                                   constant_hessians, peers);
  }
  return make_binned<HistFinder, Proposal>(matrix, matrix, params, kept_bytes, constant_hessians);
}

}  // namespace hornbeam
