"""Training from pages on disk: beside memory and XGBoost, from a cold disk, and under a cap."""

import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

import hornbeam
import report
from hornbeam import _native
from inputs import Data, higgs_like, sparse_rows
from libraries import Params

_BATCH_ROWS = 250_000
_DISK = "/var/tmp"


@dataclass
class Case:
    """A job, and the memory that its pages may take."""

    name: str
    load: Callable[[], tuple[Data, Data]]
    limit: str
    rounds: int = 50
    params: Params = field(default_factory=dict)
    switches: dict[str, bool] = field(default_factory=dict)


def _iterator(library: Any, data: Data, folder: str) -> Any:
    class Batches(library.DataIter):
        def reset(self) -> None:
            self.first = 0

        def next(self, input_data: Callable[..., None]) -> bool:
            batch = data.take(slice(self.first, self.first + _BATCH_ROWS))
            self.first += _BATCH_ROWS
            if len(batch.y):
                input_data(data=batch.X, label=batch.y)
            return len(batch.y) > 0

    batches = Batches(cache_prefix=f"{folder}/cache")
    batches.reset()
    return batches


def _timed(library: Any, make: Callable[[str], Any], case: Case, threads: int) -> tuple[float, Any]:
    params = {"objective": "binary:logistic", "eta": 0.1, "nthread": threads} | case.params
    with tempfile.TemporaryDirectory(dir=_DISK) as folder:
        start = time.perf_counter()
        booster = library.train(params, make(folder), case.rounds)
        return time.perf_counter() - start, booster


def _from_pages(library: Any, data: Data, case: Case, threads: int) -> tuple[float, Any]:
    arguments = {"memory_limit": case.limit} if library is hornbeam else {}
    kind = library.DMatrix
    if "tree_method" not in case.params:
        kind = partial(library.ExtMemQuantileDMatrix, max_bin=case.params.get("max_bin", 256))
    return _timed(
        library,
        lambda folder: kind(_iterator(library, data, folder), nthread=threads, **arguments),
        case,
        threads,
    )


def speed_cases(files: list[Path]) -> Iterator[Case]:
    """Yield shapes whose bins are past their limits."""
    million = partial(higgs_like, 1_000_000, 28)
    yield Case("1M x 28, 100 rounds", million, "30MB", 100)
    yield Case("4M x 28", partial(higgs_like, 4_000_000, 28), "100MB")
    yield Case("1M x 28, depth 10", million, "100MB", 20, {"max_depth": 10})
    yield Case("1M x 28, approx", million, "100MB", 10, {"tree_method": "approx"})
    yield Case("400k x 200", partial(higgs_like, 400_000, 200), "200MB", 20)
    yield Case("one-hot, 1M x 4,227", partial(sparse_rows, "one-hot", 1_000_000, 4227, 30), "100MB")


def race(case: Case, threads: int) -> dict[str, float]:
    """Return the seconds from pages and from memory, XGBoost's from pages, and the loss gap."""
    import xgboost

    train, test = case.load()
    kind = hornbeam.DMatrix if "tree_method" in case.params else hornbeam.QuantileDMatrix
    paged, resident = [], []
    for _ in range(2):
        resident.append(
            _timed(hornbeam, lambda _: kind(train.X, train.y, nthread=threads), case, threads)
        )
        paged.append(_from_pages(hornbeam, train, case, threads))
    assert paged[0][1].save_raw() == resident[0][1].save_raw()
    theirs, booster = _from_pages(xgboost, train, case, threads)
    losses = [test.loss(model.inplace_predict(test.X)) for model in (paged[0][1], booster)]
    best = [min(seconds for seconds, _ in runs) for runs in (paged, resident)]
    return {
        "way": best[0],
        "plain": best[1],
        "xgboost": theirs,
        "gap": losses[0] / losses[1] - 1,
    }


