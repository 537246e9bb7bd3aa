"""Dumps and plots."""

import json

import numpy as np
import pytest
from matplotlib import pyplot

import hornbeam as hb
from helpers import fit, linear

X, Y = linear()
ODD_NAMES = ['a"]; x [label="\\', "$\\frac{$ & <b>", "two\nlines"]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def test_names_stay_text_in_every_dump():
    booster = fit(X, X.sum(axis=1), {"max_depth": 4}, 1, feature_names=ODD_NAMES)
    text, as_json, dot = (booster.get_dump(dump_format=name)[0] for name in ("text", "json", "dot"))
    assert len(text.splitlines()) == 2 * text.count("leaf=") - 1
    assert json.loads(as_json)["split"] in ODD_NAMES
    assert 'label="a\\"]; x [label=\\"\\\\<' in dot
    assert "&amp;" in dot
    assert dot.count("->") == len(text.splitlines()) - 1


def test_a_very_deep_tree_dumps_and_predicts():
    X, y = np.eye(1200, dtype=np.uint8), np.arange(1200.0)
    booster = fit(X, y, {"max_depth": 0, "eta": 1, "lambda": 0}, 1)
    assert booster.get_dump()[0].count("leaf") == 1200
    assert booster.inplace_predict(X) == pytest.approx(y, abs=1e-4)


def test_a_feature_map_names_the_features(tmp_path):
    fmap = tmp_path / "features.txt"
    fmap.write_bytes(b"\xef\xbb\xbf0\tage q\r\n1\tnet pay\tq\r\n\r\n2\tx\tq\r\n")
    booster = fit(X, Y, {"max_depth": 4})
    assert booster.get_score(fmap)["net pay"] == booster.get_fscore()["f1"]
    assert booster.get_dump(fmap)[0].startswith("0:[age<")
    fmap.write_text("1 age q")
    with pytest.raises(ValueError, match="'1 age q'"):
        booster.get_score(fmap)


def test_the_importance_plot_ranks_features_and_keeps_names_as_text(tmp_path):
    booster = fit(X, Y, feature_names=ODD_NAMES)
    ax = hb.plot_importance(booster, importance_type="total_gain", max_num_features=2, color="red")
    ax.figure.savefig(tmp_path / "importance.png")
    gains = booster.get_score(importance_type="total_gain")
    assert [label.get_text() for label in ax.get_yticklabels()] == ODD_NAMES[1::-1]
    assert [bar.get_width() for bar in ax.patches] == [gains[name] for name in ODD_NAMES[1::-1]]


def test_the_importance_plot_takes_scores_and_axes():
    ax = pyplot.subplots()[1]
    assert hb.plot_importance({"a": 2}, ax, title="T", xlim=(0, 9), values_format="{v}!") is ax
    assert (ax.get_title(), ax.get_xlim(), ax.texts[0].get_text()) == ("T", (0, 9), "2!")


def test_a_model_without_splits_has_nothing_to_plot():
    with pytest.raises(ValueError, match="no splits"):
        hb.plot_importance(fit(X, Y, rounds=0))
