"""Trees as text for people and other programs, in XGBoost's layouts."""

import dataclasses
import datetime as dt
import json
import math
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hornbeam._base.params import check_choice
from hornbeam._base.saving import PathLike
from hornbeam._data.schema import Schema, check_names
from hornbeam._data.table import DATETIME, DURATION, TIME, ZONED, Level
from hornbeam._model.tree_columns import Tree, fits_float32

_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
# Graphviz refuses a string of 16 KB.
_DOT_LABEL_LIMIT = 2000


class Node(NamedTuple):
    """A node as people read it."""

    id: int
    depth: int
    name: str | None  # None in a leaf.
    text: str  # The threshold or the leaf's value, with the digits that it needs.
    time: str | None  # The threshold as a date or a duration, if the feature is one.
    values: list[float]  # A leaf's.
    categories: list[Level]  # Those for which the answer is yes, in place of a threshold.
    yes: int
    no: int
    missing: int
    gain: float
    cover: float

    def test(self, threshold: str | None = None) -> str:
        """Return a split's question."""
        if self.categories:
            return printable(f"{self.name}:{{{','.join(map(str, self.categories))}}}")
        return f"{printable(str(self.name))}<{threshold or self.text}"


@dataclasses.dataclass(frozen=True)
class Style:
    """How to show a tree. ``graph``, ``split`` and ``leaf`` hold Graphviz's attributes."""

    with_stats: bool = False
    rankdir: str | None = None
    yes_color: str | None = None
    no_color: str | None = None
    split: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    leaf: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    graph: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("rankdir", self.rankdir or "TB", ("TB", "LR", "BT", "RL"))

    def stats(self, node: Node) -> dict[str, str]:
        """Return the statistics to show for a node."""
        if not self.with_stats:
            return {}
        gain = {} if node.name is None else {"gain": f"{node.gain:.9g}"}
        return gain | {"cover": f"{node.cover:.9g}"}

    def answers(self, node: Node) -> Iterator[tuple[str, int, str]]:
        """Yield the label, the child and the colour of each edge from a split."""
        for answer, child, colour in [
            ("yes", node.yes, self.yes_color or "#0000FF"),
            ("no", node.no, self.no_color or "#FF0000"),
        ]:
            yield answer + ", missing" * (child == node.missing), child, colour


def dump(trees: list[Tree], schema: Schema, style: Style, dump_format: str) -> list[str]:
    """Return the text of each tree."""
    writers = {"text": _as_text, "json": _as_json, "dot": _as_dot}
    writer = writers[check_choice("dump_format", dump_format, writers)]
    return ["".join(writer(walk(tree, schema), style)) for tree in trees]


def joined(dumps: list[str], dump_format: str) -> str:
    """Return the trees' texts as the content of one file."""
    if dump_format == "json":
        return "[\n" + ",\n".join(dumps) + "\n]"
    if dump_format == "dot":
        return "".join(dumps)
    return "".join(f"booster[{number}]:\n{text}" for number, text in enumerate(dumps))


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


def walk(tree: Tree, schema: Schema) -> Iterator[Node]:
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
        values = [] if is_split else [value]
        if vectors.size and not is_split:
            values = vectors.reshape(len(rows), -1)[index].tolist()
            text = f"[{', '.join(f'{x:.9g}' for x in values)}]"
        own_codes = codes[ends[index] - count : ends[index]].tolist() if count else []
        yield Node(
            index,
            depth,
            schema.name(feature) if is_split else None,
            text,
            _as_time(schema, feature, value, text) if is_split and not count else None,
            values,
            [schema.kind(feature).levels[code] for code in own_codes],
            right if count else left,
            left if count else right,
            left if default_left else right,
            gain,
            cover,
        )
        if is_split:
            waiting += [(right, depth + 1), (left, depth + 1)]


