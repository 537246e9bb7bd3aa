"""Reads a small frame in a few calls, where the general way takes several for each column."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam._booster.cell_encoder import CellEncoder
from hornbeam._data.inputs import Data
from hornbeam._data.schema import Schema
from hornbeam._data.table import CATEGORY

# Past either, the copy would cost more than it saves.
_MOST_ROWS = 2**14
_MOST_CELLS = 2**21
# Categories are read as Python objects, which pays only for fewer.
_MOST_ROWS_OF_CATEGORIES = 2**10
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
    cells: Callable[[Data, Any], list[Any]]  # Of the column with a label, or in an array a place.


def _arrow_to_array(table: Data) -> NDArray[Any] | None:
    try:
        return np.asarray(table.combine_chunks().to_batches()[0].to_tensor(null_to_nan=True))
    except TypeError:  # It has booleans.
        return None


# By their packages' and their classes' names.
_LIBRARIES = {
    ("numpy", "ndarray"): _Library(
        lambda array: None,
        lambda array, places: array[:, places],
        lambda array: [array.dtype],
        lambda array: array,
        lambda array, place: array[:, place].tolist(),
    ),
    ("pandas", "DataFrame"): _Library(
        lambda frame: frame.columns.tolist(),
        lambda frame, places: frame.take(places, axis=1),
        lambda frame: frame.dtypes.tolist(),
        lambda frame: frame.to_numpy(np.float64, na_value=math.nan),
        lambda frame, label: frame[label].tolist(),
    ),
    ("polars", "DataFrame"): _Library(
        lambda frame: frame.columns,
        lambda frame, places: type(frame)([frame.to_series(place) for place in places]),
        lambda frame: frame.dtypes,
        lambda frame: frame.to_numpy(),
        lambda frame, label: frame.get_column(label).to_list(),
    ),
    ("pyarrow", "Table"): _Library(
        lambda table: table.column_names,
        lambda table, places: table.select(places),
        lambda table: table.schema.types,
        _arrow_to_array,
        lambda table, label: table.column(label).to_pylist(),
    ),
}


class SmallTables:
    """Turns small frames and arrays into the numbers that the core reads, under one schema."""

    def __init__(
        self, schema: Schema, marker: float, of_frames: CellEncoder, of_arrays: CellEncoder
    ) -> None:
        self._schema, self._marker = schema, marker
        self._of_frames, self._of_arrays = of_frames, of_arrays
        self._categorical = of_frames.known.keys()
        self._most_rows = _MOST_ROWS_OF_CATEGORIES if self._categorical else _MOST_ROWS
        # Any other marker may mean different values in columns of different types.
        is_alike = math.isnan(marker) or (abs(marker) < 2**24 and marker % 1 == 0)
        self._applies = is_alike and all(schema.kind(i).name == CATEGORY for i in self._categorical)
        self._plain_types: set[Any] = set()

    def read(self, data: Data) -> NDArray[Any] | None:
        """Return an array in which NaN alone is missing, or None to leave it to the general way."""
        library = _LIBRARIES.get((type(data).__module__.partition(".")[0], type(data).__name__))
        if library is None or not (self._applies and self._is_small(data.shape)):
            return None
        labels = library.labels(data)
        if (places := self._find(labels, data)) is None:
            return None
        if not self._categorical:
            return self._numbers(library, data, list(places))
        values = np.empty((len(places), data.shape[0]))
        if plain := [index for index in range(len(places)) if index not in self._categorical]:
            if (numbers := self._numbers(library, data, [places[i] for i in plain])) is None:
                return None
            values[plain] = numbers.T
        encoder = self._of_frames if labels else self._of_arrays
        try:
            for index in self._categorical:
                cells = library.cells(data, labels[places[index]] if labels else places[index])
                values[index] = encoder.encode_column(index, cells)
        except (TypeError, ValueError):
            return None  # The general way words the error, with the right row.
        return values.T

    def _is_small(self, shape: tuple[int, ...]) -> bool:
        fits = len(shape) == 2 and 0 < shape[0] <= self._most_rows
        return fits and math.prod(shape) <= _MOST_CELLS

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
