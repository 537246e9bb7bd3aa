"""Trains one set of parameters on every fold, until the held-out loss stops falling."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from hornbeam._arrays import Floats
from hornbeam._auto.recipes import Params
from hornbeam._auto.task import Task
from hornbeam._auto.validation import Fold, Validation
from hornbeam._progress import Progress
from hornbeam.booster import Booster

# The built-in map, or that of a pool of threads.
Map = Callable[..., Iterable[Any]]


class Trial:
    """One recipe's models.

    Attributes
    ----------
    rounds : int
        The best number so far, or the given number.
    origin : ndarray of shape (outputs, held-out rows)
        The margins before any of them.
    gain : ndarray of that shape
        What they add.
    loss : float
        Of the two together.
    """

    def __init__(self, params: Params, validation: Validation, task: Task, threads: int) -> None:
        self.params, self._validation, self._task = params, validation, task
        self.boosters = []
        for index, fold in enumerate(validation.folds):
            own = {"nthread": threads, "seed": params.get("seed", 0) ^ (index + 1) << 40}
            self.boosters.append(Booster(params | own, model_file=task.start))
            self.boosters[-1]._start(fold.fitted, task.objective is not None)
        self.origin = self._advance(0, map)
        self._first_loss = validation.loss(self.origin)
        self.gain, self.loss = np.zeros_like(self.origin), math.inf
        self.rounds = self.trained = 0
        self._history: list[tuple[int, float]] = []

    def run(self, most: int, rival: float, each: Map, progress: Progress) -> None:
        """Train for at most so many rounds, while there is hope of nearing the rival's loss."""
        while (left := min(self._end_of_patience(), most) - self.trained) > 0:
            if not self._may_near(rival, most):
                break
            step = min(max(self.trained // 12, 5), left)
            margins = self._advance(step, each)
            self.trained += step
            progress.advance(step)
            loss = self._validation.loss(margins)
            self._history.append((self.trained, loss))
            if not self.rounds or loss < self.loss - 2e-4 * self._scale_of(self.loss):
                self.rounds, self.loss, self.gain = self.trained, loss, margins - self.origin
        self._release()

    def run_exactly(self, rounds: int, each: Map, progress: Progress) -> None:
        """Train for so many rounds, whatever the loss."""
        margins = self.origin
        while self.trained < rounds:
            step = min(rounds - self.trained, 25)
            margins = self._advance(step, each)
            self.trained += step
            progress.advance(step)
        self.rounds, self.gain = rounds, margins - self.origin
        self.loss = self._validation.loss(margins)
        self._release()

    def _end_of_patience(self) -> int:
        # It grows with the rounds, because the curve flattens as it lengthens.
        return self.rounds + (self._task.patience or 20 + self.rounds // 7)

    def _scale_of(self, loss: float) -> float:
        """Return what a difference is to be measured against: the loss, or what was learnt."""
        return min(abs(loss), abs(self._first_loss - loss)) if math.isfinite(loss) else 0

    def _may_near(self, rival: float, most: int) -> bool:
        """Return whether it would, if each doubling of the rounds gained as much as the last."""
        if self.trained < 50 or math.isinf(rival):
            return True
        before = next(loss for rounds, loss in self._history if 2 * rounds >= self.trained)
        hoped = self.loss - max(before - self.loss, 0) * math.log2(most / self.trained)
        return hoped <= rival + 0.03 * self._scale_of(rival)

    def _advance(self, rounds: int, each: Map) -> Floats:
        """Train each fold's model further, and return the held-out margins."""

        def advance(booster: Booster, fold: Fold) -> Floats:
            for _ in range(rounds):
                booster.update(fold.fitted, 0, self._task.objective)
            with booster._tracking(fold.held) as tracked:
                return tracked.margins(fold.held, booster._threads())

        return np.hstack(list(each(advance, self.boosters, self._validation.folds)))

    def _release(self) -> None:
        for booster in self.boosters:
            booster.reset()
