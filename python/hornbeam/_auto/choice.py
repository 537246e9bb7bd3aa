"""Tries the recipes on held-out rows, and blends those that help."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam import _native
from hornbeam._arrays import Floats
from hornbeam._auto import linear
from hornbeam._auto.recipes import Params, recipes_for
from hornbeam._auto.task import Task
from hornbeam._auto.trial import Map, Trial
from hornbeam._auto.validation import Fold, Validation, deal, default_fraction
from hornbeam._blend import Part, blend
from hornbeam._dart import drops_trees
from hornbeam._intervals import Errors
from hornbeam._params import check_number
from hornbeam._progress import Progress
from hornbeam._settings import Settings
from hornbeam.booster import Booster
from hornbeam.dmatrix import DMatrix
from hornbeam.quantile_dmatrix import QuantileDMatrix
from hornbeam.training import train

_ROUNDS_UNVALIDATED = 100
_MOST_ROUNDS = 1000
# Past this many rows, the models that were validated are the ones kept.
_MOST_ROWS_TO_REFIT = 100_000
_BLEND_STEPS = 6
_SLOWING = 4
_MORE_ROUNDS = 1.2
_SCALES = (1.0, 1.05, 0.95, 1.1, 0.9, 1.15, 1.2, 1.25, 1.3)


@dataclass
class Choice:
    """What was chosen.

    Attributes
    ----------
    params, rounds
        For one call of `train`.
    booster : Booster, optional
        The finished model, unless that call is still to make it.
    report : dict
        ``members`` lists each part's ``name``, ``share``, ``rounds`` and ``params``.
        ``params`` repeats the first that has any. ``validation`` has the ``metric``, its ``score``
        and that of a ``constant``, with the ``folds`` and ``rows`` held out. ``errors`` is as
        `Errors` keeps them.
    """

    params: Params
    rounds: int
    booster: Booster | None
    report: dict[str, Any]


def choose(dtrain: DMatrix, task: Task) -> Choice:
    """Choose whatever the task leaves open."""
    probe = Booster(task.params, model_file=task.start)
    probe._start(dtrain, task.objective is not None)
    settings = probe._settings
    recipes = recipes_for(dtrain, task, settings)
    needs_values = settings["tree_method"] == "exact" or task.start is not None
    whole = dtrain if needs_values else QuantileDMatrix._sharing_bins(dtrain, settings)
    folds = _folds(whole, task, settings)
    if not folds:
        name, params = next(iter(recipes.items()))
        rounds = _ROUNDS_UNVALIDATED if task.most_rounds is None else task.most_rounds
        rounds = rounds if task.rounds is None else task.rounds
        return Choice(params, rounds, None, _outline([_member(name, 1, rounds, params)], params))
    search = _Search(whole, Validation(folds, task, probe), task, probe)
    trials = search.try_recipes(recipes)
    is_fixed = task.rounds or task.most_rounds or task.validation_set or task.start is not None
    if task.one_run or is_fixed or drops_trees(settings):
        return search.best_alone(trials)
    return search.best_blend(trials)


def _folds(whole: DMatrix, task: Task, settings: Settings) -> list[Fold]:
    given = task.validation_fraction
    fraction = default_fraction(whole.num_row()) if given is None else given
    fraction = check_number("validation_fraction", fraction, "[0, 1)", whole=False)
    if 0 in (task.rounds, task.most_rounds):
        return []
    if task.validation_set is not None:
        return [Fold(whole, task.validation_set)]
    held = deal(whole, settings["objective"], fraction, settings["seed"]) if fraction else []
    return [Fold.holding_out(whole, rows) for rows in held]


@dataclass
class _Search:
    whole: DMatrix
    validation: Validation
    task: Task
    probe: Booster

    def try_recipes(self, recipes: Mapping[str, Params]) -> dict[str, Trial]:
        trials: dict[str, Trial] = {}
        for name, params in recipes.items():
            rival = min((trial.loss for trial in trials.values()), default=math.inf)
            trials[name] = trial = self._try(params, self.task.rounds, rival)
            self._log(f"{name} trees, {trial.rounds} rounds", trial.origin + trial.gain)
        return trials

    def best_alone(self, trials: Mapping[str, Trial]) -> Choice:
        name, trial = min(trials.items(), key=lambda item: item[1].loss)
        params, rounds = trial.params, trial.rounds
        if self.task.rounds is None:
            params, rounds = self._for_all_rows(trial, share=1)
        report = _outline([_member(name, 1, rounds, params)], params)
        report |= self._findings(trial.origin, trial.gain)
        return Choice(params, rounds, None, report)

    def best_blend(self, trials: Mapping[str, Trial]) -> Choice:
        lead = min(trials.values(), key=lambda trial: trial.loss)
        gains = {name: trial.gain for name, trial in trials.items()}
        if linear.suits(self.whole, self.task, self.probe):
            line = linear.LinearTrial(self.whole, self.validation, self.probe, lead.origin)
            self._log("a linear model", lead.origin + line.gain)
            gains["linear"] = line.gain
        shares = self._shares(lead.origin, gains)
        parts, members = [], []
        for name, share in shares.items():
            own, params = (
                self._finish(trials[name], share)
                if name in trials
                else ([Part(line.as_trees(), self.whole.num_col(), share)], {})
            )
            parts += own
            members.append(_member(name, share, sum(part.rounds for part in own), params))
        booster = blend(parts)
        params = next((member["params"] for member in members if member["params"]), lead.params)
        booster._settings = Settings(self.probe._settings.given | params)
        gain = np.sum([share * gains[name] for name, share in shares.items()], axis=0)
        report = _outline(members, params) | self._findings(lead.origin, gain)
        return Choice(params, booster.num_boosted_rounds(), booster, report)

    def _try(self, params: Params, rounds: int | None, rival: float) -> Trial:
        """Find the rounds for a learning rate, or if they are given, the rate for the rounds."""
        with self._workers() as (each, threads), self._progress() as progress:
            if rounds is None:
                trial = Trial(params, self.validation, self.task, threads)
                trial.run(self._most_rounds, rival, each, progress)
                return trial
            if self._may_set_eta():
                params = params | {"eta": min(params["eta"] * 400 / rounds, 0.5)}
                trial = Trial(params, self.validation, self.task, threads)
                trial.run(rounds, rival, each, progress)
                if trial.rounds == rounds:
                    return trial
                params = params | {"eta": _rounded(params["eta"] * trial.rounds / rounds)}
            trial = Trial(params, self.validation, self.task, threads)
            trial.run_exactly(rounds, each, progress)
            return trial

    def _shares(self, origin: Floats, gains: Mapping[str, Floats]) -> dict[str, float]:
        """Return the multiple of each gain to add, largest first, leaving out those of 0.

        Members are picked greedily, with repeats (Caruana et al., 2004), which overfits less than
        fitting the shares freely. Stopping early leaves margins too small, so the sum is rescaled.
        """
        loss, total, picks = self.validation.loss, np.zeros_like(origin), list[str]()
        for count in range(1, _BLEND_STEPS + 1):
            losses = {name: loss(origin + (total + gain) / count) for name, gain in gains.items()}
            picks.append(min(losses, key=losses.__getitem__))
            total += gains[picks[-1]]
        scales = _SCALES if self._may_set_eta() else (1.0,)
        scale = min(scales, key=lambda scale: loss(origin + scale * total / _BLEND_STEPS))
        counts = Counter(picks).most_common()
        return {name: scale * count / _BLEND_STEPS for name, count in counts}

    def _finish(self, trial: Trial, share: float) -> tuple[list[Part], Params]:
        """Return a member's models and their parameters."""
        if self.whole.num_row() > _MOST_ROWS_TO_REFIT:
            each = share / len(trial.boosters)
            return [Part(booster, trial.rounds, each) for booster in trial.boosters], trial.params
        params, rounds = self._for_all_rows(trial, share)
        booster = train(params, self.whole, rounds, obj=self.task.objective)
        return [Part(booster, rounds, share)], params

    def _for_all_rows(self, trial: Trial, share: float) -> tuple[Params, int]:
        """Return parameters and rounds. More rows bear more rounds, and smaller steps do better."""
        rounds = min(_MORE_ROUNDS * trial.rounds, self.task.most_rounds or math.inf)
        if not self._may_set_eta():
            return trial.params, round(rounds)
        # Rounds cost more with more rows, and are worth less to a member with a small share.
        affordable = (
            self._most_rounds * min(1.5 * share, 1.5) * min(1e4 / self.whole.num_row(), 1) ** 0.5
        )
        slowing = max(min(_SLOWING, min(affordable, self.task.most_rounds or math.inf) / rounds), 1)
        eta = _rounded(trial.params["eta"] / slowing)
        return trial.params | {"eta": eta}, round(rounds * slowing)

    @property
    def _most_rounds(self) -> int:
        # A small learning rate needs more.
        by_eta = _MOST_ROUNDS * min(max(0.1 / (self.probe._settings["eta"] or 1), 1), 10)
        return self.task.most_rounds or round(by_eta)

    def _may_set_eta(self) -> bool:
        return "eta" not in self.task.params and "eta" not in self.probe._settings._implied

    def _findings(self, origin: Floats, gain: Floats) -> dict[str, Any]:
        validation, margins = self.validation, origin + gain
        scores = {"score": validation.score(margins), "constant": validation.score(origin)}
        held = {"folds": len(validation.folds), "rows": margins.shape[1]}
        report: dict[str, Any] = {"validation": {"metric": validation.metric} | scores | held}
        # A model that is continued may have seen these rows.
        if self.task.start is None and Errors.suit(self.probe):
            errors = Errors.measure(
                validation.labelled, validation.predictions(margins), extra_ranks=2
            )
            report["errors"] = errors.as_json()
        return report

    def _log(self, what: str, margins: Floats) -> None:
        score = self.validation.score(margins)
        self.task.log(f"Tried {what}: {self.validation.metric} {score:.5g}")

    def _progress(self) -> Progress:
        return Progress(None, wanted=self.probe._settings["verbosity"] > 0)

    @contextmanager
    def _workers(self) -> Iterator[tuple[Map, int]]:
        """Yield a map over folds, and the threads of each. Small folds cannot use several."""
        threads = self.probe._threads()
        # The user's function may not be safe in threads, and pages must stay within their limit.
        is_paged = isinstance(getattr(self.whole, "_bins", None), _native.PagedMatrix)
        workers = 1 if self.task.objective or is_paged else min(threads, len(self.validation.folds))
        with ThreadPoolExecutor(workers) as pool:
            yield pool.map if workers > 1 else map, threads // workers


def _member(name: str, share: float, rounds: int, params: Params) -> dict[str, Any]:
    return {"name": name, "share": share, "rounds": rounds, "params": _of_the_model(params)}


def _outline(members: list[dict[str, Any]], params: Params) -> dict[str, Any]:
    return {"members": members, "params": _of_the_model(params)}


def _of_the_model(params: Params) -> Params:
    return {name: value for name, value in params.items() if name not in ("nthread", "verbosity")}


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
