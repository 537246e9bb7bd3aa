"""What one feature held in training, and how a later column becomes the core's numbers for it."""

import functools
import math
import unicodedata
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hornbeam import _native
from hornbeam._numbers import markers_in, microseconds
from hornbeam._table import CATEGORY, DATETIME, DURATION, NUMBER, TIME, ZONED, Column, Level

# A table's column that had no values in training, so that it may later hold anything.
EMPTY = "empty"
KINDS = (NUMBER, CATEGORY, DATETIME, ZONED, DURATION, TIME, EMPTY)


@dataclass(frozen=True)
class Kind:
    """A feature's type.

    Attributes
    ----------
    levels : tuple
        The categories. A category's code is its place here.
    is_open : bool
        XGBoost's rule for codes: any other is a category too. Ours is that it is missing.
    """

    name: str = NUMBER
    levels: tuple[Level, ...] = ()
    is_open: bool = False

    @classmethod
    def learn(
        cls, name: str, column: Column, missing: float, weights: NDArray[np.float64] | None
    ) -> "Kind":
        """Return the kind of a training column."""
        if column.doubt:
            raise ValueError(column.doubt)
        if column.kind != CATEGORY:
            return cls(EMPTY if column.is_empty() else column.kind)
        found = sorted(set(column.used_levels(weights)) - _marked(missing))
        levels = list({_key(level): level for level in found}.values())
        if len(levels) > _native.MAX_LEVELS:
            raise ValueError(
                f"Column {name} has {len(levels):,} categories; the limit is "
                f"{_native.MAX_LEVELS:,}. If it is an id, drop it."
            )
        return cls(CATEGORY, tuple(levels)) if levels else cls(EMPTY)

    @property
    def level_count(self) -> int:
        """The number of codes."""
        return len(self.levels) + self.is_open

    @functools.cached_property
    def _codes(self) -> dict[Level | None, float]:
        return {_key(level): code for code, level in enumerate(self.levels)} | {None: math.nan}

    def encode(self, name: str, column: Column, missing: float, offset: float) -> Column:
        """Return a column as numbers. Unless they were plain numbers, NaN alone is missing."""
        if self.name == NUMBER == column.kind:
            return column
        if column.text and self.name != EMPTY and not self._matches(column):
            wanted = NUMBER if self.name == CATEGORY and not self._is_text else self.name
            column = column.text.read_as(wanted)
        if self.name == EMPTY or (not self._matches(column) and column.is_empty()):
            return Column(NUMBER, np.broadcast_to(np.float32(math.nan), len(column.values)))
        if not self._matches(column):
            now = "text" if column.holds_text() else column.kind
            was = "text" if self._is_text else self.name
            raise ValueError(
                f"Column {name} has the type {now}, but in training it had the type {was}. "
                "Convert it."
            )
        if self.name == NUMBER:
            return column.as_numbers() if column.kind == CATEGORY else column
        if self.name != CATEGORY:
            return Column(NUMBER, microseconds(column.values, offset))
        column = column if column.kind == CATEGORY else column.as_categories()
        unseen = len(self.levels) if self.is_open else math.nan
        marked = _marked(missing)
        codes = [
            math.nan if x in marked else self._codes.get(_key(x), unseen) for x in column.levels
        ]
        return Column(NUMBER, np.array([*codes, math.nan], np.float32)[column.values])

    @property
    def _is_text(self) -> bool:
        return bool(self.levels) and isinstance(self.levels[0], str)

    def _matches(self, column: Column) -> bool:
        if self.name in (NUMBER, CATEGORY):
            return column.kind in (NUMBER, CATEGORY) and column.holds_text() == self._is_text
        return column.kind == self.name


def declare(name: str, column: Column, feature_type: str) -> Column:
    """Return a column as the type that the user gave it: ``"c"`` for categories."""
    if feature_type != "c":
        if column.holds_text() and column.text:
            return column.text.read_as(NUMBER)
        if column.holds_text():
            raise ValueError(
                f"Column {name} has the feature type {feature_type!r}, but holds text."
            )
        return column.as_numbers() if column.kind == CATEGORY else column
    # Fractions in a file, such as 1.1 and 1.10, are different codes. So are dates.
    if column.text and column.kind != CATEGORY and column.values.dtype.kind not in "iu":
        column = column.text.read_as(CATEGORY)
    if column.kind == CATEGORY:
        return Column(CATEGORY, column.values, None, column.levels, column.null_words)
    if column.kind != NUMBER:
        raise ValueError(f"Column {name} has the feature type 'c', but holds a {column.kind}.")
    return column.as_categories()


def _key(level: Level | None) -> Level | None:
    """Return one key for the ways in which Unicode can compose the same letters."""
    return unicodedata.normalize("NFC", level) if isinstance(level, str) else level


@functools.lru_cache
def _marked(missing: float) -> frozenset[float]:
    """Return the levels that the marker may have become."""
    if math.isnan(missing):
        return frozenset()
    return frozenset([missing, *markers_in(np.dtype(np.float64), missing).tolist()])
