"""Races the libraries on each case."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import report
from inputs import Data, flags, higgs_like, many_classes, read_parquet, sparse_rows
from libraries import TRAINERS, Params

_MOST_PASSES = 5
# After the first pass, no new one starts once a case has taken this long.
_SECONDS_PER_CASE = 15
_LEAF_WISE = {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 255}


@dataclass
class Case:
    """A job for every library."""

    name: str
    load: Callable[[], tuple[Data, Data]]
    rounds: int = 100
    params: Params = field(default_factory=dict)
    entrants: tuple[str, ...] = tuple(TRAINERS)


def cases(files: list[Path]) -> Iterator[Case]:
    """Yield the synthetic cases, then one for each file."""
    million = partial(higgs_like, 1_000_000, 28)
    yield Case("10k x 28", partial(higgs_like, 10_000, 28))
    yield Case("100k x 28", partial(higgs_like, 100_000, 28))
    yield Case("1M x 28", million)
    yield Case("1M x 28, depth 8", million, params={"max_depth": 8})
    yield Case("1M x 28, 20% missing", partial(million, missing=0.2))
    yield Case("1M x 28, 255 leaves", million, params=_LEAF_WISE)
    yield Case("10M x 28, 50 rounds", partial(higgs_like, 10_000_000, 28), 50)
    yield Case("50k x 500, 50 rounds", partial(higgs_like, 50_000, 500), 50)
    for path in files:
        yield Case(path.stem, lambda path=path: read_parquet(path).split(0), 50)


def method_cases(files: list[Path]) -> Iterator[Case]:
    """Yield the cases of the exact and approximate methods."""
    for method in ("exact", "approx"):
        for name, load, rounds, depth in [
            ("1M x 28", partial(higgs_like, 1_000_000, 28), 10, 8),
            ("400k x 33", partial(higgs_like, 400_000, 33), 12, 7),
            ("50k x 28", partial(higgs_like, 50_000, 28), 20, 6),
            ("5k x 28", partial(higgs_like, 5000, 28), 100, 6),
            ("values, 200k x 4,227", partial(sparse_rows, "values", 200_000, 4227, 30), 10, 6),
            ("one-hot, 200k x 4,227", partial(sparse_rows, "one-hot", 200_000, 4227, 30), 10, 6),
        ]:
            params = {"tree_method": method, "max_depth": depth}
            yield Case(f"{method}, {name}, depth {depth}, {rounds} rounds", load, rounds, params)


def sparse_cases(files: list[Path]) -> Iterator[Case]:
    """Yield the histogram method's cases on sparse matrices."""
    for name, shape in [
        ("values, 200k x 4,227", (200_000, 4227, 30)),
        ("one-hot, 200k x 4,227", (200_000, 4227, 30)),
        ("one-hot, 10k x 4,227", (10_000, 4227, 30)),
        ("one-hot, 500k x 200", (500_000, 200, 12)),
        ("words, 100k x 10,000", (100_000, 10_000, 60)),
    ]:
        yield Case(name, partial(sparse_rows, name.split(",")[0], *shape), 50)


def shape_cases(files: list[Path]) -> Iterator[Case]:
    """Yield shapes far from the usual ones, for the peers that are ever the fastest."""
    entrants = ("hornbeam", "hessboost, quantised", "XGBoost", "LightGBM, quantised")
    for name, load, rounds, params in [
        ("200 x 10", partial(higgs_like, 200, 10), 100, {}),
        ("20M x 10", partial(higgs_like, 20_000_000, 10), 10, {}),
        ("1M x 3", partial(higgs_like, 1_000_000, 3), 50, {}),
        ("2k x 20,000", partial(higgs_like, 2000, 20_000, held_out=2000), 5, {}),
        ("200k x 200, binary", partial(flags, 200_000, 200), 50, {}),
        ("30k x 30, 100 classes", partial(many_classes, 30_000, 30, 100), 5, {}),
        ("300k x 28, depth 14", partial(higgs_like, 300_000, 28), 20, {"max_depth": 14}),
        ("300k x 28, one thread", partial(higgs_like, 300_000, 28), 50, {"nthread": 1}),
    ]:
        yield Case(f"{name}, {rounds} rounds", load, rounds, params, entrants)


def race(case: Case, threads: int) -> dict[str, Any]:
    """Return each library's best seconds and its held-out loss. The libraries take turns."""
    train, test = case.load()
    params = {"eta": 0.1, "max_depth": 6, "nthread": threads} | case.params
    seconds: dict[str, float] = {}
    losses: dict[str, float] = {}
    # Only these have XGBoost's other tree methods.
    entrants = ["hornbeam", "hessboost", "XGBoost"] if "tree_method" in params else case.entrants
    if hasattr(train.X, "columns"):
        entrants = ["hornbeam", "XGBoost", "LightGBM, quantised", "LightGBM"]
    started = time.perf_counter()
    for _ in range(_MOST_PASSES):
        for name in entrants:
            # Lets the last library's idle threads stop spinning.
            time.sleep(0.05)
            start = time.perf_counter()
            predict = TRAINERS[name](train, params, case.rounds)
            elapsed = time.perf_counter() - start
            seconds[name] = min(elapsed, seconds.get(name, elapsed))
            losses[name] = losses.get(name) or test.loss(predict(test.X))
        if time.perf_counter() - started > _SECONDS_PER_CASE:
            break
    return {"shape": train.X.shape, "seconds": seconds, "losses": losses}


SECTIONS = {
    "speed": (cases, race, report.speed_table),
    "shapes": (shape_cases, race, report.speed_table),
    "sparse": (sparse_cases, race, report.speed_table),
    "methods": (method_cases, race, report.speed_table),
}
