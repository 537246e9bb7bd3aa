"""The task that each worker runs for the length of a job."""

import contextlib
from dataclasses import dataclass
from typing import Any, NamedTuple

from distributed import get_worker, secede

from hornbeam._booster.custom import Metric, Objective
from hornbeam._rounds import begin
from hornbeam.booster import Booster, Scores
from hornbeam.config import config_context
from hornbeam.dask._collectives import broadcast
from hornbeam.dask._mailbox import CLIENT, CancelledError, Mailbox
from hornbeam.dask._shard import Placement, Shard


@dataclass(frozen=True)
class Work:
    """What to train on: the first matrix. ``evals`` has the place of each set's matrix, by name."""

    evals: dict[str, int]
    objective: Objective | None
    metric: Metric | None


@dataclass(frozen=True)
class Assignment:
    """A job, and where its matrices now lie."""

    job: str
    work: Work
    matrices: list[Placement]


class Round(NamedTuple):
    """A finished round. With DART, ``weights`` has every tree's so far."""

    trees: list[Any]
    weights: list[float] | None
    scores: Scores


def serve(assignment: Assignment) -> None:
    """Obey the client's commands until it ends the job. The worker of rank 0 replies.

    The first command is a booster, and the reply is that booster ready to train. Each later one is
    some parameters and a number of rounds, and the replies are the rounds.
    """
    # The task mostly waits for others, which must not wait for its slot.
    secede()
    with (
        contextlib.suppress(CancelledError),
        contextlib.closing(Mailbox.of(assignment.job)) as box,
        config_context(nthread=get_worker().state.nthreads),
    ):
        member = _Member(box, assignment)
        while True:
            member.train(*_next_command(box))


def _next_command(box: Mailbox) -> Any:
    return broadcast(box, box.receive(CLIENT) if box.rank == 0 else None)


class _Member:
    def __init__(self, box: Mailbox, assignment: Assignment) -> None:
        self._box, self._work = box, assignment.work
        self._booster: Booster = _next_command(box)
        nthread = self._booster._settings["nthread"]
        shards = [Shard(box, placement, nthread) for placement in assignment.matrices]
        self._dtrain = shards[0]
        self._evals = [(shards[place], name) for name, place in self._work.evals.items()]
        begin(self._booster, self._dtrain, self._evals, self._work.objective is not None)
        if box.rank == 0:
            box.reply(self._booster, is_last=True)

    def train(self, params: dict[str, Any], rounds: int) -> None:
        booster, objective = self._booster, self._work.objective
        booster.set_param(params)
        if objective and self._dtrain.num_row() == 0:
            objective = _without_rows
        for number in range(rounds):
            self._box.check()
            forest = booster._trained().forest
            first = forest.round_starts[-1]
            booster.update(self._dtrain, number, objective)
            done = Round(forest.trees(first), booster._dart_weights(), self._scores())
            if self._box.rank == 0:
                self._box.reply(done, is_last=number + 1 == rounds)

    def _scores(self) -> Scores:
        scores, metric = self._booster._evaluate(self._evals), self._work.metric
        for shard, name in self._evals if metric else ():
            assert metric is not None
            predicted = self._booster.predict(shard, self._work.objective is not None)
            scores[name] |= shard.call_metric(metric, predicted)
        return scores


def _without_rows(margins: Any, matrix: Any) -> tuple[Any, Any]:
    return margins, margins
