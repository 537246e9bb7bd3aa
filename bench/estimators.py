"""Fitting and predicting through the scikit-learn estimators, beside XGBoost's."""

import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost

import hornbeam
import report
from inputs import BINARY, REGRESSION, Data, features_and_signal
from speed import Case

_SECONDS_EACH = 0.5


def _rows(rows: int, columns: int, classes: int, as_frame: bool) -> Data:
    rng = np.random.default_rng(0)
    X, signal = features_and_signal(rng, rows, columns)
    y = signal + rng.normal(size=rows) / 2
    if as_frame:
        X = pd.DataFrame(X.astype(float)).add_prefix("x")
        X["kind"] = pd.Categorical(rng.integers(0, 20, rows).astype(str))
    if not classes:
        return Data(X, y, REGRESSION)
    return Data(X, pd.qcut(y, classes, labels=False), BINARY)


def cases(files: list[Path]) -> Iterator[Case]:
    """Yield cases whose ``load`` gives the rows to fit and to predict."""
    for rows, columns in [(500, 10), (20_000, 30), (300_000, 30)]:
        for task, classes, form in [
            ("regression", 0, "array"),
            ("2 classes", 2, "frame"),
            ("4 classes", 4, "array"),
        ]:
            load = partial(_rows, rows, columns, classes, form == "frame")
            yield Case(f"{rows:,} x {columns} {form}, {task}", load)


def measure(case: Case, threads: int) -> dict[str, list[float]]:
    """Return each operation's least seconds, for hornbeam and then for XGBoost."""
    data, seconds = case.load(), {}
    kind = "XGBRegressor" if data.task == REGRESSION else "XGBClassifier"
    for library in (hornbeam, xgboost):
        model = getattr(library, kind)(n_jobs=threads, enable_categorical=True)
        operations = {
            "fit": partial(model.fit, data.X, data.y),
            "predict": partial(model.predict, data.X),
            "predict, one row": partial(model.predict, data.X[:1]),
        }
        for name, operation in operations.items():
            times = [timeit.timeit(operation, number=1)]
            while sum(times) < _SECONDS_EACH:
                times.append(timeit.timeit(operation, number=1))
            seconds.setdefault(name, []).append(min(times))
    return seconds


def tabulate(results: report.Results) -> str:
    """Return hornbeam's milliseconds, and how many times as long XGBoost takes."""
    rows = [
        [
            report.spelt(name),
            *(f"{1e3 * a:,.4g} ({b / a:.1f}\N{MULTIPLICATION SIGN})" for a, b in result.values()),
        ]
        for name, result in results.items()
    ]
    return report.table(["Input", *next(iter(results.values()))], rows)


SECTIONS = {"estimators": (cases, measure, tabulate)}
