"""Rows to train on or predict for."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from hornbeam import _native
from hornbeam._arrays import Floats, as_base_margins, as_features, as_labels, as_weights
from hornbeam._params import SPECS, check_param
from hornbeam._schema import Schema, check_names
from hornbeam._threads import thread_count


class DMatrix:
    """Feature values, with their rows' labels, weights and base margins. It keeps its own copy.

    Parameters
    ----------
    data : array of shape (n_rows, n_features)
        Of any real dtype and layout. NaN and masked cells are missing; infinity is an error.
    label : array of shape (n_rows,), optional
    weight : array of shape (n_rows,), optional
        Non-negative. A weight of 2 counts as the row repeated.
    base_margin : array of shape (n_rows,) or (n_rows, n_outputs), optional
        Replaces the model's base score for these rows.
    missing : number, optional
        A further value that means missing. A model remembers its training data's, and applies it
        to later data that names none.
    feature_names : sequence of str, optional
    nthread : int, optional
        The most threads to read the data with. By default, all that the process may use.
    silent, enable_categorical : bool
        Change nothing: nothing is printed, and arrays hold numbers.
    """

    def __init__(
        self,
        data: ArrayLike,
        label: ArrayLike | None = None,
        *,
        weight: ArrayLike | None = None,
        base_margin: ArrayLike | None = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        nthread: int | None = None,
        enable_categorical: bool = True,
    ) -> None:
        features = as_features(data, missing)
        self._describe(features.values.shape, label, weight, base_margin, feature_names)
        Schema(self._width).view(features).check_values(_threads(nthread))
        self._features = features.copy()
        self._last_binned: tuple[object, _native.BinnedMatrix] | None = None

    def _describe(
        self,
        shape: tuple[int, ...],
        label: ArrayLike | None,
        weight: ArrayLike | None,
        base_margin: ArrayLike | None,
        feature_names: Sequence[str] | None,
    ) -> None:
        self._rows, self._width = shape
        self._labels: Floats | None = None
        self._weights: Floats | None = None
        self._base_margins: Floats | None = None
        self._names: tuple[str, ...] | None = None
        # Counts changes, so that whatever was computed from the old contents is known to be stale.
        self._version = 0
        self.set_info(
            label=label, weight=weight, base_margin=base_margin, feature_names=feature_names
        )

    def set_info(
        self,
        *,
        label: ArrayLike | None = None,
        weight: ArrayLike | None = None,
        base_margin: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> None:
        """Replace whichever are given; an empty array removes one. After an error, none changes."""

        def updated(
            old: Floats | None, new: ArrayLike | None, check: Callable[[ArrayLike, int], Floats]
        ) -> Floats | None:
            if new is None:
                return old
            is_empty = isinstance(new, np.ndarray) and new.shape == (0,) and self._rows > 0
            return None if is_empty else check(new, self._rows)

        self._labels, self._weights, self._base_margins, self._names = (
            updated(self._labels, label, as_labels),
            updated(self._weights, weight, as_weights),
            updated(self._base_margins, base_margin, as_base_margins),
            check_names(feature_names, self._width) or self._names,
        )
        self._version += 1
        if weight is not None:
            self._last_binned = None

    def set_label(self, label: ArrayLike) -> None:
        """Replace the labels."""
        self.set_info(label=label)

    def set_weight(self, weight: ArrayLike) -> None:
        """Replace the weights."""
        self.set_info(weight=weight)

    def set_base_margin(self, margin: ArrayLike) -> None:
        """Replace the base margins."""
        self.set_info(base_margin=margin)

    def get_label(self) -> Floats:
        """Return a copy of the labels, empty if there are none."""
        return _flat_copy(self._labels)

    def get_weight(self) -> Floats:
        """Return a copy of the weights, empty if there are none."""
        return _flat_copy(self._weights)

    def get_base_margin(self) -> Floats:
        """Return a copy of the base margins, a row at a time, empty if there are none."""
        return _flat_copy(self._base_margins)

    def num_row(self) -> int:
        """Return the number of rows."""
        return self._rows

    def num_col(self) -> int:
        """Return the number of features."""
        return self._width

    @property
    def feature_names(self) -> list[str] | None:
        """The features' names, if they have any."""
        return list(self._names) if self._names else None

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        self._names = check_names(names, self._width)
        self._version += 1

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_last_binned": None}

    def _learn_schema(self) -> Schema:
        return Schema.learn(self._features, self._names)

    def _source(self, schema: Schema) -> _native.FeatureSource:
        """Return the features as a model with this schema reads them."""
        return schema.view(self._features)

    def _binned(self, schema: Schema, max_bin: int | None, threads: int) -> _native.BinnedMatrix:
        """Return the features in bins. The last result is kept for the next model to train."""
        max_bin = max_bin or SPECS["max_bin"].default
        key = (max_bin, repr(schema.missing), schema.offsets)
        last = self._last_binned
        if last is None or last[0] != key:
            source = self._source(schema)
            last = key, _native.BinnedMatrix.from_quantiles(source, self._weights, max_bin, threads)
            self._last_binned = last
        return last[1]


