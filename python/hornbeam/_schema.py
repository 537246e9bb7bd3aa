"""What the training data's columns mean. Every later input is read through the same schema."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam import _native
from hornbeam._inputs import Features
from hornbeam._sparse import SparseFeatures

_EXACT_INTEGERS = 2**53


@dataclass(frozen=True)
class Schema:
    """The columns of a model.

    Attributes
    ----------
    missing : number
        The marker for a missing value, beside NaN.
    offsets : tuple of float
        Empty, or a whole number to subtract from each column, so that float64 keeps its integers
        apart.
    absent_is_missing : bool
        XGBoost's rule for the entries that a sparse matrix does not store. Ours is that they are 0.
    open_width : bool
        Whether the training data did not state its width, so that further columns were all 0.
    """

    width: int
    names: tuple[str, ...] | None = None
    missing: float = math.nan
    offsets: tuple[float, ...] = ()
    absent_is_missing: bool = False
    open_width: bool = False

    @classmethod
    def learn(cls, features: Features, names: tuple[str, ...] | None) -> "Schema":
        """Return the schema of training data."""
        missing = math.nan if features.missing is None else features.missing
        width = len(names) if names else features.shape[1]
        offsets = _learn_offsets(features, missing, width)
        return cls(width, names, missing, offsets, open_width=has_open_width(features))

    def check(self, width: int, names: tuple[str, ...] | None, open_width: bool = False) -> None:
        """Raise ValueError unless columns of this width, and these names if any, are ours."""
        adapts = open_width and not names and (width < self.width or self.open_width)
        if width != self.width and not adapts:
            raise ValueError(
                f"The data has {width} features, but the training data had {self.width}."
            )
        if names and self.names and names != self.names:
            at = next(i for i in range(width) if names[i] != self.names[i])
            raise ValueError(
                f"feature_names differ from the training data's: column {at} is {names[at]!r}, "
                f"but was {self.names[at]!r}. Give the columns in the training order."
            )

    def continued_by(self, newer: "Schema") -> "Schema":
        """Return the schema for training further on data whose own schema is ``newer``."""
        self.check(newer.width, newer.names, newer.open_width and newer.width < self.width)
        for column, offset in enumerate(newer.offsets):
            if offset and not (self.offsets and self.offsets[column]):
                raise ValueError(
                    f"Column {column} has integers past 2**53 that this model cannot tell apart. "
                    "Train a new model on them."
                )
        if math.isnan(newer.missing) or newer.missing == self.missing:
            return self
        return replace(self, missing=newer.missing)

    def view(self, features: Features) -> _native.RawSource:
        """Return the features as the core reads them. Their own marker overrides ours."""
        self.check(features.shape[1], None, has_open_width(features))
        missing = self.missing if features.missing is None else features.missing
        if isinstance(features, SparseFeatures):
            return self._sparse_view(features.resized(self.width), missing)
        markers = _markers_in(features.values.dtype, missing)
        bits = markers.view(f"u{markers.itemsize}").tolist()
        return _native.DenseView(features.values, features.mask, bits, list(self.offsets))

    def _sparse_view(self, matrix: SparseFeatures, missing: float) -> _native.RawSource:
        absent_is_missing = self.absent_is_missing or missing == 0
        if self.offsets and not absent_is_missing:
            matrix = matrix.with_zeros_stored(np.flatnonzero(self.offsets))
        stored = matrix.values
        if self.offsets:
            values = _minus(stored, np.array(self.offsets)[matrix.features])
        else:
            values = np.require(stored, np.result_type(stored.dtype, np.float32), ["C", "A"])
        for marker in _markers_in(stored.dtype, missing):
            if (marked := stored == marker).any():
                values = np.where(marked, values.dtype.type(math.nan), values)
        if stored.dtype.kind == "f" and (infinite := np.isinf(values)).any():
            at = infinite.argmax()
            raise ValueError(
                f"Features must be finite or missing, but row {matrix.rows_of(at)} of column "
                f"{matrix.features[at]} is {values[at]}. Replace it with a finite number or NaN."
            )
        return _native.sparse_view(
            self.width, matrix.starts, matrix.features, values, absent_is_missing
        )

    def name(self, feature: int) -> str:
        """Return a feature's name, or ``f0``, ``f1`` and so on without one."""
        return self.names[feature] if self.names else f"f{feature}"


