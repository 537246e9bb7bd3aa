"""The rules for data hold in every container, and through every entry point."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import mean_absolute_error, r2_score

import hornbeam as hb
from batches import Batched
from helpers import fit, in_xgboost, linear, reloaded
from ways import ANY_DATA, ARRAYS, CONTAINERS, FRAMES, IN_MEMORY, through_onnx, trained


@dataclass
class Case:
    """One feature's values with the target of each, and new values with theirs if they differ."""

    learnt: list
    new: list | None = None
    type: pa.DataType | None = None
    options: dict = field(default_factory=dict)
    # Those that can hold it.
    containers: tuple = tuple(CONTAINERS)

    def table(self, pairs, repeats=1):
        values = [value for value, _ in pairs for _ in range(repeats)]
        table = pa.table({"a[0]<": pa.array(values, self.type), "b": [1] * len(values)})
        return table, np.repeat([float(target) for _, target in pairs], repeats)


NAN, NANOSECONDS = float("nan"), 1_700_000_000_000_000_001
TABLES = ("arrow", "pandas on arrow", "polars", "csv", "parquet")
CASES = {
    "an absent entry is 0": Case([(-1.0, 0), (0.0, 10), (1.0, 0)]),
    "past float32": Case([(20240103, 0), (20240104, 1)]),
    "past float64": Case([(2**53, 0), (2**53 + 1, 1)], containers=(*TABLES, *ARRAYS)),
    "past int64": Case([(2**64 - 2, 0), (2**64 - 1, 1), (None, 2)], None, pa.uint64(), {}, TABLES),
    "tiny and huge": Case([(1e-50, 0), (2e-50, 1), (1e50, 2)]),
    "times": Case(
        [(NANOSECONDS, 0), (NANOSECONDS + 1, 1), (None, 2)], None, pa.timestamp("ns"), {}, TABLES
    ),
    "the heavier child": Case([(0.0, 0), (0.0, 0), (0.0, 0), (1.0, 9)], [(NAN, 0), (1.0, 9)]),
    "a marker": Case(
        [(-9.0, 7), (-20.0, 0), (5.0, 1)], [(NAN, 7), (-9.0, 7)], None, {"missing": -9}
    ),
    "text": Case(
        [("a", 0), ("b", 9), ("c", 20), (None, 5)], [("c", 20), ("z", 5)], containers=TABLES
    ),
    "codes": Case(
        [(10, 0), (20, 9), (30, 0)], [(30, 0), (20, 9)], options={"feature_types": ["c", "q"]}
    ),
    "a tiny target": Case([(1, 1e-8), (2, 2e-8)]),
    "a shifted target": Case([(1, 1e9), (2, 1e9 + 1)]),
}


@pytest.mark.parametrize(
    ("name", "container"),
    [(name, each) for name, case in CASES.items() for each in case.containers],
)
def test_each_value_gets_its_target(name, container, tmp_path):
    case, convert = CASES[name], CONTAINERS[container]
    (table, y), (new, expected) = case.table(case.learnt, 60), case.table(case.new or case.learnt)
    if container in TABLES:
        new = new.select([1, 0]).append_column("infinite", pa.array([np.inf] * len(new)))
        new = new if container == "csv" else new.append_column("lists", pa.array([[1]] * len(new)))
    X, new = convert(table, tmp_path / "train"), convert(new, tmp_path / "new")
    for way, run in (ANY_DATA | (IN_MEMORY if container in FRAMES | ARRAYS else {})).items():
        found = run(X, y, new, **case.options)
        np.testing.assert_allclose(found, expected, 0, np.ptp(y) / 50, err_msg=way)


@pytest.mark.parametrize("name", CASES)
def test_single_rows_and_exports_do_too(name):
    case = CASES[name]
    (table, y), (new, expected) = case.table(case.learnt, 60), case.table(case.new or case.learnt)
    booster = trained(table, y, **case.options)
    found = [booster.predict_row(row)[0] for row in new.to_pylist()]
    np.testing.assert_allclose(found, expected, 0, np.ptp(y) / 50)
    if name not in ("past float64", "past int64", "times"):
        np.testing.assert_allclose(through_onnx(booster, new), expected, 0, np.ptp(y) / 50)


