"""The exact method. test_trees.py holds it to a brute-force search too."""

import numpy as np
import pytest
import xgboost
from scipy import sparse

import hornbeam as hb
from helpers import fit, fitted, in_xgboost, needs_xgboost_3_4, reloaded, task, trees_of

EXACT = {"tree_method": "exact"}


def nested(tree, node=0):
    """A tree's tests and leaves, in an order that does not depend on how nodes are numbered."""
    value = tree["split_conditions"][node]
    if tree["left_children"][node] < 0:
        return [pytest.approx(value, rel=1e-4, abs=1e-6)]
    children = [nested(tree, tree[side][node]) for side in ("left_children", "right_children")]
    return [tree["split_indices"][node], np.float32(value), *children]


@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic", "multi:softprob"])
@pytest.mark.parametrize(
    "extra",
    [{}, {"gamma": 6}, pytest.param({"alpha": 2, "max_delta_step": 0.8}, marks=needs_xgboost_3_4)],
    ids=str,
)
def test_trees_equal_xgboosts(objective, extra):
    params, X, y = task(objective, rows=3000)
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    # Large leaves keep different features from dividing a node's rows alike.
    params |= EXACT | extra | {"max_depth": 5, "min_child_weight": 10, "base_score": 0.5}
    theirs = xgboost.train(params, xgboost.DMatrix(X, y, weight=weight), 3)
    ours = fit(X, y, params, 3, weight=weight)
    assert [nested(tree) for tree in trees_of(ours)] == [nested(tree) for tree in trees_of(theirs)]


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
def test_missing_values_go_as_in_xgboost(kind):
    _, X, y = task(rows=3000, missing=0.3)
    y += 2 * np.isnan(X[:, 3])
    params = EXACT | {"max_depth": 4, "min_child_weight": 20}
    rows = kind(np.nan_to_num(X))
    theirs = xgboost.train(params, xgboost.DMatrix(rows, y, missing=0), 5).inplace_predict(X)
    assert fit(rows, y, params, 5, missing=0).inplace_predict(X) == pytest.approx(theirs, abs=1e-4)


def test_gamma_keeps_a_weak_split_that_leads_to_strong_ones():
    X = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [11, 10, 10, 10], axis=0)
    y = 10.0 * (X[:, 0] ^ X[:, 1])
    params = {"eta": 1, "lambda": 0, "gamma": 100}
    assert fitted(X, y, params | EXACT, 1) == pytest.approx(y, abs=1e-5)
    assert fit(X, y, params, 1).get_score() == {}
    assert fit(X, y, params | EXACT | {"gamma": 1000}, 1).get_score() == {}


def test_a_pruned_model_reloads_and_scores_as_it_trained():
    _, X, y = task()
    matrix, history = hb.DMatrix(X, y), {}
    params = EXACT | {"gamma": 4, "subsample": 0.7}
    booster = hb.train(params, matrix, 5, [(matrix, "a")], evals_result=history)
    error = reloaded(booster).inplace_predict(X) - y
    assert history["a"]["rmse"][-1] == pytest.approx(np.sqrt(np.mean(error**2)), rel=1e-12)


@pytest.mark.parametrize("leaves", [2, 9, 60])
def test_best_first_growth_takes_the_splits_that_histograms_do(leaves):
    _, X, y = task(rows=900)
    params = {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": leaves}
    params |= {"colsample_bynode": 0.6, "min_child_weight": 5}
    exact, hist = (trees_of(fit(X.round(1), y, params | extra, 2)) for extra in (EXACT, {}))
    for field in ("left_children", "split_indices", "base_weights"):
        assert [tree[field] for tree in exact] == [tree[field] for tree in hist]


def test_a_row_without_weight_is_as_good_as_dropped():
    _, X, y = task()
    kept = np.arange(len(y)) % 3 > 0
    weighted = fit(X, y, EXACT, weight=kept).inplace_predict(X)
    assert weighted == pytest.approx(fit(X[kept], y[kept], EXACT).inplace_predict(X), abs=1e-6)


@pytest.mark.parametrize(
    "pair",
    [
        (20240103, 20240104),
        (1.7e9, 1.7e9 + 30),
        (2**53, 2**53 + 1),
        (1.0, 1 + 1e-9),
        (1e-50, 2e-50),
        (-1e-50, 0.0),
        (1e50, 2e50),
        (-1.7e308, 1.7e308),
        (0.0, 5e-324),
        (np.float32(1), np.nextafter(np.float32(1), np.float32(2))),
        (1.7e308, np.nan),
        (-5.0, np.nan),
    ],
    ids=str,
)
def test_any_two_values_are_told_apart(pair):
    x, y = np.tile(pair, 5).reshape(-1, 1), np.tile([0.0, 1], 5)
    booster = reloaded(fit(x, y, EXACT | {"eta": 1, "lambda": 0}, 1))
    assert booster.inplace_predict(x).tolist() == y.tolist()


def test_ordinary_float64_data_gives_a_file_that_xgboost_opens():
    rng = np.random.default_rng(0)
    X, y = rng.uniform(1, 2, (100_000, 1)), rng.normal(size=100_000)
    assert len(np.unique(X.astype(np.float32))) < len(X) - 500
    booster = fit(X, y, EXACT | {"max_depth": 30, "lambda": 0, "eta": 1}, 8)
    assert in_xgboost(booster).inplace_predict(X) == pytest.approx(
        booster.inplace_predict(X), abs=1e-4
    )


def test_binned_data_is_refused():
    _, X, y = task()
    with pytest.raises(ValueError, match="Use a DMatrix"):
        hb.train(EXACT, hb.QuantileDMatrix(X, y))
