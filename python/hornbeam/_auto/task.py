"""What the user has fixed, around which the rest is chosen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hornbeam._booster.custom import Metric, Objective
from hornbeam.booster import Booster
from hornbeam.dmatrix import DMatrix


@dataclass(frozen=True)
class Task:
    """The user's part of a training run.

    Attributes
    ----------
    params : dict
        Checked parameters, by canonical name.
    rounds, validation_fraction : optional
        None leaves them to be chosen.
    most_rounds, patience : int, optional
        For choosing the rounds: a bound, and how many to wait for a better score.
    validation_set : DMatrix, optional
        Rows to validate on, in place of any held out.
    objective, metric, maximize, start
        As `train`'s ``obj``, ``custom_metric``, ``maximize`` and ``xgb_model``.
    one_run : bool
        Whether the model must come from one call of `train`, as callbacks need.
    log : callable
        Is told of each step, in a line of text.
    """

    params: dict[str, Any]
    rounds: int | None = None
    most_rounds: int | None = None
    patience: int | None = None
    validation_fraction: float | None = None
    validation_set: DMatrix | None = None
    objective: Objective | None = None
    metric: Metric | None = None
    maximize: bool | None = None
    start: Booster | None = None
    one_run: bool = False
    log: Callable[[str], None] = lambda line: None
