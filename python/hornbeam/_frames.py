"""Reads pandas, Polars and Arrow frames, through narwhals."""

from collections.abc import Collection
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from hornbeam._arrays import as_native_numbers
from hornbeam._objects import column_of_objects, nested
from hornbeam._table import (
    DATETIME,
    DURATION,
    NUMBER,
    TIME,
    ZONED,
    Column,
    Table,
    check_distinct,
)

_Series = nw.Series[Any]
# float64 keeps apart any two numbers of this many digits.
_EXACT_DIGITS = 15


def from_frame(data: Any, missing: float | None, wanted: Collection[str] | None = None) -> Table:
    """Return a frame's columns, which share its memory where they can.

    If it has all the ``wanted`` columns, the others are left unread.
    """
    if nw.dependencies.is_into_series(data):
        data = nw.from_native(data, series_only=True).to_frame().to_native()
    if not nw.dependencies.is_into_dataframe(data):
        if not hasattr(data, "__arrow_c_stream__"):
            raise ValueError(f"A {type(data).__name__} is not in memory. Collect it first.")
        import pyarrow

        data = pyarrow.table(data)
    if nw.dependencies.is_pyarrow_table(data):
        index = (data.schema.pandas_metadata or {}).get("index_columns", [])
        data = data.drop_columns([name for name in index if name in data.column_names])
    labels = data.column_names if nw.dependencies.is_pyarrow_table(data) else list(data.columns)
    names = check_distinct(
        " ".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in labels
    )
    chosen = set(wanted) if wanted and set(wanted) <= set(names) else set(names)
    frame = nw.from_native(data, eager_only=True)
    columns = {
        name: _column(repr(name), series)
        for name, series in zip(names, frame.iter_columns(), strict=True)
        if name in chosen
    }
    return Table(tuple(columns.values()), tuple(columns), missing)


def _column(name: str, series: _Series) -> Column:
    dtype = series.dtype
    if dtype.is_nested():
        raise nested(name)
    if dtype.is_decimal() or dtype in (nw.Int128, nw.UInt128):
        return _long_numbers(name, series)
    if dtype.is_numeric() or dtype == nw.Boolean:
        return _numbers(series)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Column(ZONED, _ticks(in_utc, "M"))
    if dtype == nw.Date:
        return Column(DATETIME, _ticks(series.cast(nw.Datetime("ms")), "M"))
    if dtype == nw.Datetime:
        return Column(DATETIME, _ticks(series, "M"))
    if dtype == nw.Duration:
        return Column(DURATION, _ticks(series, "m"))
    if dtype == nw.Time:
        if not series.implementation.is_polars():
            series = _from_arrow(series.to_arrow().cast("time64[ns]"))
        return Column(TIME, _from_counts(series.cast(nw.Int64), "m8[ns]"))
    if str(series.to_native().dtype if series.implementation.is_pandas() else "").startswith(
        "period"
    ):
        return _column(name, nw.from_native(series.to_native().dt.to_timestamp(), series_only=True))
    return column_of_objects(name, *_factorise(name, series), dtype in (nw.Categorical, nw.Enum))


def _numbers(series: _Series) -> Column:
    mask = None
    if not series.dtype.is_float() and series.null_count():
        mask = np.array(series.is_null().to_numpy(), bool)
        series = series.fill_null(False if series.dtype == nw.Boolean else 0)
    return Column(NUMBER, as_native_numbers(series.to_numpy()[:, None])[0][:, 0], mask)


def _long_numbers(name: str, series: _Series) -> Column:
    """Return decimals or 128-bit integers, unless float64 would merge two."""
    floats = series.cast(nw.Float64)
    precision, scale = getattr(series.dtype, "precision", 39), getattr(series.dtype, "scale", 0)
    if scale == 0 and (floats.abs().max() or 0) < 2**63:
        return _numbers(series.cast(nw.Int64))
    if precision > _EXACT_DIGITS and floats.n_unique() < series.n_unique():
        raise ValueError(
            f"Column {name} has different values that float64 merges. Round it, or subtract a "
            "constant from it."
        )
    return _numbers(floats)


def _ticks(series: _Series, letter: str) -> NDArray[Any]:
    values = series.to_numpy() if _has_numpy_times(series) else series.to_arrow().to_numpy(False)
    return np.asarray(values, letter + "8")


def _has_numpy_times(series: _Series) -> bool:
    return not series.implementation.is_pandas() or isinstance(series.to_native().dtype, np.dtype)


def _from_counts(series: _Series, dtype: str) -> NDArray[Any]:
    return np.asarray(series.fill_null(np.iinfo(np.int64).min).to_numpy().view(dtype))


def _from_arrow(array: Any) -> _Series:
    import pyarrow

    series: _Series = nw.from_native(pyarrow.chunked_array([array]), series_only=True)
    return series


def _factorise(name: str, series: _Series) -> tuple[NDArray[Any], list[Any]]:
    """Return each row's place among the distinct values, or -1, and those values.

    narwhals has no call for this, so each library's own is used.
    """
    native = series.to_native()
    if series.implementation.is_polars():
        polars = series.implementation.to_native_namespace()
        if series.dtype == nw.Object:
            return np.arange(len(series)), native.to_list()
        levels = native.drop_nulls().unique(maintain_order=True)
        if series.dtype in (nw.String, nw.Categorical, nw.Enum):
            codes = native.cast(polars.Enum(levels.cast(polars.String))).to_physical()
        else:
            codes = native.replace_strict(levels, range(len(levels)), return_dtype=polars.Int32)
        return codes.cast(polars.Int32).fill_null(-1).to_numpy(), levels.to_list()
    if series.implementation.is_pyarrow():
        encoded = native.dictionary_encode().combine_chunks()
        return encoded.indices.cast("int32").fill_null(
            -1
        ).to_numpy(), encoded.dictionary.to_pylist()
    if hasattr(native, "cat"):
        return native.array.codes, native.array.categories.tolist()
    try:
        codes, distinct = native.array.factorize()
    except (TypeError, NotImplementedError):
        raise nested(name) from None
    return codes, distinct.tolist()
