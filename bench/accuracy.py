"""Held-out loss beside XGBoost's, averaged over splits."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import report
from inputs import REGRESSION, Data, awkward, read_parquet
from libraries import TRAINERS
from speed import Case

_KINDS = ["heavy tails", "one label of 1e9", "weights spanning 1e8", "0.1% positives"]


def cases(files: list[Path]) -> Iterator[Case]:
    """Yield cases whose ``load`` takes a seed."""
    for kind in _KINDS:
        yield Case(kind, partial(awkward, kind))
    yield Case("2,000 rounds", partial(awkward, "2,000 rounds"), 2000)
    for path in files:
        yield Case(path.stem, lambda seed, path=path: read_parquet(path).split(seed))


def compare(case: Case, threads: int) -> dict[str, list[float]]:
    """Return each library's loss on each split. Small data, whose losses are noisy, gets more."""
    params = {"eta": 0.1, "max_depth": 6, "nthread": threads}
    first = case.load(0)[0]
    work = first.X.size * case.rounds * first.task.get("num_class", 1)
    losses: dict[str, list[float]] = {}
    rows = len(first.y)
    fewest = 500 if rows < 1000 else 10 if rows < 10_000 else 3
    for seed in range(max(fewest, min(10**9 // work, 50))):
        train, test = case.load(seed)
        for name in ("hornbeam", "XGBoost"):
            predict = TRAINERS[name](train, params, case.rounds)
            losses.setdefault(name, []).append(test.loss(predict(test.X)))
        if train.task == REGRESSION and not np.isnan(np.r_[train.X, test.X]).any():
            losses.setdefault("linear", []).append(_linear_loss(train, test))
    return losses


def _linear_loss(train: Data, test: Data) -> float:
    design, later = (np.c_[np.ones(len(data.X)), data.X] for data in (train, test))
    return test.loss(later @ np.linalg.lstsq(design, train.y)[0])


SECTIONS = {"accuracy": (cases, compare, report.accuracy_table)}
