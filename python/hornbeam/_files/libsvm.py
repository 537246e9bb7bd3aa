"""Reads LIBSVM files."""

import codecs
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam import _native
from hornbeam._base.params import check_choice
from hornbeam._data.inputs import Input
from hornbeam._data.sparse import MAX_COLUMNS, SparseFeatures
from hornbeam._files.compression import open_binary, reading


def read_libsvm(
    paths: list[Path], missing: float | None, labels: str | None, batch_bytes: float
) -> Iterator[Input]:
    """Yield the rows, with about so many bytes at a time. ``labels`` says if lines have one."""
    unlabelled = labels is not None and check_choice("labels", labels, ("yes", "no")) == "no"
    is_ambiguous = labels is None
    parts = _parsed(paths, unlabelled, batch_bytes / 4)
    for counts, features, values, *columns in parts if batch_bytes < math.inf else [_joined(parts)]:
        starts, width = np.concatenate([[0], np.cumsum(counts)]), int(features.max(initial=0)) + 1
        info = dict(zip(("label", "weight", "qid"), columns, strict=True))
        is_ambiguous &= info["weight"].size > 0 and _may_be_indices(info["label"], starts, features)
        yield Input(
            SparseFeatures(starts, features, values, width, missing, open_width=True),
            {k: x for k, x in info.items() if x.size and not (unlabelled and k == "label")},
        )
    if is_ambiguous:
        raise ValueError(
            f"The lines of {str(paths[0])!r} could start with label:weight or with index:value. "
            "Add ?labels=yes or ?labels=no to the path."
        )


def _parsed(paths: list[Path], unlabelled: bool, size: float) -> Iterator[list[NDArray[Any]]]:
    """Yield each part's numbers of entries in a row, features, values, labels, weights and ids."""
    for path in paths:
        with reading(path, "a LIBSVM file"), open_binary(path) as file:
            line, rows = 1, 0
            for text in _whole_lines(file, size):
                content = text.removeprefix(codecs.BOM_UTF8)
                if unlabelled:
                    content = b"\n".join(b"0 " + x for x in content.splitlines() if x[:1] != b"#")
                starts, *rest = _native.parse_libsvm(content, MAX_COLUMNS, line)
                line, rows = line + text.count(b"\n"), rows + starts.size - 1
                if starts.size > 1:
                    yield [np.diff(starts), *rest]
            if rows == 0:
                raise ValueError("it is empty.")


def _whole_lines(file: Any, size: float) -> Iterator[bytes]:
    rest = b""
    while size < math.inf and (more := file.read(int(size))):
        text = rest + more
        end = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1
        rest = text[end:]
        yield text[:end]
    yield rest + file.read()


def _joined(parts: Iterator[list[NDArray[Any]]]) -> list[NDArray[Any]]:
    return [np.concatenate(each) if each[1:] else each[0] for each in zip(*parts, strict=True)]


def _may_be_indices(labels: NDArray[Any], starts: NDArray[Any], features: NDArray[Any]) -> bool:
    """Return whether each label would fit before its row's ascending indices."""
    filled = np.diff(starts) > 0
    are_whole = ((labels >= 0) & (labels % 1 == 0)).all()
    return bool(are_whole and (labels[filled] < features[starts[:-1][filled]]).all())
