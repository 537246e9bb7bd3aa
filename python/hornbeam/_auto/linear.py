"""A ridge-penalised linear model, written as trees.

With few rows, a straight line often predicts better than steps that were each learnt apart. Each
feature's term becomes one tree, a staircase, so the model stays an ordinary forest.
"""

import functools
import math
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from hornbeam._arrays import Floats
from hornbeam._auto.task import Task
from hornbeam._auto.validation import Validation
from hornbeam._schema import Schema
from hornbeam.booster import Booster
from hornbeam.dmatrix import DMatrix

_OBJECTIVES = ("reg:squarederror", "binary:logistic", "multi:softprob")
# Any other parameter says what kind of trees the user wants.
_NEUTRAL = {"objective", "num_class", "eval_metric", "seed", "nthread", "verbosity"}
_NEUTRAL |= {"device", "enable_categorical", "validate_parameters"}
_PENALTIES = (300, 30, 3, 0.3, 0.03)
_LEAST_FOR_CATEGORIES = 10
_MOST_ROWS, _MOST_WORK, _MOST_LEVELS, _NEWTON_STEPS = 10_000, 2e7, 30, 6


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
        and rows <= _MOST_ROWS
        and (rows + terms) * terms**2 * outputs <= _MOST_WORK
    )


def _one_blas_thread() -> Any:
    """Return a context for the work here. BLAS's threads would ignore ``nthread``, and spin."""
    return _thread_pools().limit(limits=1, user_api="blas")


_thread_pools = functools.cache(ThreadpoolController)


class LinearTrial:
    """The penalty that does best on the folds. ``gain`` and ``loss`` are as in `Trial`."""

    def __init__(
        self, whole: DMatrix, validation: Validation, probe: Booster, origin: Floats
    ) -> None:
        self._whole, self._probe = whole, probe
        model, rows = probe._trained(), whole.num_row()
        self._weights = whole._info.get("weight", np.ones(rows))
        self._base = np.array(model.forest.base_margins)[:, None]
        labels = np.atleast_2d(whole._info["label"].T)
        is_softmax = probe._settings.objective_spec.labels == "class"
        self._labels = labels == np.arange(len(self._base))[:, None] if is_softmax else labels
        self._terms = [
            _terms_of(values, model.schema.kind(index).level_count)
            for index, values in enumerate(_values_of(whole, model.schema))
        ]
        self._design = np.vstack([np.ones(rows), *self._terms])
        # A rare category's term rests on a few rows, however well the others are known.
        least = [
            _LEAST_FOR_CATEGORIES * bool(model.schema.kind(i).levels)
            for i in range(model.schema.width)
        ]
        self._least_penalties = np.repeat(least, list(map(len, self._terms)))
        self.gain, self.loss = np.zeros_like(origin), math.inf
        self._penalty: float = _PENALTIES[0]
        with _one_blas_thread():
            self._choose_penalty(validation, origin)

    def as_trees(self) -> Booster:
        """Fit to all the rows, and return a round for each feature."""
        slopes = self._zeros()
        with _one_blas_thread():
            for penalty in _PENALTIES[: _PENALTIES.index(self._penalty) + 1]:
                slopes = self._fit(slopes, self._weights, penalty)
        # Rounding hides the last bits, in which BLAS libraries differ.
        fractions, exponents = np.frexp(slopes)
        slopes = np.ldexp(np.round(fractions, 4), exponents)
        hessians = self._hessians(self._scores(self._base)).T * self._weights[:, None]
        params: dict[str, Any] = {"eta": 1, "lambda": 0, "min_child_weight": 0, "max_depth": 6}
        params["interaction_constraints"] = [[index] for index in range(len(self._terms))]
        booster = Booster(self._probe._settings.given | params)
        booster._start(self._whole, is_custom=False)
        first = 1
        for index, terms in enumerate(self._terms):
            term = slopes[:, first : first + len(terms)] @ terms + slopes[:, :1] * (index == 0)
            booster.boost(self._whole, index, -term.T * hessians, hessians)
            first += len(terms)
        return booster.reset()

    def _choose_penalty(self, validation: Validation, origin: Floats) -> None:
        slopes = [self._zeros() for _ in validation.folds]
        for penalty in _PENALTIES:
            gains = []
            for index, fold in enumerate(validation.folds):
                weights = self._weights.copy()
                weights[fold.held_rows] = 0
                slopes[index] = self._fit(slopes[index], weights, penalty)
                gains.append(slopes[index] @ self._design[:, fold.held_rows])
            loss = validation.loss(origin + np.hstack(gains))
            if loss >= self.loss:
                break
            self.gain, self.loss, self._penalty = np.hstack(gains), loss, penalty

    def _fit(self, slopes: Floats, weights: Floats, penalty: float) -> Floats:
        """Take Newton steps from some slopes, of shape (outputs, terms), for each output apart."""
        design = self._design
        ridge = np.r_[1e-3, np.maximum(penalty, self._least_penalties)] * self._weights.mean()
        is_quadratic = self._probe._settings["objective"] == "reg:squarederror"
        for _ in range(1 if is_quadratic else _NEWTON_STEPS):
            scores = self._scores(self._base + slopes @ design)
            gradients = ((scores - self._labels) * weights) @ design.T + ridge * slopes
            curvatures = (design * (self._hessians(scores) * weights)[:, None]) @ design.T
            steps = np.linalg.solve(curvatures + np.diag(ridge), gradients[..., None])
            slopes = slopes - steps[..., 0]
        return slopes

    def _scores(self, margins: Floats) -> Floats:
        return self._probe._finish(margins.copy(), False, 1).T

    def _hessians(self, scores: Floats) -> Floats:
        objective = self._probe._settings["objective"]
        if objective == "reg:squarederror":
            return np.ones_like(scores)
        return scores * (1 - scores) * (2 if objective == "multi:softprob" else 1)

    def _zeros(self) -> Floats:
        return np.zeros((len(self._base), len(self._design)))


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
        commonest = np.argsort(-np.bincount(present.astype(np.intp)), kind="stable")
        return 1.5 * (values == commonest[:_MOST_LEVELS, None])
    if not present.size or present.min() == present.max():
        return np.empty((0, len(values)))
    # A few outliers would otherwise set the slope.
    low, high = np.quantile(present, [0.004, 0.996])
    clipped = (np.clip(values, low, high) - low) / (high - low or 1)
    return np.nan_to_num((clipped - np.nanmean(clipped)) / (np.nanstd(clipped) or 1))[None]
