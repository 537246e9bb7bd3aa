"""Averages the margins of several models, as one ordinary forest."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hornbeam import _native
from hornbeam._data.arrays import Floats
from hornbeam._model.model import Model
from hornbeam._model.tree_columns import Tree, all_nodes
from hornbeam.booster import Booster


@dataclass
class Part:
    """A model's first rounds, and what their leaves are multiplied by."""

    booster: Booster
    rounds: int
    share: float


def blend(parts: Sequence[Part]) -> Booster:
    """Return the sum of some parts, under the first one's parameters.

    Their rounds are interleaved so that all advance together. Early rounds of the result are then
    a blend of early rounds, and every round has as many trees, as other readers of the file expect.
    """
    rounds = [
        ((number + 0.5) / part.rounds, trees)
        for part in parts
        for number, trees in enumerate(_scaled_rounds(part))
    ]
    rounds.sort(key=lambda entry: entry[0])
    return _assemble(parts, [trees for _, trees in rounds])


def pool_trees(*forests: Booster) -> Booster:
    """Return the random forest that has all the trees of some others."""
    sizes = [forest._settings["num_parallel_tree"] for forest in forests]
    parts = [Part(f, 1, size / sum(sizes)) for f, size in zip(forests, sizes, strict=True)]
    trees = [tree for part in parts for tree in _scaled_rounds(part)[0]]
    pooled = _assemble(parts, [sorted(trees, key=lambda tree: tree[1])])
    pooled.set_param("num_parallel_tree", sum(sizes))
    return pooled


def _assemble(parts: Sequence[Part], rounds: list[list[Tree]]) -> Booster:
    models = [part.booster._trained() for part in parts]
    starts = np.array([model.forest.base_margins for model in models])
    shifts = np.average(starts - starts[0], axis=0, weights=[part.share for part in parts])
    forest = _native.Forest(models[0].schema.width, (starts[0] + shifts).tolist())
    for trees in rounds:
        forest.add_round(trees)
    result = Booster()
    result._settings, result._model = parts[0].booster._settings, Model(forest, models[0].schema)
    return result


def _scaled_rounds(part: Part) -> list[list[Tree]]:
    """Return each round's trees. Their gains scale too, so that importances follow the shares."""
    model = part.booster._trained()
    starts = model.forest.round_starts[: part.rounds + 1]
    trees = model.trees()[: starts[-1]]
    nodes = all_nodes(trees).copy()
    is_leaf = nodes["left"] < 0
    values = _times(nodes["value"][is_leaf], part.share)
    nodes["value"][is_leaf] = nodes["weight"][is_leaf] = values
    nodes["gain"] = _times(nodes["gain"], part.share)
    ends = itertools.accumulate(len(tree.nodes) for tree in trees)
    scaled = [
        Tree(
            nodes[end - len(own) : end],
            output,
            categories,
            _times(vectors, part.share) if vectors.size else vectors,
        )
        for (own, output, categories, vectors), end in zip(trees, ends, strict=True)
    ]
    return [scaled[first:end] for first, end in itertools.pairwise(starts)]


def _times(values: Floats, share: float) -> Floats:
    """Multiply. Numbers that were float32 stay so, because XGBoost's files hold no others."""
    with np.errstate(over="ignore"):
        is_narrow = (values.astype(np.float32) == values).all()
    return (values * share).astype(np.float32).astype(np.float64) if is_narrow else values * share