@pytest.mark.parametrize("way", ANY_DATA | IN_MEMORY)
@pytest.mark.parametrize(("cell", "message"), [(np.inf, "'a' is inf"), ([1], "'a' has a nested")])
def test_a_bad_column_is_refused_wherever_it_is_read(way, cell, message):
    run, y = (ANY_DATA | IN_MEMORY)[way], np.arange(400)
    good, bad = pd.DataFrame({"a": y / 2}), pd.DataFrame({"a": [cell, *y[1:]]})
    for X, new in [(bad, good), (good, bad)]:
        with pytest.raises(ValueError, match=message):
            run(X, y, new)
    with pytest.raises(ValueError, match=r"label\[0\] is inf|nested"):
        hb.DMatrix(bad.assign(b=1), label="a")


def test_a_row_with_named_fields_is_matched_by_name():
    X, y = linear()
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    booster, turned = fit(frame, y), frame[["c", "b", "a"]]
    for row in (next(turned.itertuples()), turned.to_records()[0]):
        assert booster.predict_row(row) == booster.inplace_predict(frame[:1])
    with pytest.raises(ValueError, match="lacks the feature 'a'"):
        booster.predict_row(next(frame.rename(columns={"a": "z"}).itertuples(index=False)))


def test_a_period_is_its_start_in_any_form():
    frame = pd.DataFrame({"month": pd.period_range("2020", periods=40, freq="M")})
    booster = fit(frame, np.arange(40))
    expected = booster.inplace_predict(frame)
    assert (booster.inplace_predict(frame.astype("category")) == expected).all()
    assert booster.predict_row(frame.iloc[30]) == expected[30]


@pytest.mark.parametrize("ids", [[1, "1", 2], [2**63, 2**63 + 1, 1]])
def test_ids_and_labels_in_a_list_stay_apart(ids):
    X, y = linear()
    for data, info in [(X, {"qid": ids * 100}), (Batched(X, {"qid": ids * 100}, [50]), {})]:
        assert hb.DMatrix(data, **info).get_group().tolist() == [100] * 3
    assert set(hb.XGBClassifier(n_estimators=1).fit(X, ids * 100).classes_.tolist()) == set(ids)
    with pytest.raises(ValueError, match=r"qid\[1\] is nan"):
        hb.DMatrix(X, y, qid=["a", NAN] * 150)


@pytest.mark.parametrize("labels", [[1, 2, 3], ["x", "y", "z"]])
def test_a_classifiers_booster_keeps_its_labels(labels, tmp_path):
    X, y = linear()
    newest_text = hasattr(np.dtypes, "StringDType") and isinstance(labels[0], str)
    y = np.array(labels, "T" if newest_text else None)[np.digitize(y, [-1, 1])]
    model, loaded = hb.XGBClassifier(n_estimators=5).fit(X, y), hb.XGBClassifier()
    for source in (model, model.get_booster()):
        source.save_model(tmp_path / "model.json")
        loaded.load_model(tmp_path / "model.json")
        assert (loaded.predict(X) == model.predict(X)).all()
    some = y != labels[2]
    continued = hb.XGBClassifier(n_estimators=2).fit(
        X[some], y[some], xgb_model=model.get_booster()
    )
    assert continued.classes_.tolist() == labels
    assert np.mean(continued.predict(X) == y) > 0.95


