"""Finds the files that a user names, and reads them by their format."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import parse_qsl

from hornbeam._binary import MAGIC, read_binary
from hornbeam._compression import format_suffix, import_pyarrow, open_binary, reading
from hornbeam._inputs import Data, Input, take_columns
from hornbeam._libsvm import read_libsvm
from hornbeam._params import check_choice, check_count


class CsvOptions(TypedDict, total=False):
    """How to read a CSV file, where that cannot be seen."""

    sep: str | None
    decimal: str | None
    skip_rows: int | None
    encoding: str | None
    header: bool | None
    date_format: str | None
    quoted: bool | None


_BY_SUFFIX = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "csv"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".libsvm", ".svm", ".svmlight"], "libsvm"),
}
_URI_KEYS = ("format", "label_column", "weight_column", "delimiter", "labels")
_LIBSVM_LINE = re.compile(rb"^[ \t]*[^\s,;]+([ \t]+\w+:[^\s:,;]+)+[ \t]*(#.*)?$", re.MULTILINE)


def read_files(
    data: Data,
    missing: float | None,
    named: Mapping[str, str | int],
    options: Mapping[str, Any],
    declared: Any,
) -> Input:
    """Return the rows of a path, a glob or a list of them.

    ``named`` gives the columns that hold the label and so on, and ``declared`` the feature types.
    """
    paths, query = _find(data)
    named = dict(named)
    for role in ("label", "weight"):
        if (key := f"{role}_column") in query:
            if role in named:
                raise ValueError(f"{role}= and the path's {key} both name a column. Give one.")
            named[role] = check_count(key, query[key])
    options = {**options} | ({"sep": query["delimiter"]} if "delimiter" in query else {})
    formats = {
        query.get("format") or _format_of(path, bool(named or options)): path for path in paths
    }
    if len(formats) > 1:
        raise ValueError(
            f"The files must have one format: {' and '.join(map(str, formats.values()))} differ."
        )
    kind = check_choice("format", next(iter(formats)), ("csv", "parquet", "libsvm", "binary"))
    if "labels" in query and kind != "libsvm":
        raise ValueError("A path's labels= applies only to LIBSVM files.")
    if kind == "csv":
        import_pyarrow()
        from hornbeam._csv import read_csv

        return read_csv(paths, missing, named, options, declared)
    refuse_options(options)
    if kind == "parquet":
        return take_columns(_read_parquet(paths, missing), named)
    if kind == "libsvm":
        return take_columns(read_libsvm(paths, missing, query.get("labels")), named)
    if len(paths) > 1:
        raise ValueError("A DMatrix reads one file from save_binary, not several.")
    return take_columns(read_binary(paths[0], missing), named)


def refuse_options(options: Mapping[str, Any]) -> None:
    """Raise ValueError if any CSV option was given."""
    for name in options:
        raise ValueError(f"{name} applies only to CSV files.")


def _find(data: Data) -> tuple[list[Path], dict[str, str]]:
    paths, query = list[Path](), dict[str, str]()
    for item in data if isinstance(data, list | tuple) else [data]:
        if not isinstance(item, str | os.PathLike):
            raise ValueError(f"A list of paths must hold only paths, not {item!r:.80}.")
        name = os.fspath(Path(item).expanduser())
        head, _, tail = name.rpartition("?")
        if head and "=" in tail and not Path(name).exists():
            name = head
            for key, value in parse_qsl(tail, keep_blank_values=True):
                query[check_choice("A path's option", key, _URI_KEYS)] = value
        if Path(name).exists() or not re.search(r"[*?[]", name):
            paths.append(Path(name))
        elif matches := sorted(glob.glob(name, recursive=True)):  # noqa: PTH207
            paths += [path for path in map(Path, matches) if not path.is_dir()] or [
                Path(matches[0])
            ]
        else:
            raise FileNotFoundError(f"No file matches {name!r}.")
    return paths, query


def _format_of(path: Path, has_columns: bool) -> str:
    with reading(path, "a data file"), open_binary(path) as file:
        start = file.read(65536)
    if start.startswith((MAGIC, b"PAR1")):
        return "binary" if start.startswith(MAGIC) else "parquet"
    if format_suffix(path) in _BY_SUFFIX:
        return _BY_SUFFIX[format_suffix(path)]
    lines = re.sub(rb"#[^\r\n]*", b"", start).replace(b"\r", b"\n")
    is_table = has_columns or (re.search(rb"[,;|\t]", lines) and not _LIBSVM_LINE.search(lines))
    return "csv" if is_table else "libsvm"


def _read_parquet(paths: list[Path], missing: float | None) -> Input:
    pyarrow = import_pyarrow()
    from pyarrow import parquet

    from hornbeam._frames import from_frame

    tables = []
    for path in paths:
        with reading(path, "a Parquet file"):
            texts = [f.name for f in parquet.read_schema(path) if "string" in str(f.type)[:12]]
            with parquet.ParquetFile(path, read_dictionary=texts) as file:
                tables.append(pyarrow.Table.from_batches(file.iter_batches(), file.schema_arrow))
            for name in set(tables[0].column_names) ^ set(tables[-1].column_names):
                raise ValueError(f"only one of it and {str(paths[0])!r} has the column {name!r}.")
    try:
        whole = (
            pyarrow.concat_tables(tables, promote_options="permissive") if paths[1:] else tables[0]
        )
    except (pyarrow.ArrowInvalid, pyarrow.ArrowTypeError) as error:
        raise ValueError(f"The files' columns differ in type: {error}") from None
    return Input(from_frame(_with_pandas_categories(whole), missing))


def _with_pandas_categories(table: Any) -> Any:
    """Parquet stores categories that are not text as plain values, and pandas notes which."""
    for entry in (table.schema.pandas_metadata or {}).get("columns", []):
        index = table.schema.get_field_index(str(entry.get("field_name")))
        if entry.get("pandas_type") == "categorical" and index >= 0:
            table = table.set_column(index, entry["field_name"], table[index].dictionary_encode())
    return table
