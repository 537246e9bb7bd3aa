"""Races the libraries at predicting and explaining, each with the same model file."""

import functools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import report
from inputs import Data, higgs_like, sparse_rows

_PEERS = ["hessboost", "XGBoost", "ONNX Runtime"]
_SECONDS_PER_CASE = 0.5
_SHAP = {"pred_contribs": True}
_PAIRS = {"pred_interactions": True}

Call = Callable[[Any], Any]


@dataclass(frozen=True)
class Recipe:
    """A model, by the name of its data and how it is trained."""

    data: str
    depth: int
    rounds: int
    params: tuple[tuple[str, Any], ...] = ()


@dataclass
class Case:
    """Rows to predict for. With ``rows=1``, many are timed, one call for each."""

    name: str
    recipe: Recipe
    rows: int
    options: dict[str, Any] = field(default_factory=dict)
    form: str = "float32"


@functools.lru_cache(1)
def _load(name: str) -> Data:
    if name.startswith("sparse"):
        return sparse_rows(name.split()[1], 100_000, 4227, 30)[0]
    rows, features = (20_000, 500) if name == "wide" else (200_000, 28)
    data = higgs_like(rows, features, 0.2 * (name == "missing"), held_out=1)[0]
    if name == "classes":
        classes = (3 * data.X[:, 1]).astype(int) % 5 + 5 * data.y
        return Data(data.X, classes, {"objective": "multi:softprob", "num_class": 10})
    if name == "categories":
        import pandas

        frame = pandas.DataFrame(data.X).add_prefix("f")
        for column in frame.columns[1::4]:
            frame[column] = pandas.Categorical((4 * frame[column]).astype(int).astype(str))
        return replace(data, X=frame)
    return data


@functools.cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


@functools.cache
def _model_file(recipe: Recipe) -> Path:
    import hornbeam

    data, path = _load(recipe.data), Path(tempfile.mkdtemp(dir=_folder().name)) / "model.json"
    params = data.task | {"eta": 0.1, "max_depth": recipe.depth} | dict(recipe.params)
    booster = hornbeam.train(params, hornbeam.DMatrix(data.X, data.y), recipe.rounds)
    # hessboost refuses the infinite threshold of a split between present and missing.
    path.write_bytes(booster.save_raw("json").replace(b"Infinity", b"3e38"))
    return path


def _in_form(X: Any, form: str) -> Any:
    if form == "float64":
        return X.astype(np.float64)
    if form in ("pandas", "polars", "arrow"):
        import pandas
        import polars
        import pyarrow

        frame = pandas.DataFrame(X).add_prefix("f")
        convert = {"pandas": pandas.DataFrame, "polars": polars.from_pandas, "arrow": pyarrow.table}
        return convert[form](frame)
    return X


def _calls(case: Case, threads: int) -> dict[str, Call]:
    """Return each library's fastest call from the data as it is to the result."""
    import hessboost
    import xgboost

    import hornbeam

    path, params = _model_file(case.recipe), {"nthread": threads}
    ours, theirs = (
        hornbeam.Booster(params, model_file=path),
        xgboost.Booster(params, model_file=path),
    )
    hess = hessboost.Booster(model_file=path)
    if case.options:
        return {
            "hornbeam": lambda X: ours.predict(hornbeam.DMatrix(X), **case.options),
            "hessboost": partial(hess.predict, **case.options),
            "XGBoost": lambda X: theirs.predict(xgboost.DMatrix(X), **case.options),
        }
    if case.rows == 1:
        return {"hornbeam": ours.predict_row, "hessboost": hess.predict_row}
    calls = {
        "hornbeam": ours.inplace_predict,
        "hessboost": hess.predict,
        "XGBoost": partial(theirs.inplace_predict, validate_features=False),
    }
    return calls


def race(case: Case, threads: int) -> dict[str, float]:
    """Return each library's median seconds for a call, once it has made one. They take turns."""
    data = _load(case.recipe.data)
    X = _in_form(data.take(np.arange(max(case.rows, 1000)) % len(data.y)).X, case.form)
    batches = list(X.tolist() if case.form == "list" else X) if case.rows == 1 else [X[: case.rows]]
    calls, seconds = _calls(case, threads), {}
    if case.rows >= 10**6:
        del calls["XGBoost"]  # It takes minutes.
    results = [call(batches[0] if case.rows == 1 else X[:100]) for call in calls.values()]
    for result in results[1:]:
        np.testing.assert_allclose(results[0], result, atol=1e-4)
    started = time.perf_counter()
    while time.perf_counter() - started < _SECONDS_PER_CASE:
        for name, call in calls.items():
            # Lets the last library's idle threads stop spinning.
            time.sleep(0.02)
            turn = time.perf_counter()
            while (start := time.perf_counter()) - turn < 0.02:
                for batch in batches:
                    call(batch)
                seconds.setdefault(name, []).append((time.perf_counter() - start) / len(batches))
    return {name: statistics.median(times) for name, times in seconds.items()}


