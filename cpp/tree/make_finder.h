// Chooses the finder that `tree_method` names.
#pragma once

#include <memory>

#include "data/pages/paged_matrix.h"
#include "tree/finder.h"

namespace hornbeam {

// What trees are grown from. It must outlive the finder.
struct TrainingRows {
  // A RawSource for the exact method, and a BinnedMatrix for the others. The approximate method
  // proposes its cuts among that matrix's.
  const FeatureSource& source;
  const PagedMatrix* pages = nullptr;  // If there are any, `source` is their layout.
  size_t histogram_bytes = SIZE_MAX;
};

std::unique_ptr<Finder> make_finder(Team& team, const TrainingRows& rows, const Communicator& peers,
                                    const Params& params, bool constant_hessians);

}  // namespace hornbeam
