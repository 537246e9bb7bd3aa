"""Trees as the attributes of ONNX's TreeEnsembleRegressor.

A categorical split becomes a chain of tests for equality that share a child. The newer TreeEnsemble
has sets, but ONNX Runtime copies the subtree below one for each member.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam._data.schema import Schema
from hornbeam._data.table import CATEGORY
from hornbeam._model.tree_columns import Tree

_NODE_KEYS = (
    "nodes_treeids",
    "nodes_nodeids",
    "nodes_modes",
    "nodes_featureids",
    "nodes_values_as_tensor",
    "nodes_truenodeids",
    "nodes_falsenodeids",
    "nodes_missing_value_tracks_true",
)
_LEAF_KEYS = ("target_treeids", "target_nodeids", "target_ids", "target_weights_as_tensor")


class Ensemble:
    """Collects trees. A missing category must come as the code after the feature's last."""

    def __init__(self, schema: Schema, places: Mapping[int, int]) -> None:
        self._schema, self._places = schema, places
        self._nodes, self._leaves = list[tuple[Any, ...]](), list[tuple[Any, ...]]()
        self._trees = 0

    def add(self, tree: Tree, weight: float) -> None:
        """Add the nodes that a tree's root reaches."""
        rows, ends = tree.nodes.tolist(), np.cumsum(tree.nodes["categories"]).tolist()
        vectors = tree.vectors.reshape(len(rows), -1)
        # The ids past the tree's own are for the further links of chains.
        waiting, spare = [0], len(rows)
        first_node, first_leaf = len(self._nodes), len(self._leaves)
        while waiting:
            index = waiting.pop()
            left, right, feature, count, default_left, value, *_ = rows[index]
            if left < 0:
                self._add_leaf(index, tree.output, weight, vectors[index].tolist() or [value])
                continue
            waiting += [right, left]
            if self._schema.kind(feature).name == CATEGORY:
                codes = tree.categories[ends[index] - count : ends[index]]
                spare = self._add_chain(index, spare, feature, codes, (left, right), default_left)
            else:
                test = "BRANCH_LT", self._places[feature], value, left, right, int(default_left)
                self._nodes.append((self._trees, index, *test))
        self._renumber(first_node, first_leaf)
        self._trees += 1

    def attributes(self) -> dict[str, Any]:
        """Return the operator's attributes."""
        if not self._trees:
            self._add_leaf(0, 0, 0, [0])
        columns = [*zip(*self._nodes, strict=True), *zip(*self._leaves, strict=True)]
        return {
            key: np.array(column, np.float64) if key.endswith("_tensor") else column
            for key, column in zip(_NODE_KEYS + _LEAF_KEYS, columns, strict=True)
        }

    def _renumber(self, first_node: int, first_leaf: int) -> None:
        """Give the last tree's nodes the ids 0, 1, 2 and so on, in order, as ONNX requires."""
        ids = {node[1]: place for place, node in enumerate(self._nodes[first_node:])}
        self._nodes[first_node:] = [
            (tree, ids[own], *test, ids[if_true], ids[if_false], if_missing)
            for tree, own, *test, if_true, if_false, if_missing in self._nodes[first_node:]
        ]
        self._leaves[first_leaf:] = [
            (tree, ids[own], *vote) for tree, own, *vote in self._leaves[first_leaf:]
        ]

    def _add_leaf(self, index: int, output: int, weight: float, values: list[float]) -> None:
        self._nodes.append((self._trees, index, "LEAF", 0, 0, 0, 0, 0))
        for target, value in enumerate(values, output):
            self._leaves.append((self._trees, index, target, weight * value))

    def _add_chain(
        self,
        index: int,
        spare: int,
        feature: int,
        codes: NDArray[np.uint32],
        children: tuple[int, int],
        default_left: bool,
    ) -> int:
        """Test for the codes of whichever side has fewer. Return the next spare id."""
        goes_right = np.zeros(self._schema.kind(feature).level_count + 1, bool)
        goes_right[codes], goes_right[-1] = True, not default_left
        side = bool(2 * goes_right.sum() <= len(goes_right))
        # No row has the code -1.
        members = np.flatnonzero(goes_right == side).tolist() or [-1]
        ids = [index, *range(spare, spare + len(members) - 1), children[not side]]
        for member, own, following in zip(members, ids, ids[1:], strict=False):
            test = "BRANCH_EQ", self._places[feature], member, children[side], following, 0
            self._nodes.append((self._trees, own, *test))
        return spare + len(members) - 1
