"""Test loss and time to fit with no arguments, beside CatBoost, XGBoost and LightGBM."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import report
from inputs import REGRESSION, Data, read_parquet
from real_sets import KEPT_ASIDE
from speed import Case

_LIBRARIES = ["CatBoost", "hornbeam", "XGBoost", "LightGBM"]
_MOST_ROWS = 50_000
# Small sets, whose losses are noisy, are split more often.
_SPLITS_BELOW = {1000: 5, 3000: 3}
_TUNED_ON = " \N{DAGGER}"


def cases(files: list[Path]) -> Iterator[Case]:
    """Yield the sets that were kept aside, then one case for each file."""
    for each in KEPT_ASIDE:
        yield Case(each.source, each.load)
    for path in files:
        yield Case(path.stem + _TUNED_ON, partial(read_parquet, path, as_frame=True))


def measure(case: Case, threads: int) -> dict[str, Any]:
    """Return the shape, and each library's mean loss and seconds."""
    data = _with_categories(case.load())
    data = data.take(np.random.default_rng(0).permutation(len(data.y))[:_MOST_ROWS])
    splits = next((count for rows, count in _SPLITS_BELOW.items() if len(data.y) < rows), 1)
    result: dict[str, Any] = {"shape": data.X.shape}
    for library in _LIBRARIES:
        runs = [_run(library, *data.split(seed), threads) for seed in range(splits)]
        result[library] = np.mean(runs, axis=0).tolist()
    return result


def _with_categories(data: Data) -> Data:
    """Return the data with its text as categories. CatBoost needs a name for a missing one."""
    X = data.X.copy()
    for name in X.columns.difference(X.select_dtypes(["number", "bool"]).columns):
        X[name] = pd.Categorical(X[name].astype(object).fillna("missing").astype(str))
    return Data(X, data.y, data.task)


def _run(library: str, train: Data, test: Data, threads: int) -> tuple[float, float]:
    model = _estimator(library, train, threads)
    started = time.perf_counter()
    model.fit(train.X, train.y)
    seconds = time.perf_counter() - started
    predict = model.predict if train.task == REGRESSION else model.predict_proba
    return test.loss(predict(test.X)), seconds


def _estimator(library: str, train: Data, threads: int) -> Any:
    import catboost
    import lightgbm
    import xgboost

    import hornbeam

    kind = "Regressor" if train.task == REGRESSION else "Classifier"
    if library == "CatBoost":
        return getattr(catboost, f"CatBoost{kind}")(
            cat_features=list(train.X.select_dtypes("category")),
            thread_count=threads,
            verbose=0,
            allow_writing_files=False,
        )
    if library == "XGBoost":
        return getattr(xgboost, f"XGB{kind}")(n_jobs=threads, enable_categorical=True)
    if library == "LightGBM":
        return getattr(lightgbm, f"LGBM{kind}")(n_jobs=threads, verbose=-1)
    return getattr(hornbeam, kind)(n_jobs=threads)


def tabulate(results: report.Results) -> str:
    """Return CatBoost's loss and seconds, and the others' relative to them, after their means."""
    ratios = {
        name: [np.divide(result[library], result["CatBoost"]) for library in _LIBRARIES[1:]]
        for name, result in results.items()
    }
    groups = {
        "kept aside": [own for name, own in ratios.items() if not name.endswith(_TUNED_ON)],
        "all": list(ratios.values()),
    }
    rows = [
        [f"**Geometric mean, {title}**", "", "", *_cells(np.exp(np.log(group).mean(axis=0)))]
        for title, group in groups.items()
        if group
    ]
    for name, result in results.items():
        shape = report.spelt("{:,} x {}".format(*result["shape"]))
        rows.append(
            [name, shape, "{:.5g}, {:.1f} s".format(*result["CatBoost"]), *_cells(ratios[name])]
        )
    return report.table(["Set", "Shape", *_LIBRARIES], rows)


def _cells(ratios: Any) -> list[str]:
    return [f"{loss - 1:+.1%}, {seconds:.1%}" for loss, seconds in ratios]


SECTIONS = {"defaults": (cases, measure, tabulate)}
