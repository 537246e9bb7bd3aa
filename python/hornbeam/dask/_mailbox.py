"""Carries a job's messages over Dask's own connections: between workers, and to the client.

A worker has a mailbox for each job. Its event loop fills the box, and the job's task empties it.
"""

import asyncio
import contextlib
import itertools
import pickle
import threading
from collections import defaultdict
from typing import Any

import numpy as np
from distributed import get_worker
from distributed.protocol import to_serialize

# The sender of commands. Workers have ranks from 0.
CLIENT = -1
# The longest that anyone waits before looking whether the job has failed or been cancelled.
_WATCH_SECONDS = 0.2

# By worker and job, since one process may have several workers.
_BOXES: dict[tuple[str, str], "Mailbox"] = {}


class WorkerLostError(OSError):
    """A worker has gone, or a partition, or a message. The job may be started again."""


class CancelledError(Exception):
    """The client has no more use for the job."""


class Mailbox:
    """One worker's messages for one job. Those from one sender are received in order."""

    def __init__(self, worker: Any, job: str, addresses: list[str]) -> None:
        self.rank, self.size = addresses.index(worker.address), len(addresses)
        self._worker, self._job, self._addresses = worker, job, addresses
        self._changed = threading.Condition()
        self._arrived: dict[tuple[int, int], Any] = {}
        self._sent, self._received = (
            defaultdict[int, "itertools.count[int]"](itertools.count) for _ in range(2)
        )
        self._failure: Exception | None = None
        self._replies: list[bytes] = []
        self._is_done = asyncio.Event()

    @staticmethod
    def of(job: str) -> "Mailbox":
        """Return the box of the worker that is running the calling task."""
        if box := _BOXES.get((get_worker().address, job)):
            return box
        raise CancelledError

    def close(self) -> None:
        """Drop any later messages, and end the job's task at its next check."""
        _BOXES.pop((self._worker.address, self._job), None)
        self._fail(CancelledError())

    def send(self, rank: int, message: Any) -> None:
        """Send a copy of an object, without waiting."""
        content = to_serialize(message.copy()) if _is_array(message) else pickle.dumps(message)
        self._worker.loop.add_callback(self._post, rank, next(self._sent[rank]), content)

    def receive(self, rank: int) -> Any:
        """Wait for the next message from a worker, or from the client."""
        key = rank, next(self._received[rank])
        with self._changed:
            while key not in self._arrived:
                self.check()
                self._changed.wait(_WATCH_SECONDS)
            content = self._arrived.pop(key)
        return content if _is_array(content) else pickle.loads(content)

    def reply(self, message: Any, is_last: bool) -> None:
        """Leave an object for the client, which is woken by the last reply to a command."""
        self._replies.append(pickle.dumps(message))
        if is_last:
            self._worker.loop.add_callback(self._is_done.set)

    def check(self) -> None:
        """Raise if the calling task should end. Dask cancels it if the client has gone."""
        task = self._worker.state.tasks.get(self._worker.get_current_task())
        if task is None or task.state == "cancelled" or self._worker.status.name == "closed":
            raise CancelledError
        if self._failure:
            raise self._failure

    async def _post(self, rank: int, number: int, content: Any) -> None:
        address = self._addresses[rank]
        try:
            await self._worker.rpc(address).hornbeam_message(
                job=self._job, sender=self.rank, number=number, content=content
            )
        except (OSError, RuntimeError) as error:
            self._fail(WorkerLostError(f"The worker {address} cannot be reached: {error}"))

    def _fail(self, failure: Exception) -> None:
        with self._changed:
            self._failure = self._failure or failure
            self._changed.notify()

    def _put(self, sender: int, number: int, content: Any) -> None:
        with self._changed:
            self._arrived[sender, number] = content
            self._changed.notify()

    async def _exchange(self, command: bytes | None) -> list[bytes]:
        if command is not None:
            self._put(CLIENT, next(self._sent[CLIENT]), command)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._is_done.wait(), _WATCH_SECONDS)
        self._is_done.clear()
        return [self._replies.pop(0) for _ in range(len(self._replies))]


def open_mailbox(job: str, addresses: list[str], dask_worker: Any) -> None:
    """Make a worker ready for a job's messages. For ``Client.run``."""
    address = dask_worker.address

    def deliver(job: str, sender: int, number: int, content: Any) -> None:
        if box := _BOXES.get((address, job)):
            box._put(sender, number, content)

    dask_worker.handlers["hornbeam_message"] = deliver
    _BOXES[address, job] = Mailbox(dask_worker, job, addresses)


def close_mailbox(job: str, dask_worker: Any) -> None:
    """End a worker's part in a job. For ``Client.run``."""
    if box := _BOXES.get((dask_worker.address, job)):
        box.close()


async def exchange(job: str, command: bytes | None, dask_worker: Any) -> list[bytes]:
    """Hand over any command, and return the replies after a short wait. For ``Client.run``."""
    if box := _BOXES.get((dask_worker.address, job)):
        return await box._exchange(command)
    return await asyncio.sleep(_WATCH_SECONDS / 10, [])


def _is_array(message: Any) -> bool:
    return isinstance(message, np.ndarray) and message.dtype.kind in "if"
