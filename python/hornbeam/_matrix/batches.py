"""Features that are too many to hold, as batches of rows that can be gone through again."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hornbeam import _native
from hornbeam._data.inputs import Features
from hornbeam._data.sparse import SparseFeatures
from hornbeam._data.table import CATEGORY, Column, Table
from hornbeam._matrix.memory import Memory


@dataclass(frozen=True)
class Batches:
    """Consecutive rows. A batch may be overwritten once the next has been asked for.

    Attributes
    ----------
    sample : features
        It has no rows, but has the width, names and types that hold for all the batches.
    entries : int
        The number of values that they store.
    """

    read: Callable[[], Iterable[Features]]
    sample: Features
    rows: int
    entries: int

    def __iter__(self) -> Iterator[tuple[slice, Features]]:
        """Yield each batch, in the sample's form, after its place among the rows."""
        first = 0
        for batch in self.read():
            if rows := batch.shape[0]:
                yield slice(first, first + rows), _in_form_of(self.sample, batch)
            first += rows

    def take(self, rows: NDArray[np.intp]) -> "Batches":
        """Return some rows, which must ascend. They are picked out at each reading."""

        def read() -> Iterator[Features]:
            for place, batch in self:
                begin, end = np.searchsorted(rows, [place.start, place.stop])
                yield batch.take(rows[begin:end] - place.start)

        return Batches(read, self.sample, len(rows), self.entries * len(rows) // self.rows)


class Spool:
    """A private copy of some batches, on disk."""

    def __init__(self, memory: Memory, threads: int) -> None:
        self._store = _native.PageStore(memory.new_cache(resident=False))
        self._threads = threads

    def add(self, batch: Features) -> None:
        """Write the next batch."""
        arrays: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(batch, 5, buffer_callback=arrays.append)
        chunks = [memoryview(outline), *(array.raw() for array in arrays)]
        self._store.add([np.frombuffer(chunk, np.uint8) for chunk in chunks])

    def __call__(self) -> Iterator[Features]:
        """Yield the batches. The store checks that their bytes are those that were written."""
        for index in range(len(self._store)):
            outline, *arrays = self._store.read(index, self._threads)
            yield pickle.loads(outline.data, buffers=arrays)


def _in_form_of(sample: Features, batch: Features) -> Features:
    if isinstance(batch, SparseFeatures):
        return batch.resized(sample.shape[1])
    if not (isinstance(batch, Table) and isinstance(sample, Table)):
        return batch
    columns = batch.columns
    if sample.names != batch.names:
        by_name = dict(zip(batch.names or (), columns, strict=True))
        columns = tuple(by_name[name] for name in sample.names or ())
    return replace(sample, columns=tuple(map(_read_like, sample.columns, columns)))


def _read_like(sample: Column, column: Column) -> Column:
    """Return a column with the fault that it has in any batch, or as text if it is so in any."""
    if sample.fault:
        return replace(column, fault=sample.fault)
    if not (sample.text and sample.kind == CATEGORY):
        return column
    if column.text and column.kind != CATEGORY:
        column = column.text.read_as(CATEGORY)
    return replace(column, doubt=sample.doubt)
