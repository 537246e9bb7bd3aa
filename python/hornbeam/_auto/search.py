"""Finds each recipe's rounds, its share of a blend, and how to train it on all the rows."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hornbeam._auto.recipes import Params
from hornbeam._auto.task import Task
from hornbeam._auto.trial import Trial
from hornbeam._auto.validation import Validation
from hornbeam._data.arrays import Floats
from hornbeam._estimation.blend import Part
from hornbeam.booster import Booster
from hornbeam.dmatrix import DMatrix
from hornbeam.training import train

# The recipes' learning rates suit about the first number of rounds. Trials stop at the second.
_USUAL_ROUNDS, _MOST_ROUNDS = 400, 1000
_HIGHEST_ETA = 0.5
_BLEND_STEPS = 6
# Past this many rows, the models that were validated are the ones kept.
_MOST_ROWS_TO_REFIT = 100_000
# A refit has more rows, which bear more rounds. Its steps are also up to so many times smaller.
_MORE_ROUNDS, _MOST_SLOWING = 1.2, 2


@dataclass
class Search:
    """The trials on one matrix."""

    whole: DMatrix
    validation: Validation
    task: Task
    _least_loss: float = math.inf

    def try_recipe(
        self, name: str, params: Params, starts: Sequence[Booster] | None = None
    ) -> Trial:
        """Train on the folds, from each one's model in ``starts`` if there are any."""
        if self.task.rounds is None:
            trial = Trial(params, self.validation, self.task, starts)
            trial.run(self._most_rounds(), self._least_loss)
        else:
            trial = self._try_for(self.task.rounds, params)
        self._least_loss = min(self._least_loss, trial.loss)
        self.log(f"{name} trees, {trial.rounds} rounds", trial.margins)
        return trial

    def shares(self, margins: Mapping[str, Floats]) -> tuple[dict[str, float], Floats]:
        """Return the members' shares, largest first and without those of 0, and their margins.

        Members are picked greedily, with repeats (Caruana et al., 2004), which overfits less than
        fitting the shares freely.
        """
        loss, total, picks = self.validation.loss, np.zeros_like(self.validation.origin), []
        for count in range(1, _BLEND_STEPS + 1):
            losses = {name: loss((total + own) / count) for name, own in margins.items()}
            picks.append(min(losses, key=losses.__getitem__))
            total += margins[picks[-1]]
        shares = {name: count / _BLEND_STEPS for name, count in Counter(picks).most_common()}
        return shares, total / _BLEND_STEPS

    def finish(
        self, trial: Trial, share: float, start: Booster | None
    ) -> tuple[list[Part], Params]:
        """Return a member's models and their parameters. It goes on from ``start``."""
        before = start.num_boosted_rounds() if start else 0
        if self.whole.num_row() > _MOST_ROWS_TO_REFIT:
            boosters, params, rounds = trial.boosters, trial.params, trial.rounds
        else:
            params, rounds = self.for_all_rows(trial, share)
            boosters = [train(params, self.whole, rounds, obj=self.task.objective, xgb_model=start)]
        return [Part(each, before + rounds, share / len(boosters)) for each in boosters], params

    def for_all_rows(self, trial: Trial, share: float) -> tuple[Params, int]:
        """Return the parameters and rounds with which to train a trial's recipe again."""
        if self.task.rounds is not None:
            return trial.params, trial.rounds
        most = self.task.most_rounds or math.inf
        rounds = min(_MORE_ROUNDS * trial.rounds, most)
        if not self._may_set_eta():
            return trial.params, round(rounds)
        # Rounds cost more with more rows, and are worth less to a member with a small share.
        cheapness = math.sqrt(min(10_000 / self.whole.num_row(), 1))
        affordable = min(1.5 * self._most_rounds() * share * cheapness, most)
        slowing = min(max(affordable / rounds, 1), _MOST_SLOWING)
        return _with_eta(trial.params, trial.params["eta"] / slowing), round(rounds * slowing)

    def log(self, what: str, margins: Floats) -> None:
        """Tell the task of something that was tried, and its score."""
        score = self.validation.score(margins)
        self.task.log(f"Tried {what}: {self.validation.metric} {score:.5g}")

    def _try_for(self, rounds: int, params: Params) -> Trial:
        """Train for the user's rounds, at a learning rate that would stop at about that number."""
        if self._may_set_eta():
            params = _with_eta(params, min(params["eta"] * _USUAL_ROUNDS / rounds, _HIGHEST_ETA))
            trial = Trial(params, self.validation, self.task)
            trial.run(rounds, self._least_loss)
            if trial.rounds == rounds:
                return trial
            params = _with_eta(params, params["eta"] * trial.rounds / rounds)
        trial = Trial(params, self.validation, self.task)
        trial.run_exactly(rounds)
        return trial

    def _most_rounds(self) -> int:
        # A small learning rate needs more.
        by_eta = _MOST_ROUNDS * min(max(0.1 / (self.validation.probe._settings["eta"] or 1), 1), 10)
        return self.task.most_rounds or round(by_eta)

    def _may_set_eta(self) -> bool:
        return (
            "eta" not in self.task.params and "eta" not in self.validation.probe._settings._implied
        )


def _with_eta(params: Params, eta: float) -> Params:
    return params | {"eta": float(f"{eta:.3g}")}
