"""DMatrix's getters, setters, slices and files."""

import numpy as np
import pytest
from scipy import sparse

import hornbeam as hb
from helpers import fit, task, trees_of
from tables import every_kind

X = np.array([[1, 0, np.nan], [0, 0, 6], [3, 5, 0], [0, 5, 2]])


def samples():
    _, dense, y = task(rows=400, missing=0.1)
    table, target = every_kind()
    return {
        "array": (np.ma.masked_greater(dense, 2), y, {"missing": dense[0, 0]}),
        "codes": (
            dense.round(),
            y,
            {"feature_types": list("cqcqq"), "feature_names": list("abcde")},
        ),
        "sparse": (sparse.csr_array(dense.clip(0)), y, {"missing": 0}),
        "table": (table, target, {}),
    }


@pytest.mark.parametrize("name", samples())
def test_a_slice_is_the_matrix_of_those_rows(name):
    data, y, arguments = samples()[name]
    rows, weight = np.random.default_rng(0).integers(0, 400, 150), np.arange(400) % 3
    part = hb.DMatrix(data, y, weight=weight, base_margin=-y, **arguments).slice(rows)
    picked = data.take(rows) if name == "table" else data[rows]
    expected = fit(picked, y[rows], weight=weight[rows], base_margin=-y[rows], **arguments)
    assert hb.train({}, part).save_raw() == expected.save_raw()


def test_slices_by_mask_with_queries_and_out_of_range():
    matrix = hb.DMatrix(X, [1, 2, 3, 4], group=[1, 3])
    part = matrix.slice([False, True, True, False], allow_groups=True)
    assert (part.get_label().tolist(), part.get_group().tolist()) == ([2, 3], [2])
    assert hb.DMatrix(X, [1, 2, 3, 4]).slice([]).num_row() == 0
    for call, message in [
        (lambda: matrix.slice([0]), "allow_groups"),
        (lambda: matrix.slice([4], allow_groups=True), "among 4 rows"),
        (lambda: hb.QuantileDMatrix(X).slice([1, 0]), "Use a DMatrix"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("name", samples())
def test_a_saved_matrix_trains_the_same_model(name, tmp_path):
    data, y, arguments = samples()[name]
    matrix = hb.DMatrix(data, y, weight=y**2, qid=np.arange(400) % 7, **arguments)
    matrix.save_binary(tmp_path / "a.buffer")
    loaded = hb.DMatrix(tmp_path / "a.buffer")
    assert hb.train({}, loaded).save_raw() == hb.train({}, matrix).save_raw()
    assert (loaded.get_group() == matrix.get_group()).all()

    content = (tmp_path / "a.buffer").read_bytes()
    for damaged in (content[:-40], content[:300] + b"????" + content[304:]):
        (tmp_path / "a.buffer").write_bytes(damaged)
        with pytest.raises(ValueError, match=r"a\.buffer"):
            hb.DMatrix(tmp_path / "a.buffer")


@pytest.mark.parametrize("kind", [hb.DMatrix, hb.QuantileDMatrix])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("types", [None, ["c", "q", "c"]])
def test_get_data_and_num_nonmissing(kind, container, types):
    matrix = kind(container(X), feature_types=types)
    np.testing.assert_allclose(matrix.get_data().toarray(), X, rtol=1e-7)
    assert matrix.num_nonmissing() == 11
    assert kind(container(X), missing=0).num_nonmissing() == 6


def test_get_quantile_cut():
    starts, edges = hb.QuantileDMatrix(X, feature_types=["q", "c", "q"]).get_quantile_cut()
    assert starts.tolist() == [0, 4, 6, 10]
    assert edges == pytest.approx([-np.inf, 1, 3, np.inf, 0, 1, -np.inf, 2, 6, np.inf])


def test_getters_and_setters():
    matrix = hb.DMatrix(X)
    assert matrix.get_group().size == matrix.get_uint_info("group_ptr").size == 0
    matrix.set_float_info("weight", [1, 2, 3, 4])
    matrix.set_uint_info("group_ptr", [0, 3, 4])
    assert matrix.get_float_info("weight").tolist() == [1, 2, 3, 4]
    assert matrix.get_group().tolist() == [3, 1]
    matrix.set_info(qid=["b", "a", "a", "b"], feature_types={"f1": "c"})
    assert matrix.get_uint_info("group_ptr").tolist() == [0, 2, 4]
    assert matrix.feature_types == ["q", "c", "q"]
    for call, message in [
        (lambda: matrix.set_group([1, 1]), "add up to 2"),
        (lambda: matrix.set_info(qid=[1, None, 2, 2]), r"qid\[1\]"),
        (lambda: matrix.get_float_info("lable"), "Did you mean 'label'"),
        (lambda: matrix.set_info(feature_types=["q", "x", "q"]), "'x' is not supported"),
        (lambda: hb.QuantileDMatrix(X).set_info(feature_types="c"), "cannot change"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_new_feature_types_apply_to_the_next_model():
    _, rows, y = task()
    matrix = hb.DMatrix(rows.round(), y)
    hb.train({}, matrix)
    matrix.feature_types = ["c"] * 5
    booster = hb.train({}, matrix)
    assert booster.feature_types == ["c"] * 5
    assert trees_of(booster) == trees_of(fit(rows.round(), y, feature_types="c"))
