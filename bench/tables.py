"""Races from frames with categories, and from each frame library and file format."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import xgboost
from pyarrow import parquet

import hornbeam
import report
from inputs import Data, higgs_like, read_parquet
from speed import Case, race


def mixed_frame(rows: int, features: int) -> tuple[Data, Data]:
    """Return frames in which one column in five is categorical, with 3 to 100 levels."""

    def as_frame(data: Data) -> Data:
        columns: dict[str, Any] = {}
        for index, values in enumerate(data.X.T):
            columns[f"x{index}"] = values.astype(np.float64)
            if index % 5 == 4:
                levels = (3, 10, 30, 100)[index // 5 % 4]
                codes = np.clip((values + 3) / 6 * levels, 0, levels - 1).astype(int)
                names = np.random.default_rng(index).permutation(levels)
                columns[f"x{index}"] = pd.Categorical.from_codes(codes, [f"v{n}" for n in names])
        return Data(pd.DataFrame(columns), data.y)

    train, test = higgs_like(rows, features, held_out=10_000)
    return as_frame(train), as_frame(test)


def frame_cases(files: list[Path]) -> Iterator[Case]:
    """Yield two synthetic frames, then each file that has categories."""
    yield Case("10k x 2,000", partial(mixed_frame, 10_000, 2000), 50)
    yield Case("500k x 20", partial(mixed_frame, 500_000, 20), 50)
    for path in files:
        if any(map(pa.types.is_dictionary, parquet.read_schema(path).types)):
            yield Case(path.stem, lambda path=path: read_parquet(path, as_frame=True).split(0), 50)


def _to_file(name: str, frame: pd.DataFrame, folder: Path) -> Path:
    write = frame.to_parquet if "parquet" in name else frame.to_csv
    write(folder / name, index=False)
    return folder / name


def _as_strings(frame: pd.DataFrame, folder: Path) -> pd.DataFrame:
    return frame.astype(dict.fromkeys(frame.select_dtypes("category"), str))


_FORMS: dict[str, Callable[[pd.DataFrame, Path], Any]] = {
    "pandas, categories": lambda frame, folder: frame,
    "pandas, strings": _as_strings,
    "Polars, strings": lambda frame, folder: pl.from_pandas(_as_strings(frame, folder)),
    "Arrow, strings": lambda frame, folder: pa.table(_as_strings(frame, folder)),
    "Parquet": partial(_to_file, "a.parquet"),
    "CSV": partial(_to_file, "a.csv"),
    "CSV, gzip": partial(_to_file, "a.csv.gz"),
}


def form_cases(files: list[Path]) -> Iterator[Case]:
    """Yield a case for each form of one table."""
    for name in _FORMS:
        yield Case(name, partial(mixed_frame, 500_000, 20), 50)


def time_form(case: Case, threads: int) -> dict[str, float]:
    """Return the best seconds to make a matrix, and to make it and train, for each library."""
    train, _ = case.load()
    params = train.task | {"eta": 0.1, "nthread": threads}
    seconds: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        data = _FORMS[case.name](train.X.assign(y=train.y), Path(folder))
        for library, make in [(hornbeam, _ours), (xgboost, _theirs)] * 3:
            start = time.perf_counter()
            matrix = make(data, threads)
            made = time.perf_counter() - start
            library.train(params, matrix, case.rounds)
            for step, elapsed in [("matrix", made), ("model", time.perf_counter() - start)]:
                key = f"{library.__name__} {step}"
                seconds[key] = min(elapsed, seconds.get(key, elapsed))
    return seconds


def _ours(data: Any, threads: int) -> Any:
    return hornbeam.QuantileDMatrix(data, label="y", nthread=threads)


def _theirs(data: Any, threads: int) -> Any:
    """XGBoost takes neither these files nor strings, so they go through pandas's categories."""
    if isinstance(data, Path):
        data = (
            pd.read_parquet(data) if "parquet" in data.name else pd.read_csv(data, engine="pyarrow")
        )
    frame = data if isinstance(data, pd.DataFrame) else data.to_pandas()
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("str"), "category"))
    return xgboost.QuantileDMatrix(frame.drop(columns="y"), frame["y"], nthread=threads)


SECTIONS = {
    "frames": (frame_cases, race, report.speed_table),
    "forms": (form_cases, time_form, report.form_table),
}
