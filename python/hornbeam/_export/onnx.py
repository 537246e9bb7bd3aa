"""A model as an ONNX graph: its schema, then its trees, then its objective's link."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from hornbeam import _native
from hornbeam._base.settings import Settings
from hornbeam._data.numbers import markers_in
from hornbeam._data.schema import Schema
from hornbeam._data.table import CATEGORY, NUMBER
from hornbeam._export.onnx_graph import Graph
from hornbeam._export.onnx_trees import Ensemble
from hornbeam._model.model import Model
from hornbeam._model.tree_columns import Tree, all_nodes

_LEAST_EXPECTILE_GAP = 1e-6


def to_onnx(model: Model, settings: Settings, dtype: DTypeLike | None) -> Any:
    """Return the ModelProto."""
    schema, outputs = model.schema, model.forest.outputs
    for index in np.flatnonzero(schema.offsets).tolist():
        raise ValueError(
            f"Column {schema.label(index)} has values that float64 merges, so the model has no "
            "form in ONNX. Subtract a constant from it, or round it, and train again."
        )
    trees = model.trees()[: model.forest.round_starts[model.rounds_in_use()]]
    nodes = all_nodes(trees)
    used = np.unique(nodes["feature"][nodes["left"] >= 0]).tolist() or [0]
    # Plain numbers come first, and are read together.
    used.sort(key=lambda feature: schema.kind(feature).name != NUMBER)

    graph, features = _read_features(schema, used, _input_type(model, dtype))
    margins = _add_trees(graph, features, model, trees, {f: at for at, f in enumerate(used)})
    predicts = settings.objective_spec.predicts
    link = _LINKS.get(settings["objective"])
    widths = [outputs] if outputs > 1 else []
    predictions = link(graph, margins, outputs) if link else margins
    graph.add_output("prediction", predictions, [] if predicts == "class" else widths)
    graph.add_output("margin", margins, widths)
    return graph.finish()


def _takes_columns(schema: Schema) -> bool:
    return schema.from_table and bool(schema.kinds)


def _input_type(model: Model, dtype: DTypeLike | None) -> np.dtype[Any]:
    if dtype is None:
        levels = (level for kind in model.schema.kinds.values() for level in kind.levels)
        needs_float64 = (
            _takes_columns(model.schema)
            or _native.survey(model.forest)[0].float64
            or any(isinstance(level, int) and abs(level) > 2**24 for level in levels)
        )
        return np.dtype(np.float64 if needs_float64 else np.float32)
    if dtype not in ("float32", "float64", np.float32, np.float64, float):
        raise ValueError(f"dtype must be float32 or float64, not {dtype!r}.")
    return np.dtype(dtype)


def _read_features(schema: Schema, used: list[int], dtype: np.dtype[Any]) -> tuple[Graph, str]:
    """Return a graph with its inputs, and the matrix of the used features as the trees read it."""
    if _takes_columns(schema):
        names = [schema.name(index) or f" f{index}" for index in range(schema.width)]
        graph = Graph(names)
        for index, name in enumerate(names):
            graph.add_input(name, _column_type(schema, index, dtype), [])

        def take(indices: list[int]) -> str:
            columns = [graph.apply("Unsqueeze", names[index], np.array([1])) for index in indices]
            return graph.apply("Concat", *columns, axis=1)
    else:
        graph = Graph(["input"])
        matrix = graph.add_input("input", dtype, [schema.width])

        def take(indices: list[int]) -> str:
            return graph.columns(matrix, indices)

    plain = [index for index in used if schema.kind(index).name == NUMBER]
    parts = [_numbers(graph, take(plain), dtype, schema.missing)] if plain else []
    for index in used[len(plain) :]:
        own_type = _column_type(schema, index, dtype)
        if schema.kind(index).name == CATEGORY:
            parts.append(_codes(graph, take([index]), own_type, schema, index))
        else:
            parts.append(graph.to_float64(take([index])))
    return graph, graph.apply("Concat", *parts, axis=1)


def _column_type(schema: Schema, index: int, dtype: np.dtype[Any]) -> np.dtype[Any]:
    kind = schema.kind(index)
    if kind.levels and isinstance(kind.levels[0], str):
        return np.dtype(object)
    return dtype if kind.name in (NUMBER, CATEGORY) else np.dtype(np.float64)


def _numbers(graph: Graph, given: str, dtype: np.dtype[Any], missing: float) -> str:
    """Return numbers as float64, with NaN for the marker."""
    values = graph.to_float64(given)
    for marker in markers_in(dtype, missing).tolist():
        values = graph.apply("Where", graph.apply("Equal", values, marker), math.nan, values)
    return values


def _codes(graph: Graph, given: str, dtype: np.dtype[Any], schema: Schema, index: int) -> str:
    """Return categories' codes. A missing one gets the code after the last."""
    kind = schema.kind(index)
    missing, unseen = float(kind.level_count), np.array([len(kind.levels)], np.float64)
    keys = np.array(kind.levels, dtype)
    if len(set(keys.tolist())) < len(keys):
        raise ValueError(
            f"Column {schema.label(index)} has categories that {dtype} merges, so ONNX could not "
            "tell them apart. Pass dtype='float64', or train on them as text."
        )
    if dtype.kind != "O":
        # NaN is a key too, because by XGBoost's rule an unseen number is not missing.
        given, keys = _numbers(graph, given, dtype, schema.missing), np.append(keys, [math.nan])
    codes = np.append(np.arange(len(kind.levels), dtype=np.float64), [missing])[: len(keys)]
    return graph.apply(
        "LabelEncoder", given, keys_tensor=keys, values_tensor=codes, default_tensor=unseen
    )


