"""The short cuts for single rows and small frames, against the general way through a DMatrix."""

import datetime as dt
import types

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hornbeam as hb
from helpers import TASKS, fit, task

FORMS = [lambda frame: frame, pl.from_pandas, lambda frame: pa.table(frame)]


def mixed_frame(rows=400):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": rng.choice([0.5, 1.5, -9, np.nan], rows),
            "town": rng.choice(["Ayr", "Cork", "Orl\u00e9ans", None], rows),
            "id": 2**60 + rng.integers(3, size=rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(4, size=rows), "D"),
            "grade": pd.Categorical(rng.choice([10, 0, 30], rows)),
            "flag": rng.random(rows) < 0.5,
        }
    )
    return frame, sum(pd.factorize(frame[name])[0] * 2.0**i for i, name in enumerate(frame))


@pytest.mark.parametrize("objective", TASKS)
def test_a_row_in_any_form_equals_the_batch(objective):
    params, X, y = task(objective, missing=0.2)
    booster, X = fit(X, y, params), X[:12].astype(np.float32)
    forms = [
        np.asarray,
        list,
        pd.Series,
        pl.Series,
        np.ma.masked_invalid,
        lambda row: np.repeat(row, 2)[::2].astype(">f8"),
        lambda row: row[None],
        lambda row: sparse.csr_matrix(row),
        lambda row: tuple(None if x != x else x for x in row.tolist()),
        lambda row: {f"f{i}": x for i, x in enumerate(row)},
    ]
    for options in [{}, {"output_margin": True, "iteration_range": (2, 6)}]:
        wanted = booster.predict(hb.DMatrix(X), strict_shape=True, **options)
        for form in forms:
            assert_array_equal([booster.predict_row(form(row), **options) for row in X], wanted)


def test_a_rows_marker_and_base_margin():
    params, X, y = task("multi:softprob", missing=0.2)
    marked = np.nan_to_num(X, nan=-9.9)
    booster, start = fit(marked, y, params, missing=-9.9), [0.5, 1, -2]
    for rows, missing in [
        (marked, None),
        (marked.astype(np.float32), None),
        (marked, 7),
        (X, np.nan),
    ]:
        matrix = hb.DMatrix(rows[:30], missing=missing, base_margin=np.tile(start, (30, 1)))
        for form in (np.asarray, list):
            found = [
                booster.predict_row(form(r), missing=missing, base_margin=start) for r in rows[:30]
            ]
            assert_array_equal(found, booster.predict(matrix))


@pytest.mark.parametrize("missing", [None, 0, -9])
def test_typed_rows_and_small_frames_equal_the_batch(missing):
    frame, y = mixed_frame()
    booster, frame = fit(frame, y, {"max_depth": 8}, missing=missing), frame[:40].copy()
    frame.loc[:1, "town"] = ["unseen", "Orle\u0301ans"]
    wanted = booster.predict(hb.DMatrix(frame))
    shuffled = frame.assign(note="x").iloc[:, ::-1]
    for rows in [
        shuffled.to_dict("records"),
        pl.from_pandas(shuffled).to_dicts(),
        map(types.MappingProxyType, frame.to_dict("records")),
        frame.itertuples(index=False),
        (row for _, row in shuffled.iterrows()),
        (frame[i : i + 1] for i in range(len(frame))),
    ]:
        assert_array_equal(np.concatenate([booster.predict_row(row) for row in rows]), wanted)
    for form in FORMS:
        assert_array_equal(booster.inplace_predict(form(shuffled)), wanted)


@given(
    dtypes=st.lists(
        st.sampled_from(
            [
                "f4",
                "f8",
                "i1",
                "u1",
                "i2",
                "i4",
                "u4",
                "i8",
                "u8",
                "bool",
                "Int32",
                "Int64",
                "boolean",
                "Float32",
                "double[pyarrow]",
            ]
        ),
        min_size=3,
        max_size=3,
    ),
    missing=st.sampled_from([None, 0, 1, 2**24 + 1]),
    named=st.booleans(),
)
def test_small_frames_of_any_number_types(dtypes, missing, named):
    rng = np.random.default_rng(0)
    X = rng.choice([0, 1, 100, 2**24, 2**24 + 1], (200, 3))
    frame = pd.DataFrame(X, columns=list("abc"))
    booster = fit(frame if named else X, (X % 7) @ [1, 7, 49], rounds=3)
    for name, dtype in zip("abc", dtypes, strict=True):
        frame[name] = (frame[name] > 0 if dtype == "boolean" else frame[name]).astype(dtype)
        if not isinstance(frame[name].dtype, np.dtype):
            frame.loc[::7, name] = None
    for data in (form(frame) for form in FORMS):
        wanted = booster.predict(hb.DMatrix(data, missing=missing))
        assert_array_equal(booster.inplace_predict(data, missing=missing), wanted)


