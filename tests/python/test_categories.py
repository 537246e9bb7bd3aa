"""Categorical splits, against a brute-force search and against XGBoost."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import hornbeam as hb
from helpers import METHODS, fit, in_xgboost, needs_xgboost_3_4, reloaded, trees_of

FULL = {"eta": 1, "lambda": 0}


def coded(rows, levels, seed=0, missing=0.0):
    """One column of codes for each count of levels, then a number, and a target from them all."""
    rng = np.random.default_rng(seed)
    X = np.c_[rng.integers(0, levels, (rows, len(levels))), rng.normal(size=rows).round(1)]
    y = X[:, -1] + rng.normal(size=rows)
    for j, count in enumerate(levels):
        y += rng.normal(size=count)[X[:, j].astype(int)]
    gaps = rng.random(X.shape) < missing
    X[gaps] = np.nan
    return X, y + gaps[:, 0], ["c"] * len(levels) + ["q"]


@given(st.integers(0, 999), st.integers(2, 8), st.sampled_from([0, 0.2]), st.booleans())
def test_the_root_takes_the_best_of_all_sets(seed, levels, missing, one_against_rest):
    X, y, _ = coded(200, [levels], seed, missing)
    params = FULL | {"max_depth": 1, "max_cat_to_onehot": 100 if one_against_rest else 1}
    tree = trees_of(fit(X[:, :1], y, params, 1, feature_types=["c"]))[0]
    x, residual = np.nan_to_num(X[:, 0], nan=-1), y - y.mean()
    sizes = [1] if one_against_rest else range(1, levels + 1)
    sets = [[*part] for size in sizes for part in itertools.combinations(range(levels), size)]
    sides = [np.isin(x, part + extra) for part in sets for extra in ([], [-1])]
    best = max(
        residual[side].sum() ** 2 * (1 / side.sum() + 1 / (~side).sum())
        for side in sides
        if 0 < side.sum() < len(side)
    )
    assert tree["loss_changes"][0] == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize("levels", [[3, 2], [12, 40], [300, 5]], ids=str)
@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("threshold", [64, 4])
def test_the_first_levels_of_a_tree_equal_xgboosts(levels, missing, threshold):
    X, y, types = coded(20_000, levels, 1, missing)
    params = {"max_depth": 2, "max_cat_threshold": threshold, "base_score": 0}
    matrix = xgboost.DMatrix(X, y, feature_types=types, enable_categorical=True)
    theirs = xgboost.train(params, matrix, 1).predict(matrix)
    ours = fit(X, y, params, 1, feature_types=types).inplace_predict(X)
    assert ours == pytest.approx(theirs, abs=1e-5)


@pytest.mark.parametrize("threshold", [2, 10, 400])
def test_max_cat_threshold_limits_the_sets(threshold):
    X, y, types = coded(20_000, [1000, 100])
    booster = fit(X, y, {"max_cat_threshold": threshold}, 3, feature_types=types)
    assert max(max(tree["categories_sizes"]) for tree in trees_of(booster)) == threshold - 1


def test_any_of_100_000_levels_can_be_picked_out():
    codes = np.tile(np.arange(100_000), 2)
    frame = pd.DataFrame(
        {"id": pd.Categorical.from_codes(codes, [f"u{i}" for i in range(100_000)])}
    )
    y = np.select([np.isin(codes, [3, 65_535, 65_536]), codes == 99_999], [5.0, -2])
    booster = reloaded(fit(frame, y, FULL, 1), "ubj")
    assert booster.inplace_predict(frame) == pytest.approx(y, abs=1e-6)
    assert booster.predict(hb.QuantileDMatrix(frame)) == pytest.approx(y, abs=1e-6)


@pytest.mark.parametrize("method", [m for m in METHODS if m["tree_method"] != "exact"], ids=str)
def test_training_agrees_with_prediction_on_any_threads_and_container(method, instruction_set):
    X, y, types = coded(40_000, [3, 200, 256, 5000], 2, 0.05)
    X[:, -1] += np.random.default_rng(0).random(len(y))
    params = method | {"subsample": 0.8, "colsample_bynode": 0.7, "max_depth": 8}
    results = set()
    for threads, rows in [(1, X), (7, X), (2, sparse.csr_array(X))]:
        matrix, history = hb.DMatrix(rows, y, feature_types=types), {}
        booster = hb.train(
            params | {"nthread": threads}, matrix, 3, [(matrix, "a")], evals_result=history
        )
        predicted = booster.inplace_predict(rows)
        assert history["a"]["rmse"][-1] == pytest.approx(np.sqrt(np.mean((predicted - y) ** 2)))
        results.add(predicted.tobytes())
    assert len(results) == 1


def test_the_exact_method_says_which_can_split_categories():
    X, y, types = coded(50, [3])
    with pytest.raises(ValueError, match=r"Column 0 is categorical.*'hist' or 'approx'"):
        fit(X, y, {"tree_method": "exact"}, feature_types=types)


@pytest.mark.parametrize(
    "values", [[7, 3, 10**7], [-1, 0.5, 2**40], [2**60, 2**60 + 1, 5]], ids=str
)
def test_an_arrays_categories_are_its_values_and_others_are_missing(values):
    x, y = np.repeat(values, [5, 20, 5]).reshape(-1, 1), np.repeat([1.0, 2, 3], [5, 20, 5])
    booster = reloaded(fit(x, y, FULL, 1, feature_types=["c"]))
    assert booster.inplace_predict(x) == pytest.approx(y)
    assert booster.inplace_predict([[4], [np.nan], [-3], [1e30]]) == pytest.approx([2] * 4)


def test_a_marker_is_no_category():
    x, y = np.array([[1], [2], [-9], [np.nan]] * 5), np.array([1.0, 2, 3, 3] * 5)
    booster = fit(x, y, FULL, 1, feature_types=["c"], missing=-9)
    assert booster.get_categories() == {"f0": [1, 2]}
    assert booster.inplace_predict(x) == pytest.approx(y)


def test_an_array_of_strings_needs_its_feature_types():
    X = np.array([["a", 1.5], ["b", None], ["a", 3]] * 4, object)
    booster = fit(X, [1, 2, 3] * 4, FULL, 1, feature_types=["c", "q"])
    assert booster.inplace_predict([["a", 3.0], ["b", None]]) == pytest.approx([3, 2])
    with pytest.raises(ValueError, match="column 0 holds text"):
        fit(X, [1, 2, 3] * 4)


@pytest.mark.parametrize("raw_format", ["json", "ubj"])
def test_models_from_arrays_pass_to_and_from_xgboost(raw_format):
    X, y, types = coded(3000, [3, 40, 900], 3, 0.05)
    X[:, 1] *= 7
    ours = fit(X, y, feature_types=types)
    assert in_xgboost(ours, raw_format).inplace_predict(X) == pytest.approx(
        ours.inplace_predict(X), abs=1e-5
    )
    theirs = xgboost.train({}, xgboost.DMatrix(X, y, feature_types=types, enable_categorical=True))
    X[::9, 1] += 1
    loaded = reloaded(hb.Booster(model_file=theirs.save_raw(raw_format)))
    assert loaded.inplace_predict(X) == pytest.approx(theirs.inplace_predict(X), abs=1e-5)


@needs_xgboost_3_4
@pytest.mark.parametrize("raw_format", ["json", "ubj"])
def test_models_from_frames_pass_to_and_from_xgboost(raw_format):
    X, y, _ = coded(3000, [5, 40])
    words = np.array(["é", "z", "Z", "ab", "a"])[X[:, 0].astype(int)]
    frame = pd.DataFrame(
        {"a": pd.Categorical(words), "x": X[:, 2], "b": pd.Categorical(X[:, 1].astype(int) * 3)}
    )
    recoded = frame.assign(a=frame["a"].cat.reorder_categories(["z", "é", "a", "Z", "ab"]))
    ours = fit(frame, y)
    assert in_xgboost(ours, raw_format).inplace_predict(recoded) == pytest.approx(
        ours.inplace_predict(frame), abs=1e-5
    )
    theirs = xgboost.train({}, xgboost.DMatrix(recoded, y))
    loaded = reloaded(hb.Booster(model_file=theirs.save_raw(raw_format)))
    assert loaded.inplace_predict(frame) == pytest.approx(theirs.inplace_predict(recoded), abs=1e-5)


def test_dumps_name_the_categories():
    frame = pd.DataFrame({"pet": ['"cat"\n', "dog", "dog"]})
    booster = fit(frame, [1, 0, 0], FULL, 1)
    assert booster.get_dump()[0].startswith('0:[pet:{"cat"\\n}] yes=2,no=1,missing=1\n')
    assert json.loads(booster.get_dump(dump_format="json")[0])["split_condition"] == ['"cat"\n']
    assert r'label="pet:{\"cat\"\\n}"' in booster.get_dump(dump_format="dot")[0]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("categories", [10**8]),
        ("categories", [2]),
        ("categories_nodes", [1]),
        ("categories_sizes", [9]),
    ],
)
def test_damaged_categories_are_refused(field, value):
    document = json.loads(
        fit(pd.DataFrame({"a": list("xyy")}), [1, 0, 0], FULL, 1).save_raw("json")
    )
    document["learner"]["gradient_booster"]["model"]["trees"][0][field] = value
    with pytest.raises(ValueError, match="categor"):
        hb.Booster(model_file=json.dumps(document).encode())


@pytest.mark.parametrize(("first", "then"), [("f8", "f4"), ("f4", "f8")])
def test_fractions_are_the_same_categories_in_float32(first, then):
    x = np.array([[0.1], [0.2], [0.3]])
    booster = fit(x.astype(first), [1, 2, 3], FULL, 1, feature_types=["c"])
    assert booster.inplace_predict(x.astype(then)) == pytest.approx([1, 2, 3])


@pytest.mark.parametrize("share", [0.02, 0.5])
def test_sparse_categories_give_the_dense_predictions(share):
    X, y, types = coded(5000, [3, 40, 900, 6])
    X[:, 3] -= 2
    X[np.random.default_rng(0).random(X.shape) > share] = 0
    arguments = {"feature_types": types, "weight": np.arange(5000) % 3}
    booster = fit(sparse.csr_array(X), y, **arguments)
    assert (booster.inplace_predict(sparse.csr_array(X)) == booster.inplace_predict(X)).all()
    weighted = X[arguments["weight"] > 0]
    assert (
        booster.inplace_predict(weighted) == fit(X, y, **arguments).inplace_predict(weighted)
    ).all()


def test_a_few_rows_of_many_declared_levels():
    frame = pd.DataFrame({"k": pd.Categorical([f"u{i}" for i in range(40_000)] + [None])})
    booster = fit(frame, np.arange(40_001) % 39_999 < 2, FULL, 1)
    rows, expected = [40_000, 5, 0], booster.inplace_predict(frame)
    assert (booster.inplace_predict(frame.iloc[rows]) == expected[rows]).all()
    assert (booster.predict(hb.DMatrix(frame).slice(rows)) == expected[rows]).all()
