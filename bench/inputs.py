"""Data to race on: synthetic shapes, awkward gradients, and a folder's Parquet files."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]

BINARY = {"objective": "binary:logistic"}
REGRESSION = {"objective": "reg:squarederror"}
_NOT_FEATURES = {"target", "qid", "event", "exposure"}


@dataclass
class Data:
    """Rows, with the parameters that name their task."""

    X: Any
    y: Array
    task: dict[str, Any] = field(default_factory=BINARY.copy)
    weight: Array | None = None

    def take(self, rows: Any) -> "Data":
        """Return some of the rows."""
        weight = None if self.weight is None else self.weight[rows]
        return Data(getattr(self.X, "iloc", self.X)[rows], self.y[rows], self.task, weight)

    def split(self, seed: int) -> tuple["Data", "Data"]:
        """Return a random four fifths to train on, and the rest."""
        order = np.random.default_rng(seed).permutation(len(self.y))
        return self.take(order[len(order) // 5 :]), self.take(order[: len(order) // 5])

    def loss(self, predicted: Array) -> float:
        """Return the RMSE or the log loss."""
        predicted = np.asarray(predicted, float)
        if self.task == REGRESSION:
            return float(np.sqrt(np.average((predicted - self.y) ** 2, weights=self.weight)))
        if predicted.ndim == 1:
            predicted = np.c_[1 - predicted, predicted]
        right = predicted[np.arange(len(self.y)), self.y.astype(int)]
        return float(np.average(-np.log(np.maximum(right, 1e-16)), weights=self.weight))


def features_and_signal(rng: np.random.Generator, rows: int, features: int) -> tuple[Array, Array]:
    """Return normal and log-normal features, and a standardised sum of 40 interactions."""
    X = rng.standard_normal((rows, features), dtype=np.float32)
    X[:, ::3] = np.exp(0.6 * X[:, ::3])
    signal = np.zeros(rows)
    for a, b, c in rng.integers(0, min(features, 28), (40, 3)):
        signal += rng.normal() * np.tanh(rng.normal() * X[:, a] + 0.6 * X[:, b] * X[:, c])
    return X, (signal - signal.mean()) / signal.std()


def higgs_like(
    rows: int, features: int, missing: float = 0, held_out: int = 100_000
) -> tuple[Data, Data]:
    """Return a noisy binary task with so many training rows, and its held-out ones."""
    rng = np.random.default_rng(0)
    X, signal = features_and_signal(rng, rows + held_out, features)
    data = Data(X, (rng.logistic(size=len(X)) < 2 * signal).astype(np.float32))
    if missing:
        X[rng.random(X.shape, dtype=np.float32) < missing] = np.nan
    return data.take(slice(rows)), data.take(slice(rows, None))


def flags(rows: int, features: int) -> tuple[Data, Data]:
    """Return the task of `higgs_like`, with each feature reduced to 0 or 1."""
    both = higgs_like(rows, features, held_out=20_000)
    train, test = (Data((data.X > 0.7).astype(np.float32), data.y) for data in both)
    return train, test


def many_classes(rows: int, features: int, classes: int) -> tuple[Data, Data]:
    """Return rows that scatter around their classes' centres, and a quarter as many held out."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, classes, rows + rows // 4)
    X = 0.6 * rng.normal(size=(classes, features))[y] + rng.normal(size=(len(y), features))
    task = {"objective": "multi:softprob", "num_class": classes}
    return Data(X.astype(np.float32), y.astype(np.float32), task).split(0)


def sparse_rows(kind: str, rows: int, features: int, entries: int) -> tuple[Data, Data]:
    """Return a binary task with so many entries a row, and 20,000 held-out rows.

    ``"values"`` are real numbers in uniformly random columns. ``"one-hot"`` encodes ``entries``
    variables of very different sizes. ``"words"`` are counts in columns that follow Zipf's law.
    """
    rng = np.random.default_rng(0)
    draws = rng.random((rows + 20_000, entries))
    values = np.ones(draws.size, np.float32)
    if kind == "one-hot":
        sizes = np.geomspace(1, 500, entries)
        sizes = 2 + (sizes * (features - 2 * entries) / sizes.sum()).astype(int)
        columns = np.cumsum(sizes) - sizes + sizes * draws**2
    elif kind == "words":
        columns = features**draws - 1
    else:
        columns, values = features * draws, rng.uniform(0.01, 1, draws.size).astype(np.float32)
    starts = np.arange(0, draws.size + 1, entries)
    X = sparse.csr_matrix((values, columns.astype(int).ravel(), starts), (len(draws), features))
    X.sum_duplicates()
    signal = X @ rng.normal(size=features)
    y = rng.logistic(size=len(signal)) < 2 * (signal - signal.mean()) / signal.std()
    data = Data(X, y.astype(np.float32))
    return data.take(slice(rows)), data.take(slice(rows, None))


def awkward(kind: str, seed: int) -> tuple[Data, Data]:
    """Return 100,000 training rows whose gradients strain whole-number sums, and as many more."""
    rng = np.random.default_rng(seed)
    rows = 100_000
    X, signal = features_and_signal(rng, 2 * rows, 10)
    # With a bin for each value, the libraries differ only in their arithmetic.
    X = X.round(1)
    noisy = signal + rng.normal(size=2 * rows)
    data = Data(X, noisy, REGRESSION)
    if kind == "heavy tails":
        data.y = signal + rng.standard_t(2, 2 * rows)
    elif kind == "one label of 1e9":
        # A feature marks the row. Otherwise the loss is a count of its neighbours in the test set.
        data.X, data.y[0] = np.c_[X, np.arange(2 * rows) == 0].astype(np.float32), 1e9
    elif kind == "weights spanning 1e8":
        data.weight = 10 ** rng.uniform(0, 8, 2 * rows)
    else:
        share = {"0.1% positives": 0.001, "2,000 rounds": 0.5}[kind]
        data = Data(X, (noisy > np.quantile(noisy, 1 - share)).astype(np.float32))
    return data.take(slice(rows)), data.take(slice(rows, None))


def read_parquet(path: Path, as_frame: bool = False) -> Data:
    """Return a file's numeric columns, or a frame of them all. The label is ``target``.

    A ``sets.json`` beside it may give ``{name: {"task": ...}}``. Otherwise, labels that are whole
    numbers from 0 to under 20 are classes.
    """
    from pyarrow import parquet, types

    table = parquet.read_table(path)
    if "target" not in table.column_names:
        raise SystemExit(f"{path} has no column named 'target'.")
    columns = [
        table[column.name].to_numpy().astype(np.float32)
        for column in table.schema
        if column.name not in _NOT_FEATURES
        and (types.is_integer(column.type) or types.is_floating(column.type))
    ]
    y = table["target"].to_numpy().astype(np.float32)
    index = path.with_name("sets.json")
    listed = json.loads(index.read_text()) if index.exists() else {}
    guess = "multiclass" if np.isin(y, range(20)).all() else "regression"
    task: dict[str, Any] = REGRESSION
    if listed.get(path.stem, {"task": guess})["task"] in ("binary", "multiclass"):
        classes = int(y.max()) + 1
        task = BINARY if classes == 2 else {"objective": "multi:softprob", "num_class": classes}
    if as_frame:
        return Data(table.to_pandas().drop(columns=list(_NOT_FEATURES), errors="ignore"), y, task)
    return Data(np.column_stack(columns), y, task)
