"""Rewrites a tree's splits when continued training brings new categories."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hornbeam._data.table import Level
from hornbeam._model.tree_columns import Codes, Tree


class Recoding(NamedTuple):
    """One feature's new code for each old one, and the codes of the categories that it gains."""

    moved: Codes
    added: Codes

    @classmethod
    def between(cls, old: Sequence[Level], new: Sequence[Level]) -> "Recoding":
        """Return the change from some categories to others that include them."""
        codes = {level: code for code, level in enumerate(new)}
        moved = np.array([codes.pop(level) for level in old], np.uint32)
        return cls(moved, np.array(list(codes.values()), np.uint32))


def recoded(tree: Tree, recodings: Mapping[int, Recoding]) -> Tree:
    """Return a tree under new codes. An added category was missing to it, and still goes so."""
    nodes = tree.nodes.copy()
    splits = np.flatnonzero(nodes["categories"])
    if splits.size == 0:
        return tree
    sets = np.split(tree.categories, np.cumsum(nodes["categories"][splits])[:-1])
    for place, node in enumerate(nodes[splits]):
        if recoding := recodings.get(int(node["feature"])):
            right = recoding.moved[sets[place]]
            sets[place] = right if node["default_left"] else np.union1d(right, recoding.added)
    nodes["categories"][splits] = list(map(len, sets))
    return tree._replace(nodes=nodes, categories=np.concatenate(sets))
