"""scikit-learn's own checks, and its tools around the estimators."""

import runpy
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import partial_dependence
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from helpers import linear, task
from hornbeam.sklearn import (
    Classifier,
    Regressor,
    XGBClassifier,
    XGBRanker,
    XGBRegressor,
    XGBRFClassifier,
    XGBRFRegressor,
)

EQUIVALENCE = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
# Rows are drawn, or dealt to folds, by position. A repeated row can then be in and out at once,
# which a weighted one cannot.
BY_POSITION = dict.fromkeys(EQUIVALENCE, "rows are sampled by position")
# The checks allow 1e-7. A weighted gradient is rounded once, and a repeated one each time.
IN_FLOAT32 = dict.fromkeys(EQUIVALENCE, "gradients and leaves are float32")


@pytest.mark.parametrize(
    ("estimator", "exceptions"),
    [
        (XGBRegressor(n_estimators=20), IN_FLOAT32),
        (XGBClassifier(n_estimators=20), IN_FLOAT32),
        (XGBRFRegressor(n_estimators=20), BY_POSITION),
        (XGBRFClassifier(n_estimators=20), BY_POSITION),
        (Regressor(), BY_POSITION),
        (Classifier(), BY_POSITION),
    ],
    ids=lambda value: type(value).__name__,
)
def test_scikit_learns_checks(estimator, exceptions, monkeypatch):
    monkeypatch.setattr("hornbeam._auto.search._MOST_ROUNDS", 20)
    results = check_estimator(
        estimator, expected_failed_checks=exceptions, on_fail=None, on_skip=None
    )
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize("kind", [XGBRegressor, XGBClassifier])
def test_a_weight_counts_as_repeats_to_float32_precision(kind):
    rng = np.random.default_rng(0)
    X, y, weights = rng.random((200, 5)), rng.integers(3, size=200), rng.integers(5, size=200)
    # In nodes of a few rows, gains tie, and rounding picks among them.
    weighted = kind(n_estimators=10, max_depth=2).fit(X, y, weights)
    repeated = kind(n_estimators=10, max_depth=2).fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(weighted.predict(X, True), repeated.predict(X, True), atol=1e-5)


def test_a_grid_search_over_a_pipeline_runs_in_two_processes():
    X, y = linear()
    pipeline = make_pipeline(StandardScaler(), XGBRegressor(n_jobs=1))
    grid = {"xgbregressor__n_estimators": [1, 30], "xgbregressor__min_child_samples": [1, 80]}
    # Its processes end with the block.
    with joblib.parallel_config("multiprocessing"):
        search = GridSearchCV(pipeline, grid, n_jobs=2, cv=2).fit(X, y)
    assert list(search.best_params_.values()) == [1, 30]


def test_calibration_mends_an_overconfident_model():
    _, X, y = task("binary:logistic", rows=1200)
    y = np.where(np.random.default_rng(0).random(1200) < 0.2, 1 - y, y)
    raw = XGBClassifier(learning_rate=1).fit(X[:600], y[:600])
    mended = CalibratedClassifierCV(XGBClassifier(learning_rate=1), cv=3).fit(X[:600], y[:600])
    losses = [log_loss(y[600:], model.predict_proba(X[600:])) for model in (mended, raw)]
    assert losses[0] < 0.8 * losses[1]


def test_partial_dependence_finds_the_slope():
    X, y = linear()
    frame = pd.DataFrame(X, columns=list("abc"))
    found = partial_dependence(Regressor().fit(frame, y), frame, ["a"], grid_resolution=8)
    assert np.polyfit(found["grid_values"][0], found["average"][0], 1)[0] == pytest.approx(3, 0.05)


def test_weights_and_queries_are_routed():
    X, y = linear()
    weights, qid = (X[:, 2] > 0) + 0.01, np.arange(300) // 10
    with sklearn.config_context(enable_metadata_routing=True):
        model = XGBRegressor(n_estimators=5).set_fit_request(sample_weight=True)
        routed = make_pipeline(model).fit(X, y, sample_weight=weights)
        ranker = XGBRanker(n_estimators=10).set_fit_request(qid=True).set_score_request(qid=True)
        params = {"qid": qid, "groups": qid}
        scores = cross_validate(ranker, X, y > 1, cv=GroupKFold(3), params=params)["test_score"]
    direct = XGBRegressor(n_estimators=5).fit(X, y, sample_weight=weights)
    np.testing.assert_array_equal(routed.predict(X), direct.predict(X))
    assert scores.min() > 0.9


def test_the_stacking_example_runs():
    names = runpy.run_path(Path(__file__).parents[2] / "examples/stacking.py")
    assert isinstance(names["stack"].named_estimators_["trees"], Classifier)
    assert names["stack"].score(names["X_test"], names["y_test"]) > 0.94