@pytest.mark.parametrize(
    ("arguments", "watched"),
    [
        ({"eval_metric": r2_score}, None),
        ({"eval_metric": r2_score}, "rmse"),
        ({"eval_metric": [r2_score, mean_absolute_error]}, "r2_score"),
        ({"eval_metric": lambda y, p: -abs(y - p).sum(), "maximize": True}, None),
    ],
)
def test_an_early_stopping_callback_knows_the_runs_directions(arguments, watched):
    X, y = linear()
    stopping = hb.callback.EarlyStopping(rounds=3, metric_name=watched)
    model = hb.XGBRegressor(n_estimators=8, callbacks=[stopping], **arguments)
    assert model.fit(X, y, eval_set=[(X, y)], verbose=False).best_iteration == 7


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("kind", [hb.DMatrix, hb.QuantileDMatrix])
def test_continued_training_learns_new_categories(container, kind, tmp_path):
    spell = str if container in FRAMES else int

    def matrix(codes, *label, kind=hb.DMatrix):
        table = pa.table({"a": [spell(code) for code in codes]})
        return kind(CONTAINERS[container](table, tmp_path / "rows"), *label, feature_types=["c"])

    every, targets = np.arange(7), np.array([30, 0, 40, 10, 50, 20, 60])
    # The first model's missing values go right at some splits, and left at others.
    old, rows = np.repeat([1, 3, 5], [20, 90, 40]), np.repeat(every, 40)
    first = hb.train({"max_cat_to_onehot": 1}, matrix(old, targets[old]), 5)
    more = matrix(rows, targets[rows], kind=kind)
    unmoved = reloaded(hb.train({}, more, 0, xgb_model=first))
    assert (unmoved.predict(matrix(every)) == first.predict(matrix(every))).all()
    booster = reloaded(hb.train({}, more, 30, xgb_model=first))
    np.testing.assert_allclose(booster.predict(matrix(every)), targets, atol=0.1)
    if container == "numpy":
        np.testing.assert_allclose(
            in_xgboost(booster).inplace_predict(every[:, None]), targets, atol=0.1
        )


@pytest.mark.parametrize("cells", [[1.5, 2.5], ["x", "y"], pd.to_datetime(["2020", "2021"])])
@pytest.mark.parametrize("kind", [hb.DMatrix, hb.QuantileDMatrix])
def test_continued_training_learns_a_column_that_was_empty(cells, kind):
    first = fit(pd.DataFrame({"a": [None] * 100, "b": 1}), [0, 10] * 50)
    frame = pd.DataFrame({"a": list(cells) * 50, "b": 1})
    booster = reloaded(hb.train({}, kind(frame, [0, 10] * 50), 30, xgb_model=first))
    np.testing.assert_allclose(booster.inplace_predict(frame[:2]), [0, 10], atol=0.01)
    assert booster.feature_types == hb.DMatrix(frame).feature_types


def test_an_empty_column_that_was_declared_categorical_stays_so():
    first = fit(np.full((90, 1), NAN), [0, 10, 0] * 30, feature_types=["c"])
    more = hb.DMatrix(np.tile([[4], [5], [6]], (30, 1)), [0, 10, 0] * 30)
    assert hb.train({}, more, xgb_model=first.save_raw()).get_categories() == {"f0": [4, 5, 6]}


def test_weights_that_sum_to_one_are_explained_under_a_custom_objective():
    X, y = linear()
    model = hb.XGBRegressor(objective=lambda labels, margins: (margins - labels, np.ones(300)))
    with pytest.raises(ValueError, match="Multiply the weights by 300"):
        model.fit(X, y, np.full(300, 1 / 300))


@pytest.mark.parametrize("estimator", [hb.XGBRegressor, hb.Regressor])
def test_a_continued_estimator_learns_new_categories(estimator):
    old, new = (pd.DataFrame({"a": list(letters) * 100}) for letters in ("ab", "abcd"))
    first = estimator(n_estimators=20).fit(old, [0, 10] * 100)
    model = estimator(n_estimators=40, learning_rate=0.3)
    model.fit(new, [0, 10, 20, 30] * 100, xgb_model=first)
    np.testing.assert_allclose(model.predict(new[:4]), [0, 10, 20, 30], atol=0.5)