def _add_trees(
    graph: Graph, features: str, model: Model, trees: list[Tree], places: dict[int, int]
) -> str:
    """Return the margins. The operator gives float32, so its sums are scaled into that range."""
    largest = max((abs(_leaves(tree)).max() for tree in trees), default=1)
    scale = 2.0 ** math.frexp(largest)[1]
    ensemble = Ensemble(model.schema, places)
    for tree, weight in zip(trees, model.forest.weights, strict=False):
        ensemble.add(tree, weight / scale)
    sums = graph.apply(
        "TreeEnsembleRegressor", features, n_targets=model.forest.outputs, **ensemble.attributes()
    )
    scaled = graph.apply("Mul", graph.to_float64(sums), scale)
    return graph.apply("Add", scaled, np.array(model.forest.base_margins))


def _leaves(tree: Tree) -> Any:
    return tree.vectors if tree.vectors.size else tree.nodes["value"][tree.nodes["left"] < 0]


def _sigmoid(graph: Graph, margins: str, steepness: float) -> str:
    odds_against = graph.apply("Exp", graph.apply("Mul", margins, -steepness))
    return graph.apply("Div", 1.0, graph.apply("Add", odds_against, 1.0))


def _expectiles(graph: Graph, margins: str, outputs: int) -> str:
    """Each output is the one before it, plus the least gap and the softplus of its margin."""
    small = graph.apply("Exp", graph.apply("Neg", graph.apply("Abs", margins)))
    excess = graph.apply("Log", graph.apply("Add", small, 1.0))
    gaps = graph.apply("Sum", graph.apply("Max", margins, 0.0), excess, _LEAST_EXPECTILE_GAP)
    steps = graph.apply("Where", np.arange(outputs) == 0, margins, gaps)
    return graph.apply("CumSum", steps, np.array(1))


_LINKS: dict[str, Callable[[Graph, str, int], str]] = {
    **dict.fromkeys(["reg:logistic", "binary:logistic"], lambda g, m, _: _sigmoid(g, m, 1.0)),
    **dict.fromkeys(
        ["count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"],
        lambda g, m, _: g.apply("Exp", m),
    ),
    "binary:exponential": lambda g, m, _: _sigmoid(g, m, 2.0),
    "binary:hinge": lambda g, m, _: g.to_float64(g.apply("Greater", m, 0.0)),
    "multi:softprob": lambda g, m, _: g.apply("Softmax", m, axis=1),
    "multi:softmax": lambda g, m, _: g.to_float64(g.apply("ArgMax", m, axis=1)),
    "reg:quantileerror": lambda g, m, k: g.apply("TopK", m, np.array([k]), largest=0, results=2),
    "reg:expectileerror": _expectiles,
}
