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
  struct Scratch {
    std::vector<uint64_t> weights;  // By fine code.
    std::vector<uint16_t> codes;    // The coarse code of each fine one.
  };

  void weigh(const BinnedFeature& fine, Span<const uint32_t> weights, uint64_t total,
             std::vector<uint64_t>& sums) const;
  void merge_bins(const BinnedFeature& fine, BinnedFeature& coarse, Scratch& scratch) const;
  template <class Table>
  void recode(const BinnedFeature& fine, const BinnedFeature& coarse, Table table) const;

  const BinnedMatrix& fine_;
  size_t max_bin_;
  BinnedMatrix coarse_;
};

}  // namespace hornbeam
