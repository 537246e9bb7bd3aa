// Exact Shapley values of trees, for many rows at once.
//
// Take a leaf of value v. For each feature j on its path, let z_j be the share of the cover that
// j's splits let through, and o_j be 1 if the row passes them all, or else 0. Shapley's weights are
// Beta integrals, so with f_j(t) = z_j (1 - t) + o_j t and g_j = (o_j - z_j) / f_j, the leaf gives
//   feature i          the integral over [0, 1] of  v g_i prod_j f_j,
//   the pair (i, k)    half the integral of         v g_i g_k prod_j f_j.
// These are polynomials, so their values at a few points give the integrals exactly.
//
// One depth-first pass serves all leaves, as in Linear TreeSHAP (Yu and others, 2022). Going down
// an edge updates the product. Coming up, the edge credits its feature with its own change in g,
// times the sum of v prod f over the leaves below. Along a path, those changes add up to g.
#pragma once

#include "base/isa.h"
#include "explain/explainer.h"

namespace hornbeam {

// `result` is as in Explainer::explain.
HORNBEAM_KERNEL(void tree_shap(Team& team, const Explainer& explainer, const FeatureSource& source,
                               bool pairs, double* result))

}  // namespace hornbeam
