"""Reads LIBSVM files."""

import bz2
import codecs
import gzip
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hornbeam import _native
from hornbeam._sparse import MAX_COLUMNS, SparseFeatures

_DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}


def read_libsvm(path: Path, missing: float | None) -> tuple[SparseFeatures, dict[str, Any]]:
    """Return a file's features, and its labels, weights and query ids by DMatrix's names."""
    content = path.read_bytes()
    try:
        content = _DECOMPRESS.get(path.suffix.lower(), bytes)(content)
        starts, features, values, labels, weights, queries = _native.parse_libsvm(
            content.removeprefix(codecs.BOM_UTF8), MAX_COLUMNS
        )
        if labels.size == 0:
            raise ValueError("it is empty.")
    except (ValueError, OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"Cannot read {str(path)!r} as a LIBSVM file: {error}") from None
    width = int(features.max(initial=0)) + 1
    info = {"label": labels, "weight": weights, "qid": queries}
    return (
        SparseFeatures(starts, features, values, width, missing, open_width=True),
        {name: column for name, column in info.items() if column.size},
    )
