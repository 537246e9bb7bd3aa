"""A sparse matrix means what its toarray() means."""

import itertools
import pickle

import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import hornbeam as hb
from helpers import METHODS, fit, in_xgboost, linear, reloaded, run_script, trees_of

FORMATS = [f"{name}_{kind}" for name in ("csr", "csc", "coo") for kind in ("matrix", "array")]
each_method = pytest.mark.parametrize("method", METHODS, ids=str)


def mixed(rows, seed, width=40, nan=0.0, dtype=np.float32):
    """Columns of every density and kind, as a dense array, and a target that uses many."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width))
    X[:, 1::4] = 1
    X[:, 2::4] = rng.integers(-2, 4, X[:, 2::4].shape)
    X[:, 3::4] = abs(X[:, 3::4])
    X[rng.random(X.shape) > rng.permutation(np.geomspace(0.002, 1, width))] = 0
    y = np.tanh(X) @ (rng.normal(size=width) / np.sqrt((X != 0).mean(axis=0) + 0.01))
    gaps = (rng.random(X.shape) < nan) & (np.arange(width) % 3 == 0)
    y += gaps @ rng.normal(size=width) * 3 + rng.normal(size=rows)
    X[gaps] = np.nan
    return X.astype(dtype), y


def without_directions(booster):
    return [tree | {"default_left": None} for tree in trees_of(booster)]


GROWTH = st.sampled_from(
    [
        {},
        {"max_depth": 10, "min_child_weight": 0, "lambda": 0},
        {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 40},
        {"grow_policy": "lossguide", "max_leaves": 20, "colsample_bynode": 0.5},
        {"subsample": 0.6, "colsample_bytree": 0.7, "colsample_bylevel": 0.7},
        {"alpha": 1, "max_delta_step": 0.5, "gamma": 1},
        {"max_bin": 8},
        {"max_bin": 600, "max_depth": 2},
    ]
)


@settings(max_examples=150)
@given(
    st.sampled_from([5, 200, 3000]),
    st.sampled_from([12, 300]),
    st.integers(0, 999),
    st.sampled_from(METHODS),
    GROWTH,
    st.sampled_from([0, 0.02]),
    st.sampled_from([None, 0]),
    st.booleans(),
)
def test_sparse_and_dense_give_the_same_trees(
    rows, width, seed, method, growth, nan, missing, weighted
):
    X, y = mixed(rows, seed, width, nan, [np.float32, np.float64][seed % 2])
    params = method | growth
    if seed % 3 == 0:
        params, y = params | {"objective": "binary:logistic"}, y > np.median(y)
    weight = np.r_[9, np.random.default_rng(seed).choice([0, 0.1, 7], rows - 1)]
    matrix = {"missing": missing, "weight": weight if weighted else None}
    dense = fit(X, y, params, 3, **matrix)
    thin = fit(sparse.csr_array(X), y, params, 3, **matrix)
    assert without_directions(thin) == without_directions(dense)
    assert (thin.inplace_predict(sparse.csr_array(X)) == dense.inplace_predict(X)).all()


@each_method
def test_large_sparse_and_dense_data_give_the_same_trees_on_any_threads(method):
    X, y = mixed(140_000, 1, 24, 0.001)
    dense = without_directions(fit(X, y, method | {"max_depth": 8}, 2))
    for threads in (1, 7):
        thin = fit(sparse.csr_array(X), y, method | {"max_depth": 8, "nthread": threads}, 2)
        assert without_directions(thin) == dense


@pytest.mark.parametrize("name", [*FORMATS, "lil_array", "dok_matrix", "bsr_array"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, np.int64, bool])
def test_every_format_and_dtype(name, dtype):
    X, y = mixed(200, 2, 10)
    X = (2 * X).astype(dtype)
    booster = fit(getattr(sparse, name)(X), y)
    assert (booster.inplace_predict(getattr(sparse, name)(X)) == fit(X, y).inplace_predict(X)).all()


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_unsorted_and_repeated_entries_count_as_in_toarray(name, index):
    rng = np.random.default_rng(0)
    lines, across = np.repeat(np.arange(30), 12), rng.integers(0, 30, 360)
    values = rng.integers(-2, 3, 360).astype(float)
    parts = (values, (lines, across)) if "coo" in name else (values, across, np.arange(0, 361, 12))
    matrix = getattr(sparse, name)(parts, shape=(30, 30))
    for field in ("row", "col") if "coo" in name else ("indices", "indptr"):
        setattr(matrix, field, getattr(matrix, field).astype(index))
    before = pickle.dumps(matrix)
    X = matrix.toarray()
    y = X @ rng.normal(size=30)
    assert (fit(matrix, y).inplace_predict(matrix) == fit(X, y).inplace_predict(X)).all()
    assert pickle.dumps(matrix) == before


def test_a_matrix_that_wrongly_believes_it_is_sorted():
    X, y = linear()
    matrix = sparse.csr_matrix(X)
    assert matrix.has_canonical_format
    matrix.indices[:] = np.tile([2, 0, 1], len(X))
    assert without_directions(fit(matrix, y)) == without_directions(fit(matrix.toarray(), y))


@each_method
def test_absent_entries_are_zeros_unless_zero_is_the_marker(method):
    x = np.tile([-1.0, 0, 1], 100).reshape(-1, 1)
    params = method | {"eta": 1, "lambda": 0}
    booster = fit(sparse.csr_array(x), 10.0 * (x == 0), params)
    assert booster.inplace_predict([[-1], [0], [1e-3], [1]]) == pytest.approx([0, 10, 10, 0])
    booster = reloaded(fit(sparse.csr_array(x), 10.0 * (x == 0), params, missing=0))
    assert booster.inplace_predict([[-1], [0], [np.nan], [1]]) == pytest.approx([0, 10, 10, 0])


@each_method
def test_xgboost_reads_sparse_rows_right_from_our_file(method):
    X, y = mixed(1000, 3)
    booster = fit(sparse.csr_array(X), y, method)
    theirs = in_xgboost(booster).predict(xgboost.DMatrix(sparse.csr_matrix(X)))
    assert theirs == pytest.approx(booster.inplace_predict(X), abs=1e-4)


def test_a_model_from_xgboost_keeps_its_rule_for_absent_entries():
    X, y = mixed(1000, 4)
    matrix = sparse.csr_matrix(X)
    matrix.data[::7] = 0
    theirs = xgboost.train({}, xgboost.DMatrix(matrix, y))
    ours = reloaded(hb.Booster(model_file=theirs.save_raw()))
    assert ours.inplace_predict(matrix) == pytest.approx(theirs.inplace_predict(matrix), abs=1e-4)
    history = {}
    dtrain = hb.DMatrix(matrix, y)
    ours = hb.train({}, dtrain, 5, [(dtrain, "a")], evals_result=history, xgb_model=ours)
    error = in_xgboost(ours).inplace_predict(matrix) - y
    assert history["a"]["rmse"][-1] == pytest.approx(np.sqrt(np.mean(error**2)), rel=1e-5)
    with pytest.raises(ValueError, match="read its values differently"):
        ours.predict(hb.QuantileDMatrix(matrix))


@pytest.mark.parametrize("missing", [None, 0, 1])
def test_quantile_matrices_of_either_kind_share_bins(missing):
    X, y = mixed(3000, 5, 200, 0.01)
    for train, test in itertools.product([sparse.csr_array, np.array], repeat=2):
        dtrain = hb.QuantileDMatrix(train(X[50:]), y[50:], missing=missing)
        booster = hb.train({}, dtrain, 5)
        expected = booster.inplace_predict(X)
        assert (
            booster.predict(hb.QuantileDMatrix(test(X[:50]), ref=dtrain)) == expected[:50]
        ).all()
        assert (booster.predict(dtrain) == expected[50:]).all()


def test_a_model_with_thousands_of_features_predicts_sparse_rows():
    matrix = sparse.random_array((4000, 3000), density=0.003, random_state=0)
    y = np.random.default_rng(0).normal(size=4000)
    booster = fit(matrix, y, {"max_depth": 40, "colsample_bytree": 0.1, "eta": 0.05}, 80)
    assert len(booster.get_score()) > 1024
    theirs = in_xgboost(booster).inplace_predict(sparse.csr_matrix(matrix))
    assert booster.inplace_predict(matrix) == pytest.approx(theirs, abs=1e-5)
    assert (booster.inplace_predict(matrix) == booster.inplace_predict(matrix.toarray())).all()


@each_method
def test_large_integers_stay_apart(method):
    x = np.tile([0, 2**53, 2**53 + 1], 20).reshape(-1, 1)
    X, y = np.c_[x * 0, x], np.tile([5.0, 0, 1], 20)
    booster = reloaded(fit(sparse.csr_array(X), y, method | {"eta": 1, "lambda": 0}))
    for rows in (X, sparse.coo_array(X)):
        assert booster.inplace_predict(rows) == pytest.approx(y, abs=1e-6)


@each_method
def test_a_matrix_without_entries_gives_the_mean(method):
    booster = fit(sparse.csr_array((4, 3)), [1, 2, 3, 6], method)
    assert booster.inplace_predict(sparse.csr_array((2, 3))) == pytest.approx([3, 3])
    assert booster.inplace_predict(sparse.csr_array((0, 3))).shape == (0,)


def test_the_matrix_keeps_its_own_copy():
    X, y = mixed(100, 6)
    matrix = sparse.csr_array(X)
    dtrain = hb.DMatrix(matrix, y)
    matrix.data[:], matrix.indices[:] = 0, -1
    assert without_directions(hb.train({}, dtrain)) == without_directions(fit(X, y))


@pytest.mark.parametrize(
    ("name", "field", "at", "value", "message"),
    [
        ("csr", "indices", 7, 3, "row 2 has the column index 3, outside 0 to 2"),
        ("csr", "indices", 0, -1, "row 0 has the column index -1"),
        ("csr", "indptr", 2, 10**6, "row 1 runs from entry 3 to 1000000"),
        ("csr", "indptr", 3, 1, "row 2 runs from entry 6 to 1"),
        ("csr", "indptr", 0, 1, "must start at 0"),
        ("csr", "data", 4, np.inf, "row 1 of column 1 is inf"),
        ("csc", "indices", 6, 10**9, "column 1 has the row index 1000000000"),
        ("coo", "col", 4, 10**9, "row 1, column 1000000000"),
        ("bsr", "indices", 0, 10**9, "block row 0 has"),
    ],
)
def test_corrupt_matrices(name, field, at, value, message):
    X, y = linear(5)
    matrix = sparse.csr_array(X).asformat(name)
    getattr(matrix, field)[at] = value
    for call in (hb.DMatrix, hb.QuantileDMatrix, fit(X, y).inplace_predict):
        with pytest.raises(ValueError, match=message):
            call(matrix)


def test_wrong_and_enormous_widths_are_refused():
    X, y = linear()
    with pytest.raises(ValueError, match="2 features, but the training data had 3"):
        fit(X, y).inplace_predict(sparse.csr_array(X[:, :2]))
    with pytest.raises(ValueError, match="134,217,728 columns"):
        hb.DMatrix(sparse.coo_array(([1.0], ([0], [10**12]))))


@each_method
def test_memory_follows_the_entries(method):
    script = f"""
        from scipy import sparse
        rng = np.random.default_rng(0)
        columns = np.r_[rng.integers(1, 2**22, 100_000), np.zeros(20_000, int)]
        X = sparse.coo_array((rng.random(120_000), (np.arange(120_000) % 20_000, columns))).tocsr()
        y = X[:, [0]].toarray().ravel()
        booster = hb.train({method}, hb.DMatrix(X, y), 10)
        assert np.abs(booster.inplace_predict(X) - y).max() < 0.05
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    assert int(run_script(script).stdout) < 300_000
