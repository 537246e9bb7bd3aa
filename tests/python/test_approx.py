"""The approximate method: where its proposals fall."""

import numpy as np
import pytest

import hornbeam as hb
from helpers import fit, task, trees_of

APPROX = {"tree_method": "approx"}
LOCAL = APPROX | {"proposal": "local"}
DEEP = {"max_depth": 0, "lambda": 0, "min_child_weight": 0, "objective": "binary:logistic"}


def thresholds(tree):
    return np.sort(np.array(tree["split_conditions"])[np.array(tree["left_children"]) >= 0])


def quantiles(x, hessian, bins):
    """Of ascending values."""
    return x[np.searchsorted(np.cumsum(hessian), hessian.sum() * np.arange(1, bins) / bins)]


def hessians(margin):
    return 1 / (2 + 2 * np.cosh(margin))


@pytest.fixture
def ramp():
    """Ascending values, soft labels that differ everywhere, and margins with uneven hessians."""
    x = np.linspace(1, 2, 20_000)
    return x, np.sin(9 * x) ** 2, 5 * (x - 1)


def test_each_tree_proposes_at_the_quantiles_of_its_own_hessians(ramp):
    x, y, margin = ramp
    matrix = hb.DMatrix(x[:, None], y, base_margin=margin)
    booster = hb.train(APPROX | DEEP | {"max_bin": 8, "eta": 0.5}, matrix, 2)
    second = booster.predict(matrix, output_margin=True, iteration_range=(0, 1))
    found = [thresholds(tree) for tree in trees_of(booster)]
    # A cut can miss by a few of the 2,048 fine bins.
    assert found[0] == pytest.approx(quantiles(x, hessians(margin), 8), abs=0.004)
    assert found[1] == pytest.approx(quantiles(x, hessians(second), 8), abs=0.004)
    assert np.abs(found[0] - found[1]).max() > 0.03


def test_each_node_proposes_at_the_quantiles_of_its_own_rows(ramp):
    x, y, margin = ramp
    params = LOCAL | DEEP | {"max_bin": 4, "max_depth": 3}
    tree = trees_of(fit(x[:, None], y, params, 1, base_margin=margin))[0]
    h = hessians(margin)
    g = 1 / (1 + np.exp(-margin)) - y

    def check(node, rows):
        if tree["left_children"][node] < 0:
            return 0

        def score(cut):
            return sum(g[s].sum() ** 2 / h[s].sum() for s in (rows & (x < cut), rows & (x >= cut)))

        cut = tree["split_conditions"][node]
        assert cut == pytest.approx(max(quantiles(x[rows], h[rows], 4), key=score), abs=0.001)
        left = check(tree["left_children"][node], rows & (x < cut))
        return 1 + left + check(tree["right_children"][node], rows & (x >= cut))

    assert check(0, x > 0) == 7


def test_local_proposals_need_fewer_buckets():
    _, X, y = task(rows=5000)

    def error(params):
        return np.mean((fit(X, y, params, 30).inplace_predict(X) - y) ** 2)

    assert error(LOCAL | {"max_bin": 3}) < 0.7 * error(APPROX | {"max_bin": 3})
    assert error(APPROX) == pytest.approx(error({}), rel=0.15)


@pytest.mark.parametrize("method", [APPROX, LOCAL], ids=str)
def test_with_a_bin_for_each_value_it_is_the_histogram_method(method):
    params, X, y = task("binary:logistic", missing=0.1)
    assert trees_of(fit(X.round(1), y, params | method)) == trees_of(fit(X.round(1), y, params))


def test_a_quantile_matrix_must_have_finer_bins():
    params, X, y = task("binary:logistic", rows=5000)
    with pytest.raises(ValueError, match="max_bin=2048"):
        hb.train(params | APPROX, hb.QuantileDMatrix(X, y))
    booster = hb.train(params | APPROX, hb.QuantileDMatrix(X, y, max_bin=2048))
    assert trees_of(booster) == trees_of(fit(X, y, params | APPROX))


def test_local_proposals_need_the_approximate_method():
    _, X, y = task()
    with pytest.raises(ValueError, match="needs tree_method='approx'"):
        fit(X, y, {"proposal": "local"})
