"""A model's trees as tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam._base.params import check_number, suggest
from hornbeam._data.schema import Schema
from hornbeam._export.dump import Node, walk
from hornbeam._model.tree_columns import Tree, all_nodes, fits_float32

_DTYPES = {
    **dict.fromkeys(["Tree", "Target", "Node"], "Int64"),
    **{"ID": "string", "Feature": "string", "Split": "Float64"},
    **dict.fromkeys(["Yes", "No", "Missing"], "string"),
    **{"Gain": "Float64", "Cover": "Float64", "Category": "object"},
}


def to_dataframe(trees: list[Tree], schema: Schema) -> Any:
    """Return a pandas frame with XGBoost's columns."""
    import pandas

    rows = [
        row
        for number, tree in enumerate(trees)
        for node in sorted(walk(tree, schema), key=lambda node: node.id)
        for row in _rows(number, None if tree.vectors.size else tree.output, node)
    ]
    return pandas.DataFrame(rows, columns=list(_DTYPES), dtype=object).astype(_DTYPES)


def _rows(tree: int, output: int | None, node: Node) -> Iterator[tuple[Any, ...]]:
    place = node.id, f"{tree}-{node.id}"
    if node.name is None:
        for target, value in enumerate(node.values, output or 0):
            yield tree, target, *place, "Leaf", None, None, None, None, value, node.cover, None
        return
    split = None if node.categories else float(node.text)
    children = (f"{tree}-{child}" for child in (node.yes, node.no, node.missing))
    statistics = node.gain, node.cover
    yield tree, output, *place, node.name, split, *children, *statistics, node.categories or None


def split_histogram(
    trees: list[Tree], schema: Schema, feature: str, bins: int | None
) -> NDArray[np.float64]:
    """Return the upper edge and the count of each bin of a feature's thresholds that has any."""
    index = _index_of(schema, feature)
    if index in schema.categorical():
        raise ValueError(f"{feature!r} is categorical, so its splits have no thresholds.")
    nodes = all_nodes(trees)
    nodes = nodes[(nodes["left"] >= 0) & (nodes["feature"] == index) & np.isfinite(nodes["value"])]
    with np.errstate(over="ignore"):
        values = np.where(fits_float32(nodes), nodes["value"].astype(np.float32), nodes["value"])
    most = max(len(np.unique(values)), 1)
    if bins is not None:
        most = min(most, check_number("bins", bins, "[1, 2147483647]", whole=True))
    counts, edges = np.histogram(values, most)
    return np.column_stack([edges[1:] + schema.offset(index), counts])[counts > 0]


def _index_of(schema: Schema, feature: str) -> int:
    if schema.names and feature in schema.names:
        return schema.names.index(feature)
    digits = str(feature).removeprefix("f")
    if not schema.names and digits.isdecimal() and int(digits) < schema.width:
        return int(digits)
    known = schema.names or [schema.name(0), schema.name(schema.width - 1)]
    raise ValueError(
        f"The model has no feature {feature!r}. {suggest(feature, known, listing=False):.300}"
    )
