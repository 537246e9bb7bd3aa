"""Each loss's derivatives, read from a one-leaf tree, against finite differences."""

import numpy as np
import pytest
from scipy.special import logsumexp

from helpers import fit, task, trees_of

LOSSES = {
    "reg:squarederror": lambda m, y: (m[:, 0] - y) ** 2 / 2,
    "binary:logistic": lambda m, y: np.logaddexp(0, m[:, 0]) - y * m[:, 0],
    "multi:softprob": lambda m, y: logsumexp(m, axis=1) - m[np.arange(len(y)), y.astype(int)],
}


@pytest.mark.parametrize("objective", LOSSES)
@pytest.mark.parametrize("rows", [1, 7, 8, 13, 2051])
@pytest.mark.usefixtures("instruction_set")
def test_derivatives(objective, rows):
    params, X, y = task(objective, rows)
    outputs = params.get("num_class", 1)
    rng = np.random.default_rng(rows)
    margins, weight = 2 * rng.normal(size=(rows, outputs)), rng.uniform(1, 2, rows)
    params |= {"max_leaves": 1, "eta": 1, "lambda": 0, "min_child_weight": 0}
    trees = trees_of(fit(X, y, params, 1, base_margin=margins, weight=weight))
    for tree, step in zip(trees, 1e-3 * np.eye(outputs), strict=True):
        low, middle, high = (weight @ LOSSES[objective](margins + k * step, y) for k in (-1, 0, 1))
        # Softmax doubles its hessian, as a bound.
        hessian = (low - 2 * middle + high) / 1e-6 * min(outputs, 2)
        gradient = (high - low) / 2e-3
        assert tree["sum_hessian"][0] == pytest.approx(hessian, rel=1e-4)
        assert tree["split_conditions"][0] == pytest.approx(-gradient / hessian, rel=1e-4)


@pytest.mark.parametrize("objective", LOSSES)
def test_the_base_score_is_the_best_constant(objective):
    params, X, y = task(objective)
    weight = np.random.default_rng(0).random(len(y))
    start = fit(X, y, params, 0, weight=weight).inplace_predict(X[:1])[0]
    targets = np.eye(3)[y.astype(int)] if "num_class" in params else y
    assert start == pytest.approx(np.average(targets, axis=0, weights=weight), abs=1e-5)


@pytest.mark.parametrize("objective", ["binary:logistic", "multi:softprob"])
def test_saturated_margins_stay_finite(objective):
    params, X, y = task(objective)
    margins = np.random.default_rng(0).choice(
        [-1e60, -800, 0, 800, 1e60], (len(y), params.get("num_class", 1))
    )
    booster = fit(X, y, params | {"lambda": 0, "min_child_weight": 0}, base_margin=margins)
    predicted = booster.inplace_predict(X, base_margin=margins)
    assert ((predicted >= 0) & (predicted <= 1)).all()
