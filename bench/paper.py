"""Repeats the comparisons of Chen and Guestrin (2016). Each gives a row of a table."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import hornbeam
import report
from hornbeam import _native
from inputs import BINARY, higgs_like, sparse_rows
from speed import Case

_EXACT = BINARY | {"tree_method": "exact", "max_depth": 8, "eta": 0.1}
Trees = Callable[[], float]


def timing_cases(files: list[Path]) -> Iterator[Case]:
    """Yield cases whose ``params`` name the comparison."""
    million, ten_million = (partial(higgs_like, rows, 28) for rows in (10**6, 10**7))
    one_hot = partial(sparse_rows, "one-hot", 10_000, 4227, 30)
    for name, load, trees, compare in [
        ("scikit-learn's `GradientBoostingClassifier`, 1M x 28", million, 2, _scikit_learn),
        ("No prefetch, 1M x 28", million, 3, _without_prefetch),
        ("No prefetch, 10M x 28", ten_million, 1, _without_prefetch),
        ("Visiting every cell, one-hot 10k x 4,227", one_hot, 10, _densely),
    ]:
        yield Case(name, load, trees, {"compare": compare})


def time_trees(case: Case, threads: int) -> list[float]:
    """Return the seconds for a tree by the other way, and by hornbeam's exact method."""
    train, _ = case.load()
    next_trees = _grower(train.X, train.y, case.rounds, threads)
    return [case.params["compare"](train, case.rounds, threads, next_trees), next_trees()]


def _grower(X: Any, y: Any, trees: int, threads: int) -> Trees:
    """Sort the columns and grow a first tree. The function returned times further trees."""
    matrix, booster = hornbeam.DMatrix(X, y), hornbeam.Booster(_EXACT | {"nthread": threads})
    booster.update(matrix, 0)

    def next_trees() -> float:
        start = time.perf_counter()
        for _ in range(trees):
            booster.update(matrix, 0)
        return (time.perf_counter() - start) / trees

    return next_trees


def _scikit_learn(train: Any, trees: int, threads: int, ours: Trees) -> float:
    from sklearn.ensemble import GradientBoostingClassifier

    start = time.perf_counter()
    GradientBoostingClassifier(n_estimators=trees, max_depth=8).fit(train.X, train.y)
    return (time.perf_counter() - start) / trees


def _without_prefetch(train: Any, trees: int, threads: int, ours: Trees) -> float:
    usual = _native.set_prefetch_distance(0)
    seconds = ours()
    _native.set_prefetch_distance(usual)
    return seconds


def _densely(train: Any, trees: int, threads: int, ours: Trees) -> float:
    # Shifted by 1, no cell is a zero that could be left out. The trees are the same.
    return _grower(train.X.toarray() + 1, train.y, trees, threads)()


def proposal_cases(files: list[Path]) -> Iterator[Case]:
    """Yield a case for each number of buckets, and one for the exact method."""
    load = partial(higgs_like, 200_000, 28)
    for buckets in (3, 5, 10, 20, 256):
        yield Case(str(buckets), load, 100, {"tree_method": "approx", "max_bin": buckets})
    yield Case("exact", load, 100)


def score_proposals(case: Case, threads: int) -> list[float]:
    """Return the held-out AUC with global proposals, and with local ones."""
    train, test = (hornbeam.DMatrix(data.X, data.y) for data in case.load())
    params = _EXACT | case.params | {"nthread": threads, "eval_metric": "auc"}
    boosters = (
        hornbeam.train(params | {"proposal": proposal}, train, case.rounds)
        for proposal in (["global", "local"] if case.params else ["global"])
    )
    scores = [float(booster.eval(test).split(":")[1]) for booster in boosters]
    return [scores[0], scores[-1]]


SECTIONS = {
    "paper": (timing_cases, time_trees, report.paper_table),
    "proposals": (proposal_cases, score_proposals, report.proposal_table),
}