class QuantileDMatrix(DMatrix):
    """A `DMatrix` that bins its values at once and keeps only the bins, a byte for each.

    Parameters
    ----------
    max_bin : int, default 256
        The most bins for a feature's values.
    ref : QuantileDMatrix or DMatrix, optional
        The training matrix, whose bins to use. Data to evaluate or predict on needs it.

    The other parameters are `DMatrix`'s.
    """

    def __init__(
        self,
        data: ArrayLike,
        label: ArrayLike | None = None,
        *,
        weight: ArrayLike | None = None,
        base_margin: ArrayLike | None = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        nthread: int | None = None,
        max_bin: int | None = None,
        ref: DMatrix | None = None,
        enable_categorical: bool = True,
    ) -> None:
        features = as_features(data, missing)
        self._describe(features.values.shape, label, weight, base_margin, feature_names)
        max_bin = None if max_bin is None else check_param("max_bin", max_bin)
        threads = _threads(nthread)
        self._has_own_marker = missing is not None
        if isinstance(ref, QuantileDMatrix):
            max_bin = max_bin or ref._max_bin
        self._max_bin: int = max_bin or SPECS["max_bin"].default
        if ref is None:
            self._schema = Schema.learn(features, None)
            self._bins = _native.BinnedMatrix.from_quantiles(
                self._schema.view(features), self._weights, self._max_bin, threads
            )
        else:
            self._schema = check_matrix("ref", ref)._learn_schema()
            self._schema.check(self._width, self._names)
            reference = ref._binned(self._schema, self._max_bin, threads)
            self._bins = _native.BinnedMatrix.from_reference(
                self._schema.view(features), reference, threads
            )

    def _learn_schema(self) -> Schema:
        return dataclasses.replace(self._schema, names=self._names)

    def _source(self, schema: Schema) -> _native.BinnedMatrix:
        marker_applied = self._has_own_marker or math.isnan(schema.missing)
        if schema.offsets != self._schema.offsets or not (
            marker_applied or schema.missing == self._schema.missing
        ):
            raise ValueError(
                "This QuantileDMatrix read its values differently from the training data. Build "
                "it with ref= the training matrix, or use a DMatrix."
            )
        return self._bins

    def _binned(self, schema: Schema, max_bin: int | None, threads: int) -> _native.BinnedMatrix:
        if max_bin not in (None, self._max_bin):
            raise ValueError(
                f"max_bin is {max_bin}, but the QuantileDMatrix was built with "
                f"max_bin={self._max_bin}. Give both the same."
            )
        return self._source(schema)


def check_matrix(name: str, matrix: object) -> DMatrix:
    """Return ``matrix`` if it is a DMatrix."""
    if not isinstance(matrix, DMatrix):
        raise ValueError(
            f"{name} must be a DMatrix, not a {type(matrix).__name__}. Wrap it: DMatrix(data)."
        )
    return matrix


def _threads(nthread: int | None) -> int:
    return thread_count(check_param("nthread", nthread or 0))


def _flat_copy(values: Floats | None) -> Floats:
    return np.empty(0) if values is None else values.flatten()
