"""Trees as XGBoost's model schema lays them out: an array for each field of the nodes."""

import math
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hornbeam import _native

Nodes = NDArray[np.void]
Codes = NDArray[np.uint32]


class Tree(NamedTuple):
    """A tree, as the core holds it."""

    nodes: Nodes
    output: int
    categories: Codes  # Those that each node sends right, in turn.
    vectors: NDArray[np.float64]  # Empty, or for each node a value for every output.


_NO_PARENT = 2**31 - 1
_INTEGERS = {"left_children": "left", "right_children": "right", "split_indices": "feature"}
_REALS = {
    "split_conditions": "value",
    "base_weights": "weight",
    "loss_changes": "gain",
    "sum_hessian": "cover",
}


@dataclass(frozen=True)
class Encoding:
    """How a file holds the nodes' real numbers.

    Attributes
    ----------
    float64 : bool
        Whether they are stored as they are. Otherwise they are float32, and a threshold is for
        values rounded to float32.
    gain_exponent, cover_exponent : int
        The stored gains and covers are to be multiplied by 2 to this power.
    """

    float64: bool = False
    gain_exponent: int = 0
    cover_exponent: int = 0

    @classmethod
    def choose(cls, nodes: Nodes, needs_float64: bool) -> "Encoding":
        """Return float32 if that changes no prediction."""
        if needs_float64 or not fits_float32(nodes).all():
            return cls(float64=True)
        return cls(False, _exponent_for(nodes["gain"]), _exponent_for(nodes["cover"]))

    def exponent(self, field: str) -> int:
        """Return the exponent for a field of the nodes."""
        return {"gain": self.gain_exponent, "cover": self.cover_exponent}.get(field, 0)


def fits_float32(nodes: Nodes) -> NDArray[np.bool_]:
    """Return, for each node, whether a float32 expresses its threshold or leaf value exactly."""
    with np.errstate(over="ignore"):
        narrow = nodes["value"].astype(np.float32)
    return np.asarray(_widen(narrow, has_threshold(nodes)) == nodes["value"])


def has_threshold(nodes: Nodes) -> NDArray[np.bool_]:
    """Return, for each node, whether it is a split on numbers."""
    return np.asarray((nodes["left"] >= 0) & (nodes["categories"] == 0))


def all_nodes(trees: list[Tree]) -> Nodes:
    """Return the nodes of all the trees, end to end."""
    return np.frombuffer(b"".join(tree.nodes.tobytes() for tree in trees), _native.NODE)


