"""Workers that die or fail, and what travels between them."""

import os
import queue
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hornbeam as hb
import hornbeam.dask as hbd
from clusters import cluster_of, matrix_on
from helpers import task
from hornbeam import _native
from hornbeam.dask import _collectives

pytestmark = pytest.mark.xdist_group("failing cluster")

SIZES = [5000] * 6


@pytest.fixture(scope="module")
def shared_client():
    with cluster_of(3) as connected:
        yield connected


@pytest.fixture
def client(shared_client):
    shared_client.wait_for_workers(3, timeout=60)
    return shared_client


def assert_workers_are_freed(client):
    def jobs():
        from hornbeam.dask._mailbox import _BOXES

        return len(_BOXES)

    deadline = time.monotonic() + 30
    while any(client.run(jobs).values()) or any(client.processing().values()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("rank", [0, 2])
def test_a_killed_worker_costs_no_finished_round_and_changes_nothing(client, rank):
    params, X, y = task("binary:logistic", rows=sum(SIZES))
    params |= {"subsample": 0.8, "rate_drop": 0.2}
    matrix = matrix_on(client, [0, 1, 2], X, SIZES, label=y)
    process = sorted(client.run(os.getpid).items())[rank][1]
    lines = []

    def kill_in_round_3(line):
        lines.append(line)
        if len(lines) == 4:
            os.kill(process, signal.SIGKILL)

    arguments = {"num_boost_round": 40, "evals": [(matrix, "train")], "verbose_eval": False}
    expected = hbd.train(client, params, matrix, **arguments)
    monitor = hb.callback.EvaluationMonitor(logger=kill_in_round_3)
    # With any other callback, the workers do not run ahead.
    callbacks = [monitor] if rank else [monitor, hb.callback.TrainingCallback()]
    found = hbd.train(client, params, matrix, **arguments, callbacks=callbacks)
    assert process not in client.run(os.getpid).values()
    assert found["booster"].save_raw() == expected["booster"].save_raw()
    assert found["history"] == expected["history"]
    assert len(lines) == 40
    assert_workers_are_freed(client)


def test_an_error_on_one_worker_reaches_the_caller_and_frees_the_others(client):
    _, X, y = task(rows=sum(SIZES))
    matrix = matrix_on(client, [0, 1, 2], X, SIZES, label=y)

    def objective(margins, own):
        if y[-1] in own.get_label() and margins.std() > 0.5:
            raise ZeroDivisionError("on one worker")
        return margins - own.get_label(), np.ones(len(margins))

    with pytest.raises(ZeroDivisionError, match="on one worker"):
        hbd.train(client, {}, matrix, 1000, obj=objective)
    assert_workers_are_freed(client)


def test_ctrl_c_frees_the_workers(client):
    def interrupt(line):
        raise KeyboardInterrupt

    _, X, y = task(rows=sum(SIZES))
    matrix = matrix_on(client, [0, 1, 2], X, SIZES, label=y)
    callbacks = [hb.callback.EvaluationMonitor(logger=interrupt)]
    with pytest.raises(KeyboardInterrupt):
        hbd.train(client, {}, matrix, 10**6, [(matrix, "train")], callbacks=callbacks)
    assert_workers_are_freed(client)


def test_two_jobs_share_workers_that_have_one_thread(client):
    _, X, y = task(rows=sum(SIZES))
    matrix = matrix_on(client, [0, 1, 2], X, SIZES, label=y)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: hbd.train(client, {}, matrix)["booster"], range(2))
    assert first.save_raw() == second.save_raw()


class Box:
    """A mailbox between threads, which notes what it receives."""

    def __init__(self, rank, size, queues):
        self.rank, self.size, self.queues = rank, size, queues
        self.senders, self.bytes = set(), 0

    def send(self, rank, message):
        self.queues[self.rank][rank].put(message)

    def receive(self, rank):
        message = self.queues[rank][self.rank].get(timeout=30)
        self.senders.add(rank)
        self.bytes += getattr(message, "nbytes", 0)
        return message


def on_threads(size, function):
    queues = [[queue.SimpleQueue() for _ in range(size)] for _ in range(size)]
    boxes = [Box(rank, size, queues) for rank in range(size)]
    with ThreadPoolExecutor(size) as pool:
        return boxes, list(pool.map(function, boxes))


@given(
    st.integers(1, 13),
    st.sampled_from([1, 7, 70_001]),
    st.sampled_from(["add", "maximum"]),
    st.sampled_from([np.int64, float]),
)
def test_all_reduce_agrees_with_numpy(size, length, operation, dtype):
    values = np.random.default_rng(size).integers(-(2**31), 2**31, (size, length)).astype(dtype)
    expected = getattr(np, operation).reduce(values)
    on_threads(size, lambda box: _collectives.all_reduce(box, values[box.rank], operation))
    assert (values == expected).all()


def test_among_64_workers_none_receives_more_than_a_few_histograms():
    values = np.ones((64, 2**17))
    boxes, _ = on_threads(64, lambda box: _collectives.all_reduce(box, values[box.rank], "add"))
    assert (values == 64).all()
    assert max(len(box.senders) for box in boxes) == 6
    assert max(box.bytes for box in boxes) < 1.25 * values[0].nbytes


@given(st.lists(st.floats() | st.integers(-(2**32), 2**32).map(float)))
def test_packing_loses_no_number(numbers):
    sums = np.zeros(len(numbers))
    _native.add_packed_sums(_native.pack_sums(np.array(numbers)), sums)
    np.testing.assert_array_equal(sums, numbers)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=20))
def test_the_order_of_a_fold_does_not_depend_on_the_owners(owners):
    def nested(owners, box):
        own = {number: [number] for number, owner in enumerate(owners) if owner == box.rank}
        return _collectives.fold(box, owners, own, lambda a, b: [a, b])

    _, (expected,) = on_threads(1, lambda box: nested([0] * len(owners), box))
    assert on_threads(5, lambda box: nested(owners, box))[1] == [expected] * 5
