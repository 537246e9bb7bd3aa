"""Write an archive of small models, with their predictions, from whichever XGBoost is installed.

Run it once for each release:

    pip install --no-deps --target /some/folder xgboost==2.0.3
    PYTHONPATH=/some/folder python tests/python/xgboost_files/make.py
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent))

from losses import suited  # noqa: E402

RELEASE = tuple(map(int, xgboost.__version__.split(".")[:2]))
SINCE = {"reg:quantileerror": (2, 0), "reg:expectileerror": (3, 3)}
OBJECTIVES = """
    reg:squarederror reg:squaredlogerror reg:pseudohubererror reg:absoluteerror reg:quantileerror
    reg:expectileerror reg:logistic binary:logistic binary:logitraw binary:hinge multi:softprob
    multi:softmax count:poisson reg:gamma reg:tweedie survival:cox survival:aft rank:pairwise
    rank:ndcg rank:map
"""


def cases():
    """Yield a name, parameters, and the DMatrix's arguments. Column 3 is codes."""
    for objective in OBJECTIVES.split():
        if SINCE.get(objective, (1, 7)) <= RELEASE:
            params, X, info = suited(objective, rows=200)
            X[:, 3] = np.abs(X[:, 3] * 3).round()
            X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
            yield objective.replace(":", "-"), params, {"data": X, **info}
    y, classes = (suited(name, 200)[2]["label"] for name in ("reg:squarederror", "multi:softprob"))
    plain, pair = {"data": X, "label": y}, {"data": X, "label": np.c_[y, y**2]}
    yield "dart", {"booster": "dart", "rate_drop": 0.5, "one_drop": 1}, plain
    yield "pruned", {"tree_method": "exact", "gamma": 12, "max_depth": 4}, plain
    forest = {"num_parallel_tree": 2, "subsample": 0.7, "objective": "multi:softprob"}
    yield "forest", forest | {"num_class": 3}, plain | {"label": classes}
    yield "targets", {}, pair
    coded = {"label": y + 3 * (X[:, 3] % 2 == 1), "enable_categorical": True}
    yield "codes", {}, plain | coded | {"feature_types": list("qqqc")}
    if RELEASE >= (2, 0):
        yield "vectors", {"multi_strategy": "multi_output_tree"}, pair
        unbiased = {"objective": "rank:ndcg", "lambdarank_unbiased": True}
        yield "unbiased", unbiased, plain | {"label": classes > 1, "qid": np.arange(200) // 20}
    if RELEASE >= (3, 2):
        words = pd.Categorical(X[:, 3]).rename_categories(lambda x: f"w{9 - x:.0f}")
        yield "frame", {}, coded | {"data": pd.DataFrame({"x": X[:, 0], "k": words})}


def record(folder, name, params, arguments):
    """Save a model in both formats, and what it predicts for some rows."""
    params = {"tree_method": "hist", "max_depth": 2, "nthread": 1} | params
    booster = xgboost.train(params, xgboost.DMatrix(**arguments), 3)
    for ending in ("json", "ubj"):
        booster.save_model(folder / f"{name}.{ending}")
    rows = arguments["data"][:24]
    kept = {
        key: arguments[key] for key in arguments.keys() & {"feature_types", "enable_categorical"}
    }
    matrix = xgboost.DMatrix(rows, **kept)
    booster = xgboost.Booster(model_file=folder / f"{name}.ubj")
    expected = {
        "rows": rows.to_dict("list") if name == "frame" else rows.tolist(),
        "value": booster.predict(matrix).tolist(),
        "margin": booster.predict(matrix, output_margin=True).tolist(),
    }
    if name != "vectors":
        expected["leaf"] = booster.predict(matrix, pred_leaf=True).tolist()
    (folder / f"{name}.expected").write_text(json.dumps(expected))


def without_owner(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for case in cases():
            record(Path(folder), *case)
        with tarfile.open(HERE / f"{xgboost.__version__}.tar.xz", "w:xz") as archive:
            for path in sorted(Path(folder).iterdir()):
                archive.add(path, path.name, filter=without_owner)
