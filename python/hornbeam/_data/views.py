"""Presents features to the core, as a schema reads them."""

import math
from dataclasses import replace

import numpy as np

from hornbeam import _native
from hornbeam._data.arrays import DenseFeatures
from hornbeam._data.inputs import Features
from hornbeam._data.numbers import markers_in, minus
from hornbeam._data.schema import Names, Schema
from hornbeam._data.sparse import SparseFeatures
from hornbeam._data.table import CATEGORY, NUMBER, Column, Table


def view(
    schema: Schema, features: Features, names: Names, validate: bool = True
) -> _native.RawSource:
    """Return the features as the core reads them. Their own marker overrides the schema's."""
    features = schema.align(features, names, validate)
    missing = schema.missing if features.missing is None else features.missing
    source: _native.RawSource
    if isinstance(features, SparseFeatures):
        source = _sparse_view(schema, features, missing)
    elif isinstance(features, DenseFeatures) and not schema.kinds:
        return _dense_view(features, missing, list(schema.offsets), "")
    else:
        source = _table_view(schema, features, missing)
    last = max(schema.kinds, default=-1)
    source.set_levels([schema.kind(index).level_count for index in range(last + 1)])
    return source


def check_finite(features: Features, names: Names, threads: int, where: str = "") -> Features:
    """Return the features, or raise ValueError if a number is infinite and not marked as missing.

    A table's column is given a fault instead, which starts with ``where``: no model may need it.
    """
    if not isinstance(features, Table):
        _read_through(features, names, threads)
        return features
    columns = list(features.columns)

    def fault_in(places: list[int]) -> str | None:
        some = Table(tuple(columns[i] for i in places), None, features.missing)
        try:
            _read_through(some, tuple(names[i] if names else str(i) for i in places), threads)
        except ValueError as error:
            return f"{where}{error}"
        return None

    floats = [index for index, column in enumerate(columns) if column.values.dtype.kind == "f"]
    # One reading of them all nearly always settles it.
    for index in floats if floats and fault_in(floats) else ():
        columns[index] = replace(columns[index], fault=fault_in([index]))
    return replace(features, columns=tuple(columns))


def _read_through(features: Features, names: Names, threads: int) -> None:
    source = view(Schema(len(names) if names else features.shape[1], names), features, names)
    if source.absent is None:
        source.count_missing(threads)


def _dense_view(
    features: DenseFeatures, missing: float, offsets: list[float], name: str
) -> _native.DenseView:
    markers = markers_in(features.values.dtype, missing)
    bits = markers.view(f"u{markers.itemsize}").tolist()
    return _native.DenseView(features.values, features.mask, bits, offsets, name)


def _encode(schema: Schema, index: int, column: Column, missing: float, in_array: bool) -> Column:
    kind = schema.kind(index)
    if in_array and schema.xgboost_rules and kind.name == CATEGORY and not kind.is_open:
        kind = replace(kind, levels=tuple(range(len(kind.levels))))
    return kind.encode(schema.label(index), column.checked(), missing, schema.offset(index))


def _table_view(
    schema: Schema, features: Table | DenseFeatures, missing: float
) -> _native.TableView:
    views = []
    for index in range(schema.width):
        in_array = isinstance(features, DenseFeatures)
        given = (
            features.column(index)
            if isinstance(features, DenseFeatures)
            else features.columns[index]
        )
        column = _encode(schema, index, given, missing, in_array)
        mask = None if column.mask is None else column.mask[:, None]
        is_final = schema.kind(index).name != NUMBER
        offsets = [schema.offset(index)] if schema.offset(index) and not is_final else []
        numbers = DenseFeatures(column.values[:, None], mask, None)
        views.append(
            _dense_view(numbers, math.nan if is_final else missing, offsets, schema.label(index))
        )
    return _native.TableView(tuple(views))


def _moving_zero(schema: Schema, missing: float) -> list[int]:
    """Return the columns in which the value 0 does not have the code 0."""
    zero = Column(NUMBER, np.zeros(1))
    return [i for i in schema.kinds if _encode(schema, i, zero, missing, True).values[0] != 0]


def _sparse_view(schema: Schema, matrix: SparseFeatures, missing: float) -> _native.RawSource:
    absent_is_missing = schema.xgboost_rules or missing == 0
    # In these columns, 0 does not stay 0.
    special = sorted({*np.flatnonzero(schema.offsets).tolist(), *_moving_zero(schema, missing)})
    if special and not absent_is_missing:
        matrix = matrix.with_zeros_stored(np.array(special))
    stored = matrix.values
    if schema.offsets:
        values = minus(stored, np.array(schema.offsets)[matrix.features])
    else:
        values = np.require(stored, np.result_type(stored.dtype, np.float32), ["C", "A"])
    for marker in markers_in(stored.dtype, missing):
        if (marked := stored == marker).any():
            values = np.where(marked, values.dtype.type(math.nan), values)
    if stored.dtype.kind == "f" and (infinite := np.isinf(values)).any():
        at = infinite.argmax()
        raise ValueError(
            f"Features must be finite or missing, but row {matrix.rows_of(at)} of column "
            f"{matrix.features[at]} is {values[at]}. Replace it with a finite number or NaN."
        )
    values = values.copy() if schema.kinds else values
    for index, entries in matrix.entries_of(sorted(schema.kinds)):
        values[entries] = _encode(
            schema, index, Column(NUMBER, stored[entries]), missing, True
        ).values
    return _native.sparse_view(
        schema.width, matrix.starts, matrix.features, values, absent_is_missing
    )
