"""Reads a small frame's plain numbers in one call, where the general way takes several a column."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam._arrays import Floats
from hornbeam._inputs import Data, Features, as_features
from hornbeam._schema import Schema
from hornbeam._views import view

# Past either, the copy would cost more than it saves.
_MOST_ROWS = 2**14
_MOST_CELLS = 2**21
# The types that become float64 as the general way makes them, as the three libraries spell them.
_PLAIN_TYPES = {"float32", "float64", "float", "double", "bool", "boolean", "int64"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32)
}


@dataclass(frozen=True)
class _Library:
    labels: Callable[[Data], list[Any] | None]
    take: Callable[[Data, list[int]], Data]
    types: Callable[[Data], Sequence[Any]]
    to_array: Callable[[Data], NDArray[Any] | None]


def _arrow_to_array(table: Data) -> NDArray[Any] | None:
    if "bool" in table.schema.types:
        return None
    return np.asarray(table.combine_chunks().to_batches()[0].to_tensor(null_to_nan=True))


# By their packages' and their classes' names.
_LIBRARIES = {
    ("numpy", "ndarray"): _Library(
        lambda array: None,
        lambda array, places: array[:, places],
        lambda array: [array.dtype],
        lambda array: array,
    ),
    ("pandas", "DataFrame"): _Library(
        lambda frame: frame.columns.tolist(),
        lambda frame, places: frame.take(places, axis=1),
        lambda frame: frame.dtypes.tolist(),
        lambda frame: frame.to_numpy(np.float64, na_value=math.nan),
    ),
    ("polars", "DataFrame"): _Library(
        lambda frame: frame.columns,
        lambda frame, places: type(frame)([frame.to_series(place) for place in places]),
        lambda frame: frame.dtypes,
        lambda frame: frame.to_numpy(),
    ),
    ("pyarrow", "Table"): _Library(
        lambda table: table.column_names,
        lambda table, places: table.select(places),
        lambda table: table.schema.types,
        _arrow_to_array,
    ),
}


def special_features(schema: Schema) -> list[int]:
    """Return the features whose values the core does not take as they are."""
    return sorted({*schema.kinds, *np.flatnonzero(schema.offsets).tolist()})


def narrowed(schema: Schema, features: list[int]) -> Schema:
    """Return the schema of some of the features. Messages call them by their old names."""
    return replace(
        schema,
        width=len(features),
        names=tuple(map(schema.name, features)),
        offsets=tuple(map(schema.offset, features)) if schema.offsets else (),
        kinds={at: schema.kinds[i] for at, i in enumerate(features) if i in schema.kinds},
        types=None,
    )


def encoded(schema: Schema, features: Features) -> Floats:
    """Return the core's numbers for dense features in order, with shape (features, rows)."""
    values = np.empty(features.shape[::-1])
    view(schema, features, None).read_into(0, list(range(schema.width)), values, 1)
    return values


class SmallTables:
    """Turns small frames and arrays into the numbers that the core reads, under one schema."""

    def __init__(self, schema: Schema, marker: float) -> None:
        self._schema, self._marker = schema, marker
        self._special = special_features(schema)
        self._special_schema = narrowed(schema, self._special)
        self._plain_types: set[Any] = set()

    def read(self, data: Data) -> NDArray[Any] | None:
        """Return an array in which NaN alone is missing, or None to leave it to the general way."""
        library = _LIBRARIES.get((type(data).__module__.partition(".")[0], type(data).__name__))
        if library is None or not self._is_small(data.shape):
            return None
        places = self._find(library.labels(data), data)
        if places is None:
            return None
        special = set(self._special)
        plain = [index for index in range(len(places)) if index not in special]
        numbers = self._numbers(library, data, [places[index] for index in plain])
        if numbers is None or not special:
            return numbers
        others = library.take(data, [places[index] for index in self._special])
        features = as_features(others, self._marker)
        values = np.empty((len(places), len(numbers)))
        values[plain] = numbers.T
        values[self._special] = encoded(self._special_schema, features)
        return values.T

    def _is_small(self, shape: tuple[int, ...]) -> bool:
        # Any other marker may mean different values in columns of different types.
        is_alike = math.isnan(self._marker) or (abs(self._marker) < 2**24 and self._marker % 1 == 0)
        fits = len(shape) == 2 and 0 < shape[0] <= _MOST_ROWS and math.prod(shape) <= _MOST_CELLS
        return is_alike and fits and len(self._special) < self._schema.width

    def _find(self, labels: list[Any] | None, data: Data) -> Sequence[int] | None:
        """Return the place of each feature's column, if there is no doubt of it."""
        names, width = self._schema.names, self._schema.width
        places = {str(label): place for place, label in enumerate(labels or ())}
        if labels and (len(places) < len(labels) or isinstance(labels[0], tuple)):
            return None
        if labels and names:
            return [places[name] for name in names] if places.keys() >= set(names) else None
        # An Arrow table from pandas may hold an index beside its features.
        has_index = hasattr(type(data), "column_names") and data.schema.pandas_metadata
        is_whole = not has_index or all(isinstance(x, dict) for x in has_index["index_columns"])
        return range(width) if data.shape[1] == width and is_whole else None

    def _numbers(self, library: _Library, data: Data, places: list[int]) -> NDArray[Any] | None:
        if places != list(range(data.shape[1])):
            data = library.take(data, places)
        for dtype in set(library.types(data)) - self._plain_types:
            if str(dtype).lower().removesuffix("[pyarrow]") not in _PLAIN_TYPES:
                return None
            self._plain_types.add(dtype)
        numbers = library.to_array(data)
        # The general way words the error for an infinity.
        if numbers is None or numbers.dtype.kind not in "iuf" or np.isinf(numbers).any():
            return None
        if math.isnan(self._marker):
            return numbers
        return np.where(numbers == np.float64(self._marker), math.nan, numbers)
