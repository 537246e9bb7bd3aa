"""Reads LIBSVM files."""

import codecs
from pathlib import Path

import numpy as np

from hornbeam import _native
from hornbeam._compression import open_binary, reading
from hornbeam._inputs import Input
from hornbeam._sparse import MAX_COLUMNS, SparseFeatures


def read_libsvm(paths: list[Path], missing: float | None) -> Input:
    """Return the files' rows, end to end."""
    parts = []
    for path in paths:
        with reading(path, "a LIBSVM file"), open_binary(path) as file:
            content = file.read().removeprefix(codecs.BOM_UTF8)
            starts, *rest = _native.parse_libsvm(content, MAX_COLUMNS)
            if starts.size == 1:
                raise ValueError("it is empty.")
        parts.append([np.diff(starts), *rest])
    counts, features, values, *columns = (
        np.concatenate(arrays) if len(arrays) > 1 else arrays[0]
        for arrays in zip(*parts, strict=True)
    )
    starts, width = np.concatenate([[0], np.cumsum(counts)]), int(features.max(initial=0)) + 1
    info = zip(("label", "weight", "qid"), columns, strict=True)
    return Input(
        SparseFeatures(starts, features, values, width, missing, open_width=True),
        {name: column for name, column in info if column.size},
    )