def test_xgboosts_categories_are_codes_in_arrays_and_values_by_name():
    frame, y = mixed_frame()
    frame = frame[["size", "grade"]]
    theirs = xgboost.train({}, xgboost.DMatrix(frame, y, enable_categorical=True), 5)
    booster = hb.Booster(model_file=theirs.save_raw())
    wanted, codes = theirs.inplace_predict(frame), np.c_[frame["size"], frame["grade"].cat.codes]
    for rows in (frame.to_dict("records"), codes, codes.tolist()):
        assert_allclose([booster.predict_row(row)[0] for row in rows], wanted, rtol=1e-6)
    for data in (frame, codes):
        assert_allclose(booster.inplace_predict(data), wanted, rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_infinity_in_a_plain_array_is_refused(dtype):
    _, X, y = task()
    with pytest.raises(ValueError, match="is -inf"):
        fit(X, y).predict_row(np.r_[X[0, :1], -np.inf, X[0, 2:]].astype(dtype))


@given(
    cells=st.sampled_from([["a", "b", " a", "é", "new"], [0, 1, 2, 2**60, 7], [0.1, 1, -9, 3, 4]]),
    dtype=st.sampled_from([None, object, "category"]),
    missing=st.sampled_from([None, -9]),
    alone=st.booleans(),
    seed=st.integers(0, 99),
)
def test_small_frames_of_categories_equal_the_batch(cells, dtype, missing, alone, seed):
    rng = np.random.default_rng(seed)
    places = rng.integers(0, 4, 100)
    frame = pd.DataFrame({"kind": pd.Categorical(np.array(cells)[places]), "x": rng.random(100)})
    frame = frame[["kind"]] if alone else frame
    booster = fit(frame, places**2, rounds=2, missing=missing)
    for rows in (1, 5, 30):
        picked = [[*cells, None][place] for place in rng.integers(0, 6, rows)]
        batch = frame[:rows].assign(kind=pd.Series(picked, dtype=dtype))
        for data in (form(batch) for form in FORMS):
            assert_array_equal(booster.inplace_predict(data), booster.predict(hb.DMatrix(data)))


def test_a_row_follows_each_change_to_the_model():
    params, X, y = task("binary:logistic")
    matrix = hb.DMatrix(X, y)
    booster = hb.train(params | {"rate_drop": 0.5}, matrix, 3)
    seen = set()
    for change in [
        lambda: None,
        lambda: booster.update(matrix, 3),
        lambda: booster.set_param("rate_drop", 0) or booster.update(matrix, 4),
        lambda: booster.set_attr(best_iteration=1),
        lambda: booster.set_param("objective", "binary:logitraw"),
        lambda: booster.load_model(fit(X, 1 - y, params).save_raw()),
    ]:
        change()
        seen.add(found := booster.predict_row(X[0])[0])
        assert found == booster.predict(hb.DMatrix(X[:1]))[0]
    assert len(seen) == 6
    booster.feature_names = list("abcde")
    assert booster.predict_row(dict(zip("abcde", X[0], strict=True)))[0] == found


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1.0], "has 1 features"),
        (np.zeros(3), "has 3 features"),
        (np.zeros((2, 2)), "takes one row"),
        (np.array([np.inf, 1]), "column 'size' is inf"),
        ({"size": -np.inf, "town": "Ayr"}, "column 'size' is -inf"),
        ({"size": 1}, "lacks the feature 'town'"),
        ({"size": "1", "town": "Ayr"}, "'size' has the type text"),
        ({"size": dt.date.min, "town": "Ayr"}, "'size' has the type datetime"),
        ({"size": 1, "town": 1}, "'town' has the type number"),
        ([1, ["Ayr"]], "nested"),
        ([1j, "Ayr"], "real numbers"),
        ("ab", "not a str"),
        (1.0, "not a float"),
    ],
)
def test_a_bad_row_is_refused(row, message):
    frame, y = mixed_frame()
    with pytest.raises(ValueError, match=message):
        fit(frame[["size", "town"]], y, rounds=1).predict_row(row)
