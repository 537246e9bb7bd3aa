"""Writes batches of columns as CSV, in which no text becomes a spreadsheet formula."""

import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from hornbeam._data.table import CATEGORY, DURATION, TIME, ZONED, Column

_FORMULA = r"^([\t\r]|[\s\pZ]*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}])"
_NUMBER = r"^[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"
_OTHER_FORMATS = (".parquet", ".pq", ".json", ".xlsx", ".gz", ".bz2", ".xz", ".zst", ".zip")


def write_csv(path: Path | None, batches: Iterable[Mapping[str, Column | NDArray[Any]]]) -> None:
    """Write to a file, which appears only once it is complete, or else to standard output."""
    suffix = path.suffix.lower() if path else ""
    if suffix in _OTHER_FORMATS:
        raise ValueError(f"The output is CSV, so its name should not end in {suffix}.")
    separator = "\t" if suffix == ".tsv" else ","
    with _opened(path) as file:
        for number, batch in enumerate(batches):
            names = _defused(batch.keys()).to_pylist()
            table = pa.table(list(map(_as_arrow, batch.values())), names)
            csv.write_csv(
                table, file, csv.WriteOptions(include_header=number == 0, delimiter=separator)
            )


@contextmanager
def _opened(path: Path | None) -> Iterator[BinaryIO]:
    if path is None:
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():
        # A device or a pipe must not be replaced by a file.
        with path.open("wb") as file:
            yield file
    else:
        target = path.resolve()
        with tempfile.TemporaryDirectory(prefix=".hornbeam-", dir=target.parent) as folder:
            with (draft := Path(folder, "output")).open("wb") as file:
                yield file
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)


def _as_arrow(column: Column | NDArray[Any]) -> Any:
    if not isinstance(column, Column):
        return pa.array(column)
    if column.text:
        column = column.text.read_as(CATEGORY)
    if column.kind == CATEGORY:
        are_numbers = all(type(level) in (int, float, type(None)) for level in column.levels)
        levels = pa.array(column.levels) if are_numbers else _defused(column.levels)
        return levels.take(pa.array(column.values, mask=column.values < 0))
    values = pa.array(column.values, mask=column.mask, from_pandas=True)
    if column.kind == ZONED:
        return values.cast(pa.timestamp(values.type.unit, "UTC"))
    if column.kind == TIME:
        return values.cast(pa.duration("ns")).cast(pa.int64()).cast(pa.time64("ns"))
    return _defused(values.to_pylist()) if column.kind == DURATION else values


def _defused(items: Iterable[object]) -> Any:
    """Return text, with an apostrophe before any that a spreadsheet would run."""
    cells = pa.array([None if item is None else str(item) for item in items], "string")
    risky = pc.and_not(
        pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _NUMBER)
    )
    return pc.if_else(risky, pc.binary_join_element_wise("'", cells, ""), cells)
