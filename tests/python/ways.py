"""Every container that a table can come in, and every entry point that can train and predict."""

from unittest import mock

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
from pyarrow import csv, parquet
from scipy import sparse

import hornbeam as hb
from batches import Batched
from helpers import reloaded
from hornbeam.interpret import shap_values

ROUNDS = 30
PARAMS = {"eta": 0.5, "max_depth": 3}


def tiny_limits():
    """Allows memory limits that a few rows are past."""
    return mock.patch("hornbeam._matrix.memory._LEAST_LIMIT", 1)


def as_array(table, _=None):
    return np.column_stack([column.to_numpy() for column in table.columns])


def as_parquet(table, stem):
    parquet.write_table(table, path := stem.with_suffix(".parquet"), row_group_size=100)
    return path


def as_csv(table, stem):
    csv.write_csv(table, path := stem.with_suffix(".csv"))
    return path


def as_libsvm(table, stem):
    rows = [enumerate(row) for row in as_array(table).tolist()]
    lines = [" ".join(["0", *(f"{j}:{x!r}" for j, x in row if x != 0)]) for row in rows]
    (path := stem.with_suffix(".svm")).write_text("\n".join(lines))
    return path


# Each takes an Arrow table, and a path without its ending.
FRAMES = {
    "arrow": lambda table, _: table,
    "pandas": lambda table, _: table.to_pandas(),
    "pandas on arrow": lambda table, _: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda table, _: pl.from_arrow(table),
}
ARRAYS = {"numpy": as_array, "scipy": lambda table, _: sparse.csr_array(as_array(table))}
TABLE_FILES = {"csv": as_csv, "parquet": as_parquet}
CONTAINERS = FRAMES | ARRAYS | TABLE_FILES | {"libsvm": as_libsvm}


def trained(X, y, params=PARAMS, **options):
    return hb.train(params, hb.DMatrix(X, y, **options), ROUNDS)


def by_matrix(X, y, new, **options):
    return reloaded(trained(X, y, **options)).predict(hb.DMatrix(new))


def by_method(method):
    def run(X, y, new, **options):
        booster = trained(X, y, PARAMS | {"tree_method": method}, **options)
        return reloaded(booster, "ubj").predict(hb.DMatrix(new))

    return run


def by_quantile_matrix(X, y, new, **options):
    matrix = hb.QuantileDMatrix(X, y, **options)
    return hb.train(PARAMS, matrix, ROUNDS).predict(hb.QuantileDMatrix(new, ref=matrix))


def by_pages(X, y, new, **options):
    with tiny_limits():
        booster = trained(X, y, memory_limit=4000, **options)
        return booster.predict(hb.DMatrix(new, memory_limit=40))


def by_iterator(X, y, new, **options):
    batches = Batched(X, {"label": y}, [len(y) // 3])
    booster = hb.train(PARAMS, hb.ExtMemQuantileDMatrix(batches, **options), ROUNDS)
    return booster.predict(hb.DMatrix(Batched(new, {}, [1])))


def by_continuing(X, y, new, **options):
    start = hb.train(PARAMS, hb.DMatrix(X, y, **options), 1).save_raw()
    return hb.train(PARAMS, hb.DMatrix(X, y), ROUNDS, xgb_model=start).predict(hb.DMatrix(new))


def by_evaluation(X, y, new, **options):
    seen, matrix = [], hb.DMatrix(new)
    matrix.set_label(np.zeros(matrix.num_row()))
    hb.train(
        PARAMS,
        hb.DMatrix(X, y, **options),
        ROUNDS,
        [(matrix, "new")],
        verbose_eval=False,
        custom_metric=lambda predicted, _: ("rows", len(seen.append(predicted) or seen)),
    )
    return seen[-1]


def by_folds(X, y, new, **options):
    _, models = hb.cv(PARAMS, hb.DMatrix(X, y, **options), ROUNDS, 2, return_models=True)
    return models[0].predict(hb.DMatrix(new))


def by_contributions(X, y, new, **options):
    values, bias = shap_values(trained(X, y, **options), new)
    return values.sum(axis=1) + bias


def in_place(X, y, new, **options):
    return trained(X, y, **options).inplace_predict(new)


def by_estimator(X, y, new, **options):
    model = hb.XGBRegressor(n_estimators=ROUNDS, **PARAMS, **options).fit(X, y)
    np.testing.assert_array_equal(model.predict(new), list(model.staged_predict(new))[-1])
    return model.predict(new)


def by_chosen_defaults(X, y, new, **options):
    return hb.Regressor(n_estimators=ROUNDS, **PARAMS, **options).fit(X, y).predict(new)


ANY_DATA = {
    "matrix": by_matrix,
    "approx": by_method("approx"),
    "quantile matrix": by_quantile_matrix,
    "pages": by_pages,
    "continued": by_continuing,
    "evaluation": by_evaluation,
    "cv": by_folds,
    "contributions": by_contributions,
}
IN_MEMORY = {
    "iterator": by_iterator,
    "in place": in_place,
    "estimator": by_estimator,
    "automatic": by_chosen_defaults,
}


def through_onnx(booster, table):
    """The exported model's predictions for an Arrow table of numbers and strings."""
    exported = booster.to_onnx("float64").SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported, options, ["CPUExecutionProvider"])
    names = [given.name for given in session.get_inputs()]
    if names == ["input"]:
        columns = table.select(booster.feature_names or table.column_names)
        return session.run(None, {"input": as_array(columns).astype(float)})[0]
    feed = {
        name: (
            table[name].fill_null("") if table[name].type == pa.string() else table[name].cast("f8")
        ).to_numpy()
        for name in names
    }
    return session.run(None, feed)[0]