def tabulate(results: report.Results) -> str:
    """Return the ratio to the fastest peer, and each library's time."""
    peers = [peer for peer in _PEERS if any(peer in seconds for seconds in results.values())]
    rows = [
        [
            name,
            f"**{min(seconds.get(peer, np.inf) for peer in peers) / seconds['hornbeam']:.1f}**",
            *(_spelt(seconds[peer]) if peer in seconds else "" for peer in ["hornbeam", *peers]),
        ]
        for name, seconds in results.items()
    ]
    return report.table(["Case", "To fastest peer", "hornbeam", *peers], rows)


def _spelt(seconds: float) -> str:
    units = [(1, "s"), (1e-3, "ms"), (1e-6, "\N{MICRO SIGN}s")]
    unit, name = next((pair for pair in units if seconds >= 0.9995 * pair[0]), units[-1])
    return f"{seconds / unit:.3g} {name}"


def _standard_models() -> Iterator[tuple[str, Recipe]]:
    for depth in (4, 6, 10):
        for rounds in (100, 1000):
            yield f"depth {depth}, {rounds:,} trees", Recipe("higgs", depth, rounds)


def batch_cases(files: list[Path]) -> Iterator[Case]:
    """Yield batches of each size, for each standard model."""
    for name, recipe in _standard_models():
        for rows in (100, 1000, 100_000, 1_000_000):
            yield Case(f"{name}, {rows:,} rows", recipe, rows)


def input_cases(files: list[Path]) -> Iterator[Case]:
    """Yield other forms of input, and other kinds of model."""
    usual = Recipe("higgs", 6, 100)
    leaf_wise = (("grow_policy", "lossguide"), ("max_leaves", 255))
    vectors = (("multi_strategy", "multi_output_tree"),)
    for name, recipe, form in [
        *((form, usual, form) for form in ("float64", "pandas", "polars", "arrow")),
        ("DART", replace(usual, params=(("rate_drop", 0.1),)), ""),
        ("255 leaves", replace(usual, depth=0, params=leaf_wise), ""),
        ("depth 16", replace(usual, depth=16), ""),
        ("20% missing", replace(usual, data="missing"), ""),
        ("pandas, 7 columns of categories", replace(usual, data="categories"), ""),
        ("10 classes", replace(usual, data="classes"), ""),
        ("10 classes, vector leaves", replace(usual, data="classes", params=vectors), ""),
        ("500 features", replace(usual, data="wide"), ""),
        ("sparse values", replace(usual, data="sparse values"), ""),
        ("sparse one-hot", replace(usual, data="sparse one-hot"), ""),
    ]:
        for rows in (100, 50_000):
            yield Case(f"{name}, {rows:,} rows", recipe, rows, form=form)


def row_cases(files: list[Path]) -> Iterator[Case]:
    """Yield single rows."""
    for name, recipe in _standard_models():
        yield Case(name, recipe, 1)
    yield Case("depth 6, 100 trees, from a list", Recipe("higgs", 6, 100), 1, form="list")
    yield Case("depth 6, 100 rounds of 10 classes", Recipe("classes", 6, 100), 1)


def shap_cases(files: list[Path]) -> Iterator[Case]:
    """Yield contributions and interactions, for 100 trees."""
    for kind, options, sizes in [("SHAP", _SHAP, (10, 2000)), ("Interactions", _PAIRS, (200,))]:
        for depth in (6, 10):
            for rows in sizes:
                name = f"{kind}, depth {depth}, {rows:,} rows"
                yield Case(name, Recipe("higgs", depth, 100), rows, options)
    for name, data in [("categories", "categories"), ("500 features", "wide")]:
        yield Case(f"SHAP, depth 6, {name}, 2,000 rows", Recipe(data, 6, 100), 2000, _SHAP)


SECTIONS = {
    "batches": (batch_cases, race, tabulate),
    "batch-inputs": (input_cases, race, tabulate),
    "rows": (row_cases, race, tabulate),
    "shap": (shap_cases, race, tabulate),
}
