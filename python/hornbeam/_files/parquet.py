"""Reads Parquet files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from hornbeam._data.frames import from_frame
from hornbeam._data.inputs import Input
from hornbeam._files.compression import reading

_MOST_BATCH_ROWS = 2**17


def count_cells(path: Path) -> int:
    """Return the number of values in a file, from its footer."""
    with reading(path, "a Parquet file"):
        metadata = parquet.read_metadata(path)
    return int(metadata.num_rows * metadata.num_columns)


def read_parquet(paths: list[Path], missing: float | None, batch_bytes: float) -> Iterator[Input]:
    """Yield the files' rows, with about so many bytes at a time."""
    tables, size = [], 0
    for table in _tables(paths, batch_bytes):
        tables.append(table)
        size += table.nbytes
        if 2 * size >= batch_bytes:
            yield _joined(tables, missing)
            tables, size = [], 0
    if tables:
        yield _joined(tables, missing)
    pa.default_memory_pool().release_unused()


def _tables(paths: list[Path], batch_bytes: float) -> Iterator[Any]:
    names: set[str] = set()
    for path in paths:
        with reading(path, "a Parquet file"):
            schema = parquet.read_schema(path)
            names = names or set(schema.names)
            for name in sorted(names ^ set(schema.names)):
                raise ValueError(f"only one of it and {str(paths[0])!r} has the column {name!r}.")
            texts = [field.name for field in schema if "string" in str(field.type)[:12]]
            rows = int(max(min(batch_bytes / (8 * len(schema) + 1), _MOST_BATCH_ROWS), 1))
            # Without a buffer, a whole group of rows would be read at once, however large.
            with parquet.ParquetFile(
                path, read_dictionary=texts, buffer_size=2**16, pre_buffer=False
            ) as file:
                if file.metadata.num_rows == 0:
                    yield file.schema_arrow.empty_table()
                for batch in file.iter_batches(rows):
                    yield pa.Table.from_batches([batch], file.schema_arrow)


def _joined(tables: list[Any], missing: float | None) -> Input:
    try:
        whole = pa.concat_tables(tables, promote_options="permissive") if tables[1:] else tables[0]
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise ValueError(f"The files' columns differ in type: {error}") from None
    return Input(from_frame(_with_pandas_categories(whole), missing))


def _with_pandas_categories(table: Any) -> Any:
    """Parquet stores categories that are not text as plain values, and pandas notes which."""
    for entry in (table.schema.pandas_metadata or {}).get("columns", []):
        index = table.schema.get_field_index(str(entry.get("field_name")))
        if entry.get("pandas_type") == "categorical" and index >= 0:
            table = table.set_column(index, entry["field_name"], table[index].dictionary_encode())
    return table
