"""Races XGBoost under each objective and growth option, scoring a held-out set every round."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost

import hornbeam
import report
from inputs import features_and_signal
from libraries import Params

# The arguments of the training DMatrix, and of the held-out one.
Split = tuple[dict[str, Any], dict[str, Any]]

_ROWS = 300_000
_ROUNDS = 50
_LEVELS = [0.1, 0.5, 0.9]
_OBJECTIVES: dict[str, tuple[str, Params]] = {
    "reg:squarederror": ("number", {}),
    "reg:squaredlogerror": ("size", {}),
    "reg:pseudohubererror": ("number", {}),
    "reg:absoluteerror": ("number", {}),
    "reg:quantileerror": ("number", {"quantile_alpha": _LEVELS}),
    "reg:expectileerror": ("number", {"expectile_alpha": _LEVELS}),
    "binary:logistic": ("binary", {}),
    "binary:hinge": ("binary", {}),
    "multi:softprob": ("grade", {"num_class": 4}),
    "count:poisson": ("count", {}),
    "reg:gamma": ("size", {}),
    "reg:tweedie": ("count", {}),
    "survival:cox": ("signed time", {}),
    "survival:aft": ("bounds", {}),
    "rank:pairwise": ("ranked grade", {}),
    "rank:ndcg": ("ranked grade", {}),
    "rank:map": ("ranked binary", {}),
}
_OPTIONS: dict[str, Params] = {
    "monotone": {"monotone_constraints": "(1,-1,1,-1)"},
    "interactions": {"interaction_constraints": str([[*range(14)], [*range(10, 28)]])},
    "alpha and max_delta_step": {"alpha": 5, "max_delta_step": 1},
    "scale_pos_weight": {"scale_pos_weight": 3},
    "subsample": {"subsample": 0.5},
    "gradient-based sampling": {"subsample": 0.3, "sampling_method": "gradient_based"},
    "feature_weights": {"colsample_bytree": 0.5},
    "colsample_bynode": {"colsample_bynode": 0.5},
    "num_parallel_tree": {"num_parallel_tree": 3, "subsample": 0.8, "colsample_bynode": 0.8},
    "DART": {"rate_drop": 0.1},
    "lossguide": {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 63},
}


@dataclass
class Case:
    """A job for both libraries."""

    name: str
    load: Callable[[], Split]
    params: Params


@cache
def _signal() -> tuple[Any, Any]:
    return features_and_signal(np.random.default_rng(0), _ROWS + _ROWS // 4, 28)


def _synthetic(kind: str, weighs_features: bool = False) -> Split:
    X, signal = _signal()
    rng = np.random.default_rng(1)
    noisy = signal + rng.normal(size=len(X))
    size, censored = np.exp(noisy / 2), rng.random(len(X)) < 0.3
    labels = {
        "number": noisy,
        "size": size,
        "binary": noisy > 0.5,
        "grade": np.digitize(noisy, [0, 1, 2]),
        "count": rng.poisson(size),
        "signed time": np.where(censored, -size, size),
        "targets": signal[:, None] * [1, 0.5, -1] + rng.normal(size=(len(X), 3)),
    }
    columns = _bounds(size, censored)
    if kind != "bounds":
        columns = {"label": labels[kind.removeprefix("ranked ")]}
    if kind.startswith("ranked"):
        columns["qid"] = np.arange(len(X)) // 50
    train, test = _split(columns | {"data": X}, np.arange(len(X)) >= _ROWS)
    return train | ({"feature_weights": np.arange(1.0, 29)} if weighs_features else {}), test


def _bounds(times: Any, censored: Any) -> dict[str, Any]:
    return {"label_lower_bound": times, "label_upper_bound": np.where(censored, np.inf, times)}


def _split(columns: dict[str, Any], held_out: Any) -> Split:
    return (
        {name: column[~held_out] for name, column in columns.items()},
        {name: column[held_out] for name, column in columns.items()},
    )


def _from_file(path: Path, objective: str) -> Split:
    frame = pd.read_parquet(path)
    label, units = frame.pop("target").to_numpy(float), np.arange(len(frame))
    columns = {"label": label}
    if "qid" in frame:
        units = frame.pop("qid").to_numpy()
        columns = {"label": label > 1 if objective == "rank:map" else label, "qid": units}
        frame = frame.to_numpy(np.float32)
    elif "exposure" in frame:
        columns["base_margin"] = np.log(frame.pop("exposure").to_numpy() * label.mean())
    elif objective == "survival:aft":
        columns = _bounds(label, frame.pop("event").to_numpy() == 0)
    else:
        columns = {"label": np.where(frame.pop("event"), label, -label)}
    return _split(columns | {"data": frame}, units % 4 == 0)


def cases(files: list[Path]) -> Iterator[Case]:
    """Yield each objective and option on synthetic data, then the files that suit one."""
    for objective, (kind, params) in _OBJECTIVES.items():
        yield Case(objective, partial(_synthetic, kind), {"objective": objective} | params)
    for name, params in _OPTIONS.items():
        load = partial(_synthetic, "binary", name == "feature_weights")
        yield Case(name, load, {"objective": "binary:logistic"} | params)
    for strategy in ("one_output_per_tree", "multi_output_tree"):
        yield Case(strategy, partial(_synthetic, "targets"), {"multi_strategy": strategy})
    suited = {
        "rank_sample": ["rank:pairwise", "rank:ndcg", "rank:map"],
        "support2": ["survival:cox", "survival:aft"],
        "bemtpl97": ["count:poisson", "reg:tweedie"],
    }
    for path in files:
        for objective in suited.get(path.stem, []):
            load = partial(_from_file, path, objective)
            yield Case(f"{path.stem}, {objective}", load, {"objective": objective})


def race(case: Case, threads: int) -> dict[str, Any]:
    """Return each library's best seconds, and its model's score by hornbeam's metric."""
    train, test = case.load()
    params = {"eta": 0.1, "nthread": threads} | case.params
    seconds: dict[str, float] = {}
    scores = {}
    started = time.perf_counter()
    for library in [hornbeam, xgboost, hornbeam] * 4:
        name, start = library.__name__, time.perf_counter()
        matrix, held_out = (library.DMatrix(**part, nthread=threads) for part in (train, test))
        evals = [(held_out, "test")]
        booster = library.train(params, matrix, _ROUNDS, evals=evals, verbose_eval=False)
        seconds[name] = min(time.perf_counter() - start, seconds.get(name, np.inf))
        judge = hornbeam.Booster(model_file=booster.save_raw())
        metric, score = judge.eval(hornbeam.DMatrix(**test)).split("eval-")[1].split(":")
        scores[name] = float(score)
        time.sleep(0.02)
        if len(seconds) == 2 and library is hornbeam and time.perf_counter() - started > 2:
            break
    return {"seconds": seconds, "metric": metric, "scores": scores}


def tabulate(results: report.Results) -> str:
    """Return the ratios, and the held-out scores."""
    rows = []
    for name, result in results.items():
        (ours, theirs), scores = result["seconds"].values(), result["scores"].values()
        times = [f"**{theirs / ours:.1f}**", f"{ours:.3g}", f"{theirs:.3g}"]
        rows.append([name, *times, result["metric"], *(f"{score:.5g}" for score in scores)])
    header = ["Case", "To XGBoost", "hornbeam, s", "XGBoost, s", "Metric", "hornbeam", "XGBoost"]
    return report.table(header, rows)


SECTIONS = {"objectives": (cases, race, tabulate)}
