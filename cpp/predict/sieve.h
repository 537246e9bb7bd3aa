// Prediction by sieving sets of rows through the trees: see sieve_forest.h.
#pragma once

#include "base/isa.h"
#include "predict/sieve_forest.h"

namespace hornbeam {

// The most rows in a tile. Each test's result is then one cache line.
constexpr size_t kSieveRows = 512;

// Adds each row's leaves to its margins, in the order of the trees.
HORNBEAM_KERNEL(void sieve_to_margins(Team& team, const FlatForest& flat, const SieveForest& sieve,
                                      const FeatureSource& source, Planes<double> margins))

}  // namespace hornbeam
