"""A ridge-penalised linear model, written as trees.

With few rows, a straight line often predicts better than steps that were each learnt apart. With
more, it is a good start for trees, which then need only learn the bends. Each feature's term
becomes one tree, a staircase, so the model stays an ordinary forest.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from hornbeam._auto.task import Task
from hornbeam._auto.validation import Validation
from hornbeam._data.arrays import Floats
from hornbeam._data.schema import Schema
from hornbeam.booster import Booster
from hornbeam.dmatrix import DMatrix

_OBJECTIVES = ("reg:squarederror", "binary:logistic", "multi:softprob")
# Any other parameter says what kind of trees the user wants.
_NEUTRAL = {"objective", "num_class", "eval_metric", "seed", "nthread", "verbosity"}
_NEUTRAL |= {"device", "enable_categorical", "validate_parameters"}
_PENALTIES = (300, 30, 3, 0.3, 0.03)
_LEAST_FOR_CATEGORIES = 10
_WORTHWHILE = 1e-4  # The share of the loss that a step, or a lower penalty, must save.
_MOST_LEVELS, _NEWTON_STEPS, _STEP_LENGTHS = 30, 6, (1, 0.25, 0.05)
_TINY = 1e-300
# The values in the design matrix, and the multiplications in one fit.
_MOST_VALUES, _MOST_WORK = 2e6, 2e8
_STAIRCASE: dict[str, Any] = {"eta": 1, "lambda": 0, "min_child_weight": 0, "max_depth": 6}


def suits(whole: DMatrix, task: Task, probe: Booster) -> bool:
    """Return whether a linear model is worth trying, and is quick to fit."""
    schema, outputs = probe._trained().schema, probe._settings.objective.outputs
    levels = (min(schema.kind(index).level_count, _MOST_LEVELS) for index in schema.categorical())
    rows, terms = whole.num_row(), schema.width + sum(levels)
    return (
        probe._settings["objective"] in _OBJECTIVES
        and task.params.keys() <= _NEUTRAL
        and task.objective is None
        and whole._info.keys() <= {"label", "weight"}
        and whole._feature_weights is None
        and rows * terms * outputs <= _MOST_VALUES
        and (rows + terms) * terms**2 * outputs * _steps_for(probe) <= _MOST_WORK
    )


def _steps_for(probe: Booster) -> int:
    return 1 if probe._settings["objective"] == "reg:squarederror" else _NEWTON_STEPS


def _one_blas_thread() -> Any:
    """Return a context for the work here. BLAS's threads would ignore ``nthread``, and spin."""
    return _thread_pools().limit(limits=1, user_api="blas")


_thread_pools = functools.cache(ThreadpoolController)