def _as_time(schema: Schema, feature: int, threshold: float, text: str) -> str | None:
    kind = schema.kind(feature).name
    if kind not in (DATETIME, ZONED, DURATION, TIME) or not abs(float(text)) < 2**62:
        return None
    microseconds = math.ceil(threshold) + int(schema.offset(feature))
    # A cut at a whole day or second lies a little before it, where float32 starts to round to it.
    for unit in (86_400 * 10**6, 10**6):
        whole = -(-microseconds // unit) * unit
        if f"{np.float32(whole):.9g}" == text:
            microseconds = whole
            break
    if kind in (DURATION, TIME):
        return f"{'-' * (microseconds < 0)}{dt.timedelta(microseconds=abs(microseconds))}"
    moment = np.datetime_as_string(np.datetime64(microseconds, "us"), "auto")
    return str(moment).replace("T", " ") + " UTC" * (kind == ZONED)


def printable(name: str) -> str:
    """Return a name with its line breaks and control characters spelt out."""
    return name if name.isprintable() else "".join(map(_printable_letter, name))


def _printable_letter(letter: str) -> str:
    # Spaces of other widths, and the joiners of Persian and Indic scripts, are part of words.
    is_text = (
        letter.isprintable() or letter in "\u200c\u200d" or unicodedata.category(letter) == "Zs"
    )
    return letter if is_text else ascii(letter)[1:-1]


def _as_text(nodes: Iterator[Node], style: Style) -> Iterator[str]:
    for node in nodes:
        body = f"leaf={node.text}"
        if node.name is not None:
            body = f"[{node.test()}] yes={node.yes},no={node.no},missing={node.missing}"
        stats = "".join(f",{key}={text}" for key, text in style.stats(node).items())
        yield "\t" * node.depth + f"{node.id}:{body}{stats}\n"


def _as_json(nodes: Iterator[Node], style: Style) -> Iterator[str]:
    depth = -1
    for node in nodes:
        if node.depth <= depth:
            yield "]}" * (depth - node.depth) + ","
        depth = node.depth
        stats = "".join(f', "{key}": {text}' for key, text in style.stats(node).items())
        yield "\n" * (depth > 0) + "  " * (depth + 1) + f'{{"nodeid": {node.id}, '
        if node.name is None:
            yield f'"leaf": {node.text}{stats}}}'
        else:
            # JSON has no infinity, but every parser takes this for it.
            condition = (
                json.dumps(node.categories)
                if node.categories
                else node.text.replace("inf", "1e999")
            )
            yield (
                f'"depth": {depth}, "split": {json.dumps(node.name)}, '
                f'"split_condition": {condition}, "yes": {node.yes}, "no": {node.no}, '
                f'"missing": {node.missing}{stats}, "children": ['
            )
    yield "]}" * depth


def _as_dot(nodes: Iterator[Node], style: Style) -> Iterator[str]:
    graph = {"rankdir": style.rankdir or "TB", **style.graph}
    yield f"digraph {{\n    graph [{_attributes(graph)} ]\n"
    for node in nodes:
        question = f"leaf={node.text}" if node.name is None else node.test(node.time)
        if len(question) > _DOT_LABEL_LIMIT:
            question = f"{question[:_DOT_LABEL_LIMIT]}…"
        stats = "".join(f"\\n{key}={text}" for key, text in style.stats(node).items())
        look = _attributes(style.leaf if node.name is None else style.split)
        yield f'\n    {node.id} [ label="{question.translate(_DOT_ESCAPES)}{stats}"{look} ]\n'
        for answer, child, colour in style.answers(node) if node.name is not None else ():
            yield f'    {node.id} -> {child} [label="{answer}"{_attributes({"color": colour})}]\n'
    yield "}\n"


def _attributes(given: Mapping[str, Any]) -> str:
    for key in given:
        if not (isinstance(key, str) and key.isidentifier()):
            raise ValueError(f"{key!r} is not the name of a Graphviz attribute.")
    return "".join(f' {key}="{str(value).translate(_DOT_ESCAPES)}"' for key, value in given.items())
