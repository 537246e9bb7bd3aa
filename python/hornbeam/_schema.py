"""What the training data's columns mean. Every later input is read through the same schema."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam import _native
from hornbeam._arrays import Features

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
    """

    width: int
    names: tuple[str, ...] | None = None
    missing: float = math.nan
    offsets: tuple[float, ...] = ()

    @classmethod
    def learn(cls, features: Features, names: tuple[str, ...] | None) -> "Schema":
        """Return the schema of training data."""
        missing = math.nan if features.missing is None else features.missing
        return cls(features.values.shape[1], names, missing, _learn_offsets(features, missing))

    def check(self, width: int, names: tuple[str, ...] | None) -> None:
        """Raise ValueError unless columns of this width, and these names if any, are ours."""
        if width != self.width:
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
        self.check(newer.width, newer.names)
        for column, offset in enumerate(newer.offsets):
            if offset and not (self.offsets and self.offsets[column]):
                raise ValueError(
                    f"Column {column} has integers past 2**53 that this model cannot tell apart. "
                    "Train a new model on them."
                )
        if math.isnan(newer.missing) or newer.missing == self.missing:
            return self
        return replace(self, missing=newer.missing)

    def view(self, features: Features) -> _native.DenseView:
        """Return the features as the core reads them. Their own marker overrides ours."""
        self.check(features.values.shape[1], None)
        missing = self.missing if features.missing is None else features.missing
        markers = _markers_in(features.values.dtype, missing)
        bits = markers.view(f"u{markers.itemsize}").tolist()
        return _native.DenseView(features.values, features.mask, bits, list(self.offsets))

    def name(self, feature: int) -> str:
        """Return a feature's name, or ``f0``, ``f1`` and so on without one."""
        return self.names[feature] if self.names else f"f{feature}"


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


def _learn_offsets(features: Features, missing: float) -> tuple[float, ...]:
    values = features.values
    if values.dtype.kind == "f" or values.itemsize < 8 or values.size == 0:
        return ()
    if max(-int(values.min()), int(values.max())) <= _EXACT_INTEGERS:
        return ()
    markers = _markers_in(values.dtype, missing)
    offsets = np.zeros(values.shape[1])
    large = (values.max(axis=0) > _EXACT_INTEGERS) | (
        values.min(axis=0) < -float(_EXACT_INTEGERS - 1)
    )
    for column in np.flatnonzero(large).tolist():
        present = values[:, column]
        if features.mask is not None:
            present = present[~features.mask[:, column]]
        offsets[column] = _best_offset(column, np.setdiff1d(present, markers))
    return tuple(offsets.tolist()) if offsets.any() else ()


def _best_offset(column: int, distinct: NDArray[Any]) -> float:
    """Return the offset under which float64 merges the fewest of some ascending integers."""
    low = distinct & 0xFFFFFFFF
    high = (distinct - low).astype(np.float64)

    def merged(offset: float) -> NDArray[np.intp]:
        return np.flatnonzero(np.diff((high - offset) + low) == 0)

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
