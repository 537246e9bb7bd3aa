import bz2
import gzip
import lzma

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import hornbeam as hb
from helpers import fit, reloaded, trees_of

CLEAN = "1 0:1.5 2:-3\n0 1:2\n5\n2 0:1e-3 1:7 2:4\n"
X = np.array([[1.5, 0, -3], [0, 2, 0], [0, 0, 0], [1e-3, 7, 4]])
FULL = {"eta": 1, "lambda": 0}


FILE_NAME = "data.txt"


def test_a_file_from_scikit_learn_gives_the_model_of_its_matrix(tmp_path):
    matrix = sparse.csr_matrix(np.random.default_rng(0).normal(size=(300, 20)).round(3).clip(0.5))
    matrix.data[matrix.data == 0.5] = 0
    y, path = matrix @ np.arange(20), tmp_path / "a.libsvm"
    y = y.round(6)
    dump_svmlight_file(matrix, y, str(path), query_id=np.repeat([9, 4, 6], [100, 150, 50]))
    for source in (path, f"{path}?format=libsvm"):
        for kind in (hb.DMatrix, hb.QuantileDMatrix):
            dtrain = kind(source)
            assert dtrain.get_group().tolist() == [100, 150, 50]
            assert trees_of(hb.train({}, dtrain)) == trees_of(fit(matrix, y))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (CLEAN.replace("\n", "\r\n"), "a"),
        (CLEAN.replace("\n", "\r"), "a"),
        (CLEAN.replace(" ", "\t"), "a"),
        (CLEAN.replace("\n", "  \n\n  "), "a"),
        (CLEAN.replace("\n", " # 9:9\n").rstrip(), "a"),
        (CLEAN.replace("0:1.5 2:-3", "2:-3.0 0:+15E-1"), "a"),
        ("\ufeff# A title\n+" + CLEAN, "a"),
        (gzip.compress(CLEAN.encode()), "a.gz"),
        (bz2.compress(CLEAN.encode()), "a.BZ2"),
        (lzma.compress(CLEAN.encode()), "a.xz"),
    ],
    ids=range(10),
)
def test_files_as_people_save_them(write, content, name):
    booster = hb.train(FULL, hb.DMatrix(write(content, name)), 2)
    assert trees_of(booster) == trees_of(fit(sparse.csr_array(X), [1, 0, 5, 2], FULL, 2))


def test_weights_missing_values_and_arguments_that_override_the_file(write):
    path = write("1:0.5 0:nan\n0:2 0:1\n7:1\n")
    assert hb.DMatrix(path).get_weight().tolist() == [0.5, 2, 1]
    booster = hb.train(FULL | {"min_child_weight": 0}, hb.DMatrix(path, label=[3, 4, 5]))
    assert booster.inplace_predict([[np.nan], [1], [0]]) == pytest.approx([3, 4, 5])


def test_files_need_not_reach_the_same_last_column(write):
    dtrain = hb.DMatrix(write(CLEAN))
    booster = reloaded(hb.train(FULL, dtrain))
    for text in ("0 1:2\n", "0 1:2 8:1\n"):
        path = write(text, "test")
        assert booster.predict(hb.DMatrix(path)) == pytest.approx([0], abs=1e-6)
        assert booster.predict(hb.QuantileDMatrix(path, ref=dtrain)) == pytest.approx([0], abs=1e-6)
    with pytest.raises(ValueError, match="9 features, but the training data had 3"):
        hb.train({}, hb.DMatrix(path), xgb_model=booster)
    # An array states its width, so a file that goes past it is probably numbered from 1.
    with pytest.raises(ValueError, match="4 features, but the training data had 3"):
        fit(X, [1, 0, 5, 2]).predict(hb.DMatrix(write("0 1:1 3:1\n")))


def test_names_may_reach_past_the_last_column(write):
    booster = hb.train(FULL, hb.DMatrix(write(CLEAN), feature_names=list("abcde")))
    assert booster.inplace_predict(np.c_[X, X[:, :2]]) == pytest.approx([1, 0, 5, 2])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x 1:2", "'x' is not a finite number"),
        ("nan 1:2", "'nan' is not a finite number"),
        ("1,2 1:2", "'1,2' is not"),
        ("3:1 4:1", "has a weight"),
        ("1 qid:3 1:2", "has a qid"),
        ("1 1:12abc", "'1:12abc' is not index:value"),
        ("1 1:1,5", "'1:1,5' is not index:value"),
        ("1 1:", "'1:' is not index:value"),
        ("1 7", "'7' is not index:value"),
        ("1 -1:2", "'-1:2' is not index:value"),
        ("1 1.5:2", "'1.5:2' is not index:value"),
        ("1 1:2:3", "'1:2:3' is not index:value"),
        ("1 1:1e999", "'1:1e999' is not index:value"),
        ("1 1:inf", "is infinite"),
        ("1 2:1 1:1 2:1", "index 2 twice"),
        ("1 134217728:1", "limit of 134217728 columns"),
        ("1 99999999999999999999:1", "limit of 134217728 columns"),
        ("1 0:9007199254740993", "float64 merges them"),
    ],
)
def test_malformed_lines(write, line, message):
    with pytest.raises(ValueError, match=f"data.txt.*line 3.*{message}"):
        hb.DMatrix(write(f"0 0:9007199254740992\r\n\n{line}\n1 0:1\n"))


def test_empty_damaged_and_absent_files(write, tmp_path):
    with pytest.raises(ValueError, match="it is empty"):
        hb.DMatrix(write("\n# Nothing\n"))
    with pytest.raises(ValueError, match=r"a\.gz"):
        hb.DMatrix(write(gzip.compress(CLEAN.encode())[:-9], "a.gz"))
    with pytest.raises(FileNotFoundError):
        hb.DMatrix(tmp_path / "absent")


@given(st.text("01 :.\n\r#-+eqid\x00é", max_size=30))
def test_any_text_is_read_or_refused_by_line(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz"
    path.write_bytes(f"1 0:1\n{text}".encode())
    try:
        outcome = f"{hb.DMatrix(path).num_row()} rows"
    except ValueError as error:
        outcome = str(error)
    assert "line" in outcome or outcome.endswith(" rows")


def test_a_first_word_that_could_be_an_entry_or_a_weighted_label(write):
    path = write("0:1.5 2:3\n1:2\n")
    with pytest.raises(ValueError, match=r"\?labels=no"):
        hb.DMatrix(path)
    assert hb.DMatrix(f"{path}?labels=yes").get_weight().tolist() == [1.5, 2]
    matrix = hb.DMatrix(f"{path}?labels=no", feature_names=np.array(list("abcd")))
    assert matrix.get_label().size == 0
    assert matrix.get_data().toarray().tolist() == [[1.5, 0, 3, 0], [0, 2, 0, 0]]
