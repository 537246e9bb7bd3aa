"""Each library, from arrays in memory to a trained model, under XGBoost's parameter names.

A trainer returns the model's prediction function. Libraries are imported on use, so that a
process can measure the memory of one alone.
"""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from inputs import BINARY, REGRESSION, Array, Data

Params = dict[str, Any]
Predict = Callable[[Array], Array]


def _xgboost_api(module: str, data: Data, params: Params, rounds: int) -> Predict:
    library = importlib.import_module(module)
    kind = library.DMatrix if "tree_method" in params else library.QuantileDMatrix
    matrix = kind(data.X, data.y, weight=data.weight, nthread=params["nthread"])
    return library.train(data.task | params, matrix, rounds).inplace_predict


def _hessboost(quantised: bool, data: Data, params: Params, rounds: int) -> Predict:
    import hessboost

    # It borrows a read-only array in place of copying it.
    is_array = isinstance(data.X, np.ndarray)
    for array in (data.X.base, data.X) if is_array else ():
        if array is not None:
            array.setflags(write=False)
    matrix = hessboost.DMatrix(data.X, data.y, weight=data.weight, copy=not is_array)
    mode = {"use_quantized_grad": True} if quantised else {}
    booster = hessboost.train(data.task | params | mode, matrix, rounds)
    return lambda X: booster.predict(hessboost.DMatrix(X))


def _by_task(data: Data, regression: str, binary: str, multiclass: str) -> str:
    return regression if data.task == REGRESSION else binary if data.task == BINARY else multiclass


def _lightgbm(quantised: bool, data: Data, params: Params, rounds: int) -> Predict:
    import lightgbm

    settings = {
        "objective": _by_task(data, "regression", "binary", "multiclass"),
        "num_class": data.task.get("num_class", 1),
        "learning_rate": params["eta"],
        "max_depth": params["max_depth"],
        "num_leaves": params.get("max_leaves") or 2 ** params["max_depth"],
        "num_threads": params["nthread"],
        "use_quantized_grad": quantised,
        "lambda_l2": 1,
        "min_data_in_leaf": 1,
        "min_sum_hessian_in_leaf": 1,
        "max_bin": 255,
        "verbosity": -1,
    }
    matrix = lightgbm.Dataset(data.X, data.y, weight=data.weight)
    return lightgbm.train(settings, matrix, rounds).predict


def _catboost(data: Data, params: Params, rounds: int) -> Predict:
    import catboost

    settings = {
        "loss_function": _by_task(data, "RMSE", "Logloss", "MultiClass"),
        "iterations": rounds,
        "learning_rate": params["eta"],
        "depth": params["max_depth"],
        "thread_count": params["nthread"],
        "l2_leaf_reg": 1,
        "border_count": 254,
        "bootstrap_type": "No",
        "random_strength": 0,
        "leaf_estimation_iterations": 1,
        "allow_writing_files": False,
        "verbose": False,
    }
    if "max_leaves" in params:
        # Its cap on leaves is lower than others', so it gets the symmetric tree nearest in size.
        settings["depth"] = params["max_leaves"].bit_length()
    model = catboost.CatBoost(settings).fit(data.X, data.y, sample_weight=data.weight)
    kind = "RawFormulaVal" if data.task == REGRESSION else "Probability"
    return partial(model.predict, prediction_type=kind)


TRAINERS: dict[str, Callable[[Data, Params, int], Predict]] = {
    "hornbeam": partial(_xgboost_api, "hornbeam"),
    "hessboost, quantised": partial(_hessboost, True),
    "hessboost": partial(_hessboost, False),
    "XGBoost": partial(_xgboost_api, "xgboost"),
    "LightGBM, quantised": partial(_lightgbm, True),
    "LightGBM": partial(_lightgbm, False),
    "CatBoost": _catboost,
}
