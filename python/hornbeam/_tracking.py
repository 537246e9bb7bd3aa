"""Keeps a matrix's margins in step with a growing model, so each tree meets each row once."""

import warnings

import numpy as np

from hornbeam import _native
from hornbeam._arrays import Floats
from hornbeam._model import Model
from hornbeam._params import Settings
from hornbeam.dmatrix import DMatrix


class TrackedMatrix:
    """One matrix's margins under one model, with the means to train on them and score them.

    It is valid until the matrix or the settings change, or one of its calls raises.
    """

    def __init__(self, matrix: DMatrix, model: Model, settings: Settings) -> None:
        self.version = matrix._version
        self._model, self._settings = model, settings
        self._labels, self._weights = labels_of(matrix), matrix._info.get("weight")
        self._source: _native.FeatureSource | None = None
        self._margins = model.start_margins(matrix.num_row(), matrix._info.get("base_margin"))
        self._rounds = 0
        self._trainer: _native.Trainer | None = None
        self._evaluator: _native.Evaluator | None = None

    def train_round(self, matrix: DMatrix, threads: int) -> None:
        """Add a round of trees, fitted to this matrix, to the model."""
        self._catch_up(matrix, threads)
        if self._trainer is None:
            self._trainer = _native.Trainer(
                self._settings.native,
                matrix._for_training(self._model.schema, self._settings, threads),
                self._labels,
                self._weights,
                self._margins,
            )
        self._trainer.add_round(self._model.forest, threads)
        self._rounds += 1

    def evaluate(self, matrix: DMatrix, threads: int) -> dict[str, float]:
        """Return each metric's value under the model as it now is."""
        metrics = self._settings.metrics
        if self._evaluator is None:
            self._source = self._source or matrix._source(self._model.schema)
            self._evaluator = _native.Evaluator(
                self._settings.native, self._labels, self._weights, metrics
            )
        self._catch_up(matrix, threads)
        scores = dict(zip(metrics, self._evaluator.evaluate(self._margins, threads), strict=True))
        if np.isnan(scores.get("auc", 0)):
            warnings.warn("auc is NaN, because the labels hold only one class.", stacklevel=2)
        return scores

    def _catch_up(self, matrix: DMatrix, threads: int) -> None:
        rounds = range(self._rounds, self._model.forest.rounds)
        if rounds:
            self._source = self._source or matrix._source(self._model.schema)
            self._model.add_rounds(rounds, self._source, self._margins, threads)
            self._rounds = rounds.stop


def labels_of(matrix: DMatrix) -> Floats:
    """Return the labels, which training and evaluation need."""
    if matrix.num_row() == 0:
        raise ValueError("The data is empty: it has no rows to train or evaluate on.")
    if "label" not in matrix._info:
        raise ValueError("Training and evaluation need labels. Pass label= to the DMatrix.")
    return matrix._info["label"]
