"""The loop of boosting rounds."""

from collections.abc import Callable, Sequence
from typing import Any

from hornbeam._base.params import check_count
from hornbeam._base.progress import Progress
from hornbeam._booster.custom import Metric
from hornbeam._model.model import BEST
from hornbeam.booster import Booster, Evals
from hornbeam.callback import (
    CallbackContainer,
    EarlyStopping,
    EvaluationMonitor,
    TrainingCallback,
)
from hornbeam.dmatrix import DMatrix


def begin(booster: Booster, dtrain: DMatrix, evals: Evals, is_custom: bool) -> None:
    """Prepare a booster for a run."""
    booster._start(dtrain, is_custom)
    if not booster._run():
        booster.set_attr(**dict.fromkeys(BEST))
    # A fault in an evaluation set shows now, not after the first round.
    booster._evaluate(evals)


def with_watchers(
    callbacks: Sequence[TrainingCallback] | None,
    verbose_eval: bool | int | None,
    show_stdv: bool,
    early_stopping_rounds: int | None,
    maximize: bool | None,
    metric: Metric | None = None,
) -> list[TrainingCallback]:
    """Return the user's callbacks, then those that the other arguments stand for."""
    watchers = list(callbacks or [])
    if verbose_eval:
        period = 1 if verbose_eval is True else check_count("verbose_eval", verbose_eval)
        watchers.append(EvaluationMonitor(period=period, show_stdv=show_stdv))
    if early_stopping_rounds:
        watchers.append(EarlyStopping(rounds=early_stopping_rounds))
    for watcher in watchers:
        if isinstance(watcher, EarlyStopping):
            watcher._directions = {None: maximize, **getattr(metric, "directions", {})}
    return watchers


def run_rounds(
    model: Any,
    container: CallbackContainer,
    rounds: int,
    evals: Evals,
    update: Callable[[Any, int], None],
) -> Any:
    """Train a Booster, or a stand-in for several. Return what the callbacks make of it."""
    rounds = check_count("num_boost_round", rounds)
    model = container.before_training(model)
    done = model.num_boosted_rounds()
    first = done - min(model._run().setdefault("start", done), done)
    try:
        with Progress(rounds, wanted=model._settings["verbosity"] > 0) as progress:
            for epoch in range(first, first + rounds):
                if container.before_iteration(model, epoch, None, evals):
                    break
                update(model, epoch)
                if container.after_iteration(model, epoch, None, evals):
                    break
                progress.advance()
        model = container.after_training(model)
    finally:
        model._run().clear()
    return model
