"""The loop of boosting rounds."""

from hornbeam._model_file import ModelSource
from hornbeam._params import ParamsLike, check_count
from hornbeam._progress import Progress
from hornbeam.booster import Booster, Evals, format_scores
from hornbeam.dmatrix import DMatrix


def train(
    params: ParamsLike,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    evals: Evals | None = None,
    *,
    evals_result: dict[str, dict[str, list[float]]] | None = None,
    verbose_eval: bool | int | None = True,
    xgb_model: ModelSource | Booster | None = None,
) -> Booster:
    """Train a model. On a terminal, a run of more than a second shows a progress bar.

    Parameters
    ----------
    params : dict or list of (name, value) pairs
    dtrain : DMatrix
    num_boost_round : int, default 10
    evals : list of (DMatrix, str) pairs, optional
        Named sets to score after each round.
    evals_result : dict, optional
        Emptied, then filled so that ``evals_result[name][metric]`` lists each round's score.
    verbose_eval : bool or int, default True
        Print the scores after each round, or after every so many and the last.
    xgb_model : path, bytes or Booster, optional
        A model to continue from. A Booster is left unchanged.
    """
    rounds = check_count("num_boost_round", num_boost_round)
    every = 1 if verbose_eval is True else check_count("verbose_eval", verbose_eval or 0)
    evals = list(evals or [])
    booster = Booster(params, model_file=xgb_model)
    booster._start(dtrain)
    # A fault in an evaluation set shows now, not after the first round.
    booster._evaluate(evals)
    history = {} if evals_result is None else evals_result
    history.clear()

    with Progress(rounds, wanted=booster._settings["verbosity"] > 0) as progress:
        for iteration in range(rounds):
            booster.update(dtrain, iteration)
            scores = booster._evaluate(evals)
            for name, metrics in scores.items():
                for metric, value in metrics.items():
                    history.setdefault(name, {}).setdefault(metric, []).append(value)
            if scores and every and (iteration % every == 0 or iteration == rounds - 1):
                progress.print(format_scores(iteration, scores, _number_format(scores)))
            progress.advance()
    booster._tracked.clear()
    return booster


def _number_format(scores: dict[str, dict[str, float]]) -> str:
    """Return five decimals, unless they would show a score as zero or as a wall of digits."""
    values = [abs(value) for metrics in scores.values() for value in metrics.values()]
    return ".5g" if any(0 < value < 1e-5 or value > 1e15 for value in values) else ".5f"
