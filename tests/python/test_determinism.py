"""The model depends on the data and the parameters, and on nothing else."""

import numpy as np
import pytest

import hornbeam as hb
from helpers import METHODS, fit, reloaded, task
from hornbeam import _native

SAMPLING = {"subsample": 0.7, "colsample_bytree": 0.8, "colsample_bynode": 0.7}


@pytest.mark.parametrize(
    ("objective", "rows", "features", "extra"),
    [
        ("binary:logistic", 200_000, 6, {}),
        ("reg:squarederror", 70_000, 20, SAMPLING | {"alpha": 3, "max_delta_step": 1}),
        ("multi:softprob", 9000, 150, {"max_bin": 400}),
        ("reg:squarederror", 40_000, 9, {"lambda": 1e7}),
        (
            "binary:logistic",
            50_000,
            9,
            {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 99},
        ),
    ],
)
def test_threads_and_instruction_sets_change_no_bit(objective, rows, features, extra):
    params, X, y = task(objective, rows, features, missing=0.05)
    X[:, 4] = X[:, 4].round()
    weight = np.random.default_rng(0).uniform(0, 2, rows)
    results = set()
    for name in _native.instruction_sets():
        _native.use_instruction_set(name)
        for threads in (1, 2, 7):
            matrix = hb.QuantileDMatrix(
                X, y, weight=weight, nthread=threads, max_bin=extra.get("max_bin")
            )
            booster = hb.train(params | extra | {"nthread": threads}, matrix, 3)
            predicted = booster.inplace_predict(X).tobytes()
            results.add((bytes(booster.save_raw()), predicted, booster.eval(matrix)))
    assert len(results) == 1


@pytest.mark.parametrize("method", METHODS[1:], ids=str)
def test_no_method_depends_on_threads_instruction_sets_or_pauses(method):
    params, X, y = task("binary:logistic", 40_000, 9, missing=0.05)
    X[:, 4] = X[:, 4].round()
    params |= method | SAMPLING
    results = {
        bytes(hb.train(params, hb.DMatrix(X, y), 2, xgb_model=fit(X, y, params, 1)).save_raw())
    }
    for name in _native.instruction_sets():
        _native.use_instruction_set(name)
        results |= {bytes(fit(X, y, params | {"nthread": n}, 3).save_raw()) for n in (1, 2, 7)}
    assert len(results) == 1


@pytest.mark.parametrize("objective", ["reg:squarederror", "multi:softprob"])
@pytest.mark.parametrize("kind", [hb.DMatrix, hb.QuantileDMatrix])
def test_a_resumed_run_equals_an_unbroken_one(objective, kind):
    params, X, y = task(objective, rows=3000, missing=0.1)
    params |= SAMPLING
    half = reloaded(hb.train(params, kind(X, y), 5))
    resumed = hb.train(params, kind(X, y), 5, xgb_model=half)
    assert half.num_boosted_rounds() == 5
    assert resumed.save_raw() == fit(X, y, params, 10).save_raw()


def test_updates_between_matrices_see_each_others_trees():
    params, X, y = task()
    matrices = [hb.DMatrix(X, y), hb.DMatrix(X, y)]
    booster = hb.Booster(params, matrices)
    assert booster.predict(matrices[1]) == pytest.approx(np.full(len(y), y.mean()))
    for i in range(6):
        booster.update(matrices[i % 2], i)
    assert booster.save_raw() == fit(X, y, params, 6).save_raw()


def test_new_parameters_apply_from_the_next_round():
    _, X, y = task()
    matrix, booster = hb.DMatrix(X, y), hb.Booster()
    for depth in (1, 2, 3):
        booster.set_param("max_depth", depth)
        booster.update(matrix, depth)
    assert [text.count("leaf") for text in booster.get_dump()] == [2, 4, 8]
