// Halves the size of histograms on their way between workers, and loses nothing.
//
// Cells are pairs of running totals, so a number is mostly a small whole step from the one two
// places before. Steps take four bytes. Any other number is marked, and follows the steps in full.
#pragma once

#include <vector>

#include "base/span.h"

namespace hornbeam {

// Writes a step for each number, and returns those that have none.
std::vector<double> pack_sums(Span<const double> numbers, int32_t* steps);

// Adds the packed numbers to as many sums.
void add_packed_sums(const int32_t* steps, Span<const double> others, Span<double> sums);

}  // namespace hornbeam
