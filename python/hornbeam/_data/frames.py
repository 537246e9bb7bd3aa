"""Reads pandas, Polars and Arrow frames, through narwhals."""

from collections.abc import Collection
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from hornbeam._data.arrays import as_native_numbers
from hornbeam._data.objects import column_of_objects, nested
from hornbeam._data.table import (
    DATETIME,
    DURATION,
    NUMBER,
    TIME,
    ZONED,
    Column,
    Table,
    check_distinct,
    codes_in_use,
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
        name: _column_or_fault(repr(name), series)
        for name, series in zip(names, frame.iter_columns(), strict=True)
        if name in chosen
    }
    return Table(tuple(columns.values()), tuple(columns), missing)


def _column_or_fault(name: str, series: _Series) -> Column:
    try:
        return _column(name, series)
    except ValueError as error:
        return Column(NUMBER, np.zeros(len(series), np.uint8), fault=str(error))


def _column(name: str, series: _Series) -> Column:
    series = _in_common_type(name, series)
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
            series = _from_native(series.to_native().cast("time64[ns]"))
        return Column(TIME, _from_counts(series.cast(nw.Int64), "m8[ns]"))
    if str(series.to_native().dtype if series.implementation.is_pandas() else "").startswith(
        "period"
    ):
        return _column(name, _from_native(series.to_native().dt.to_timestamp()))
    try:
        codes, objects = _factorise(name, series)
    except NotImplementedError as error:
        raise ValueError(f"Column {name} has a type that is not supported: {error}") from None
    return column_of_objects(name, codes, objects, dtype in (nw.Categorical, nw.Enum))


def _in_common_type(name: str, series: _Series) -> _Series:
    """Return a series in a type that narwhals knows, if its own is only another layout of one."""
    native = series.to_native()
    if series.implementation.is_pandas():
        if isinstance(native.dtype, np.dtype) and not native.dtype.isnative:
            return _from_native(native.astype(native.dtype.newbyteorder("=")))
        if not hasattr(native.dtype, "pyarrow_dtype"):
            return series
        native = native.array.__arrow_array__()
    elif not series.implementation.is_pyarrow():
        return series
    return _from_native(_in_common_arrow_type(name, native))


def _in_common_arrow_type(name: str, column: Any) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    kind = column.type
    if pa.types.is_run_end_encoded(kind):
        return _in_common_arrow_type(name, pc.run_end_decode(column))
    if getattr(kind, "extension_name", "").startswith("pandas."):
        return column.to_pandas()
    if getattr(kind, "extension_name", "") == "arrow.uuid":
        return pa.chunked_array([[x and str(x) for x in column.to_pylist()]], pa.string())
    if isinstance(kind, pa.BaseExtensionType):
        return _in_common_arrow_type(name, column.cast(kind.storage_type))
    if pa.types.is_nested(kind):
        raise nested(name)
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return column.cast(pa.decimal128(kind.precision, kind.scale))
    return column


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
    return np.asarray(series.to_numpy(), letter + "8")


def _from_counts(series: _Series, dtype: str) -> NDArray[Any]:
    return np.asarray(series.fill_null(np.iinfo(np.int64).min).to_numpy().view(dtype))


def _from_native(native: Any) -> _Series:
    series: _Series = nw.from_native(native, series_only=True)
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
        return _factorise_arrow(native)
    if hasattr(native, "cat"):
        return _listed(native.array.codes, native.array.categories)
    try:
        codes, distinct = native.array.factorize()
    except (TypeError, NotImplementedError):
        raise nested(name) from None
    return codes, distinct.tolist()


def _factorise_arrow(column: Any) -> tuple[NDArray[Any], list[Any]]:
    if len(column) == 0:
        return np.empty(0, np.intp), []
    encoded = column.dictionary_encode()
    # Arrow cannot merge dictionaries that hold nulls.
    if any(chunk.dictionary.null_count for chunk in encoded.chunks) and encoded.num_chunks > 1:
        encoded = encoded.cast(encoded.type.value_type).dictionary_encode()
    whole = (
        encoded.chunk(0)
        if encoded.num_chunks == 1
        else encoded.cast(_wide(encoded)).combine_chunks()
    )
    return _listed(whole.indices.cast("int32").fill_null(-1).to_numpy(), whole.dictionary)


def _wide(encoded: Any) -> Any:
    """Return a dictionary type with room for the levels of all the chunks."""
    import pyarrow

    return pyarrow.dictionary(pyarrow.int32(), encoded.type.value_type)


def _listed(codes: NDArray[Any], levels: Any) -> tuple[NDArray[Any], list[Any]]:
    """Return codes and a list of their levels, in time that follows the number of rows."""
    if len(levels) > len(codes):
        codes, used = codes_in_use(codes)
        levels = levels.take(used)
    return codes, levels.tolist()
