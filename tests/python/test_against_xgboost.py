"""XGBoost as the oracle, for training and for model files."""

import json

import numpy as np
import pytest
import xgboost
from sklearn.metrics import log_loss

import hornbeam as hb
from helpers import TASKS, fit, in_xgboost, needs_xgboost_3_4, task


def both(params, X, y, rounds, **matrix):
    theirs = xgboost.train(params, xgboost.DMatrix(X, y, **matrix), rounds)
    return fit(X, y, params, rounds, **matrix), theirs


@needs_xgboost_3_4
@pytest.mark.parametrize(
    ("objective", "extra"),
    [
        *((objective, {}) for objective in TASKS if objective != "binary:logitraw"),
        ("reg:squarederror", {"alpha": 2, "lambda": 5, "gamma": 3, "eta": 0.5}),
        ("reg:squarederror", {"max_delta_step": 1.5, "base_score": 2}),
        ("reg:squarederror", {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 11}),
        ("reg:squarederror", {"max_leaves": 11}),
        ("reg:squarederror", {"num_parallel_tree": 2}),
        ("binary:logistic", {"scale_pos_weight": 3}),
        ("binary:logistic", {"base_score": 0.2}),
        ("binary:logitraw", {"base_score": -0.5}),
        ("multi:softprob", {"base_score": [0.1, 0.5, -0.2]}),
    ],
)
def test_trees_are_xgboosts_when_each_value_has_a_bin(objective, extra):
    params, X, y = task(objective, missing=0.1)
    X = X.round(1)
    weight = np.random.default_rng(1).uniform(0.5, 2, len(y))
    params |= {"max_depth": 4, "min_child_weight": 5} | extra
    ours, theirs = both(params, X, y, 5, weight=weight)
    # XGBoost's margins are float32.
    assert ours.inplace_predict(X) == pytest.approx(theirs.inplace_predict(X), abs=2e-5)
    for kind in ["weight", "gain", "cover", "total_gain", "total_cover"]:
        expected = theirs.get_score(importance_type=kind)
        assert ours.get_score(importance_type=kind) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("objective", TASKS)
@pytest.mark.parametrize("raw_format", ["json", "ubj"])
def test_xgboost_opens_our_files_and_agrees(objective, raw_format):
    params, X, y = task(objective, rows=2000, missing=0.1)
    X[:, 3] = np.where(y > y.mean(), np.nan, X[:, 3].round())
    names = ["é", "名前", 'quote"', "back\\slash", "tab\t"]
    ours = fit(X[:1500], y[:1500], params | {"subsample": 0.8}, feature_names=names)
    theirs = in_xgboost(ours, raw_format)
    assert theirs.feature_names == names
    assert ours.inplace_predict(X) == pytest.approx(theirs.inplace_predict(X), abs=1e-5)
    expected = theirs.inplace_predict(X, iteration_range=(2, 5), predict_type="margin")
    assert ours.inplace_predict(X, (2, 5), "margin") == pytest.approx(expected, abs=1e-5)


def test_xgboost_agrees_on_float64_values_beside_a_threshold():
    x = np.random.default_rng(0).normal(size=(200, 1))
    ours = fit(x, x[:, 0], {"max_depth": 0}, 3)
    steps = np.spacing(x.astype(np.float32)) * np.array([-1, -0.5001, -0.5, -0.4999, 0, 0.5])
    probes = (x.astype(np.float32) + steps).reshape(-1, 1)
    expected = in_xgboost(ours).inplace_predict(probes)
    assert ours.inplace_predict(probes) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("objective", TASKS)
@pytest.mark.parametrize("raw_format", ["json", "ubj"])
def test_we_open_xgboosts_files_and_agree(objective, raw_format):
    params, X, y = task(objective, missing=0.1)
    theirs = xgboost.train(params, xgboost.DMatrix(X, y), 5)
    ours = hb.Booster(model_file=theirs.save_raw(raw_format))
    assert ours.inplace_predict(X) == pytest.approx(theirs.inplace_predict(X), abs=1e-5)


def test_a_model_that_xgboost_changed_or_saved_again_opens():
    _, X, y = task()
    theirs, matrix = in_xgboost(fit(X, y)), xgboost.DMatrix(X, y)
    regrown = xgboost.train({}, matrix, 6, xgb_model=theirs[:4])
    rebased = xgboost.train({"base_score": 100}, matrix, 20, xgb_model=theirs)
    for model in [theirs, theirs[:4], regrown, rebased]:
        ours = hb.Booster(model_file=model.save_raw("json"))
        assert ours.inplace_predict(X) == pytest.approx(model.inplace_predict(X), abs=1e-4)


@pytest.mark.filterwarnings("ignore:.*gblinear")
def test_xgboosts_linear_models_are_refused():
    _, X, y = task()
    theirs = xgboost.train({"booster": "gblinear"}, xgboost.DMatrix(X, y), 4)
    with pytest.raises(ValueError, match="gblinear"):
        hb.Booster(model_file=theirs.save_raw())


@pytest.mark.parametrize("with_stats", [False, True])
def test_dumps_are_xgboosts(with_stats):
    params, X, y = task(missing=0.1)
    ours = fit(X, y, params, 3, feature_names=list("abcde"))
    theirs = in_xgboost(ours)
    assert ours.get_dump(with_stats=with_stats) == theirs.get_dump(with_stats=with_stats)
    dumps = [model.get_dump("", with_stats, "json") for model in (ours, theirs)]
    assert list(map(json.loads, dumps[0])) == list(map(json.loads, dumps[1]))


def heavy_tails(rng, signal):
    return {}, signal + rng.standard_t(1.5, len(signal)), None


def one_huge_label(rng, signal):
    return {"eta": 0.5}, np.r_[1e9, signal[1:]], None


def spread_weights(rng, signal):
    return {}, signal + rng.normal(size=len(signal)), 10 ** rng.uniform(0, 8, len(signal))


def rare_positives(rng, signal):
    noisy = signal + rng.normal(size=len(signal))
    return {"objective": "binary:logistic"}, noisy > np.quantile(noisy, 0.995), None


@pytest.mark.parametrize("case", [heavy_tails, one_huge_label, spread_weights, rare_positives])
def test_awkward_gradients_cost_no_accuracy(case):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 40, (40_000, 5)).astype(np.float32)
    extra, y, weight = case(rng, np.sin(X[:, 0] / 5) + X[:, 1] * X[:, 2] / 500)
    ours, theirs = both({"eta": 0.1, "max_depth": 4} | extra, X, y, 20, weight=weight)
    losses = [
        float(model.eval(module.DMatrix(X, y, weight=weight)).split(":")[1])
        for model, module in [(ours, hb), (theirs, xgboost)]
    ]
    assert losses[0] == pytest.approx(losses[1], rel=0.005)


def test_two_thousand_rounds_cost_no_accuracy():
    params, X, y = task("binary:logistic", rows=6000)
    X = X.round(1)
    ours, theirs = both(
        params | {"eta": 0.02, "max_depth": 3, "nthread": 1}, X[:3000], y[:3000], 2000
    )
    losses = [log_loss(y[3000:], model.inplace_predict(X[3000:])) for model in (ours, theirs)]
    assert losses[0] == pytest.approx(losses[1], rel=0.005)
