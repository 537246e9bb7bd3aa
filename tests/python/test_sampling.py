import json

import numpy as np
import pytest

import hornbeam as hb
from helpers import METHODS, trees_of

X = np.random.default_rng(0).normal(size=(3000, 20))
Y = X.sum(axis=1)


@pytest.fixture(params=METHODS, ids=str)
def fit(request):
    def fit(X, y, params=None, rounds=10):
        return hb.train(request.param | (params or {}), hb.DMatrix(X, y), rounds)

    return fit


def features_by_level(booster):
    """For each tree, the set of features that each level splits on."""
    for text in booster.get_dump(dump_format="json"):
        levels, nodes = [], [json.loads(text)]
        while nodes := [node for node in nodes if "split" in node]:
            levels.append({node["split"] for node in nodes})
            nodes = [child for node in nodes for child in node["children"]]
        yield levels


def test_subsample_takes_its_share_of_rows_afresh_for_each_tree(fit):
    covers = [tree["sum_hessian"][0] for tree in trees_of(fit(X, Y, {"subsample": 0.3}, 30))]
    # The mean of 30 binomial counts has a standard deviation of 4.6.
    assert np.mean(covers) == pytest.approx(900, abs=20)
    assert len(set(covers)) > 15


@pytest.mark.parametrize(("rate", "count"), [(0.01, 1), (0.25, 5), (0.9, 18)])
def test_colsample_bytree(fit, rate, count):
    booster = fit(X, Y, {"colsample_bytree": rate, "max_depth": 8})
    used = [frozenset().union(*levels) for levels in features_by_level(booster)]
    assert {len(features) for features in used} == {count}
    assert len(set(used)) > 3


def test_colsample_bylevel_nests_in_the_tree_sample(fit):
    params = {"colsample_bytree": 0.5, "colsample_bylevel": 0.2, "max_depth": 8}
    for levels in features_by_level(fit(X, Y, params)):
        assert max(map(len, levels)) == 2
        assert 2 < len(set().union(*levels)) <= 10


def test_colsample_bynode_draws_each_feature_equally(fit):
    counts = fit(X, X[:, 0], {"colsample_bynode": 0.05, "lambda": 0}, 100).get_score()
    assert len(counts) == 20
    assert max(counts.values()) < 1.6 * min(counts.values())


@pytest.mark.parametrize(
    "name", ["subsample", *(f"colsample_by{x}" for x in ["tree", "level", "node"])]
)
def test_the_seed_decides_the_draws(fit, name):
    first, again, other = (
        fit(X, Y, {name: 0.5, "seed": seed}, 3).inplace_predict(X) for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()


def test_parallel_trees_share_a_round(fit):
    booster = fit(X, Y, {"num_parallel_tree": 4}, 2)
    assert (booster.num_boosted_rounds(), len(booster.get_dump())) == (2, 8)
    assert booster.inplace_predict(X) == pytest.approx(
        fit(X, Y, rounds=2).inplace_predict(X), abs=1e-5
    )
