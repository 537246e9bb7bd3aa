// The losses, each built for every instruction set.
#pragma once

#include "base/isa.h"
#include "objective/objective.h"

namespace hornbeam {

HORNBEAM_KERNEL(std::unique_ptr<Objective> make_squared_error(const Params& params))
HORNBEAM_KERNEL(std::unique_ptr<Objective> make_logistic(const Params& params))
HORNBEAM_KERNEL(std::unique_ptr<Objective> make_softmax(const Params& params))

}  // namespace hornbeam
