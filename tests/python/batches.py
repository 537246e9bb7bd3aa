"""An iterator over batches, and a memory limit that small data is past."""

import itertools

import hornbeam as hb
from hornbeam import _native

SMALL = {"memory_limit": "1MB"}


class Batched(hb.DataIter):
    """The rows, cut at these ends."""

    def __init__(self, X, info, ends):
        super().__init__()
        self.passes = 0
        self.batches = [
            {name: values[first:end] for name, values in (info | {"data": X}).items()}
            for first, end in itertools.pairwise([0, *ends, None])
        ]

    @classmethod
    def of(cls, batches):
        iterator = cls([], {}, [])
        iterator.batches = batches
        return iterator

    def reset(self):
        self.index = 0

    def next(self, input_data):
        if self.index == len(self.batches):
            self.passes += 1
            return False
        input_data(**self.batches[self.index])
        self.index += 1
        return True


def is_paged(matrix):
    bins = matrix._bins if isinstance(matrix, hb.QuantileDMatrix) else matrix._last_binned[1]
    return isinstance(bins, _native.PagedMatrix) and len(bins.page_rows) > 1
