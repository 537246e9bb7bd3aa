// Chooses the finder that `tree_method` names.
#pragma once

#include <memory>

#include "data/feature_source.h"
#include "tree/finder.h"

namespace hornbeam {

// `source` is a RawSource for the exact method, and a BinnedMatrix for the others. The approximate
// method proposes its cuts among that matrix's. The source must outlive the finder.
std::unique_ptr<Finder> make_finder(Team& team, const FeatureSource& source, const Params& params,
                                    bool constant_hessians);

}  // namespace hornbeam
