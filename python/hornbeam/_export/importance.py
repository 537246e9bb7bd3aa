"""How much a model uses each feature."""

import numpy as np

from hornbeam._base.params import check_choice
from hornbeam._data.schema import Schema
from hornbeam._model.tree_columns import Tree, all_nodes

_TYPES = ("weight", "gain", "cover", "total_gain", "total_cover")


def importance(trees: list[Tree], schema: Schema, importance_type: str) -> dict[str, float]:
    """Return the importance of each used feature, by name."""
    check_choice("importance_type", importance_type, _TYPES)
    nodes = all_nodes(trees)
    splits = nodes[nodes["left"] >= 0]
    used, slots, counts = np.unique(splits["feature"], return_inverse=True, return_counts=True)
    scores = counts.astype(np.float64)
    if importance_type != "weight":
        totals = np.bincount(slots, splits[importance_type.removeprefix("total_")])
        scores = totals / (1.0 if importance_type.startswith("total_") else scores)
    return dict(zip(map(schema.name, used.tolist()), scores.tolist(), strict=True))
