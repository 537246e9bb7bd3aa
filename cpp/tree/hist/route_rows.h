// Applies splits to binned rows.
#pragma once

#include "data/binned_matrix.h"
#include "tree/row_partition.h"

namespace hornbeam {

// Sends the rows of each branch's node to its children.
void route_rows(Team& team, Span<const Branch> branches, const BinnedMatrix& matrix,
                RowPartition& partition);

}  // namespace hornbeam
