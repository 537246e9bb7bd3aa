// The approximate method's global proposal: bins at hessian-weighted quantiles, made for each tree.
//
// The values are binned once, finely. A proposal is then a pass that weighs the fine bins, and a
// pass that looks each code up in a table.
#pragma once

#include "data/binned_matrix.h"

namespace hornbeam {

class Proposal {
 public:
  // `fine` must outlive the proposal.
  Proposal(const BinnedMatrix& fine, size_t max_bin);

  // Merges neighbouring fine bins into at most `max_bin` of about equal weight.
  void propose(Team& team, Span<const uint32_t> weights);
  // Its codes are unset until the first proposal.
  const BinnedMatrix& matrix() const { return coarse_; }

 private:
  friend class PagedProposal;

  struct Scratch {
    std::vector<uint64_t> weights;  // By fine code.
    std::vector<uint16_t> codes;    // The coarse code of each fine one.
  };

  bool has_too_many_bins(const BinnedFeature& fine) const { return fine.cuts.size() >= max_bin_; }
  // Gives the coarse matrix the rows and entries that the fine one now has.
  void follow_fine();
  // Adds to `sums`.
  void weigh(const BinnedFeature& fine, Span<const uint32_t> weights, uint64_t total,
             std::vector<uint64_t>& sums) const;
  void merge_bins(size_t slot, Scratch& scratch);
  // An empty table leaves the codes as they are.
  void recode(size_t slot, const std::vector<uint16_t>& table) const;
  template <class Table>
  void recode(const BinnedFeature& fine, const BinnedFeature& coarse, Table table) const;

  const BinnedMatrix& fine_;
  size_t max_bin_;
  BinnedMatrix coarse_;
};

}  // namespace hornbeam
