"""A matrix that keeps only its values' bins."""

import dataclasses
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam import _native
from hornbeam._inputs import Data, Features
from hornbeam._params import SPECS, check_param
from hornbeam._schema import Names, Schema
from hornbeam._settings import Settings
from hornbeam._sparse import SparseFeatures
from hornbeam._views import view
from hornbeam.dmatrix import (
    FINE_BINS_PER_CUT,
    DMatrix,
    FeatureTypes,
    RowValues,
    bins_for,
    check_matrix,
)


class QuantileDMatrix(DMatrix):
    """A `DMatrix` that bins its values at once and keeps only the bins, a byte for each.

    Parameters
    ----------
    max_bin : int, default 256
        The most bins for a feature's values.
    ref : QuantileDMatrix or DMatrix, optional
        The training matrix, whose bins and categories to use. Data to evaluate or predict on needs
        it.

    The other parameters are `DMatrix`'s. `get_data` gives the least value of each cell's bin.
    """

    def __init__(
        self,
        data: Data,
        label: RowValues = None,
        *,
        max_bin: int | None = None,
        ref: DMatrix | None = None,
        **arguments: Any,
    ) -> None:
        max_bin = None if max_bin is None else check_param("max_bin", max_bin)
        if isinstance(ref, QuantileDMatrix):
            max_bin = max_bin or ref._max_bin
        self._max_bin: int = max_bin or SPECS["max_bin"].default
        self._ref = None if ref is None else check_matrix("ref", ref)
        self._schema: Schema | None = None
        super().__init__(data, label, **arguments)

    def _keep(self, shared: bool) -> None:
        features, threads, ref = self._features, self._threads, self._ref
        schema = DMatrix._learn_schema(self) if ref is None else ref._learn_schema()
        source = view(schema, features, self._names)
        if ref is None:
            weights = self._info.get("weight")
            bins = _native.BinnedMatrix.from_quantiles(source, weights, self._max_bin, threads)
        else:
            reference = ref._binned(schema, self._max_bin, threads)
            bins = _native.BinnedMatrix.from_reference(source, reference, threads)
        self._hold(schema, bins)

    def _refuse_doubtful_columns(self) -> None:
        """Leave them to ``ref``, or to the schema that is about to be learnt."""

    def _hold(self, schema: Schema, bins: _native.BinnedMatrix) -> None:
        self._schema, self._bins, self._ref = schema, bins, None
        self._feature_weights = self._feature_weights_for(schema)
        self._names, self._types = schema.names or self._names, schema.types
        # Features without rows say what the shape was, and what the user called missing.
        none = np.empty(0, np.int32)
        self._features = SparseFeatures(
            np.zeros(1, np.int64), none, none, schema.width, self._features.missing
        )

    @classmethod
    def _sharing_bins(cls, matrix: DMatrix, settings: Settings) -> "QuantileDMatrix":
        """Return a matrix with the bins that training on ``matrix`` would use."""
        if isinstance(matrix, QuantileDMatrix):
            return matrix
        schema, shared = matrix._learn_schema(), cls.__new__(cls)
        shared.__dict__.update(matrix.__dict__, _max_bin=bins_for(settings), _last_binned=None)
        shared._hold(schema, matrix._binned(schema, shared._max_bin, matrix._threads))
        return shared

    def _take(self, rows: NDArray[np.intp], info: dict[str, Any]) -> DMatrix:
        if (np.diff(rows) <= 0).any():
            self._raw("A slice whose rows do not ascend")
        part = type(self).__new__(type(self))
        part.__dict__.update(
            self.__dict__, _rows=len(rows), _info={}, _bins=self._bins.take(rows, self._threads)
        )
        part._set_rows(info)
        return part

    def _raw(self, purpose: str) -> Features:
        raise ValueError(
            f"{purpose} needs the values, which a QuantileDMatrix does not keep. Use a DMatrix."
        )

    def _checked_types(self, types: FeatureTypes, names: Names) -> Names:
        checked = super()._checked_types(types, names)
        return self._schema.with_types(checked).types if self._schema and checked else checked

    def _learn_schema(self) -> Schema:
        assert self._schema is not None
        return dataclasses.replace(self._schema, names=self._names, types=self._types)

    def _continue_schema(self, schema: Schema) -> Schema:
        return schema.with_marker(self._learn_schema().missing)

    def _source(self, schema: Schema, validate: bool = True) -> _native.BinnedMatrix:
        own = self._learn_schema()
        schema.check(own.width, own.names if validate else None)
        marker_applied = self._features.missing is not None or math.isnan(schema.missing)
        if (
            (schema.offsets, schema.kinds) != (own.offsets, own.kinds)
            or not (marker_applied or schema.missing == own.missing)
            or (schema.xgboost_rules and self._bins.absent == 0)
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
            self._raw("tree_method='exact'")
        if method != "approx":
            return self._binned(schema, settings.given.get("max_bin"), threads)
        if self._max_bin <= settings["max_bin"]:
            raise ValueError(
                f"tree_method='approx' proposes its {settings['max_bin']} bins among finer ones, "
                f"but the QuantileDMatrix has only {self._max_bin}. Use a DMatrix, or build it "
                f"with max_bin={min(FINE_BINS_PER_CUT * settings['max_bin'], 65536)}."
            )
        return self._source(schema)

    def _binned(self, schema: Schema, max_bin: int | None, threads: int) -> _native.BinnedMatrix:
        if max_bin not in (None, self._max_bin):
            raise ValueError(
                f"max_bin is {max_bin}, but the QuantileDMatrix was built with "
                f"max_bin={self._max_bin}. Give both the same."
            )
        return self._source(schema)
