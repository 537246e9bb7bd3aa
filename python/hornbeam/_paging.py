"""Bins batches of rows into pages: one pass or more to sketch the features, and one to encode."""

import math
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hornbeam import _native
from hornbeam._arrays import Floats
from hornbeam._batches import Batches
from hornbeam._memory import Memory
from hornbeam._schema import Names, Schema
from hornbeam._sparse import SparseFeatures
from hornbeam._views import view

Bins: TypeAlias = _native.BinnedMatrix | _native.PagedMatrix
# Some consecutive rows: the first of them, their end, and their features.
Part: TypeAlias = tuple[int, int, _native.FeatureSource]

# Enough that a page's histograms cost little beside its rows, while narrow pages stay in cache.
_MOST_PAGE_ROWS = 2**17
_LEAST_PAGE_ROWS = 256
_SUMMARY_ENTRY_BYTES = 48


class Pager:
    """Bins some batches, as a schema reads them."""

    def __init__(
        self, batches: Batches, schema: Schema, names: Names, memory: Memory, threads: int
    ) -> None:
        self._batches, self._schema, self._names = batches, schema, names
        self._memory, self._threads = memory, threads
        self._is_sparse = isinstance(batches.sample, SparseFeatures)
        # A row on its way to a page. A sparse one is copied as its entries are put in order.
        self._row_bytes = (64 if self._is_sparse else 8) * batches.entries / max(
            batches.rows, 1
        ) + 1

    def bin(self, weights: Floats | None, max_bin: int, reference: Bins | None) -> Bins:
        """Return the bins: as pages, or in one piece if training on that fits in memory."""
        memory, threads = self._memory, self._threads
        plan = self._plan(weights, max_bin, reference)
        pages = plan.to_pages(memory.new_cache(resident=True))
        rows = min(max(int(memory.page_bytes / self._row_bytes), _LEAST_PAGE_ROWS), _MOST_PAGE_ROWS)
        for block in self._blocks(rows, np.arange(self._schema.width, dtype=np.uint32)):
            pages.add(block, threads)
        # In one piece the codes are held by column and by row, and rows are padded.
        entry_bytes = 24 if self._is_sparse else 3 * pages.layout.code_bytes
        fits = entry_bytes * self._batches.entries <= memory.limit - memory.histogram_bytes
        return pages.gather(threads) if fits else pages

    def _plan(
        self, weights: Floats | None, max_bin: int, reference: Bins | None
    ) -> _native.BinPlan:
        rows, block_rows = self._batches.rows, _native.SKETCH_BLOCK
        sample = view(self._schema, self._batches.sample, self._names)
        plan = _native.BinPlan(sample, rows, max_bin, reference.layout if reference else None)
        size = _native.summary_size(max_bin)
        passes = self._sketch_passes(size)
        for first in range(passes):
            # Dealt in turn, because a sparse matrix's first features are often its fullest.
            features = np.arange(first, self._schema.width, passes, dtype=np.uint32)
            sketches = _native.BlockSketches(size, rows, 0 if weights is None else weights.max())
            for index, block in enumerate(self._blocks(block_rows, features)):
                own = None if weights is None else weights[index * block_rows :][:block_rows]
                sketches.add(block, own, self._threads)
            plan.add(sketches, features, self._threads)
        return plan

    def _sketch_passes(self, size: int) -> int:
        """Return the number of groups in which the features' blocks and summaries fit."""
        rows, width = self._batches.rows, self._schema.width
        summaries = max((rows // _native.SKETCH_BLOCK).bit_length(), 1)
        kept = min(self._batches.entries, width * summaries * size)
        needed = min(rows, _native.SKETCH_BLOCK) * self._row_bytes + kept * _SUMMARY_ENTRY_BYTES
        return min(math.ceil(needed / self._memory.sketch_bytes), width)

    def _blocks(self, size: int, features: NDArray[np.uint32]) -> Iterator[_native.RawSource]:
        """Yield some features in blocks of so many rows, whatever the batches' sizes."""
        size = min(size, self._batches.rows)
        block = (_SparseBlock if self._is_sparse else _DenseBlock)(features, size, self._threads)
        for place, batch in self._batches:
            source = view(self._schema, batch, self._names)
            row = place.start
            while row < place.stop:
                count = min(size - row % size, place.stop - row)
                block.add(source, row - place.start, count)
                row += count
                if row % size == 0 or row == self._batches.rows:
                    yield block.finish()


class _DenseBlock:
    def __init__(self, features: NDArray[np.uint32], size: int, threads: int) -> None:
        self._features, self._threads, self._rows = features.tolist(), threads, 0
        # Padded, so that a row's values do not compete for one cache set.
        self._values: NDArray[np.floating] = np.zeros((len(features), size + 16), np.float32)

    def add(self, source: _native.RawSource, first: int, count: int) -> None:
        if not source.fits_float32:
            self._values = self._values.astype(np.float64, copy=False)
        place = self._values[:, self._rows : self._rows + count]
        source.read_into(first, self._features, place, self._threads)
        self._rows += count

    def finish(self) -> _native.RawSource:
        rows, self._rows = self._rows, 0
        return _native.DenseView(self._values[:, :rows].T, None, [], [])


class _SparseBlock:
    def __init__(self, features: NDArray[np.uint32], size: int, threads: int) -> None:
        self._features = features
        self._parts: list[tuple[NDArray[np.intp], NDArray[np.int32], Floats]] = []
        self._absent_is_missing = False

    def add(self, source: _native.RawSource, first: int, count: int) -> None:
        entries = source.to_entries(first, count, self._features)
        counts = np.bincount(entries["row"], minlength=count)
        self._parts.append((counts, entries["slot"].astype(np.int32), entries["value"].copy()))
        self._absent_is_missing = source.absent != 0

    def finish(self) -> _native.RawSource:
        counts, slots, values = map(np.concatenate, zip(*self._parts, strict=True))
        self._parts.clear()
        starts = np.concatenate([[0], np.cumsum(counts)])
        return _native.sparse_view(
            len(self._features), starts, slots, values, self._absent_is_missing
        )


def parts_of(bins: Bins, threads: int) -> Iterable[Part]:
    """Return the rows of some bins, a page at a time. Each page overwrites the last."""
    if isinstance(bins, _native.BinnedMatrix):
        return [(0, bins.rows, bins)]
    return _pages_of(bins, threads)


def _pages_of(pages: _native.PagedMatrix, threads: int) -> Iterator[Part]:
    reader, first = _native.PageReader(pages), 0
    for index, rows in enumerate(pages.page_rows):
        yield first, first + rows, reader.load(index, threads)
        first += rows
