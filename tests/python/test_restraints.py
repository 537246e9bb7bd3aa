"""max_cuts, path_smooth, cat_smooth and cat_discount."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import hornbeam as hb
from helpers import fit, fitted, task, trees_of

STUMP = {"max_depth": 1, "eta": 1, "lambda": 0}
ALL = {"max_cuts": 3, "path_smooth": 5, "cat_smooth": 10, "cat_discount": 1}


@given(st.integers(1, 12), st.integers(0, 10**6))
def test_a_sampled_cut_is_within_one_spacing_of_the_best(cuts, seed):
    x = np.arange(121.0)[:, None]
    root = trees_of(fit(x, x[:, 0] > 60, STUMP | {"max_cuts": cuts, "seed": seed}, 1))[0]
    assert abs(root["split_conditions"][0] - 61) <= 120 / cuts + 1


def test_one_cut_is_drawn_evenly():
    x = np.arange(5.0)[:, None]
    trees = trees_of(fit(x, x[:, 0], STUMP | {"max_cuts": 1, "eta": 0}, 800))
    counts = np.bincount([int(tree["split_conditions"][0]) for tree in trees])
    np.testing.assert_allclose(counts[1:], 200, atol=45)


def test_missing_values_can_always_be_split_off():
    x = np.r_[np.arange(100.0), np.full(20, np.nan)][:, None]
    y = np.isnan(x[:, 0]) * 1.0
    np.testing.assert_allclose(fitted(x, y, STUMP | {"max_cuts": 1}, 1), y, atol=1e-6)


@pytest.mark.parametrize("extra", [{}, {"min_child_samples": 9, "monotone_constraints": {0: 1}}])
def test_storage_threads_and_instructions_change_nothing(extra, instruction_set):
    _, X, y = task(rows=3000, features=8, missing=0.01)
    X[:, 1:7] *= np.random.default_rng(0).random((3000, 6)) < [0.3, 0.1, 0.05, 0.02, 0.02, 0.01]
    X[:, 7] = np.arange(3000) % 40
    dense, stored = (
        fit(
            data, y, ALL | extra | {"nthread": threads}, feature_types=[*"qqqqqqqc"]
        ).inplace_predict(X)
        for data, threads in [(X, 1), (sparse.csr_matrix(X), 2)]
    )
    np.testing.assert_array_equal(dense, stored)


def test_path_smoothing_follows_its_formula():
    x, y = np.repeat([0.0, 1, 2], [6, 2, 4])[:, None], np.repeat([0.0, 10, 14], [6, 2, 4])
    params = {"max_depth": 2, "eta": 1, "lambda": 0, "base_score": 0, "path_smooth": 3}

    def towards(parent, rows):
        return (y[rows].sum() + 3 * parent) / (len(y[rows]) + 3)

    right = towards(y.mean(), slice(6, 12))
    expected = [
        towards(y.mean(), slice(6)),
        towards(right, slice(6, 8)),
        towards(right, slice(8, 12)),
    ]
    np.testing.assert_allclose(fitted(x, y, params, 1)[[0, 6, 8]], expected, 1e-6)


def test_smoothed_trees_stay_monotone():
    _, X, y = task()
    booster = fit(X, y, {"path_smooth": 30, "monotone_constraints": {1: 1}}, 20)
    assert (booster.inplace_predict(X + 0.3 * np.eye(5)[1]) >= booster.inplace_predict(X)).all()


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_discount_passes_over_meaningless_categories_alone(scale):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(100, size=1000), rng.integers(2, size=1000)]
    weak = 0.4 * X[:, 1] + rng.normal(size=1000)

    def root(y, params):
        return trees_of(fit(X, y * scale, STUMP | params, 1, feature_types=["c", "q"]))[0][
            "split_indices"
        ][0]

    assert (root(weak, {}), root(weak, {"cat_discount": 1})) == (0, 1)
    assert root(weak + X[:, 0] % 2, {"cat_discount": 1}) == 0


def test_smoothing_keeps_a_rare_category_from_the_ends():
    sizes = [50, 50, 50, 50, 1]
    x, y = np.repeat(np.arange(5), sizes)[:, None], np.repeat([0, 0.1, -0.1, 1, 3], sizes)
    params = STUMP | {"max_cat_threshold": 2}
    alone = [
        trees_of(fit(x, y, params | extra, 1, feature_types="c"))[0]["categories"]
        for extra in ({}, {"cat_smooth": 20})
    ]
    assert alone[0] != alone[1] == [3]


@pytest.mark.parametrize("way", [{"tree_method": "exact"}, {"multi_strategy": "multi_output_tree"}])
def test_max_cuts_is_refused_where_it_would_do_nothing(way):
    with pytest.raises(ValueError, match="max_cuts does not apply"):
        hb.train(way | {"max_cuts": 2}, hb.DMatrix(np.eye(3), [1, 2, 3]))
