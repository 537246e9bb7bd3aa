"""Peak memory of training, each library in a process of its own. It reads Linux's /proc."""

import importlib
import multiprocessing
import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import report
from inputs import higgs_like
from libraries import TRAINERS
from speed import Case


def cases(files: list[Path]) -> Iterator[Case]:
    """Yield the cases, which are all synthetic."""
    for name, rows, features in [
        ("100k x 28", 100_000, 28),
        ("1M x 28", 1_000_000, 28),
        ("10M x 28", 10_000_000, 28),
        ("1M x 100", 1_000_000, 100),
        ("50k x 500", 50_000, 500),
    ]:
        yield Case(name, partial(higgs_like, rows, features), 5)


def measure(case: Case, threads: int) -> dict[str, float]:
    """Return the megabytes that each library takes, beyond its import and the input arrays."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        return {
            name: pool.submit(_peak, name, case, threads).result()
            for name in ("hornbeam", "XGBoost")
        }


def _peak(name: str, case: Case, threads: int) -> float:
    train, _ = case.load()
    importlib.import_module(name.lower())
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _peak_megabytes()
    TRAINERS[name](train, {"nthread": threads}, case.rounds)
    return _peak_megabytes() - before


def _peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024e-6


SECTIONS = {"memory": (cases, measure, report.memory_table)}
