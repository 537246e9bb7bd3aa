"""Trees against a brute-force search."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import fit, fitted, task, trees_of


def best_weight(G, H, p):
    w = -np.sign(G) * max(abs(G) - p["alpha"], 0) / (H + p["lambda"])
    return np.clip(w, -p["max_delta_step"], p["max_delta_step"]) if p["max_delta_step"] else w


def score(G, H, p):
    w = best_weight(G, H, p)
    return -(2 * G * w + (H + p["lambda"]) * w * w + 2 * p["alpha"] * abs(w))


def gain_of(left, g, h, p):
    sides = [(g[side].sum(), h[side].sum()) for side in (left, ~left)]
    if any(H <= 0 or p["min_child_weight"] > H for _, H in sides):
        return -np.inf
    return sum(score(G, H, p) for G, H in sides) - score(g.sum(), h.sum(), p)


def best_gain(X, g, h, p):
    return max(
        gain_of((x < cut) | (np.isnan(x) & missing_left), g, h, p)
        for x in X.T
        for cut in [*np.unique(x[~np.isnan(x)]), np.inf]
        for missing_left in (False, True)
    )


def check_node(tree, node, depth, X, g, h, p, slack):
    """Each split must be as good as the best there is, and each leaf must have no good split."""
    best = best_gain(X, g, h, p) if depth < p["max_depth"] else -np.inf
    assert tree["sum_hessian"][node] == pytest.approx(h.sum(), rel=1e-6)
    if tree["left_children"][node] < 0:
        assert best <= p["gamma"] + slack
        expected = p["eta"] * best_weight(g.sum(), h.sum(), p)
        assert tree["split_conditions"][node] == pytest.approx(expected, rel=1e-5, abs=1e-6)
        return
    x = X[:, tree["split_indices"][node]]
    left = (
        np.where(np.isnan(x), tree["default_left"][node], x < tree["split_conditions"][node]) == 1
    )
    gain = gain_of(left, g, h, p)
    children = [tree[side][node] for side in ("left_children", "right_children")]
    # The exact method prunes from the bottom up, so it spares a split that has another below it.
    spared = p["tree_method"] == "exact" and any(tree["left_children"][c] >= 0 for c in children)
    assert gain >= max(best, 0 if spared else p["gamma"]) - slack
    assert tree["loss_changes"][node] == pytest.approx(gain, rel=1e-5, abs=slack)
    if p["tree_method"] == "exact" and (x[~left] == x[~left]).any():
        middle = (np.nanmax(x[left]) + np.nanmin(x[~left])) / 2
        assert np.float32(tree["split_conditions"][node]) == middle
    for child, rows in zip(children, (left, ~left), strict=True):
        check_node(tree, child, depth + 1, X[rows], g[rows], h[rows], p, slack)


def check_against_brute_force(rows, seed, logistic, p):
    rng = np.random.default_rng(seed)
    X = rng.integers([0, -1, -3, -5], [2, 2, 4, 15], size=(rows, 4)).astype(np.float32)
    if p["tree_method"] == "exact" and rows < 100:
        X[:, 2:] *= rng.random((rows, 2))
    y = np.sin(X[:, 3]) + X[:, 0] * X[:, 1] + rng.normal(size=rows)
    X[rng.random(X.shape) < [0, 0.3, 0, 0.1]] = np.nan
    weight = rng.integers(1, 4, rows) * rng.choice([1, 0.5], rows)
    margin = rng.normal(size=rows)
    if logistic:
        y, mean = y > 0.5, 1 / (1 + np.exp(-margin))
        g, h = (mean - y) * weight, mean * (1 - mean) * weight
    else:
        g, h = (margin - y) * weight, weight
    objective = "binary:logistic" if logistic else "reg:squarederror"
    booster = fit(X, y, p | {"objective": objective}, 1, weight=weight, base_margin=margin)
    # Derivatives have float32's precision, and from 1024 rows up at least 16 bits.
    slack = 1e-6 * np.sum(g * g / h) + 1e-6
    check_node(trees_of(booster)[0], 0, 0, X, g, h, p, slack)


PARAMS = st.fixed_dictionaries(
    {
        "tree_method": st.sampled_from(["hist", "exact"]),
        "eta": st.sampled_from([0.1, 1]),
        "lambda": st.sampled_from([0, 1, 20]),
        "alpha": st.sampled_from([0, 0, 1.5]),
        "gamma": st.sampled_from([0, 2]),
        "max_delta_step": st.sampled_from([0, 0, 0.7]),
        "min_child_weight": st.sampled_from([0, 1, 4.25]),
        "max_depth": st.integers(1, 4),
        "grow_policy": st.sampled_from(["depthwise", "lossguide"]),
    }
)


@settings(max_examples=150)
@given(st.integers(1, 300) | st.integers(1024, 3000), st.integers(0, 999), st.booleans(), PARAMS)
def test_trees_match_brute_force(rows, seed, logistic, params):
    check_against_brute_force(rows, seed, logistic, params)


@pytest.mark.parametrize("logistic", [False, True])
def test_trees_match_brute_force_where_nodes_outgrow_packed_cells(logistic):
    params = dict.fromkeys(["alpha", "gamma", "max_delta_step"], 0)
    params |= {"eta": 1, "lambda": 1, "min_child_weight": 1, "max_depth": 3}
    params["tree_method"] = "hist"
    check_against_brute_force(90_000, 1, logistic, params)


def test_unlimited_depth_fits_every_row():
    _, X, y = task(rows=200)
    assert fitted(X, y, {"max_depth": 0, "eta": 1, "lambda": 0}, 1) == pytest.approx(y, abs=1e-6)


@pytest.mark.parametrize("policy", ["depthwise", "lossguide"])
@pytest.mark.parametrize("leaves", [1, 2, 7, 40])
def test_max_leaves(policy, leaves):
    _, X, y = task()
    booster = fit(X, y, {"max_depth": 0, "max_leaves": leaves, "grow_policy": policy}, 2)
    assert [tree["left_children"].count(-1) for tree in trees_of(booster)] == [leaves] * 2


@pytest.mark.parametrize("max_bin", [2, 16, 256, 300, 5000])
def test_max_bin_limits_the_thresholds(max_bin):
    x = np.arange(3000.0).reshape(-1, 1)
    params = {"max_depth": 0, "eta": 1, "lambda": 0, "max_bin": max_bin}
    assert len(np.unique(fitted(x, x[:, 0], params, 1))) == min(max_bin, 3000)


def test_256_values_and_missing_ones_all_stay_apart():
    x = np.r_[np.arange(256.0), np.nan].reshape(-1, 1)
    y = np.arange(257.0)
    assert fitted(x, y, {"max_depth": 0, "eta": 1, "lambda": 0}, 1) == pytest.approx(y, abs=1e-4)


def test_a_rare_value_among_many_rows_gets_its_own_bin():
    x = np.random.default_rng(0).integers(0, 100, (200_000, 1)).astype(float)
    x[123_456] = 50.00001
    y = 100.0 * (x[:, 0] == 50.00001)
    predicted = fitted(x, y, {"eta": 1, "lambda": 0, "max_depth": 0}, 1)
    assert predicted == pytest.approx(y, abs=1e-4)


def test_constant_and_empty_features_give_the_mean():
    X = np.c_[np.ones(50), np.full(50, np.nan)]
    assert fitted(X, np.arange(50.0)) == pytest.approx(np.full(50, 24.5))


def test_a_constant_target_grows_no_splits():
    _, X, _ = task()
    booster = fit(X, np.full(len(X), 0.1), {"lambda": 0})
    assert booster.get_score() == {}
    assert set(booster.inplace_predict(X)) == {0.1}
