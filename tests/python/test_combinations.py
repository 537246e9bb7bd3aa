"""Options drawn together give one model, however the data comes and the run is cut."""

import pickle

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

import hornbeam as hb
from batches import Batched
from helpers import METHODS, reloaded
from hornbeam._base.params import OBJECTIVES
from losses import suited
from ways import FRAMES, TABLE_FILES, through_onnx, tiny_limits

ROWS, ROUNDS = 1300, 4
OPTIONS = [
    {"subsample": 0.6},
    {"subsample": 0.5, "sampling_method": "gradient_based"},
    {"colsample_bytree": 0.8, "colsample_bynode": 0.7},
    {"monotone_constraints": {"x0": 1}},
    {"interaction_constraints": [["x0", "x1"], ["x2", "x3"]]},
    {"grow_policy": "lossguide", "max_leaves": 7},
    {"num_parallel_tree": 2},
    {"rate_drop": 0.5},
    {"alpha": 0.3, "gamma": 0.1},
    {"min_child_samples": 25},
    {"path_smooth": 3},
    {"max_bin": 16},
]


def problem(objective, seed, extras):
    params, X, info = suited(objective, ROWS, seed)
    rng = np.random.default_rng(seed)
    if "missing" in extras:
        X[rng.random(X.shape) < 0.1] = np.nan
    columns = {f"x{index}": column for index, column in enumerate(X.T)}
    if "categories" in extras:
        columns["x2"] = [None if np.isnan(x) else f"level {x:.1f}" for x in X[:, 2]]
    if "weights" in extras:
        weights = rng.integers(0, 4, ROWS) / 2
        info["weight"] = weights[info["qid"]] if "qid" in info else weights
    return params, pa.table(columns), info


@settings(max_examples=80)
@given(
    objective=st.sampled_from(list(OBJECTIVES)),
    method=st.sampled_from(METHODS),
    options=st.lists(st.sampled_from(OPTIONS), max_size=4),
    extras=st.sets(st.sampled_from(["missing", "categories", "weights"])),
    container=st.sampled_from([*FRAMES, *TABLE_FILES]),
    pause=st.integers(1, ROUNDS - 1),
    seed=st.integers(0, 99),
)
def test_the_ways_agree(
    tmp_path_factory, objective, method, options, extras, container, pause, seed
):
    is_exact = method["tree_method"] == "exact"
    params, table, info = problem(objective, seed, extras - {"categories"} if is_exact else extras)
    params |= {"max_depth": 4, "seed": seed, **method}
    for option in options:
        params |= option
    matrix = hb.DMatrix(table, **info)
    whole = hb.train(params, matrix, ROUNDS)
    margins = whole.predict(matrix, output_margin=True)

    other = (FRAMES | TABLE_FILES)[container](table, tmp_path_factory.mktemp("ways") / "rows")
    matrices = [hb.DMatrix(other, **info)]
    if not is_exact:
        with tiny_limits():
            matrices.append(hb.DMatrix(other, **info, memory_limit=30_000))
        matrices.append(hb.DMatrix(Batched(table, info, [7, 1100])))
    for each, restore in zip(matrices, [reloaded, unpickled, reloaded], strict=False):
        start = restore(hb.train(params | {"nthread": 1}, each, pause))
        resumed = hb.train(params, each, ROUNDS - pause, xgb_model=start)
        np.testing.assert_array_equal(resumed.predict(each, output_margin=True), margins)

    loaded, some = reloaded(whole, "ubj"), table[:40]
    predicted = whole.predict(matrix)[:40]
    np.testing.assert_array_equal(loaded.inplace_predict(some), predicted)
    by_row = [loaded.predict_row(row) for row in some.to_pylist()]
    np.testing.assert_array_equal(np.reshape(by_row, predicted.shape), predicted)
    parts = loaded.predict(hb.DMatrix(some), pred_contribs=True)
    np.testing.assert_allclose(parts.sum(axis=-1), margins[:40], atol=1e-9)
    # ONNX rounds the trees' sum to float32.
    np.testing.assert_allclose(through_onnx(loaded, some), predicted, 1e-5, 1e-5)


def unpickled(booster):
    return pickle.loads(pickle.dumps(booster))
