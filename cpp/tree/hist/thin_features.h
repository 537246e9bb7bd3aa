// A thin feature has so few entries for its bins that a histogram of it would be mostly empty.
// Sweeping its sorted entries finds the same cut sooner.
#pragma once

#include "data/binned_matrix.h"
#include "params/params.h"

namespace hornbeam {

struct ListedFeatures {
  std::vector<uint32_t> thin;
  std::vector<uint32_t> thick;
};

// Divides the listed features that are not constant, by the estimated cost of a tree. None with
// more than `most_thin_bins` bins is thin.
ListedFeatures divide_listed_features(const BinnedMatrix& matrix, const Params& params,
                                      size_t most_thin_bins);

// The features' entries, with their codes less code_origin() as values. NaN stays missing.
SparseColumns code_columns(Team& team, const BinnedMatrix& matrix,
                           const std::vector<uint32_t>& features);

inline size_t code_origin(const BinnedFeature& feature) { return feature.code_of(0); }

}  // namespace hornbeam
