"""Exported models, with ONNX Runtime as the oracle."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

import hornbeam as hb
from helpers import fit, task
from hornbeam._base.params import OBJECTIVES
from losses import suited

FULL = {"eta": 1, "lambda": 0}
# The tree operator's sums are float32.
CLOSE = {"rel": 2e-6, "abs": 2e-6}


def run(exported, rows):
    onnx.checker.check_model(exported, full_check=True)
    # The operator's rule that the checker leaves out: each tree's ids count up from 0.
    (ensemble,) = (node for node in exported.graph.node if node.op_type.startswith("Tree"))
    lists = {attribute.name: np.array(attribute.ints) for attribute in ensemble.attribute}
    trees = lists["nodes_treeids"]
    assert (lists["nodes_nodeids"] == np.arange(len(trees)) - np.searchsorted(trees, trees)).all()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
    return session.run(None, rows if isinstance(rows, dict) else {"input": rows})


def assert_agrees(booster, rows, dtype=None):
    predictions, margins = run(booster.to_onnx(dtype), rows)
    assert predictions == pytest.approx(booster.inplace_predict(rows), **CLOSE)
    assert margins == pytest.approx(booster.inplace_predict(rows, predict_type="margin"), **CLOSE)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_objective(objective):
    params, X, info = suited(objective, rows=300)
    X[::7, 1] = np.nan
    assert_agrees(hb.train(params, hb.DMatrix(X, **info), 5), X.astype(np.float32))


@pytest.mark.parametrize(
    "params",
    [{"rate_drop": 0.5}, {"num_parallel_tree": 2}, {"multi_strategy": "multi_output_tree"}],
    ids=str,
)
@pytest.mark.parametrize("rounds", [0, 4])
def test_several_targets_and_other_forests(params, rounds):
    _, X, y = task(rows=200, missing=0.1)
    assert_agrees(fit(X, np.c_[y, y**2], params, rounds), X.astype(np.float32))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_at_and_beside_each_threshold(dtype):
    x = np.random.default_rng(0).normal(size=(100, 1))
    booster = fit(x, np.arange(100) % 7, FULL | {"max_depth": 0}, 1)
    cuts = booster.trees_to_dataframe()["Split"].dropna().to_numpy(np.float32)[:, None]
    steps = np.abs(np.spacing(cuts)) * np.array([-1, -0.5001, -0.5, -0.4999, 0, 0.5, 1])
    assert_agrees(booster, (cuts + steps).reshape(-1, 1).astype(dtype), dtype)


def test_a_model_that_needs_float64_takes_it_and_keeps_its_scale():
    x = np.array([[20240103.0], [20240104], [20240105]])
    booster = fit(x, [1e60, 2e60, 4e60], FULL, 1)
    assert run(booster.to_onnx(), x)[0] == pytest.approx([1e60, 2e60, 4e60], rel=1e-6)


@settings(max_examples=25)
@given(st.integers(0, 999), st.sampled_from([2, 5, 40, 300]), st.booleans(), st.booleans())
def test_categories_markers_and_unseen_values(seed, levels, has_gaps, from_xgboost):
    rng = np.random.default_rng(seed)
    X = np.c_[3 * rng.integers(0, levels, (800, 2)), rng.normal(size=800)].astype(np.float32)
    y = np.sin(X[:, 0]) * np.cos(X[:, 1]) + X[:, 2]
    X[rng.random(X.shape) < 0.1 * has_gaps] = np.nan
    if from_xgboost:
        matrix = xgboost.DMatrix(X, y, feature_types=list("ccq"), enable_categorical=True)
        booster = hb.Booster(model_file=xgboost.train({"nthread": 1}, matrix, 3).save_raw())
    else:
        booster = fit(X, y, rounds=3, feature_types=list("ccq"), missing=-9)
    X[::5], X[1::9, 1], X[2::9, 0] = X[::5] + 1, -9, np.nan
    assert_agrees(booster, X)


def test_a_frames_columns_are_inputs_by_name(tmp_path):
    rng = np.random.default_rng(0)
    days = pd.to_datetime("2024-01-01") + pd.to_timedelta(rng.integers(0, 50, 300), "D")
    frame = pd.DataFrame(
        {"名前": rng.choice(["é", "b", "c"], 300), "margin": rng.normal(size=300), "day": days}
    ).assign(level=pd.Categorical(rng.choice([0.1, 7, 2**30], 300)))
    y = (frame["名前"] == "é") + frame["margin"] + days.day % 3 + (frame["level"] == 7)
    booster = fit(frame, y)
    booster.save_model(tmp_path / "model.onnx")
    frame.loc[::4, "名前"] = "unseen"
    columns = {name: frame[name].to_numpy(float) for name in ("margin", "level")}
    columns["名前"] = frame["名前"].to_numpy(object)
    columns["day"] = days.as_unit("us").asi8.astype(float)
    predictions, _ = run(onnx.load(tmp_path / "model.onnx"), columns)
    assert predictions == pytest.approx(booster.inplace_predict(frame), **CLOSE)


def test_the_export_stops_at_the_best_round():
    _, X, y = task()
    valid = [(hb.DMatrix(X[300:], y[300:]), "valid")]
    booster = hb.train(FULL, hb.DMatrix(X[:300], y[:300]), 50, valid, early_stopping_rounds=3)
    assert booster.best_iteration + 1 < booster.num_boosted_rounds()
    assert_agrees(booster, X, "float64")


def test_what_onnx_could_not_tell_apart_is_refused():
    large = np.array([[2**60], [2**60 + 1]])
    for booster, dtype, message in [
        (fit(large, [0, 1]), None, "Column 0 has values that float64 merges"),
        (fit(large, [0, 1], feature_types="c"), None, "categories that float64 merges"),
        (fit([[0], [1]], [0, 1]), "int32", "float32 or float64"),
    ]:
        with pytest.raises(ValueError, match=message):
            booster.to_onnx(dtype)
