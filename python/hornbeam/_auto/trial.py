"""Trains one set of parameters on every fold, until the held-out loss stops falling."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from hornbeam import _native
from hornbeam._auto.recipes import Params
from hornbeam._auto.task import Task
from hornbeam._auto.validation import Fold, Validation
from hornbeam._base.progress import Progress
from hornbeam._data.arrays import Floats
from hornbeam.booster import Booster

# As shares of the loss: what counts as progress, and how near a rival is near enough to help it.
_PROGRESS, _NEAR = 2e-4, 0.03
_ROUNDS_BEFORE_GIVING_UP = 50


class Trial:
    """One recipe's models.

    Attributes
    ----------
    rounds : int
        The best number so far, or the given number.
    margins : ndarray of shape (outputs, held-out rows)
        After so many rounds.
    loss : float
        Of those margins.
    """

    def __init__(
        self,
        params: Params,
        validation: Validation,
        task: Task,
        starts: Sequence[Booster] | None = None,
    ) -> None:
        self.params, self._validation, self._task = params, validation, task
        folds, threads = validation.folds, validation.probe._threads()
        # Small folds cannot use several threads, so they train side by side. But the user's
        # function may not be safe in threads, and pages must stay within their limit.
        is_paged = isinstance(getattr(folds[0].fitted, "_bins", None), _native.PagedMatrix)
        self._workers = 1 if task.objective or is_paged else min(threads, len(folds))
        self.boosters = []
        for index, fold in enumerate(folds):
            seed = params.get("seed", 0) ^ ((index + 1) << 40)
            own = params | {"nthread": threads // self._workers, "seed": seed}
            booster = Booster(own, model_file=starts[index] if starts else task.start)
            booster._start(fold.fitted, task.objective is not None)
            self.boosters.append(booster)
        self._first_loss = validation.loss(validation.origin)
        self.rounds, self.margins, self.loss = 0, validation.origin, math.inf
        self._trained = 0
        self._history: list[tuple[int, float]] = []

    def run(self, most: int, rival: float) -> None:
        """Train for at most so many rounds, while there is hope of nearing the rival's loss."""
        with self._training() as advance:
            while (left := min(self._end_of_patience(), most) - self._trained) > 0:
                margins = advance(min(max(self._trained // 12, 5), left))
                loss = self._validation.loss(margins)
                self._history.append((self._trained, loss))
                if not self.rounds or loss < self.loss - _PROGRESS * self._scale_of(self.loss):
                    self.rounds, self.margins, self.loss = self._trained, margins, loss
                if not self._may_near(rival, most):
                    break

    def run_exactly(self, rounds: int) -> None:
        """Train for so many rounds, whatever the loss."""
        with self._training() as advance:
            while self._trained < rounds:
                self.margins = advance(min(rounds - self._trained, 25))
        self.rounds, self.loss = rounds, self._validation.loss(self.margins)

    def _end_of_patience(self) -> int:
        # It grows with the rounds, because the curve flattens as it lengthens.
        return self.rounds + (self._task.patience or 20 + self.rounds // 7)

    def _scale_of(self, loss: float) -> float:
        """Return what a difference is to be measured against: the loss, or what was learnt."""
        return min(abs(loss), abs(self._first_loss - loss)) if math.isfinite(loss) else 0

    def _may_near(self, rival: float, most: int) -> bool:
        """Return whether it would, if each doubling of the rounds gained as much as the last."""
        if self._trained < _ROUNDS_BEFORE_GIVING_UP or math.isinf(rival):
            return True
        before = next(loss for rounds, loss in self._history if 2 * rounds >= self._trained)
        hoped = self.loss - max(before - self.loss, 0) * math.log2(most / self._trained)
        return hoped <= rival + _NEAR * self._scale_of(rival)

    @contextmanager
    def _training(self) -> Iterator[Callable[[int], Floats]]:
        """Yield a function that adds rounds to every fold, and returns the held-out margins."""

        def advance(rounds: int) -> Floats:
            train = partial(self._add_rounds, rounds)
            each = pool.map if self._workers > 1 else map
            list(each(train, self.boosters, self._validation.folds))
            self._trained += rounds
            progress.advance(rounds)
            return self._validation.margins(self.boosters)

        wanted = self._validation.probe._settings["verbosity"] > 0
        with ThreadPoolExecutor(self._workers) as pool, Progress(None, wanted=wanted) as progress:
            yield advance
        for booster in self.boosters:
            booster.reset()

    def _add_rounds(self, rounds: int, booster: Booster, fold: Fold) -> None:
        if self._task.objective is not None:
            for _ in range(rounds):
                booster.update(fold.fitted, 0, self._task.objective)
            return
        # On a small fold, update's checks would take a fifth of the time, and hold the GIL.
        settings, threads = booster._settings, booster._threads()
        with booster._tracking(fold.fitted) as tracked:
            for _ in range(rounds):
                tracked.train_round(fold.fitted, settings, threads, None)
