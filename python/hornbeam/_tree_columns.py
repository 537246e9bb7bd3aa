"""Trees as XGBoost's model schema lays them out: an array for each field of the nodes."""

import math
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam import _native

Nodes = NDArray[np.void]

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
    return np.asarray(_widen(narrow, nodes["left"] >= 0) == nodes["value"])


def all_nodes(trees: list[tuple[Nodes, int]]) -> Nodes:
    """Return the nodes of all the trees, end to end."""
    return np.frombuffer(b"".join(nodes.tobytes() for nodes, _ in trees), _native.NODE)


def to_columns(trees: list[tuple[Nodes, int]], width: int, encoding: Encoding) -> list[Any]:
    """Return the entry of each tree in a model document."""
    nodes = all_nodes(trees)
    columns = {key: nodes[field].astype(np.int32) for key, field in _INTEGERS.items()}
    for key, field in _REALS.items():
        reals = np.ldexp(nodes[field], -encoding.exponent(field))
        with np.errstate(over="ignore"):
            columns[key] = reals if encoding.float64 else reals.astype(np.float32)
    columns["default_left"] = nodes["default_left"].astype(np.uint8)
    columns["split_type"] = np.zeros(len(nodes), np.uint8)
    no_categories = {
        "categories": np.empty(0, np.int32),
        "categories_nodes": np.empty(0, np.int32),
        "categories_segments": np.empty(0, np.int64),
        "categories_sizes": np.empty(0, np.int64),
    }
    entries: list[Any] = []
    start = 0
    for tree, _ in trees:
        parents = np.full(len(tree), _NO_PARENT, np.int32)
        splits = np.flatnonzero(tree["left"] >= 0)
        parents[tree["left"][splits]] = parents[tree["right"][splits]] = splits
        shape = {
            "num_deleted": 0,
            "num_feature": width,
            "num_nodes": len(tree),
            "size_leaf_vector": 1,
        }
        entries.append(
            {key: column[start : start + len(tree)] for key, column in columns.items()}
            | no_categories
            | {"id": len(entries), "parents": parents}
            | {"tree_param": {key: str(number) for key, number in shape.items()}}
        )
        start += len(tree)
    return entries


def from_columns(entries: list[Any], encoding: Encoding) -> list[Nodes]:
    """Return the nodes of each tree in a model document. The forest checks how they connect."""
    for entry in entries:
        shape = entry["tree_param"]
        if np.any(entry.get("split_type", 0)):
            raise ValueError("it has categorical splits, which are not supported")
        if int(shape["size_leaf_vector"]) > 1 or int(shape.get("num_deleted", 0)):
            raise ValueError("it has vector leaves or pruned nodes, which are not supported")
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
    return np.split(nodes, np.cumsum(sizes)[:-1]) if entries else []


def checksum(constants: list[float], trees: list[tuple[Nodes, int]]) -> int:
    """Return the CRC-32 of some numbers, then of the fields that predictions depend on."""
    nodes = all_nodes(trees)
    crc = zlib.crc32(np.array(constants, "<f8").tobytes())
    crc = zlib.crc32(np.array([output for _, output in trees], "<i4").tobytes(), crc)
    for field in ("left", "right", "feature", "default_left"):
        crc = zlib.crc32(nodes[field].astype("<i4").tobytes(), crc)
    # Adding 0 gives both zeros one sign.
    return zlib.crc32((nodes["value"] + 0.0).astype("<f8").tobytes(), crc)


def _widen(values: NDArray[np.float32], is_split: NDArray[np.bool_]) -> NDArray[np.float64]:
    return np.where(is_split, _native.widen_thresholds(values), values)


def _exponent_for(values: NDArray[np.float64]) -> int:
    exponent = math.frexp(values.max(initial=0))[1]
    return exponent if not -60 < exponent < 120 else 0
