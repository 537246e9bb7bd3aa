"""Rows to train on or predict for."""

import dataclasses
import math
from collections.abc import Callable, Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hornbeam import _native
from hornbeam._arrays import Floats, as_base_margins, as_labels, as_queries, as_weights
from hornbeam._inputs import Data, Features, as_features
from hornbeam._params import SPECS, Settings, check_param
from hornbeam._schema import Schema, check_names, has_open_width
from hornbeam._sparse import SparseFeatures
from hornbeam._threads import thread_count

# The approximate method proposes its cuts among bins that are this many times finer.
_FINE_BINS_PER_CUT = 8


class DMatrix:
    """Feature values, with their rows' labels, weights and base margins. It keeps its own copy.

    Parameters
    ----------
    data : array or sparse matrix of shape (n_rows, n_features), or the path of a LIBSVM file
        Of any real dtype and layout. NaN and masked cells are missing; infinity is an error. An
        entry that a sparse matrix does not store is 0.
    label : array of shape (n_rows,), optional
    weight : array of shape (n_rows,), optional
        Non-negative. A weight of 2 counts as the row repeated.
    base_margin : array of shape (n_rows,) or (n_rows, n_outputs), optional
        Replaces the model's base score for these rows.
    qid : array of shape (n_rows,), optional
        The id of each row's query.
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
        data: Data,
        label: ArrayLike | None = None,
        *,
        weight: ArrayLike | None = None,
        base_margin: ArrayLike | None = None,
        qid: ArrayLike | None = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        nthread: int | None = None,
        enable_categorical: bool = True,
    ) -> None:
        info = {"label": label, "weight": weight, "base_margin": base_margin, "qid": qid}
        features = self._read(data, missing, feature_names, info)
        Schema(self._width).view(features).check_values(_threads(nthread))
        self._features = features.copy()
        self._last_binned: tuple[object, _native.BinnedMatrix] | None = None

    def _read(
        self, data: Data, missing: float | None, names: Sequence[str] | None, info: dict[str, Any]
    ) -> Features:
        """Set all that describes the rows and columns, and return the features."""
        features, own_info = as_features(data, missing)
        self._rows, self._width = features.shape
        self._open_width = has_open_width(features)
        self._is_sparse = isinstance(features, SparseFeatures)
        self._queries: NDArray[np.intp] | None = None
        self._labels: Floats | None = None
        self._weights: Floats | None = None
        self._base_margins: Floats | None = None
        self._names: tuple[str, ...] | None = None
        # Counts changes, so that whatever was computed from the old contents is known to be stale.
        self._version = 0
        given = {name: value for name, value in info.items() if value is not None}
        self.set_info(**own_info | given, feature_names=names)
        return features

    def set_info(
        self,
        *,
        label: ArrayLike | None = None,
        weight: ArrayLike | None = None,
        base_margin: ArrayLike | None = None,
        qid: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> None:
        """Replace whichever are given; an empty array removes one. After an error, none changes."""

        def updated(old: Any, new: ArrayLike | None, check: Callable[[ArrayLike, int], Any]) -> Any:
            if new is None:
                return old
            is_empty = isinstance(new, np.ndarray) and new.shape == (0,) and self._rows > 0
            return None if is_empty else check(new, self._rows)

        self._labels, self._weights, self._base_margins, self._queries, self._names = (
            updated(self._labels, label, as_labels),
            updated(self._weights, weight, as_weights),
            updated(self._base_margins, base_margin, as_base_margins),
            updated(self._queries, qid, as_queries),
            self._checked_names(feature_names) or self._names,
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

    def get_group(self) -> NDArray[np.intp]:
        """Return the number of rows in each query, in order of first appearance."""
        return np.bincount(np.empty(0, np.intp) if self._queries is None else self._queries)

    def num_row(self) -> int:
        """Return the number of rows."""
        return self._rows

    def num_col(self) -> int:
        """Return the number of features."""
        return len(self._names) if self._names else self._width

    @property
    def feature_names(self) -> list[str] | None:
        """The features' names, if they have any."""
        return list(self._names) if self._names else None

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        self._names = self._checked_names(names)
        self._version += 1

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_last_binned": None}

    def _checked_names(self, names: Sequence[str] | None) -> tuple[str, ...] | None:
        """Names may reach past the last column that a file happens to use."""
        spare = len(names) - self._width if self._open_width and isinstance(names, Sized) else 0
        return check_names(names, self._width + max(spare, 0))

    def _check_fits(self, schema: Schema, by_name: bool = True) -> None:
        schema.check(self.num_col(), self._names if by_name else None, self._open_width)

    def _learn_schema(self) -> Schema:
        return Schema.learn(self._features, self._names)

    def _source(self, schema: Schema) -> _native.FeatureSource:
        """Return the features as a model with this schema reads them."""
        return schema.view(self._features)

    def _for_training(
        self, schema: Schema, settings: Settings, threads: int
    ) -> _native.FeatureSource:
        """Return the features in the form that the tree method takes."""
        if settings["tree_method"] == "exact":
            return self._source(schema)
        max_bin = settings["max_bin"]
        if settings["tree_method"] == "approx":
            max_bin = _FINE_BINS_PER_CUT * max(max_bin, SPECS["max_bin"].default)
        return self._binned(schema, max_bin, threads)

    def _binned(self, schema: Schema, max_bin: int, threads: int) -> _native.BinnedMatrix:
        """Return the features in bins. The last result is kept for the next model to train."""
        key = (
            max_bin,
            schema.width,
            repr(schema.missing),
            schema.offsets,
            schema.absent_is_missing,
        )
        last = self._last_binned
        if last is None or last[0] != key:
            source = schema.view(self._features)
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
        data: Data,
        label: ArrayLike | None = None,
        *,
        weight: ArrayLike | None = None,
        base_margin: ArrayLike | None = None,
        qid: ArrayLike | None = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        nthread: int | None = None,
        max_bin: int | None = None,
        ref: DMatrix | None = None,
        enable_categorical: bool = True,
    ) -> None:
        info = {"label": label, "weight": weight, "base_margin": base_margin, "qid": qid}
        features = self._read(data, missing, feature_names, info)
        max_bin = None if max_bin is None else check_param("max_bin", max_bin)
        threads = _threads(nthread)
        self._has_own_marker = missing is not None
        if isinstance(ref, QuantileDMatrix):
            max_bin = max_bin or ref._max_bin
        self._max_bin: int = max_bin or SPECS["max_bin"].default
        if ref is None:
            self._schema = Schema.learn(features, self._names)
            self._bins = _native.BinnedMatrix.from_quantiles(
                self._schema.view(features), self._weights, self._max_bin, threads
            )
        else:
            self._schema = check_matrix("ref", ref)._learn_schema()
            self._check_fits(self._schema)
            reference = ref._binned(self._schema, self._max_bin, threads)
            self._bins = _native.BinnedMatrix.from_reference(
                self._schema.view(features), reference, threads
            )
        self._width, self._open_width = self._schema.width, False

    def _learn_schema(self) -> Schema:
        return dataclasses.replace(self._schema, names=self._names)

    def _source(self, schema: Schema) -> _native.BinnedMatrix:
        marker_applied = self._has_own_marker or math.isnan(schema.missing)
        if (
            schema.offsets != self._schema.offsets
            or not (marker_applied or schema.missing == self._schema.missing)
            or (self._is_sparse and schema.absent_is_missing and self._schema.missing != 0)
        ):
            raise ValueError(
                "This QuantileDMatrix read its values differently from the training data. Build "
                "it with ref= the training matrix, or use a DMatrix."
            )
        return self._bins

    def _for_training(
        self, schema: Schema, settings: Settings, threads: int
    ) -> _native.FeatureSource:
        method = settings["tree_method"]
        if method == "exact":
            raise ValueError(
                "tree_method='exact' needs the values, which a QuantileDMatrix does not keep. Use "
                "a DMatrix."
            )
        if method != "approx":
            return self._binned(schema, settings.given.get("max_bin", self._max_bin), threads)
        if self._max_bin <= settings["max_bin"]:
            raise ValueError(
                f"tree_method='approx' proposes its {settings['max_bin']} bins among finer ones, "
                f"but the QuantileDMatrix has only {self._max_bin}. Use a DMatrix, or build it "
                f"with max_bin={min(_FINE_BINS_PER_CUT * settings['max_bin'], 65536)}."
            )
        return self._source(schema)

    def _binned(self, schema: Schema, max_bin: int, threads: int) -> _native.BinnedMatrix:
        if max_bin != self._max_bin:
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