class Line:
    """A linear model, with the penalty that does best on the folds."""

    def __init__(self, whole: DMatrix, validation: Validation) -> None:
        probe = validation.probe
        self._whole, self._validation, self._probe = whole, validation, probe
        model, rows = probe._trained(), whole.num_row()
        self._weights = whole._info.get("weight", np.ones(rows))
        self._base = np.array(model.forest.base_margins)[:, None]
        labels = np.atleast_2d(whole._info["label"].T)
        is_softmax = probe._settings.objective_spec.labels == "class"
        self._labels = labels == np.arange(len(self._base))[:, None] if is_softmax else labels
        levels = [model.schema.kind(index).level_count for index in range(model.schema.width)]
        terms = list(map(_terms_of, _values_of(whole, model.schema), levels))
        self._design = np.vstack([np.ones(rows), *terms])
        # The feature of each term. The intercept goes with the first.
        self._features = np.r_[0, np.repeat(range(len(terms)), list(map(len, terms)))]
        # A rare category's term rests on a few rows, however well the others are known.
        self._least_penalties = _LEAST_FOR_CATEGORIES * np.sign(levels)[self._features[1:]]
        with _one_blas_thread():
            self._penalty, self._slopes = self._choose_penalty()

    def for_folds(self) -> list[Booster]:
        """Return each fold's model."""
        return [
            self._as_trees(slopes, fold.fitted, fold.fitted_rows)
            for slopes, fold in zip(self._slopes, self._validation.folds, strict=True)
        ]

    def for_all_rows(self) -> Booster:
        """Return the model that is fitted to every row."""
        with _one_blas_thread():
            slopes = self._fit(self._slopes[0], self._weights, self._penalty)
        return self._as_trees(slopes, self._whole, np.ones(self._whole.num_row(), bool))

    def _choose_penalty(self) -> tuple[float, list[Floats]]:
        """Return the penalty, and each fold's slopes. Each fit starts from the one before."""
        folds = self._validation.folds
        best, least = (0.0, [np.zeros((len(self._base), len(self._design)))] * len(folds)), math.inf
        for penalty in _PENALTIES:
            slopes, margins = [], []
            for start, fold in zip(best[1], folds, strict=True):
                slopes.append(self._fit(start, self._weights * fold.fitted_rows, penalty))
                margins.append(self._base + (slopes[-1] @ self._design)[:, ~fold.fitted_rows])
            loss = self._validation.loss(np.hstack(margins))
            if loss >= least - _WORTHWHILE * abs(loss):
                break
            best, least = (penalty, slopes), loss
        return best

    def _fit(self, slopes: Floats, weights: Floats, penalty: float) -> Floats:
        """Take Newton steps from some slopes, of shape (outputs, terms), for each output apart."""
        design = self._design
        ridge = np.r_[1e-3, np.maximum(penalty, self._least_penalties)] * self._weights.mean()

        def assess(slopes: Floats) -> tuple[Floats, float]:
            scores = self._scores(self._base + slopes @ design)
            return scores, self._losses(scores) @ weights + np.sum(ridge * slopes**2) / 2

        scores, cost = assess(slopes)
        for _ in range(_steps_for(self._probe)):
            gradients = ((scores - self._labels) * weights) @ design.T + ridge * slopes
            curvatures = (design * (self._hessians(scores) * weights)[:, None]) @ design.T
            step = np.linalg.solve(curvatures + np.diag(ridge), gradients[..., None])[..., 0]
            # A full step overshoots where a class is nearly separable, and can diverge.
            for length in _STEP_LENGTHS:
                scores, new_cost = assess(slopes - length * step)
                if new_cost < cost:
                    break
            if new_cost >= cost * (1 - _WORTHWHILE):
                break
            slopes, cost = slopes - length * step, new_cost
        return slopes

    def _as_trees(self, slopes: Floats, matrix: DMatrix, rows: NDArray[np.bool_]) -> Booster:
        """Return a round for each feature. The matrix holds these rows of the whole."""
        # Rounding hides the last bits, in which BLAS libraries differ.
        fractions, exponents = np.frexp(slopes)
        slopes = np.ldexp(np.round(fractions, 4), exponents)
        hessians = self._hessians(self._scores(self._base)).T * self._weights[rows, None]
        params = _STAIRCASE | {"interaction_constraints": [[i] for i in range(matrix.num_col())]}
        booster = Booster(params, model_file=self._probe)
        for feature in np.unique(self._features):
            own = self._features == feature
            term = np.einsum("ot,tr->ro", slopes[:, own], self._design[own][:, rows])
            booster.boost(matrix, 0, -term * hessians, hessians)
        booster._settings = self._probe._settings
        return booster.reset()

    def _scores(self, margins: Floats) -> Floats:
        return self._probe._finish(margins.copy(), False, 1).T

    def _losses(self, scores: Floats) -> Floats:
        objective, labels = self._probe._settings["objective"], self._labels
        if objective == "reg:squarederror":
            return np.asarray(np.sum((scores - labels) ** 2, axis=0) / 2)
        if objective == "binary:logistic":
            scores, labels = np.vstack([scores, 1 - scores]), np.vstack([labels, 1 - labels])
        return np.asarray(-np.sum(labels * np.log(scores + _TINY), axis=0))

    def _hessians(self, scores: Floats) -> Floats:
        objective = self._probe._settings["objective"]
        if objective == "reg:squarederror":
            return np.ones_like(scores)
        return scores * (1 - scores) * (2 if objective == "multi:softprob" else 1)


def _values_of(matrix: DMatrix, schema: Schema) -> Floats:
    """Return the encoded values, with shape (features, rows)."""
    values = np.empty((schema.width, matrix.num_row()))
    for first, end, source in matrix._parts(schema):
        source.read_into(0, list(range(schema.width)), values[:, first:end], 1)
    return values


def _terms_of(values: Floats, levels: int) -> Floats:
    """Return a feature's rows of the design: its commonest categories, or its standard score."""
    present = values[np.isfinite(values)]
    if levels:
        counts = np.bincount(present.astype(np.intp))
        commonest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        # The larger values lighten the penalty to about that of a standard score.
        return np.asarray(1.5 * (values == commonest[counts[commonest] > 1, None]))
    if not present.size or present.min() == present.max():
        return np.empty((0, len(values)))
    # A few outliers would otherwise set the slope. Halves have a range that cannot overflow.
    low, high = np.quantile(present / 2, [0.004, 0.996])
    clipped = (np.clip(values / 2, low, high) - low) / (high - low or 1)
    return np.asarray(
        np.nan_to_num((clipped - np.nanmean(clipped)) / (np.nanstd(clipped) or 1))[None]
    )
