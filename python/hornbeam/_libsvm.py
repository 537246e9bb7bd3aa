"""Reads LIBSVM files."""

import codecs
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam import _native
from hornbeam._compression import open_binary, reading
from hornbeam._inputs import Input
from hornbeam._params import check_choice
from hornbeam._sparse import MAX_COLUMNS, SparseFeatures


def read_libsvm(paths: list[Path], missing: float | None, labels: str | None) -> Input:
    """Return the files' rows, end to end. ``labels`` says whether lines start with one."""
    unlabelled = labels is not None and check_choice("labels", labels, ("yes", "no")) == "no"
    parts = []
    for path in paths:
        with reading(path, "a LIBSVM file"), open_binary(path) as file:
            content = file.read().removeprefix(codecs.BOM_UTF8)
            if unlabelled:
                content = b"\n".join(b"0 " + x for x in content.splitlines() if x[:1] != b"#")
            starts, *rest = _native.parse_libsvm(content, MAX_COLUMNS)
            if starts.size == 1:
                raise ValueError("it is empty.")
        parts.append([np.diff(starts), *rest])
    counts, features, values, *columns = (
        np.concatenate(arrays) if len(arrays) > 1 else arrays[0]
        for arrays in zip(*parts, strict=True)
    )
    starts, width = np.concatenate([[0], np.cumsum(counts)]), int(features.max(initial=0)) + 1
    if labels is None and columns[1].size and _may_be_indices(columns[0], starts, features):
        raise ValueError(
            f"The lines of {str(paths[0])!r} could start with label:weight or with index:value. "
            "Add ?labels=yes or ?labels=no to the path."
        )
    info = zip(("label", "weight", "qid"), columns, strict=True)
    return Input(
        SparseFeatures(starts, features, values, width, missing, open_width=True),
        {
            name: column
            for name, column in info
            if column.size and not (unlabelled and name == "label")
        },
    )


def _may_be_indices(labels: NDArray[Any], starts: NDArray[Any], features: NDArray[Any]) -> bool:
    """Return whether each label would fit before its row's ascending indices."""
    filled = np.diff(starts) > 0
    are_whole = ((labels >= 0) & (labels % 1 == 0)).all()
    return bool(are_whole and (labels[filled] < features[starts[:-1][filled]]).all())
