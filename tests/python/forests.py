"""Random forests of any shape, and plain ways to evaluate them."""

import itertools
import math

import numpy as np

import hornbeam as hb
from hornbeam import _native
from hornbeam._data.schema import Schema
from hornbeam._model.model import Model

# Rows and thresholds share these, so many values lie exactly on a threshold.
GRID = np.arange(-6, 7) / 4


def tree_of(splits, rng, features, thresholds=GRID, lopsided=False, empty=0.0):
    """Nodes in a shuffled order, of which a share of the leaves have no cover."""
    nodes = np.zeros(2 * splits + 1, _native.NODE)
    nodes["left"] = nodes["right"] = -1
    nodes["value"] = rng.normal(size=len(nodes))
    nodes["cover"] = rng.uniform(0.1, 10, len(nodes)) * (rng.random(len(nodes)) >= empty)
    ids, leaves, inner = iter(1 + rng.permutation(2 * splits)), [0], []
    for _ in range(splits):
        inner.append(leaves.pop(-1 if lopsided else rng.integers(len(leaves))))
        node = nodes[inner[-1]]
        node["left"], node["right"] = children = next(ids), next(ids)
        leaves += children
        node["feature"], node["default_left"] = rng.integers(features), rng.random() < 0.5
        node["value"] = rng.choice(thresholds)
    for node in (nodes[at] for at in reversed(inner)):
        node["cover"] = nodes["cover"][[node["left"], node["right"]]].sum()
    return nodes


def with_categories(nodes, rng, levels):
    """Make the splits on feature 0 categorical, and return their codes."""
    codes = []
    for node in nodes:
        if levels and node["left"] >= 0 and node["feature"] == 0:
            chosen = np.unique(rng.integers(levels, size=rng.integers(1, 6)))
            node["categories"] = len(chosen)
            codes += chosen.tolist()
    return np.array(codes, np.uint32)


def forest_of(rng, features, sizes, outputs=1, vectors=False, levels=0, narrow=True, **shape):
    """A booster with a tree of each size for each output, under random weights."""
    forest = _native.Forest(features, rng.normal(size=outputs).tolist())
    thresholds = np.array(shape.pop("thresholds", GRID), np.float32)
    thresholds = _native.widen_thresholds(thresholds) if narrow else thresholds.astype(float)
    for size in sizes:
        trees = []
        for output in range(1 if vectors else outputs):
            nodes = tree_of(size, rng, features, thresholds, **shape)
            values = rng.normal(size=len(nodes) * outputs * vectors)
            trees.append((nodes, output, with_categories(nodes, rng, levels), values))
        forest.add_round(trees)
    forest.weights = rng.choice([1, 1, 0.3, 0], len(forest.weights)).tolist()
    booster = hb.Booster({"num_target": outputs})
    booster._model = Model(forest, Schema(features))
    return booster


def rows_of(rng, rows, features, levels=0, missing=0.15):
    X = rng.choice(GRID, (rows, features))
    X += rng.choice([0, 0, 1e-12, -1e-12, 0.1], X.shape) * (X != 0)
    if levels:
        X[:, 0] = rng.integers(levels + 2, size=rows)
    X[rng.random(X.shape) < missing] = np.nan
    return X


def plain_trees(booster):
    """Each tree's nodes, its nodes' sets of categories, and their values for every output."""
    forest = booster._model.forest
    for (nodes, output, codes, vectors), weight in zip(forest.trees(), forest.weights, strict=True):
        values = np.zeros((len(nodes), forest.outputs))
        values[:, output] = np.where(nodes["left"] < 0, nodes["value"], 0)
        values = vectors.reshape(values.shape) if vectors.size else values
        yield nodes, np.split(codes, np.cumsum(nodes["categories"])), values * weight


def goes_right(node, categories, values):
    right = np.isin(values, categories) if node["categories"] else values >= node["value"]
    return np.where(np.isnan(values), not node["default_left"], right)


def plain_leaves(booster, X):
    leaves = []
    for nodes, sets, _ in plain_trees(booster):
        found, waiting = np.zeros(len(X), int), [(0, np.arange(len(X)))]
        while waiting:
            at, rows = waiting.pop()
            found[rows], node = at, nodes[at]
            if node["left"] >= 0 and rows.size:
                right = goes_right(node, sets[at], X[rows, node["feature"]])
                waiting += [(node["left"], rows[~right]), (node["right"], rows[right])]
        leaves.append(found)
    return np.array(leaves).T


def plain_margins(booster, X):
    margins = np.tile(booster._model.forest.base_margins, (len(X), 1))
    for (*_, values), leaves in zip(plain_trees(booster), plain_leaves(booster, X).T, strict=True):
        margins += values[leaves]
    return margins


def mean_given(booster, X, known):
    """The margins when only some features are known, and the others go by cover."""

    def mean(nodes, sets, values, at):
        node = nodes[at]
        if node["left"] < 0:
            return values[at]
        if node["feature"] in known:
            right = goes_right(node, sets[at], X[:, node["feature"]])[:, None]
        else:
            right = nodes["cover"][node["right"]] / node["cover"] if node["cover"] else 0.5
        sides = [mean(nodes, sets, values, node[side]) for side in ("left", "right")]
        return (1 - right) * sides[0] + right * sides[1]

    start = np.tile(booster._model.forest.base_margins, (len(X), 1))
    return sum((mean(*tree, 0) for tree in plain_trees(booster)), start)


def shapley(booster, X):
    """Contributions and interactions, from their definitions: by trying every set of features."""
    width = X.shape[1]
    every = itertools.chain(*(itertools.combinations(range(width), n) for n in range(width + 1)))
    worth = {frozenset(known): mean_given(booster, X, known) for known in every}
    bias = worth[frozenset()]
    values, pairs = np.zeros((*bias.shape, width + 1)), np.zeros((*bias.shape, *[width + 1] * 2))
    values[..., -1] = bias
    for known, base in worth.items():
        others = set(range(width)) - known
        for i in others:
            gain = worth[known | {i}] - base
            values[..., i] += gain / width / math.comb(width - 1, len(known))
            for j in others - {i}:
                joint = worth[known | {i, j}] - worth[known | {j}] - gain
                pairs[..., i, j] += joint / 2 / (width - 1) / math.comb(width - 2, len(known))
    return values, pairs + (values - pairs.sum(-1))[..., None] * np.eye(width + 1)
