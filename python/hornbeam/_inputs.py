"""Recognises what kind of data a user has passed."""

import numbers
import os
from pathlib import Path
from typing import Any, TypeAlias

from hornbeam._arrays import DenseFeatures, from_array
from hornbeam._libsvm import read_libsvm
from hornbeam._sparse import SparseFeatures, from_scipy

Features: TypeAlias = DenseFeatures | SparseFeatures
# An array, a SciPy sparse matrix or a path. SciPy is optional, so its types cannot be named.
Data: TypeAlias = Any


def as_features(data: Data, missing: float | None) -> tuple[Features, dict[str, Any]]:
    """Return the features of ``data``, and whatever else it says of its rows, such as labels."""
    if missing is not None:
        if not isinstance(missing, numbers.Real):
            raise ValueError(f"missing must be a number, but it is {missing!r}.")
        missing = int(missing) if isinstance(missing, numbers.Integral) else float(missing)
    if isinstance(data, str | os.PathLike):
        return read_libsvm(
            Path(os.fspath(data).removesuffix("?format=libsvm")).expanduser(), missing
        )
    # NumPy would take a frame's columns by position.
    if hasattr(data, "columns"):
        raise ValueError(
            f"The data must be an array, not a {type(data).__name__}. Convert it, and pass its "
            "column names as feature_names."
        )
    return (from_scipy if hasattr(data, "tocsr") else from_array)(data, missing), {}
