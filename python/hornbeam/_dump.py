"""Trees as text for people and other programs, in XGBoost's layouts."""

import dataclasses
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hornbeam._model_file import PathLike
from hornbeam._params import check_choice
from hornbeam._schema import Schema, check_names
from hornbeam._table import Level
from hornbeam._tree_columns import Tree, fits_float32


class _Node(NamedTuple):
    """A node with its numbers as text."""

    id: int
    depth: int
    name: str | None  # None in a leaf.
    value: str
    yes: int
    no: int
    missing: int
    stats: dict[str, str]
    categories: list[Level]  # Those for which the answer is yes, in place of `value`.

    def test(self) -> str:
        """Return a split's question."""
        if self.categories:
            return _printable(f"{self.name}:{{{','.join(map(str, self.categories))}}}")
        return f"{_printable(str(self.name))}<{self.value}"


def dump(trees: list[Tree], schema: Schema, with_stats: bool, dump_format: str) -> list[str]:
    """Return the text of each tree."""
    writers = {"text": _as_text, "json": _as_json, "dot": _as_dot}
    writer = writers[check_choice("dump_format", dump_format, writers)]
    return ["".join(writer(_walk(tree, schema, with_stats))) for tree in trees]


def with_feature_map(schema: Schema, fmap: PathLike) -> Schema:
    """Return the schema with the names in a feature map file, if one is given."""
    if not fmap:
        return schema
    names = list[str]()
    for line in filter(str.strip, Path(fmap).read_text("utf-8-sig").splitlines()):
        words = line.split()
        if len(words) < 3 or words[0] != str(len(names)):
            raise ValueError(
                f"Expected '{len(names)} <name> <type>' in the feature map {fmap}, but found "
                f"{line!r}."
            )
        names.append(" ".join(words[1:-1]))
    return dataclasses.replace(schema, names=check_names(names, schema.width))


def _walk(tree: Tree, schema: Schema, with_stats: bool) -> Iterator[_Node]:
    """Yield the nodes, each before its subtrees. A tree may be too deep for recursion."""
    nodes, _, codes, vectors = tree
    ends = np.cumsum(nodes["categories"]).tolist()
    rows, narrow = nodes.tolist(), fits_float32(nodes).tolist()
    waiting = [(0, 0)]
    while waiting:
        index, depth = waiting.pop()
        left, right, feature, count, default_left, value, _, gain, cover = rows[index]
        is_split = left >= 0
        if is_split and schema.offset(feature) and math.isfinite(value):
            text = str(math.ceil(value) + int(schema.offsets[feature]))
        else:
            text = f"{float(np.float32(value)) + 0.0:.9g}" if narrow[index] else repr(value)
        if vectors.size and not is_split:
            text = f"[{', '.join(f'{x:.9g}' for x in vectors.reshape(len(rows), -1)[index])}]"
        stats = {"gain": gain, "cover": cover} if is_split else {"cover": cover}
        yield _Node(
            index,
            depth,
            schema.name(feature) if is_split else None,
            text,
            right if count else left,
            left if count else right,
            left if default_left else right,
            {key: f"{number:.9g}" for key, number in stats.items()} if with_stats else {},
            [
                schema.kind(feature).levels[code]
                for code in codes[ends[index] - count : ends[index]]
            ],
        )
        if is_split:
            waiting += [(right, depth + 1), (left, depth + 1)]


def _printable(name: str) -> str:
    """Return a name with its line breaks and control characters spelt out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)


def _as_text(nodes: Iterator[_Node]) -> Iterator[str]:
    for node in nodes:
        body = f"leaf={node.value}"
        if node.name is not None:
            body = f"[{node.test()}] yes={node.yes},no={node.no},missing={node.missing}"
        stats = "".join(f",{key}={text}" for key, text in node.stats.items())
        yield "\t" * node.depth + f"{node.id}:{body}{stats}\n"


def _as_json(nodes: Iterator[_Node]) -> Iterator[str]:
    depth = -1
    for node in nodes:
        if node.depth <= depth:
            yield "]}" * (depth - node.depth) + ","
        depth = node.depth
        stats = "".join(f', "{key}": {text}' for key, text in node.stats.items())
        yield "\n" * (depth > 0) + "  " * (depth + 1) + f'{{"nodeid": {node.id}, '
        if node.name is None:
            yield f'"leaf": {node.value}{stats}}}'
        else:
            # JSON has no infinity, but every parser takes this for it.
            condition = (
                json.dumps(node.categories)
                if node.categories
                else node.value.replace("inf", "1e999")
            )
            yield (
                f'"depth": {depth}, "split": {json.dumps(node.name)}, '
                f'"split_condition": {condition}, "yes": {node.yes}, "no": {node.no}, '
                f'"missing": {node.missing}{stats}, "children": ['
            )
    yield "]}" * depth


def _as_dot(nodes: Iterator[_Node]) -> Iterator[str]:
    yield "digraph {\n    graph [ rankdir=TB ]\n"
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    for node in nodes:
        label = f"leaf={node.value}"
        if node.name is not None:
            label = node.test().translate(escapes)
        label += "".join(f"\\n{key}={text}" for key, text in node.stats.items())
        yield f'\n    {node.id} [ label="{label}" ]\n'
        for answer, child in [("yes", node.yes), ("no", node.no)] if node.name is not None else []:
            suffix, colour = (", missing", "#0000FF") if child == node.missing else ("", "#FF0000")
            yield f'    {node.id} -> {child} [label="{answer}{suffix}" color="{colour}"]\n'
    yield "}\n"
