"""Saving and loading UBJSON, beside XGBoost."""

import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost

import hornbeam
import report
from speed import Case


def _train(depth: int, trees: int, rows: int = 20_000, columns: int = 20, levels: int = 0) -> Any:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    y = frame["x0"] * frame["x1"] + rng.normal(size=rows)
    if levels:
        frame["kind"] = pd.Categorical(rng.integers(0, levels, rows).astype(str))
    return xgboost.train({"max_depth": depth}, xgboost.DMatrix(frame, y), trees)


def cases(files: list[Path]) -> Iterator[Case]:
    """Yield cases whose ``load`` gives a model that XGBoost trained."""
    for depth, trees in [(2, 1), (3, 10), (6, 100), (4, 1000), (6, 1000), (12, 200)]:
        yield Case(f"{trees:,} of depth {depth}", partial(_train, depth, trees))
    yield Case("20, on 2,000 columns", partial(_train, 6, 20, 200, 2000))
    yield Case("100, on 5,000 categories", partial(_train, 6, 100, levels=5000))


def measure(case: Case, threads: int) -> dict[str, Any]:
    """Return the model's size, and each library's least seconds for each operation."""
    content = case.load().save_raw()
    seconds: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for library in (hornbeam, xgboost):
            booster = library.Booster({"nthread": threads}, model_file=content)
            operations = _operations(library, booster, Path(folder, library.__name__))
            for name, operation in operations.items():
                best = min(timeit.repeat(operation, number=1, repeat=25))
                seconds.setdefault(name, []).append(best)
    return {"bytes": len(content), "seconds": seconds}


def _operations(library: Any, booster: Any, folder: Path) -> dict[str, Callable[[], Any]]:
    folder.mkdir()
    paths, own = (folder / f"{number}.ubj" for number in range(100)), booster.save_raw()
    return {
        "To bytes": booster.save_raw,
        "From bytes": lambda: library.Booster(model_file=own),
        "To a new file": lambda: booster.save_model(next(paths)),
        "Over a file": lambda: booster.save_model(folder / "0.ubj"),
        "From a file": lambda: library.Booster(model_file=folder / "0.ubj"),
    }


def tabulate(results: report.Results) -> str:
    """Return hornbeam's milliseconds, then XGBoost's."""
    rows = [
        [
            name,
            f"{result['bytes'] / 1e3:,.0f}",
            *(f"{1e3 * a:.3g} / {1e3 * b:.3g}" for a, b in result["seconds"].values()),
        ]
        for name, result in results.items()
    ]
    return report.table(["Trees", "kB", *next(iter(results.values()))["seconds"]], rows)


SECTIONS = {"model-files": (cases, measure, tabulate)}
