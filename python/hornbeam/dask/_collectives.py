"""Operations that all of a job's workers do together. None makes one worker hear from them all."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hornbeam import _native
from hornbeam.dask._mailbox import Mailbox

T = TypeVar("T")

# Below this size, a message costs about the same whatever it holds.
_SMALL_BYTES = 2**17


def all_reduce(box: Mailbox, values: NDArray[Any], operation: str) -> None:
    """Replace the values by their ``"add"`` or ``"maximum"`` over the workers.

    Pairs of workers exchange sums, at twice the distance each time (Thakur, Rabenseifner and
    Gropp, 2005). Each takes on half of a large array, so a worker receives about twice its size.
    """
    paired = 1 << (box.size.bit_length() - 1)
    packs = operation == "add" and values.dtype == np.float64

    def give(rank: int, part: NDArray[Any]) -> None:
        box.send(rank, _native.pack_sums(part) if packs else part.copy())

    def merge(rank: int, part: NDArray[Any]) -> None:
        if packs:
            _native.add_packed_sums(box.receive(rank), part)
        else:
            getattr(np, operation)(part, box.receive(rank), out=part)

    def take(rank: int, part: NDArray[Any]) -> None:
        if packs:
            part[:] = 0
            merge(rank, part)
        else:
            part[:] = box.receive(rank)

    def reduce(part: NDArray[Any], distance: int) -> None:
        if distance == paired:
            return
        partner = box.rank ^ distance
        divides = part.nbytes > _SMALL_BYTES and 2 * distance < paired
        halves = np.array_split(part, 2) if divides else [part, part]
        ours, theirs = halves if box.rank < partner else halves[::-1]
        give(partner, theirs)
        merge(partner, ours)
        reduce(ours, 2 * distance)
        if divides:
            give(partner, ours)
            take(partner, theirs)

    # Each worker past a power of two goes through one below it.
    proxy = box.rank ^ paired
    if box.rank >= paired:
        give(proxy, values)
        take(proxy, values)
        return
    if proxy < box.size:
        merge(proxy, values)
    reduce(values, 1)
    if proxy < box.size:
        give(proxy, values)


def largest(box: Mailbox, number: float) -> float:
    """Return the largest of the workers' numbers."""
    values = np.array([number], float)
    all_reduce(box, values, "maximum")
    return float(values[0])


def broadcast(box: Mailbox, value: Any, root: int = 0) -> Any:
    """Return the root's value. The workers that have it double at each step."""
    place = (box.rank - root) % box.size
    for distance in (1 << step for step in range((box.size - 1).bit_length())):
        if place < distance and place + distance < box.size:
            box.send((box.rank + distance) % box.size, value)
        elif distance <= place < 2 * distance:
            value = box.receive((box.rank - distance) % box.size)
    return value


def fold(
    box: Mailbox,
    owners: Sequence[int],
    own: Mapping[int, T],
    merge: Callable[[T, T], T],
    finish: Callable[[T], Any] = lambda whole: whole,
) -> Any:
    """Merge a value from each partition up a fixed binary tree, and return it, finished, to all.

    ``owners`` has each partition's worker, and ``own`` has the values of this worker's.
    """
    values = dict(own)
    for distance in (1 << step for step in range((len(owners) - 1).bit_length())):
        pairs = [(right - distance, right) for right in range(distance, len(owners), 2 * distance)]
        for left, right in pairs:
            if owners[right] == box.rank != owners[left]:
                box.send(owners[left], values.pop(right))
        for left, right in pairs:
            if owners[left] == box.rank:
                other = values.pop(right) if right in values else box.receive(owners[right])
                values[left] = merge(values[left], other)
    return broadcast(box, finish(values[0]) if values else None, owners[0])
