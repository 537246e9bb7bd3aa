"""One table with every kind of column, and its form in each library."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa


def every_kind(rows=400, seed=0):
    """An Arrow table with nulls in each column, and a target that depends on them all."""
    rng = np.random.default_rng(seed)
    day = dt.datetime(2024, 1, 1)
    kinds = {
        "real": (pa.float64(), lambda k: k / 7),
        "whole": (pa.int64(), lambda k: k * 11 - 40),
        "flag": (pa.bool_(), lambda k: k % 2 == 0),
        "word": (pa.string(), lambda k: f'w, "{k * 7 % 10}" é'),
        "code": (pa.string(), lambda k: f"{k:03}"),
        "level": (pa.dictionary(pa.int32(), pa.string()), lambda k: "jihgfedcba"[k]),
        "price": (pa.decimal128(10, 2), lambda k: Decimal(k) / 4),
        "date": (pa.date32(), lambda k: (day + dt.timedelta(k)).date()),
        "moment": (pa.timestamp("us"), lambda k: day + dt.timedelta(seconds=k / 2)),
        "zoned": (pa.timestamp("ms", "Asia/Tokyo"), lambda k: day.replace(hour=k, tzinfo=dt.UTC)),
        "clock": (pa.time64("us"), lambda k: dt.time(k, 30, 1)),
        "span": (pa.duration("us"), lambda k: dt.timedelta(hours=7 * k - 9)),
    }
    columns, y = {}, np.zeros(rows)
    for name, (kind, make) in kinds.items():
        draws = rng.integers(0, 11, rows)
        columns[name] = pa.array([make(k) if k < 10 else None for k in draws.tolist()], kind)
        y += np.append(np.tile([0, 1], 5) + np.arange(10) / 4, -2)[draws]
    return pa.table(columns), y


def chunked(table):
    return pa.concat_tables([table[:100], table[100:]])


LIBRARIES = {
    "arrow": chunked,
    "arrow batch": lambda table: table.to_batches()[0],
    "polars": lambda table: pl.from_arrow(chunked(table), rechunk=False),
    "pandas": lambda table: table.to_pandas(),
    "pandas, nullable": lambda table: table.to_pandas().convert_dtypes(),
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas, objects": lambda table: pd.DataFrame(table.to_pydict(), dtype=object),
}
