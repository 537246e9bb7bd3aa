"""Training on one-thread Dask workers: beside one process with as many threads, and XGBoost."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import hornbeam
import report
from inputs import Data, higgs_like
from libraries import Params

_PARTITIONS = 8
_COLUMNS = ("Workers", "One process", "`xgboost.dask`")


@dataclass
class Case:
    """A shape, and how to train on it."""

    name: str
    rows: int
    features: int
    rounds: int = 100
    params: Params = field(default_factory=dict)

    def all_params(self) -> Params:
        """Return the parameters that every library is given."""
        return {"objective": "binary:logistic", "eta": 0.1} | self.params


def speed_cases(files: list[Path]) -> Iterator[Case]:
    """Yield tall, deep and wide jobs."""
    yield Case("2M x 28", 2_000_000, 28)
    yield Case("8M x 28", 8_000_000, 28, 50)
    yield Case("2M x 28, depth 8", 2_000_000, 28, 50, {"max_depth": 8})
    yield Case("2M x 28, approx", 2_000_000, 28, 20, {"tree_method": "approx"})
    yield Case("400k x 200", 400_000, 200, 50)


@contextmanager
def _cluster_with(data: Data, workers: int) -> Iterator[tuple[Any, Any, Any]]:
    """Yield a client, and the features and labels as arrays that its workers hold evenly."""
    import dask.array as da
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        addresses, size = list(client.nthreads()), len(data.y) // _PARTITIONS
        arrays = []
        for name, values in (("X", data.X), ("y", data.y)):
            graph = {
                (name, k, *(0,) * (values.ndim - 1)): client.scatter(
                    values[k * size :][:size], [addresses[k % workers]], hash=False
                )
                for k in range(_PARTITIONS)
            }
            chunks = ((size,) * _PARTITIONS, *zip(values.shape[1:]))
            arrays.append(da.Array(graph, name, chunks, meta=values[:0]))
        yield client, *arrays


def _timed(train: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    booster = train()
    return time.perf_counter() - start, booster


def race(case: Case, threads: int) -> dict[str, float]:
    """Return the seconds from arrays to a model in each way, and the loss gap to one process."""
    import xgboost.dask
    from xgboost.collective import Config

    train, test = higgs_like(case.rows, case.features)
    params, kind = (
        case.all_params(),
        "DMatrix" if "tree_method" in case.params else "QuantileDMatrix",
    )

    def alone() -> Any:
        matrix = getattr(hornbeam, kind)(train.X, train.y, nthread=threads)
        return hornbeam.train(params | {"nthread": threads}, matrix, case.rounds)

    with _cluster_with(train, threads) as (client, X, y):

        def shared(library: Any, rounds: int = case.rounds) -> Any:
            matrix, config = (
                getattr(library, f"Dask{kind}")(client, X, y),
                Config(tracker_host_ip="127.0.0.1"),
            )
            return library.train(client, params, matrix, rounds, coll_cfg=config)["booster"]

        # The workers first load each library.
        shared(hornbeam.dask, 1)
        client.run(lambda: __import__("xgboost.dask") and None)
        runs = [(_timed(alone), _timed(lambda: shared(hornbeam.dask))) for _ in range(3)]
        theirs, _ = _timed(lambda: shared(xgboost.dask))
    losses = [test.loss(booster.inplace_predict(test.X)) for _, booster in runs[0]]
    best = [min(seconds for seconds, _ in way) for way in zip(*runs, strict=True)]
    return {
        "plain": best[0],
        "way": best[1],
        "xgboost": theirs,
        "gap": losses[1] / losses[0] - 1,
    }


@dataclass
class Team:
    """A number of workers."""

    name: str
    workers: int


def traffic_cases(files: list[Path]) -> Iterator[Team]:
    """Yield each power of two that has a partition for every worker."""
    return (Team(f"{workers} workers", workers) for workers in (2, 4, 8))


def _count_sent() -> list[int]:
    """Return the sizes of the arrays that this process has sent since the last call."""
    from hornbeam.dask._mailbox import Mailbox

    send = vars(Mailbox).get("plain_send", Mailbox.send)
    before, Mailbox.sizes, Mailbox.plain_send = getattr(Mailbox, "sizes", []), [], send

    def counting(box: Any, rank: int, message: Any) -> None:
        Mailbox.sizes.append(getattr(message, "nbytes", 0))
        send(box, rank, message)

    Mailbox.send = counting
    return before


def measure_traffic(team: Team, threads: int) -> list[float]:
    """Return the messages and bytes that the busiest worker sends for each tree."""
    case = Case(team.name, 1_000_000, 28)
    with _cluster_with(higgs_like(case.rows, case.features)[0], team.workers) as (client, X, y):
        matrix, totals = hornbeam.dask.DaskDMatrix(client, X, y), []
        client.run(_count_sent)
        for rounds in (1, 21):
            hornbeam.dask.train(client, case.all_params(), matrix, rounds)
            totals.append(
                max((len(sizes), sum(sizes)) for sizes in client.run(_count_sent).values())
            )
    return [(more - fewer) / 20 for fewer, more in zip(*totals, strict=True)]


def traffic_table(results: report.Results) -> str:
    """Return the counts."""
    rows = [[name, f"{count:.0f}", f"{size / 1e6:.2f}"] for name, (count, size) in results.items()]
    return report.table(["Cluster", "Round trips", "MB that each sends"], rows)


SECTIONS = {
    "workers": (speed_cases, race, partial(report.overhead_table, _COLUMNS)),
    "traffic": (traffic_cases, measure_traffic, traffic_table),
}