def disk_cases(files: list[Path]) -> Iterator[Case]:
    """Yield each setting of the two switches."""
    load = partial(higgs_like, 2_000_000, 28)
    for ahead in (True, False):
        for compress in (True, False):
            name = (
                f"Read-ahead {'on' if ahead else 'off'}, compression {'on' if compress else 'off'}"
            )
            switches = {"read_ahead": ahead, "compress": compress}
            yield Case(name, load, "30MB", 10, {"max_bin": 64}, switches)


def time_disk(case: Case, threads: int) -> list[float]:
    """Return the seconds while the system caches the pages, and while it forgets each once read."""
    train, _ = case.load()
    seconds = []
    for cold in (False, True):
        _native.set_page_options(cold=cold, **case.switches)
        seconds.append(_from_pages(hornbeam, train, case, threads)[0])
    _native.set_page_options()
    return seconds


def disk_table(results: report.Results) -> str:
    """Return the seconds."""
    rows = [[name, *(f"{time:.3g}" for time in seconds)] for name, seconds in results.items()]
    return report.table(["Setting", "Cached", "Cold"], rows)


@dataclass
class Folder:
    """So many million rows in Parquet files."""

    name: str
    millions: int
    features: int
    limit: int


def folder_cases(files: list[Path]) -> Iterator[Folder]:
    """Yield growing folders, and one that is ten times the cap."""
    for millions in (2, 6, 20):
        yield Folder(f"{millions}M x 28", millions, 28, 100 * 10**6)
    yield Folder("6M x 200", 6, 200, 200 * 10**6)


def train_capped(case: Folder, threads: int) -> dict[str, float]:
    """Return what a process reports that trains on the folder."""
    train, _ = higgs_like(500_000, case.features)
    table = pa.table({f"x{j}": column for j, column in enumerate(train.X.T)} | {"y": train.y})
    with tempfile.TemporaryDirectory(dir=_DISK) as folder:
        parquet.write_table(table, f"{folder}/0.parquet", use_dictionary=False)
        for index in range(1, 2 * case.millions):
            Path(f"{folder}/{index}.parquet").hardlink_to(f"{folder}/0.parquet")
        allowed = case.limit + 32 * 10**6 * case.millions
        command = [sys.executable, __file__, folder, *map(str, (case.limit, allowed, threads))]
        result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    raw = 2 * case.millions * table.nbytes
    return result | {"raw": raw, "allowed": allowed, "millions": case.millions}


def folder_table(results: report.Results) -> str:
    """Return the megabytes and the seconds."""
    rows = [
        [
            report.spelt(name),
            *(f"{result[key] / 1e6:,.0f}" for key in ("raw", "allowed", "peak")),
            f"{result['seconds']:.3g}",
            f"{result['seconds'] / result['millions']:.2f}",
        ]
        for name, result in results.items()
    ]
    header = ["Case", "Values, MB", "Cap, MB", "Peak, MB", "Seconds", "For a million rows"]
    return report.table(header, rows)


def _status(key: str) -> int:
    return 1024 * int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _train_here(folder: str, limit: int, allowed: int, threads: int) -> None:
    params = {"objective": "binary:logistic", "nthread": threads}
    # A small job first loads the libraries, and starts their threads.
    parquet.write_table(
        pa.table({"x": np.arange(10**5), "y": np.zeros(10**5)}), f"{folder}/small.pq"
    )
    hornbeam.train(params, hornbeam.DMatrix(f"{folder}/small.pq", label="y", memory_limit="1MB"))
    before, cap = _status("VmRSS"), _status("VmData") + allowed
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    start = time.perf_counter()
    hornbeam.train(
        params,
        hornbeam.DMatrix(f"{folder}/*.parquet", label="y", memory_limit=limit, nthread=threads),
        20,
    )
    print(json.dumps({"seconds": time.perf_counter() - start, "peak": _status("VmHWM") - before}))


SECTIONS = {
    "pages": (speed_cases, race, partial(report.overhead_table, ("Paged", "Resident", "XGBoost"))),
    "disk": (disk_cases, time_disk, disk_table),
    "cap": (folder_cases, train_capped, folder_table),
}

if __name__ == "__main__":
    _train_here(sys.argv[1], *map(int, sys.argv[2:]))
