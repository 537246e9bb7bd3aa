"""Model files from XGBoost's releases, and ours in other programs."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shap
import treelite
import xgboost
from scipy import sparse

import hornbeam as hb
from helpers import fit, in_xgboost, needs_xgboost_3_4, reloaded, task, trees_of

ARCHIVES = sorted((Path(__file__).parent / "xgboost_files").glob("*.tar.xz"))


def models_in(archive):
    """Yield each model file's name and bytes, some rows, and what XGBoost predicted for them."""
    with tarfile.open(archive) as opened:
        files = {member.name: opened.extractfile(member).read() for member in opened}
    for name, content in files.items():
        if not name.endswith(".expected"):
            expected = json.loads(files[f"{Path(name).stem}.expected"])
            rows = expected["rows"]
            yield name, content, (pd.DataFrame if "frame" in name else np.array)(rows), expected


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_each_releases_files_predict_as_they_did_there(archive):
    models = list(models_in(archive))
    assert len(models) >= 46
    for name, content, rows, expected in models:
        loaded = hb.Booster(model_file=content)
        for booster in (loaded, reloaded(loaded, "ubj")):
            for kind in ("value", "margin"):
                found = booster.inplace_predict(rows, predict_type=kind)
                np.testing.assert_allclose(found, expected[kind], 1e-5, 1e-5, err_msg=name)
            if "leaf" in expected:
                assert (
                    booster.predict(hb.DMatrix(rows), pred_leaf=True).tolist() == expected["leaf"]
                )


@needs_xgboost_3_4
@pytest.mark.parametrize("archive", [ARCHIVES[0], ARCHIVES[2], ARCHIVES[-1]], ids=lambda p: p.name)
def test_an_old_file_saved_again_opens_in_xgboost(archive):
    for name, content, rows, expected in models_in(archive):
        rows = rows.astype({"k": "category"}) if "frame" in name else rows
        theirs = in_xgboost(hb.Booster(model_file=content), Path(name).suffix[1:])
        found = theirs.inplace_predict(rows, predict_type="margin")
        np.testing.assert_allclose(found, expected["margin"], 1e-5, 1e-5, err_msg=name)


def test_xgboost_agrees_on_sparse_rows_with_categories():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 6, (2000, 3)).astype(float)
    rows, y = sparse.csr_matrix(X), rng.normal(size=(6, 6))[*X[:, :2].T.astype(int)] + X[:, 2]
    ours = fit(rows, y, feature_types=list("ccq"))
    assert in_xgboost(ours).inplace_predict(rows) == pytest.approx(
        ours.inplace_predict(X), abs=1e-5
    )


def test_pruned_nodes_keep_their_places():
    _, X, y = task()
    theirs = xgboost.train({"tree_method": "exact", "gamma": 8}, xgboost.DMatrix(X, y), 3)
    ours = hb.Booster(model_file=theirs.save_raw())
    shapes = [[tree["tree_param"] for tree in trees_of(model)] for model in (ours, theirs)]
    assert shapes[0] == shapes[1]
    assert int(shapes[0][0]["num_deleted"]) > 0
    assert ours.get_dump(with_stats=True) == theirs.get_dump(with_stats=True)
    assert ours.get_score() == theirs.get_score()
    more = hb.train({}, hb.DMatrix(X, y), 2, xgb_model=ours)
    assert in_xgboost(more).inplace_predict(X) == pytest.approx(more.inplace_predict(X), abs=1e-5)


def codes_and_words():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"zip": rng.choice([3, 10, 500, 90210], 300), "x": rng.normal(size=300)}
    ).assign(word=pd.Categorical(rng.choice(list("abc"), 300)))
    return frame, frame["zip"] % 7 + frame["x"] + (frame["word"] == "b")


@needs_xgboost_3_4
@pytest.mark.parametrize("columns", [2, 3])
def test_a_frames_integers_declared_as_categories_pass_both_ways(columns):
    frame, y = codes_and_words()
    frame, types = frame.iloc[:, :columns], ["c", "float", "c"][:columns]
    matrix = xgboost.DMatrix(frame, y, feature_types=types)
    ours, theirs = fit(frame, y, feature_types=types), xgboost.train({}, matrix)
    assert in_xgboost(ours).predict(matrix) == pytest.approx(ours.inplace_predict(frame), abs=1e-5)
    loaded = reloaded(hb.Booster(model_file=theirs.save_raw()))
    assert loaded.inplace_predict(frame) == pytest.approx(theirs.predict(matrix), abs=1e-5)


@pytest.mark.parametrize("shift", [-5, 0.5, 2**24])
def test_xgboost_refuses_numbers_that_it_cannot_take_as_codes(shift):
    frame, y = codes_and_words()
    booster = fit(frame[["zip"]] + shift, y, feature_types="c")
    with pytest.raises(xgboost.core.XGBoostError):
        in_xgboost(booster)


@pytest.mark.parametrize(
    ("objective", "extra"),
    [
        ("reg:squarederror", {}),
        ("reg:squarederror", {"rate_drop": 0.5}),
        ("reg:squarederror", {"num_parallel_tree": 2, "subsample": 0.5}),
        ("binary:logistic", {}),
        ("multi:softprob", {}),
    ],
)
@pytest.mark.parametrize("ending", ["json", "ubj"])
def test_treelite_agrees(objective, extra, ending, tmp_path):
    params, X, y = task(objective, missing=0.1)
    X = np.c_[X[:, :4], np.abs(X[:, 0] * 4).round()].astype(np.float32)
    ours = fit(X, y, params | extra, feature_types=list("qqqqc"))
    ours.save_model(tmp_path / f"model.{ending}")
    theirs = treelite.frontend.load_xgboost_model(tmp_path / f"model.{ending}")
    found = treelite.gtil.predict(theirs, X).squeeze()
    assert found == pytest.approx(ours.inplace_predict(X), abs=1e-5)


@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic", "multi:softprob"])
def test_shaps_explainer_adds_up_to_our_margins(objective):
    params, X, y = task(objective, missing=0.1)
    ours = fit(X, y, params)
    explanation = shap.TreeExplainer(in_xgboost(ours))(X[:50])
    total = explanation.values.sum(axis=1) + explanation.base_values
    assert total == pytest.approx(ours.inplace_predict(X[:50], predict_type="margin"), abs=1e-5)


@pytest.mark.parametrize("towns", [["Bern", "Oslo", "Zürich"], ["a", "b", "é"]])
def test_names_that_an_older_xgboost_cut_short_are_not_trusted(towns):
    codes = np.arange(60) % 3
    frame = pd.DataFrame({"town": pd.Categorical.from_codes(codes, list("xyz"))})
    theirs = xgboost.train({}, xgboost.DMatrix(frame, codes**2, enable_categorical=True), 3)
    document = json.loads(theirs.save_raw("json")) | {"version": [3, 2, 0]}
    offsets = np.cumsum([0, *map(len, towns)]).tolist()
    values = np.frombuffer("".join(towns).encode()[: offsets[-1]], np.int8).tolist()
    cats = document["learner"]["gradient_booster"]["model"]["cats"]
    cats["enc"] = [{"offsets": offsets, "values": values}]
    ours = hb.Booster(model_file=json.dumps(document).encode())
    assert ours.inplace_predict(codes[:, None]) == pytest.approx(theirs.inplace_predict(frame))
    with pytest.raises(ValueError, match="'town' has the type text"):
        ours.inplace_predict(pd.DataFrame({"town": towns}))
