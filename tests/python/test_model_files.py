import copy
import functools
import json
import os
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hornbeam as hb
from helpers import TASKS, fit, run_script, task

_, X, Y = task(missing=0.1)


@functools.cache
def small_model():
    return fit(X, Y, {"max_depth": 2}, 2)


@pytest.mark.parametrize("objective", TASKS)
@pytest.mark.parametrize("rounds", [0, 5])
@pytest.mark.parametrize("name", ["model.json", "model.ubj", "MODEL.JSON", "model"])
def test_a_reloaded_model_is_identical(objective, rounds, name, tmp_path):
    params, X, y = task(objective, missing=0.1)
    booster = fit(X, y, params, rounds, feature_names=list("abcdé"))
    booster.save_model(tmp_path / name)
    again = hb.Booster()
    again.load_model(str(tmp_path / name))
    assert (again.inplace_predict(X) == booster.inplace_predict(X)).all()
    assert again.save_raw() == booster.save_raw()
    assert again.get_score("", "gain") == booster.get_score("", "gain")
    assert (again.feature_names, again.num_features()) == (list("abcdé"), 5)
    assert (tmp_path / name).read_bytes().startswith(b'{"') == name.lower().endswith("json")
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    "duplicate",
    [copy.copy, copy.deepcopy, hb.Booster.copy, lambda b: pickle.loads(pickle.dumps(b))],
)
def test_copies_keep_their_parameters_and_go_their_own_way(duplicate):
    params = {"eta": 0.1, "subsample": 0.5}
    booster = fit(X, Y, params, 3)
    twin = duplicate(booster)
    twin.update(hb.DMatrix(X, Y), 3)
    assert booster.num_boosted_rounds() == 3
    assert twin.save_raw() == fit(X, Y, params, 4).save_raw()
    assert duplicate(hb.Booster(params)).num_boosted_rounds() == 0


@pytest.mark.parametrize("raw_format", ["json", "ubj"])
def test_every_truncation_is_refused(raw_format):
    raw = small_model().save_raw(raw_format)
    booster = small_model().copy()
    for size in range(len(raw)):
        with pytest.raises(ValueError, match="Cannot load a model"):
            booster.load_model(raw[:size])
    assert booster.save_raw(raw_format) == raw


@settings(max_examples=1500)
@given(st.sampled_from(["json", "ubj"]), st.integers(0, 2**32))
def test_a_changed_byte_is_refused_or_changes_no_prediction(raw_format, seed):
    raw = small_model().save_raw(raw_format)
    rng = np.random.default_rng(seed)
    raw[rng.integers(len(raw))] = rng.choice([rng.integers(256), *b"019-.e[]{}"])
    try:
        predicted = hb.Booster(model_file=raw).inplace_predict(X)
    except ValueError:
        return
    # Without the name of our attribute, it is XGBoost's file, whose base score is a float32.
    assert predicted == pytest.approx(small_model().inplace_predict(X), abs=1e-8)


@pytest.mark.parametrize(
    ("field", "at", "value", "message"),
    [
        ("left_children", 0, 10**8, "node 100000000"),
        ("right_children", 0, -1, "node -1"),
        ("left_children", 0, 2**32 + 1, "out of range"),
        ("left_children", 1, 0, "twice"),
        ("right_children", 0, 1, "twice"),
        ("left_children", 0, 1.5, "1.5, which is out of range"),
        ("split_indices", 0, 10**8, "feature 100000000"),
        ("split_indices", 0, -2, "out of range"),
        ("split_conditions", 3, float("nan"), "value nan"),
        ("split_conditions", 3, 0.5, "checksum"),
        ("split_conditions", slice(1), [], "split_conditions of tree 0"),
        ("split_type", 0, 1, "categories"),
        ("tree_info", 0, 10**8, "output 100000000"),
        ("iteration_indptr", 1, 10**8, "iteration_indptr"),
    ],
)
def test_bad_indices_and_values_are_named(field, at, value, message):
    document = json.loads(small_model().save_raw("json"))
    stored = document["learner"]["gradient_booster"]["model"]
    (stored if field in stored else stored["trees"][0])[field][at] = value
    with pytest.raises(ValueError, match=message):
        hb.Booster(model_file=json.dumps(document).encode())


@pytest.mark.parametrize(
    "content",
    [b"[]", b"{}", b"null", b"[" * 10**5, b"{i\x01a" * 10**5, b"{i\x01a[#L" + b"\x7f" * 8],
    ids=lambda content: repr(content[:8]),
)
def test_other_content_is_refused(content):
    with pytest.raises(ValueError, match="Cannot load a model"):
        hb.Booster(model_file=content)


def test_a_changed_base_score_is_damage_unless_the_checksum_is_cleared():
    document = json.loads(small_model().save_raw("json"))
    learner = document["learner"]
    learner["learner_model_param"]["base_score"] = f"[{Y.mean() + 5:.16E}]"
    with pytest.raises(ValueError, match="checksum"):
        hb.Booster(model_file=json.dumps(document).encode())
    ours = json.loads(learner["attributes"]["hornbeam"]) | {"checksum": None}
    learner["attributes"]["hornbeam"] = json.dumps(ours)
    edited = hb.Booster(model_file=json.dumps(document).encode())
    assert edited.inplace_predict(X) == pytest.approx(small_model().inplace_predict(X) + 5)


def test_a_later_format_asks_for_an_upgrade():
    raw = small_model().save_raw("json").replace(rb"\"version\": 1", rb"\"version\": 2")
    with pytest.raises(ValueError, match="Upgrade hornbeam"):
        hb.Booster(model_file=raw)


def test_a_failed_save_leaves_the_old_file_whole(tmp_path):
    (tmp_path / "model.json").write_text("old")
    result = run_script(
        """
        import resource
        booster = hb.train({}, matrix)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        try:
            booster.save_model("model.json")
        except OSError as error:
            print(error)
        """,
        cwd=tmp_path,
    )
    assert "model.json" in result.stdout
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model.json": "old"}


def test_saving_keeps_a_files_permissions_and_links(tmp_path):
    target, link = tmp_path / "private.ubj", tmp_path / "link.ubj"
    target.touch(0o600)
    link.symlink_to(target)
    small_model().save_model(link)
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o600
    assert target.read_bytes() == small_model().save_raw()


def test_saving_to_a_pipe_writes_through_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    small_model().save_model(tmp_path / "pipe")
    assert os.read(reader, 10**6) == small_model().save_raw()
    os.close(reader)


def test_prediction_shapes():
    params, X, y = task("multi:softmax")
    booster, matrix = fit(X, y, params), hb.DMatrix(X)
    margins = booster.predict(matrix, output_margin=True)
    assert margins.shape == (600, 3)
    assert (booster.predict(matrix) == margins.argmax(axis=1)).all()
    assert booster.predict(matrix, strict_shape=True).shape == (600, 1)
    assert booster.inplace_predict(np.empty((0, 5)), predict_type="margin").shape == (0, 3)
