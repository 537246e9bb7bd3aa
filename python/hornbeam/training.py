"""The loop of boosting rounds."""

from collections.abc import Callable, Sequence
from typing import Any

from hornbeam._custom import Metric, Objective
from hornbeam._model import BEST
from hornbeam._model_file import ModelSource
from hornbeam._params import ParamsLike, check_count
from hornbeam._progress import Progress
from hornbeam.booster import Booster, Evals
from hornbeam.callback import (
    CallbackContainer,
    EarlyStopping,
    EvalsLog,
    EvaluationMonitor,
    TrainingCallback,
)
from hornbeam.dmatrix import DMatrix


def train(
    params: ParamsLike,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    evals: Evals | None = None,
    obj: Objective | None = None,
    *,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    evals_result: EvalsLog | None = None,
    verbose_eval: bool | int | None = True,
    xgb_model: ModelSource | Booster | None = None,
    callbacks: Sequence[TrainingCallback] | None = None,
    custom_metric: Metric | None = None,
) -> Booster:
    """Train a model. On a terminal, a run of more than a second shows a progress bar.

    Parameters
    ----------
    params : dict or list of (name, value) pairs
    dtrain : DMatrix
    num_boost_round : int, default 10
    evals : list of (DMatrix, str) pairs, optional
        Named sets to score after each round.
    obj : callable, optional
        ``obj(margins, dtrain)`` returns the gradient and hessian of your own loss, each shaped as
        the margins. It applies any weights itself. A negative hessian counts as 0.
    maximize, early_stopping_rounds : optional
        Stop once the last metric of the last set has not improved for so many rounds, as
        `callback.EarlyStopping` describes.
    evals_result : dict, optional
        Emptied, then filled so that ``evals_result[name][metric]`` lists each round's score.
    verbose_eval : bool or int, default True
        Print the scores after each round, or after every so many and the last.
    xgb_model : path, bytes or Booster, optional
        A model to continue from, with all its rounds. A Booster is left unchanged.
    callbacks : list of TrainingCallback, optional
    custom_metric : callable, optional
        ``custom_metric(predictions, matrix)`` returns a (name, value) pair or a list of them.
        Beside ``obj`` it is given margins.
    """
    evals = list(evals or [])
    booster = Booster(params, model_file=xgb_model)
    begin(booster, dtrain, evals, obj is not None)
    watchers = with_watchers(callbacks, verbose_eval, False, early_stopping_rounds, maximize)
    container = CallbackContainer(watchers, custom_metric, output_margin=obj is not None)
    if evals_result is not None:
        evals_result.clear()
        container.history = evals_result
    trained: Booster = run_rounds(
        booster,
        container,
        num_boost_round,
        evals,
        lambda model, epoch: model.update(dtrain, epoch, obj),
    )
    return trained.reset()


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
) -> list[TrainingCallback]:
    """Return the user's callbacks, then those that the other arguments stand for."""
    watchers = list(callbacks or [])
    if verbose_eval:
        period = 1 if verbose_eval is True else check_count("verbose_eval", verbose_eval)
        watchers.append(EvaluationMonitor(period=period, show_stdv=show_stdv))
    if early_stopping_rounds:
        watchers.append(EarlyStopping(rounds=early_stopping_rounds, maximize=maximize))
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
