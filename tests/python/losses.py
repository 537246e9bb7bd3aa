"""Parameters and labels that suit each objective."""

import numpy as np

EXTRAS = {
    "reg:quantileerror": {"quantile_alpha": [0.2, 0.5, 0.9]},
    "reg:expectileerror": {"expectile_alpha": [0.2, 0.5, 0.9]},
    "multi:softprob": {"num_class": 3},
    "multi:softmax": {"num_class": 3},
}


def suited(objective, rows=600, seed=0):
    """Parameters, features, and the DMatrix's other arguments."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4)).round(1)
    z = X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * X[:, 2] * X[:, 3] + 0.5 * rng.normal(size=rows)
    times, censored = np.exp(z / 2).round(1) + 0.1, rng.random(rows) < 0.3
    info = {"label": z}
    if objective.startswith("binary") or objective in ("reg:logistic", "rank:map"):
        info = {"label": 1.0 * (z > 0.3)}
    elif objective.startswith(("multi", "rank")):
        info = {"label": 1.0 * np.digitize(z, [-0.5, 0.9])}
    elif objective in ("count:poisson", "reg:tweedie"):
        info = {"label": 1.0 * rng.poisson(times)}
    elif objective in ("reg:gamma", "reg:squaredlogerror"):
        info = {"label": times}
    elif objective == "survival:cox":
        info = {"label": np.where(censored, -times, times)}
    elif objective == "survival:aft":
        upper = np.where(censored, rng.choice([2, np.inf], rows) * times, times)
        info = {"label_lower_bound": times * (rng.random(rows) > 0.1), "label_upper_bound": upper}
        info["label_lower_bound"][np.isinf(upper)] = times[np.isinf(upper)]
    if objective.startswith("rank"):
        info["qid"] = np.sort(rng.integers(0, max(rows // 25, 1), rows))
    return {"objective": objective, **EXTRAS.get(objective, {})}, X, info
