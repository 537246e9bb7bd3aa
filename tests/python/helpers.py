"""Seeded data, and short ways to train on it."""

import json
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import xgboost

import hornbeam as hb

needs_xgboost_3_4 = pytest.mark.skipif(
    tuple(map(int, xgboost.__version__.split(".")[:2])) < (3, 4), reason="needs XGBoost 3.4"
)

TASKS = {
    "reg:squarederror": {},
    "reg:logistic": {},
    "binary:logistic": {},
    "binary:logitraw": {},
    "multi:softprob": {"num_class": 3},
    "multi:softmax": {"num_class": 3},
}
METHODS = [
    {"tree_method": "hist"},
    {"tree_method": "exact"},
    {"tree_method": "approx"},
    {"tree_method": "approx", "proposal": "local"},
]


def linear(rows=300, seed=0):
    """Three normal features, and a target that a default model fits closely."""
    X = np.random.default_rng(seed).normal(size=(rows, 3))
    return X, 3 * X[:, 0] + X[:, 1]


def task(objective="reg:squarederror", rows=600, features=5, missing=0.0, seed=0):
    """Parameters, features and noisy labels that suit an objective."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    y = X[:, 0] + X[:, 1] * X[:, 2] + 0.5 * rng.normal(size=rows)
    if objective.startswith("multi"):
        y = np.digitize(y, [-0.5, 0.7])
    elif "logi" in objective:
        y = y > 0.3
    X[rng.random(X.shape) < missing] = np.nan
    return {"objective": objective, **TASKS[objective]}, X, y.astype(float)


def fit(X, y, params=None, rounds=10, **matrix):
    return hb.train(params or {}, hb.DMatrix(X, y, **matrix), rounds)


def fitted(X, y, params=None, rounds=10, **matrix):
    """A model's predictions for its own training rows."""
    return fit(X, y, params, rounds, **matrix).inplace_predict(X)


def r_squared(y, predicted):
    scale = np.abs(y - y.mean()).max()
    return 1 - np.mean(((y - predicted) / scale) ** 2) / np.mean(((y - y.mean()) / scale) ** 2)


def trees_of(booster):
    entry = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    return entry.get("gbtree", entry)["model"]["trees"]


def reloaded(booster, raw_format="json"):
    return hb.Booster(model_file=booster.save_raw(raw_format))


def in_xgboost(booster, raw_format="ubj"):
    return xgboost.Booster(model_file=booster.save_raw(raw_format))


def run_script(script, **options):
    """Run Python in a process of its own, with np, hb, X, y and matrix defined."""
    prelude = textwrap.dedent("""
        import numpy as np, hornbeam as hb
        X = np.random.default_rng(0).normal(size=(20000, 10))
        y = X[:, 0] * X[:, 1]
        matrix = hb.DMatrix(X, y)
    """)
    command = [sys.executable, "-c", prelude + textwrap.dedent(script)]
    options = {"stderr": subprocess.PIPE} | options
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=120, **options)
    assert result.returncode == 0, result.stderr
    return result
