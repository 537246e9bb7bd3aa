// A Proposal for a paged matrix: one pass weighs its bins, and a second writes coarser pages.
#pragma once

#include "data/pages/paged_matrix.h"
#include "data/proposal.h"

namespace hornbeam {

class PagedProposal {
 public:
  // `fine` must outlive the proposal.
  PagedProposal(const PagedMatrix& fine, size_t max_bin);

  void propose(Team& team, Span<const uint32_t> weights);
  // It has no pages until the first proposal.
  const PagedMatrix& matrix() const { return coarse_; }

 private:
  PageReader reader_;
  Proposal of_page_;
  PagedMatrix coarse_;
};

}  // namespace hornbeam
