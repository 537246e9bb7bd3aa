"""Keeps a matrix's margins in step with a growing model, so each tree meets each row once."""

import math
import warnings
from collections.abc import Callable, Iterable

import numpy as np

from hornbeam import _native
from hornbeam._base.settings import Settings
from hornbeam._booster import dart
from hornbeam._booster.constraints import constraints_of
from hornbeam._data.arrays import Floats
from hornbeam._matrix.paging import Part
from hornbeam._model.model import Model
from hornbeam.dmatrix import DMatrix

# The user's own gradients and hessians, each of shape (outputs, rows).
Derivatives = tuple[Floats, Floats]


class TrackedMatrix:
    """One matrix's margins under one model, with the means to train on them and score them.

    It is valid until the matrix or any setting but eta changes, or one of its calls raises.
    """

    def __init__(self, matrix: DMatrix, model: Model) -> None:
        self.version = matrix._version
        self._model = model
        self._resident: list[Part] | None = None
        self._margins = model.start_margins(matrix.num_row(), matrix._info.get("base_margin"))
        self._rounds, self._revision = 0, model.revision
        self._trainer: tuple[bool, _native.Trainer] | None = None
        self._evaluator: _native.Evaluator | None = None

    def margins(self, matrix: DMatrix, threads: int, rounds: int | None = None) -> Floats:
        """Return the margins, in place, under the model as it now is, or its first rounds."""
        model = self._model
        rounds = model.forest.rounds if rounds is None else rounds
        if self._revision != model.revision or self._rounds > rounds:
            self._margins[:] = model.start_margins(
                matrix.num_row(), matrix._info.get("base_margin")
            )
            self._rounds, self._revision = 0, model.revision
        if self._rounds < rounds:
            for first, end, source in self._parts(matrix):
                model.add_rounds(
                    range(self._rounds, rounds), source, self._margins[:, first:end], threads
                )
            self._rounds = rounds
        return self._margins

    def train_round(
        self,
        matrix: DMatrix,
        settings: Settings,
        threads: int,
        objective: Callable[[Floats], Derivatives] | None,
    ) -> None:
        """Add a round of trees. ``objective`` turns margins into the user's derivatives."""
        model, is_custom = self._model, objective is not None
        if self._trainer is None or self._trainer[0] != is_custom:
            self._trainer = is_custom, self._make_trainer(matrix, settings, threads, is_custom)
        weights = np.array(model.forest.weights if dart.drops_trees(settings) else [])
        dropped = (
            dart.choose_dropped(settings, weights, model.forest.rounds)
            if weights.size
            else np.zeros(0, bool)
        )
        try:
            if dropped.any():
                model.set_weights(np.where(dropped, 0, weights))
            margins = self.margins(matrix, threads)
            self._trainer[1].add_round(
                model.forest, settings["eta"], objective(margins) if objective else None, threads
            )
            self._rounds += 1
        finally:
            if dropped.any():
                added = len(model.forest.weights) - len(weights)
                model.set_weights(
                    dart.reweigh(settings, weights, dropped, added) if added else weights
                )

    def evaluate(self, matrix: DMatrix, settings: Settings, threads: int) -> dict[str, float]:
        """Return each metric's value under the rounds that the model uses."""
        metrics = settings.metrics
        if self._evaluator is None:
            self._parts(matrix)  # Checks the columns.
            if not metrics:
                return {}
            self._evaluator = _native.Evaluator(
                settings.native, targets_of(matrix, settings), metrics
            )
        margins = self.margins(matrix, threads, self._model.rounds_in_use())
        scores = dict(zip(metrics, self._evaluator.evaluate(margins, threads), strict=True))
        for name in (name for name, score in scores.items() if math.isnan(score)):
            warnings.warn(f"{name} is NaN, because the labels hold only one class.", stacklevel=2)
        return scores

    def _parts(self, matrix: DMatrix) -> Iterable[Part]:
        parts = self._resident or matrix._parts(self._model.schema)
        self._resident = parts if isinstance(parts, list) else None
        return parts

    def _make_trainer(
        self, matrix: DMatrix, settings: Settings, threads: int, is_custom: bool
    ) -> _native.Trainer:
        settings.check_training(is_custom)
        schema, weights = self._model.schema, matrix._info.get("weight")
        constraints = constraints_of(settings, schema, matrix._feature_weights_for(schema))
        # The labels' size tells the core how finely to keep leaves.
        labels = matrix._info.get("label", np.empty(0)).reshape(1, -1)
        targets = (
            _native.Targets(labels, weights, None, matrix._communicator)
            if is_custom
            else targets_of(matrix, settings)
        )
        source = matrix._for_training(schema, settings, threads)
        return _native.Trainer(
            settings.native,
            source,
            targets,
            self._margins,
            constraints,
            matrix._memory.histogram_bytes,
        )


def targets_of(matrix: DMatrix, settings: Settings) -> _native.Targets:
    """Return the labels that the objective needs, with the rows' weights and queries."""
    info, kind = matrix._info, settings.objective_spec.labels
    if matrix._is_empty():
        raise ValueError("The data is empty: it has no rows to train or evaluate on.")
    fields = ["label_lower_bound", "label_upper_bound"] if kind == "bounds" else ["label"]
    if not all(field in info for field in fields):
        raise ValueError(
            f"Training and evaluation need labels. Pass {'= and '.join(fields)}= to the DMatrix."
        )
    labels = (
        np.stack([info[field] for field in fields])
        if kind == "bounds"
        else np.atleast_2d(info["label"].T)
    )
    wanted = {"number": settings["num_target"], "bounds": 2}.get(kind, 1)
    if len(labels) != wanted:
        raise ValueError(
            f"label has {len(labels)} columns, but this model, with {settings['objective']}, "
            f"takes {wanted}."
        )
    return _native.Targets(labels, info.get("weight"), info.get("qid"), matrix._communicator)
