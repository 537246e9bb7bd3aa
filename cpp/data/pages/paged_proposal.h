// A Proposal for a paged matrix: one pass weighs its bins, and a second writes coarser pages.
#pragma once

#include "base/communicator.h"
#include "data/pages/paged_matrix.h"
#include "data/proposal.h"

namespace hornbeam {

class PagedProposal {
 public:
  // `fine` and `peers` must outlive the proposal.
  PagedProposal(const PagedMatrix& fine, size_t max_bin, const Communicator& peers);

  void propose(Team& team, Span<const uint32_t> weights);
  // It has no pages until the first proposal.
  const PagedMatrix& matrix() const { return coarse_; }

 private:
  void combine(Span<Proposal::Scratch> tables) const;

  const Communicator& peers_;
  PageReader reader_;
  Proposal of_page_;
  PagedMatrix coarse_;
};

}  // namespace hornbeam