def to_columns(trees: list[Tree], width: int, encoding: Encoding) -> list[Any]:
    """Return the entry of each tree in a model document."""
    nodes = all_nodes(trees)
    columns = {key: nodes[field].astype(np.int32) for key, field in _INTEGERS.items()}
    for key, field in _REALS.items():
        reals = np.ldexp(nodes[field], -encoding.exponent(field))
        with np.errstate(over="ignore"):
            columns[key] = reals if encoding.float64 else reals.astype(np.float32)
    columns["default_left"] = nodes["default_left"].astype(np.uint8)
    columns["split_type"] = (nodes["categories"] > 0).astype(np.uint8)
    entries: list[Any] = []
    start = 0
    for tree, _, codes, vectors in trees:
        parents = np.full(len(tree), _NO_PARENT, np.int32)
        splits = np.flatnonzero(tree["left"] >= 0)
        parents[tree["left"][splits]] = parents[tree["right"][splits]] = splits
        owners = np.flatnonzero(tree["categories"])
        sizes = tree["categories"][owners].astype(np.int64)
        categories = {
            "categories": codes.astype(np.int32),
            "categories_nodes": owners.astype(np.int32),
            "categories_segments": np.cumsum(sizes) - sizes,
            "categories_sizes": sizes,
        }
        shape = {
            "num_deleted": 0,
            "num_feature": width,
            "num_nodes": len(tree),
            "size_leaf_vector": max(len(vectors) // len(tree), 1),
        }
        entries.append(
            {key: column[start : start + len(tree)] for key, column in columns.items()}
            | categories
            | {"id": len(entries), "parents": parents}
            | {"tree_param": {key: str(number) for key, number in shape.items()}}
        )
        if vectors.size:
            _add_vectors(entries[-1], vectors.astype(columns["base_weights"].dtype))
        start += len(tree)
    return entries


def _add_vectors(entry: dict[str, Any], vectors: NDArray[Any]) -> None:
    """Lay out vector leaves: a leaf's right child is its row in leaf_weights."""
    leaves = entry["left_children"] < 0
    entry["base_weights"] = vectors
    entry["leaf_weights"] = vectors.reshape(len(leaves), -1)[leaves].ravel()
    entry["right_children"] = np.where(leaves, leaves.cumsum() - 1, entry["right_children"]).astype(
        np.int32
    )
    entry["parents"][0] = -1


def _take_vectors(entry: Any, encoding: Encoding) -> tuple[Any, NDArray[np.float64]]:
    """Return a tree's entry as if its leaves were numbers, and its vectors."""
    size = int(entry["tree_param"]["size_leaf_vector"])
    if size <= 1:
        return entry, np.empty(0)
    dtype = np.float64 if encoding.float64 else np.float32
    leaves, right = np.asarray(entry["left_children"]) < 0, np.asarray(entry["right_children"])
    vectors = np.array(entry["base_weights"], dtype).reshape(len(leaves), size)
    vectors[leaves] = np.asarray(entry["leaf_weights"], dtype).reshape(-1, size)[right[leaves]]
    plain = {
        "right_children": np.where(leaves, -1, right),
        "base_weights": np.zeros(len(leaves)),
        "split_conditions": np.where(leaves, 0, entry["split_conditions"]),
    }
    return entry | plain, vectors.ravel().astype(np.float64)


def from_columns(entries: list[Any], outputs: list[int], encoding: Encoding) -> list[Tree]:
    """Return the trees in a model document. The forest checks how their nodes connect."""
    if any(int(entry["tree_param"].get("num_deleted", 0)) for entry in entries):
        raise ValueError("it has pruned nodes, which are not supported")
    taken = [_take_vectors(entry, encoding) for entry in entries]
    entries = [entry for entry, _ in taken]
    sizes = [int(entry["tree_param"]["num_nodes"]) for entry in entries]

    def column(key: str, kinds: str) -> NDArray[Any]:
        parts = [np.asarray(entry[key]) for entry in entries]
        for index, (part, size) in enumerate(zip(parts, sizes, strict=True)):
            if part.shape != (size,) or part.dtype.kind not in kinds:
                raise ValueError(f"{key} of tree {index} is not a list of {size} valid numbers")
        return np.concatenate(parts) if parts else np.empty(0)

    nodes = np.zeros(len(column("parents", "iu")), _native.NODE)
    for key, field in [*_INTEGERS.items(), ("default_left", "default_left")]:
        nodes[field] = integers = column(key, "biu")
        if (nodes[field] != integers).any():
            raise ValueError(f"{key} holds {integers[nodes[field] != integers][0]}, out of range")
    with np.errstate(over="ignore", invalid="ignore"):
        for key, field in _REALS.items():
            reals = column(key, "fiu").astype(np.float64 if encoding.float64 else np.float32)
            nodes[field] = np.ldexp(reals.astype(np.float64), encoding.exponent(field))
    if not encoding.float64:
        nodes["value"] = _widen(nodes["value"].astype(np.float32), nodes["left"] >= 0)
    trees = np.split(nodes, np.cumsum(sizes)[:-1]) if entries else []
    return [
        Tree(tree, output, _read_categories(entry, tree), vectors)
        for (entry, vectors), tree, output in zip(taken, trees, outputs, strict=True)
    ]


def _read_categories(entry: Any, nodes: Nodes) -> Codes:
    """Return a tree's categories, and set each node's count of them."""
    categorical = np.flatnonzero(entry.get("split_type", 0))
    if categorical.size == 0:
        return np.empty(0, np.uint32)
    owners, starts, sizes, codes = (
        np.asarray(entry[f"categories{key}"]).astype(np.int64)
        for key in ("_nodes", "_segments", "_sizes", "")
    )
    if (
        not np.array_equal(owners, categorical)
        or not np.array_equal(starts, np.cumsum(sizes) - sizes)
        or sizes.min() < 0
        or sizes.sum() != len(codes)
        or ((codes < 0) | (codes >= _native.MAX_LEVELS)).any()
    ):
        raise ValueError("a tree's categories do not fit its nodes")
    nodes["categories"][owners] = sizes
    # With no category on the right, every value goes left.
    nodes["value"][owners] = np.where(sizes > 0, 0, np.inf)
    return codes.astype(np.uint32)


def checksum(constants: list[float], text: str, trees: list[Tree]) -> int:
    """Return the CRC-32 of some numbers and text, then of the fields that predictions depend on."""
    nodes = all_nodes(trees)
    crc = zlib.crc32(np.array(constants, "<f8").tobytes())
    crc = zlib.crc32(text.encode(), crc)
    crc = zlib.crc32(np.array([tree.output for tree in trees], "<i4").tobytes(), crc)
    for field in ("left", "right", "feature", "default_left", "categories"):
        crc = zlib.crc32(nodes[field].astype("<i4").tobytes(), crc)
    for tree in trees:
        crc = zlib.crc32(tree.categories.astype("<i4").tobytes(), crc)
        crc = zlib.crc32((tree.vectors + 0.0).astype("<f8").tobytes(), crc)
    # Adding 0 gives both zeros one sign.
    return zlib.crc32((nodes["value"] + 0.0).astype("<f8").tobytes(), crc)


def _widen(values: NDArray[np.float32], is_split: NDArray[np.bool_]) -> NDArray[np.float64]:
    return np.where(is_split, _native.widen_thresholds(values), values)


def _exponent_for(values: NDArray[np.float64]) -> int:
    exponent = math.frexp(values.max(initial=0))[1]
    return exponent if not -60 < exponent < 120 else 0
