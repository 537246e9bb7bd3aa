"""Carries a job's messages over Dask's own connections: between workers, and to the client.

A worker has a mailbox for each job. Its event loop fills the box, and the job's task empties it.
"""

import asyncio
import contextlib
import pickle
import queue
from collections.abc import Iterator
from typing import Any

import numpy as np
from distributed import get_worker
from distributed.comm import connect
from distributed.protocol import to_serialize

# The sender of commands. Workers have ranks from 0.
CLIENT = -1
# The longest that anyone waits before looking whether the job has failed or been cancelled.
_WATCH_SECONDS = 0.3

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
        self._arrived = {rank: queue.SimpleQueue[Any]() for rank in range(CLIENT, self.size)}
        self._waiting: dict[int, asyncio.Queue[Any]] = {}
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
        self._failure = self._failure or CancelledError()
        for arrived in self._arrived.values():
            arrived.put(None)
        for waiting in self._waiting.values():
            self._worker.loop.add_callback(waiting.put_nowait, None)

    def send(self, rank: int, message: Any) -> None:
        """Send an object without waiting. An array must not change afterwards."""
        if rank not in self._waiting:
            self._waiting[rank] = asyncio.Queue()
            self._worker.loop.add_callback(self._write_to, rank)
        content = to_serialize(message) if _is_array(message) else pickle.dumps(message)
        self._worker.loop.add_callback(self._waiting[rank].put_nowait, content)

    def receive(self, rank: int) -> Any:
        """Wait for the next message from a worker, or from the client."""
        content = None
        while content is None:
            self.check()
            with contextlib.suppress(queue.Empty):
                content = self._arrived[rank].get(timeout=_WATCH_SECONDS)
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

    async def _write_to(self, rank: int) -> None:
        """Stream messages on one connection, which is far quicker than a call for each."""
        with self._watching(rank):
            comm = await connect(self._addresses[rank], **self._worker.connection_args)
            await comm.write(
                {"op": "hornbeam", "job": self._job, "sender": self.rank, "reply": False}
            )
            while (content := await self._waiting[rank].get()) is not None:
                await comm.write({"content": content})
            await comm.write({})
            await comm.close()

    async def _read_from(self, rank: int, comm: Any) -> None:
        with self._watching(rank):
            while message := await comm.read():
                self._arrived[rank].put(message["content"])

    @contextlib.contextmanager
    def _watching(self, rank: int) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            lost = WorkerLostError(f"The worker {self._addresses[rank]} is out of reach: {error}")
            self._failure = self._failure or lost

    async def _exchange(self, command: bytes | None) -> list[bytes]:
        if command is not None:
            self._arrived[CLIENT].put(command)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._is_done.wait(), _WATCH_SECONDS)
        self._is_done.clear()
        return [self._replies.pop(0) for _ in range(len(self._replies))]


def open_mailbox(job: str, addresses: list[str], dask_worker: Any) -> None:
    """Make a worker ready for a job's messages. For ``Client.run``."""
    address = dask_worker.address

    async def read(comm: Any, job: str, sender: int) -> None:
        if box := _BOXES.get((address, job)):
            return await box._read_from(sender, comm)
        # The job has ended here. If the sender saw its connection break, it would hide the cause.
        with contextlib.suppress(OSError):
            while await comm.read():
                pass

    dask_worker.handlers["hornbeam"] = read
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
