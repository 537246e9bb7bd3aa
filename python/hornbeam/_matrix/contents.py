"""Gives a matrix's encoded features back to the user."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam import _native
from hornbeam._data.arrays import Floats
from hornbeam._data.schema import Schema
from hornbeam._matrix.paging import Part


def count_present(parts: Iterable[Part], schema: Schema, threads: int) -> int:
    """Return the number of cells that are not missing. An absent 0 is one."""
    count = 0
    for _, _, source in parts:
        cells = source.rows * schema.width
        if source.absent is None:
            count += cells - source.count_missing(threads)
        else:
            values = _entries(source, schema.width, threads)[0]
            count += (cells if source.absent == 0 else len(values)) - int(np.isnan(values).sum())
    return count


def to_csr(parts: Iterable[Part], schema: Schema, threads: int) -> Any:
    """Return the values, with NaN stored where one is missing."""
    from scipy import sparse

    blocks = []
    for _, _, source in parts:
        values, rows, features = _entries(source, schema.width, threads)
        values = values + (np.array(schema.offsets)[features] if schema.offsets else 0)
        for index in [] if schema.from_table else schema.categorical():
            coded = (features == index) & ~np.isnan(values)
            values[coded] = np.array(schema.kind(index).levels)[values[coded].astype(np.intp)]
        blocks.append(sparse.csr_matrix((values, (rows, features)), (source.rows, schema.width)))
    return sparse.vstack(blocks, "csr")


def bin_edges(layout: _native.BinnedMatrix, schema: Schema) -> tuple[NDArray[np.intp], Floats]:
    """Return where each feature's edges start, and all the edges."""
    edges = [
        np.arange(levels, dtype=float)
        if (levels := schema.kind(index).level_count)
        else np.array([-np.inf, *layout.cuts(index), np.inf]) + schema.offset(index)
        for index in range(schema.width)
    ]
    return np.cumsum([0, *map(len, edges)]), np.concatenate(edges)


def _entries(
    source: _native.FeatureSource, width: int, threads: int
) -> tuple[Floats, NDArray[Any], NDArray[Any]]:
    """Return the stored values, with their rows and features."""
    if source.absent is not None:
        entries = source.to_entries(0, source.rows, np.arange(width, dtype=np.uint32))
        return entries["value"], entries["row"], entries["slot"]
    values = np.empty((width, source.rows))
    source.read_into(0, list(range(width)), values, threads)
    return values.T.ravel(), *np.divmod(np.arange(values.size), width)
