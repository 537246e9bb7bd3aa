"""The client's side of a job: starts the workers' tasks, collects their rounds, survives a loss."""

import contextlib
import pickle
import time
import uuid
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from distributed import wait

from hornbeam.booster import Booster
from hornbeam.dask._mailbox import WorkerLostError, close_mailbox, exchange, open_mailbox
from hornbeam.dask._matrix import DaskDMatrix
from hornbeam.dask._member import Assignment, Round, Work, serve
from hornbeam.dask._shard import Placement

T = TypeVar("T")

# A job that loses workers this often without finishing a round is given up.
_MOST_ATTEMPTS = 4


class Job:
    """Trains on the workers that hold some matrices. The caller keeps the model, and closes it."""

    def __init__(self, client: Any, matrices: list[DaskDMatrix], work: Work) -> None:
        self._client, self._matrices, self._work = client, matrices, work
        self._name = ""
        self._tasks: dict[str, Any] = {}  # By address, in order of rank.
        self._replies = deque[bytes]()
        # The parameters and rounds that the workers' model will have once the replies are in.
        self._params: dict[str, Any] = {}
        self._rounds_due = 0

    def begin(self, booster: Booster) -> Booster:
        """Return the booster as the data makes it ready to train."""
        return self._surviving(lambda: self._launch(booster))

    def next_round(self, booster: Booster, rounds_sure: int) -> Round:
        """Return the booster's next round. Its parameters will hold for so many rounds."""

        def attempt() -> Round:
            if not self._tasks:
                self._launch(booster)
            command = None
            if self._rounds_due == 0:
                given = booster._settings.given
                changed = {k: v for k, v in given.items() if v != self._params.get(k)}
                command, self._params, self._rounds_due = (changed, rounds_sure), given, rounds_sure
            done: Round = self._ask(command)
            self._rounds_due -= 1
            return done

        return self._surviving(attempt)

    def close(self) -> None:
        """End the workers' tasks."""
        tasks, self._tasks = self._tasks, {}
        self._replies.clear()
        if alive := list(tasks.keys() & self._client.nthreads().keys()):
            with contextlib.suppress(WorkerLostError, TimeoutError):
                self._run(alive, close_mailbox)
                wait([tasks[address] for address in alive], timeout=1)
        self._client.cancel([task for task in tasks.values() if not task.done()])

    def _surviving(self, attempt: Callable[[], T]) -> T:
        for failures in range(1, _MOST_ATTEMPTS):
            try:
                return attempt()
            except WorkerLostError:
                self.close()
                # Gives the scheduler time to notice.
                time.sleep(failures**2 / 2)
        return attempt()

    def _launch(self, booster: Booster) -> Booster:
        holders = [matrix._locate() for matrix in self._matrices]
        addresses = sorted({address for some in holders for address in some})
        ranks = {address: rank for rank, address in enumerate(addresses)}
        placements = [
            Placement(
                [part.key for part in matrix._parts], [ranks[a] for a in some], matrix._reading
            )
            for matrix, some in zip(self._matrices, holders, strict=True)
        ]
        self._name = f"hornbeam-{uuid.uuid4().hex}"
        self._run(addresses, open_mailbox, addresses)
        assignment = Assignment(self._name, self._work, placements)
        for rank, address in enumerate(addresses):
            self._tasks[address] = self._client.submit(
                serve, assignment, key=f"{self._name}-{rank}", workers=[address], priority=1
            )
        ready: Booster = self._ask(booster)
        self._params, self._rounds_due = ready._settings.given, 0
        return ready

    def _ask(self, command: Any) -> Any:
        """Send a command, unless it is None, and return the next reply."""
        content, first = None if command is None else pickle.dumps(command), next(iter(self._tasks))
        while content or not self._replies:
            self._replies.extend(self._run([first], exchange, content)[first])
            content = None
            if not self._replies:
                self._check_workers()
        return pickle.loads(self._replies.popleft())

    def _run(self, addresses: list[str], function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._client.run(function, self._name, *arguments, workers=addresses)
        except OSError as error:
            raise WorkerLostError(f"A worker cannot be reached: {error}") from error

    def _check_workers(self) -> None:
        """Raise a task's own error, or else WorkerLostError if one cannot go on."""
        alive = self._client.nthreads()
        for address, task in self._tasks.items():
            if address not in alive:
                raise WorkerLostError(f"The worker {address} has gone.")
            if task.done():
                task.result()
                raise WorkerLostError(f"The worker {address} has stopped its task.")