def has_open_width(features: Features) -> bool:
    """Return whether the features may be followed by empty ones."""
    return isinstance(features, SparseFeatures) and features.open_width


def check_names(names: Iterable[str] | None, width: int) -> tuple[str, ...] | None:
    """Return one distinct name for each of ``width`` features, or None."""
    if names is None:
        return None
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise ValueError(f"feature_names must be a list of strings, not {names!r}.")
    given = list(names)
    if len(given) != width:
        raise ValueError(f"There are {len(given)} feature_names, but {width} features.")
    for name in given:
        if not isinstance(name, str):
            raise ValueError(f"feature_names must be strings, but one is {name!r}.")
    name, uses = Counter(given).most_common(1)[0]
    if uses > 1:
        raise ValueError(f"feature_names must be unique, but {name!r} occurs {uses} times.")
    return tuple(map(str, given))


def _markers_in(dtype: np.dtype[Any], missing: float) -> NDArray[Any]:
    """Return the values that the marker may have become in an array of ``dtype``."""
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        fits = limits.min <= missing <= limits.max and missing == int(missing)
        return np.array([int(missing)] if fits else [], dtype)
    if math.isnan(missing):
        return np.empty(0, dtype)
    spellings = [missing]
    with np.errstate(over="ignore"):
        # Either the data or the marker may have passed through float32. The neighbours of a whole
        # number, though, are values in their own right.
        if abs(missing) > _EXACT_INTEGERS or missing % 1:
            narrow = np.float32(missing)
            spellings.append(float(str(narrow)) if float(narrow) == missing else float(narrow))
        markers = np.unique(np.array(spellings, dtype))
    kept = (np.isinf(markers) == math.isinf(missing)) & ((markers == 0) == (missing == 0))
    return np.asarray(markers[kept])


def _learn_offsets(features: Features, missing: float, width: int) -> tuple[float, ...]:
    values = features.values
    if values.dtype.kind == "f" or values.itemsize < 8 or values.size == 0:
        return ()
    if max(-int(values.min()), int(values.max())) <= _EXACT_INTEGERS:
        return ()
    markers = _markers_in(values.dtype, missing)
    offsets = np.zeros(width)
    large = (values > _EXACT_INTEGERS) | (values < -float(_EXACT_INTEGERS - 1))
    for column, present in _columns_holding(features, large):
        offsets[column] = _best_offset(column, np.setdiff1d(present, markers))
    return tuple(offsets.tolist()) if offsets.any() else ()


def _columns_holding(
    features: Features, chosen: NDArray[np.bool_]
) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield the index and the unmasked values of each column that has a chosen value."""
    if isinstance(features, SparseFeatures):
        for column in np.unique(features.features[chosen]).tolist():
            stored = features.values[features.features == column]
            yield column, np.pad(stored, (0, int(len(stored) < features.shape[0])))
        return
    for column in np.flatnonzero(chosen.any(axis=0)).tolist():
        values = features.values[:, column]
        yield column, values if features.mask is None else values[~features.mask[:, column]]


def _minus(values: NDArray[Any], offsets: Any) -> NDArray[np.float64]:
    """Subtract whole numbers, rounding the result alone."""
    low = values & 0xFFFFFFFF if values.dtype.kind != "f" and values.itemsize == 8 else 0
    return np.asarray(((values - low).astype(np.float64) - offsets) + low)


def _best_offset(column: int, distinct: NDArray[Any]) -> float:
    """Return the offset under which float64 merges the fewest of some ascending integers."""

    def merged(offset: float) -> NDArray[np.intp]:
        return np.flatnonzero(np.diff(_minus(distinct, offset)) == 0)

    clashes = merged(0)
    if clashes.size == 0:
        return 0
    middle = (int(distinct[0]) + int(distinct[-1])) // 2
    candidates = [0.0, float(middle), float(distinct[clashes[clashes.size // 2]])]
    best = min(candidates, key=lambda offset: merged(offset).size)
    clashes = merged(best)
    # Among more values than there can be bins, near neighbours share a bin anyway.
    if clashes.size and distinct.size <= 256:
        raise ValueError(
            f"Column {column} spans more than 2**54, so {distinct[clashes[0]]} and "
            f"{distinct[clashes[0] + 1]} cannot be told apart. Replace its values by their ranks."
        )
    return best
