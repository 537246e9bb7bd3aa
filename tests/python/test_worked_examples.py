"""Three textbook cases, with their numbers."""

import numpy as np
import pytest

import hornbeam as hb
from helpers import fit, trees_of

STUMPS = {"max_depth": 1, "eta": 1, "lambda": 0, "base_score": 0}
each_method = pytest.mark.parametrize("method", ["exact", "hist", "approx"])


def outline(tree, node=0):
    """Each split's feature, threshold and gain, and each leaf's value, parents first."""
    value = tree["split_conditions"][node]
    if tree["left_children"][node] < 0:
        return [value]
    left, right = (outline(tree, tree[side][node]) for side in ("left_children", "right_children"))
    return [tree["split_indices"][node], value, tree["loss_changes"][node], *left, *right]


@each_method
def test_regression_stumps(method):
    x = np.arange(1, 11).reshape(-1, 1)
    y = [5.56, 5.70, 5.91, 6.40, 6.80, 7.05, 8.90, 8.70, 9.00, 9.05]
    booster = fit(x, y, STUMPS | {"tree_method": method}, 6)
    rounds = [
        (6.5, 6.236667, 8.912500, 1.930008),
        (3.5, -0.513333, 0.220000, 0.800675),
        (6.5, 0.146667, -0.220000, 0.478008),
        (4.5, -0.160833, 0.107222, 0.305559),
        (6.5, 0.071481, -0.107222, 0.228915),
        (2.5, -0.150648, 0.037662, 0.172178),
    ]
    for done, (tree, (cut, *numbers)) in enumerate(zip(trees_of(booster), rounds, strict=True), 1):
        error = np.sum((booster.inplace_predict(x, (0, done)) - y) ** 2)
        assert tree["split_conditions"][0] == (cut if method == "exact" else cut + 0.5)
        assert [*tree["split_conditions"][1:], error] == pytest.approx(numbers, abs=2e-6)
    expected = [5.63] * 2 + [5.81831, 6.551644] + [6.819699] * 2 + [8.950162] * 4
    assert booster.inplace_predict(x) == pytest.approx(expected, abs=2e-6)


@each_method
def test_logistic_trees(method):
    X = np.c_[[1, 2, 3, 1, 2, 6, 7, 6, 7, 6, 8, 9, 10, 8, 9], [-5, 5, -2, 2, 0] * 3]
    matrix = hb.DMatrix(X, [0, 0, 1, 1, 1, 1, 1, 0, 0, 1, 1, 1, 0, 0, 1])
    params = {"objective": "binary:logistic", "max_depth": 3, "eta": 0.1, "tree_method": method}
    params |= {"base_score": 0.5, "min_child_weight": 0}
    history = {}
    booster = hb.train(params, matrix, 2, [(matrix, "a")], evals_result=history)
    assert history["a"]["logloss"] == pytest.approx([0.673797, 0.656346], abs=1e-6)

    expected = np.empty((15, 2))
    expected[[0, 12]] = 0.490001, 0.480210
    expected[[1, 6, 8, 13]] = 0.494445, 0.489026
    expected[[2, 4, 5, 7, 9, 10, 14]] = 0.522712, 0.543924
    # Two rows tie in the first tree. Only the exact method takes the higher threshold.
    tied = [3, 11] if method == "exact" else [11, 3]
    expected[tied] = (0.494445, 0.504556), (0.509999, 0.504580)
    found = np.transpose([booster.predict(matrix, iteration_range=(0, end)) for end in (1, 2)])
    assert found == pytest.approx(expected, abs=1e-6)

    first, second = map(outline, trees_of(booster))
    if method != "exact":
        assert first[:3] == pytest.approx([0, 10, 0.615205], abs=1e-5)
        return
    top, low = [0, 9.5, 0.615205, 1, 1, 0.444444], [0, 1.5, 1.139394, -0.04, 0.090909]
    high = [0, 8.5, 0.311111, -0.022222, 0.04]
    assert first == pytest.approx([*top, *low, *high, -0.04], abs=1e-5)
    top, low = [0, 9.5, 0.5683, 1, 1, 0.366857], [0, 1.5, 1.044075, -0.039203, 0.08524]
    high = [0, 1.5, 0.310103, 0.040445, -0.021681]
    assert second == pytest.approx([*top, *low, *high, -0.039203], abs=1e-5)
    on_x2 = trees_of(fit(X[:, 1:], matrix.get_label(), params, 1))[0]
    assert outline(on_x2)[:3] == pytest.approx([0, 1, 0.218623], abs=1e-5)


@each_method
def test_four_peoples_ages(method):
    X = [[0.5, 0.5, 0, 0], [0.8, 1.5, 0, 1], [1.5, 3, 1, 0], [2, 3, 0, 1]]
    booster = fit(X, [14, 16, 24, 26], STUMPS | {"tree_method": method}, 2)
    spending, answers = (1.15, 0.5) if method == "exact" else (1.5, 1)
    first, second = map(outline, trees_of(booster))
    assert first + second == pytest.approx([0, spending, 100, 15, 25, 3, answers, 4, -1, 1])
    assert booster.inplace_predict([*X, [0.5, 1.5, 0, 0]]).tolist() == [14, 16, 24, 26, 14]
