// The step that follows every loss's formula.
#pragma once

#include "base/isa.h"
#include "objective/gradient.h"

namespace hornbeam {

// Multiplies each row by its weight times `weight_scale`, if there are weights. Returns the
// greatest magnitudes.
HORNBEAM_KERNEL(Gradient weigh(Span<Gradient> rows, Span<const double> weights,
                               double weight_scale))

}  // namespace hornbeam
