"""Categories as XGBoost's model schema holds them.

XGBoost matches a frame's categories by the names in the ``cats`` block, but takes an array's
numbers as the codes themselves. So the trees of a model from an array list values, not codes.
"""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam import _native
from hornbeam._kinds import Kind
from hornbeam._schema import Schema
from hornbeam._table import CATEGORY, Level
from hornbeam._tree_columns import Tree, all_nodes, has_threshold

_INT64 = 15  # XGBoost's number for the type.


def lists_values(schema: Schema) -> bool:
    """Return whether the file's trees list the categories' own values."""
    levels = (level for kind in schema.kinds.values() for level in kind.levels)
    return not schema.from_table and all(
        isinstance(level, int) and 0 <= level < _native.MAX_LEVELS for level in levels
    )


def xgboost_can_match(schema: Schema) -> bool:
    """Return whether XGBoost would find the right codes in data like the training data.

    It matches by name only where a column's own type is categorical.
    """
    return not schema.categorical() or schema.from_table or lists_values(schema)


def recode(trees: list[Tree], schema: Schema, to_file: bool) -> list[Tree]:
    """Translate the trees' categories to or from a file's. Raises ValueError for an unknown one."""
    features = sorted(schema.categorical())
    if not features and not any(tree.categories.size for tree in trees):
        return trees
    nodes = all_nodes(trees)
    on_values = has_threshold(nodes) & (nodes["value"] != np.inf)
    if np.isin(nodes["feature"][on_values], features).any():
        raise ValueError("a tree has a threshold on a categorical feature")
    ours = theirs = _keys({index: range(len(schema.kind(index).levels)) for index in features})
    if lists_values(schema):
        theirs = _keys({index: schema.kind(index).levels for index in features})
    old, new = (ours, theirs) if to_file else (theirs, ours)
    recoded = []
    for tree in trees:
        keys = _keys_in(tree)
        places = np.searchsorted(old, keys)
        if (places == len(old)).any() or (old[places] != keys).any():
            raise ValueError("a tree splits on a category that its feature does not have")
        recoded.append(tree._replace(categories=new[places].astype(np.uint32)))
    return recoded


def to_cats(schema: Schema) -> dict[str, Any]:
    """Return the ``cats`` block."""
    entries, orders = [], []
    for index in range(schema.width if schema.categorical() and not lists_values(schema) else 0):
        levels = schema.kind(index).levels
        if levels and all(isinstance(level, int) and abs(level) < 2**63 for level in levels):
            entries.append({"type": _INT64, "values": np.array(levels, np.int64)})
            orders.append(np.argsort(levels).tolist())
            continue
        words = [str(level).encode(errors="surrogatepass") for level in levels]
        offsets = np.cumsum([0, *map(len, words)] if words else [], dtype=np.int32)
        entries.append({"offsets": offsets, "values": np.frombuffer(b"".join(words), np.int8)})
        # XGBoost compares bytes as signed.
        signed = [word.translate(_FLIP_SIGN) for word in words]
        orders.append(sorted(range(len(words)), key=signed.__getitem__))
    return {
        "enc": entries,
        "feature_segments": np.cumsum([0, *map(len, orders)] if orders else [], dtype=np.int32),
        "sorted_idx": np.array(list(itertools.chain(*orders)), np.int32),
    }


def kinds_from_xgboost(cats: Any, types: Any, trees: list[Tree]) -> dict[int, Kind]:
    """Return the categorical features of a model that XGBoost trained."""
    if cats and cats["enc"]:
        named = {index: _levels_of(entry) for index, entry in enumerate(cats["enc"])}
        return {index: Kind(CATEGORY, levels) for index, levels in named.items() if levels}
    used: dict[int, list[int]] = {
        index: [] for index, word in enumerate(types or ()) if word == "c"
    }
    for key in np.unique(np.concatenate([_keys({}), *map(_keys_in, trees)])).tolist():
        used.setdefault(key >> 32, []).append(key & 0xFFFFFFFF)
    return {index: Kind(CATEGORY, tuple(codes), is_open=True) for index, codes in used.items()}


_FLIP_SIGN = bytes(byte ^ 128 for byte in range(256))


def _levels_of(entry: Any) -> tuple[Level, ...]:
    if "offsets" not in entry:
        return tuple(map(int, entry["values"]))
    text = np.asarray(entry["values"]).astype(np.uint8).tobytes()
    return tuple(text[start:end].decode() for start, end in itertools.pairwise(entry["offsets"]))


def _keys(codes: dict[int, Any]) -> NDArray[np.int64]:
    """Return each feature's index and code, in one number."""
    parts = [np.array(own, np.int64) + (index << 32) for index, own in codes.items()]
    return np.concatenate([np.empty(0, np.int64), *parts])


def _keys_in(tree: Tree) -> NDArray[np.int64]:
    nodes, _, codes, _ = tree
    return np.asarray(
        (np.repeat(nodes["feature"], nodes["categories"]).astype(np.int64) << 32) + codes
    )
