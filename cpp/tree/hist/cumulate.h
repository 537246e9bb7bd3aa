// A node's histogram is cumulative: a feature's cell b sums the rows with codes up to b. Each cell
// is then the left side of a split, and the last is the node's total.
#pragma once

#include "base/isa.h"
#include "tree/cell.h"
#include "tree/hist/row_panels.h"

namespace hornbeam {

// Moves the cells that add_rows filled for one column into the cumulative cells of its features,
// which start at `sums`, and leaves zeros. With `add`, it adds to what `sums` holds.
HORNBEAM_KERNEL(template <class Cell, class Sum>
                void cumulate(Span<const PanelFeature> features, Cell* cells, Sum* sums, bool add))

// The same for a sparse panel, whose rows sum to `total`, and whose first features are `flags`.
HORNBEAM_KERNEL(template <class Cell, class Sum>
                void cumulate_sparse(Span<const PanelFeature> features, size_t flags, Cell* cells,
                                     Cell total, Span<Sum> sums, bool add))

// sibling = parent - child. `sibling` may be `parent`.
HORNBEAM_KERNEL(template <class Parent, class Sum>
                void subtract(const Parent* parent, Span<const Sum> child, Sum* sibling))

}  // namespace hornbeam
