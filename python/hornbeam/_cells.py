"""Gives a text file's column its type, and says which cell does not fit."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hornbeam._table import CATEGORY, DATETIME, DURATION, NUMBER, TIME, ZONED, Column

NULL_WORDS = frozenset(
    ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"]
)
NULL_NUMBERS = NULL_WORDS | {"None", "none", "na", "Na", "NAN", "Null", "?"}

_CLOCK = r"(?P<h>\d{1,2}):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d)(?:\.(?P<ns>\d{1,9}))?)?"
_SPANS = {TIME: rf"^(?P<d>){_CLOCK}$", DURATION: rf"^(?P<d>-?\d{{1,5}}) days?(?:,? \+?{_CLOCK})?$"}
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\pL*\.?"
_DATES = [
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})",
    rf"\d\d?\pL*\.?[- ]{_MONTH}[-, ]+\d{{2,4}}",
    rf"(\pL+, )?{_MONTH} \d\d?\pL*,? \d{{4}}",
]
_DIGITS = r"\d{1,3}([,.'\pZ]\d{2,3})+([.,]\d+)?|\d*[.,]?\d+\.?"
# How people write each kind, including ways that would need an option or a guess to read.
_LOOKS = {
    DATETIME: rf"^({'|'.join(_DATES)})([ T,].*)?$",
    NUMBER: rf"^[-+\x{{2212}}(\p{{Sc}} ]*({_DIGITS})([eE][-+]?\d+)?[-%)\p{{Sc}}\pZ]*$",
    **_SPANS,
}
_ADVICE = {
    NUMBER: "Correct it: numbers have no units or thousands separators, and decimal=',' reads 1,5.",
    DATETIME: "Correct it: dates are read as 2024-01-31, or by date_format='%d/%m/%Y' or the like.",
}


@dataclass(frozen=True)
class Spelling:
    """How a file writes its numbers and dates."""

    decimal: str
    date_format: str | None

    def parse(self, kind: str, cells: Any) -> tuple[str, NDArray[Any]]:
        """Return cells without nulls as a kind, or as its zoned sibling. Raises ArrowInvalid."""
        if kind == NUMBER:
            return kind, _first_that_works(self._numbers(cells)).to_numpy(False)
        if kind in _SPANS:
            return kind, _spans(cells, _SPANS[kind])
        attempts: list[Callable[[], Any]] = [
            lambda unit=unit, zone=zone: cells.cast(pa.timestamp(unit, zone))  # type: ignore[misc]
            for zone in (None, "UTC")
            for unit in ("us", "ns")
        ]
        if self.date_format:
            attempts.insert(0, lambda: pc.strptime(cells, self.date_format, "us"))
        times = _first_that_works(attempts)
        return ZONED if times.type.tz else DATETIME, times.to_numpy(False)

    def with_points(self, cells: Any) -> Any:
        """Return numbers with a decimal point. A point that was there already becomes invalid."""
        if self.decimal == ".":
            return cells
        return pc.replace_substring(pc.replace_substring(cells, ".", "!"), ",", ".")

    def _numbers(self, cells: Any) -> list[Callable[[], Any]]:
        return [
            lambda: cells.cast(pa.int64()),
            lambda: cells.cast(pa.uint64()),
            lambda: self.with_points(cells).cast(pa.float64()),
            lambda: cells.cast(pa.bool_()).cast(pa.uint8()),
        ]


@dataclass(frozen=True)
class Cells:
    """A column's text: its distinct cells, and each row's place among them."""

    name: str
    files: tuple[Any, ...]
    spelling: Spelling
    distinct: Any = None
    codes: NDArray[Any] | None = None

    def take(self, rows: NDArray[np.intp]) -> "Cells":
        """Return some of the rows."""
        return replace(self, codes=self._codes[rows])

    def read_as(self, kind: str) -> Column:
        """Return the column as this kind, or raise ValueError for the first cell that is not."""
        if kind == CATEGORY:
            levels = self.distinct.to_pylist()
            return Column(CATEGORY, self._codes, None, levels, NULL_WORDS, text=self)
        present = self._uses() > 0
        cells = self.distinct.filter(present)
        try:
            kind, parsed = self.spelling.parse(kind, cells)
        except pa.ArrowInvalid:
            raise self.misfit(kind, cells) from None
        if parsed.dtype.kind == "f":
            self._check_kept_apart(cells, parsed)
        values = np.full(len(present), 0 if kind == NUMBER else "NaT", parsed.dtype)
        values[present] = parsed
        mask = None if kind != NUMBER or present.all() else ~present[self._codes]
        return Column(kind, values[self._codes], mask, text=self)

    def guess(self) -> Column:
        """Return the column as the kind that most of its cells look like."""
        uses = self._uses()
        with contextlib.suppress(ValueError):
            numbers = self.read_as(NUMBER)
            return self.read_as(CATEGORY) if self._are_codes(uses) else numbers
        text = self.read_as(CATEGORY)
        for kind, pattern in _LOOKS.items():
            if 2 * uses[self._matching(pattern)].sum() >= uses.sum():
                try:
                    return self.read_as(kind)
                except ValueError as error:
                    advice = (
                        f" If the column is categories, pass feature_types={{{self.name!r}: 'c'}}."
                    )
                    return (
                        text if self._are_codes(uses) else replace(text, doubt=f"{error}{advice}")
                    )
        return text

    def misfit(self, kind: str, cells: Any) -> ValueError:
        """Return the error for the first of some cells that does not fit with those before it."""
        good, bad = 0, len(cells)
        while bad - good > 1:
            middle = (good + bad) // 2
            try:
                self.spelling.parse(kind, cells[:middle])
                good = middle
            except pa.ArrowInvalid:
                bad = middle
        cell = cells[good].as_py()
        advice = _ADVICE.get(DATETIME if kind == ZONED else kind, "Correct it.")
        problem = f"has {cell!r:.80}, which is not a {kind} like the rest"
        return ValueError(f"{self._where(cell)} {problem}. {advice}")

    @property
    def _codes(self) -> NDArray[Any]:
        return np.asarray(self.codes)

    def _where(self, cell: str) -> str:
        places = (file.locate(self.name, cell) for file in self.files)
        return f"In {next(filter(None, places), 'the file')}, column {self.name!r}"

    def _uses(self) -> NDArray[np.intp]:
        """Return the rows that hold each distinct cell, or 0 for one that means missing."""
        uses = np.bincount(self._codes, minlength=len(self.distinct))
        return np.where(is_null(self.distinct).to_numpy(False), 0, uses)

    def _matching(self, pattern: str) -> NDArray[np.bool_]:
        return np.asarray(pc.match_substring_regex(self.distinct, pattern).to_numpy(False))

    def _are_codes(self, uses: NDArray[np.intp]) -> bool:
        """Return whether leading zeros, as in 007, are the column's habit and not a slip."""
        if not pc.any(pc.starts_with(self.distinct, "0")).as_py():
            return False
        padded = uses[self._matching(r"^0\d+$")].sum()
        widths = pc.binary_length(self.distinct).to_numpy()[uses > 0]
        return bool(padded and (widths.min() == widths.max() or padded > max(uses.sum() / 20, 1)))

    def _check_kept_apart(self, cells: Any, parsed: NDArray[Any]) -> None:
        large = np.abs(parsed) >= 2**53
        seen: dict[float, str] = {}
        for cell, value in zip(
            cells.filter(large).to_pylist(), parsed[large].tolist(), strict=True
        ):
            if cell.lstrip("+-").isdigit() and int(seen.setdefault(value, cell)) != int(cell):
                raise ValueError(
                    f"{self._where(cell)} has {cell}, which float64 merges with {seen[value]}."
                )


class ColumnReader:
    """Collects a column's batches.

    A column that starts with many different fractions is plainly measurements, so with ``streams``
    each batch is parsed as it comes. Any other keeps its text, which a model may take for codes.
    """

    def __init__(self, cells: Cells, streams: bool) -> None:
        self._cells = cells
        self._streams: bool | None = None if streams else False
        self._parts: list[Any] = []

    def add(self, batch: Any) -> None:
        """Take the next batch of strings."""
        if self._streams is None:
            start = batch[:2048]
            fractions = pc.match_substring_regex(start, r"^-?\d+[.,]\d+([eE].*)?$")
            self._streams = len(start.filter(fractions).unique()) > max(len(start) / 2, 256)
        if not self._streams:
            self._parts.append(batch.dictionary_encode())
            return
        spelling, nulls = self._cells.spelling, is_null(batch)
        cells = pc.if_else(nulls, None, batch) if nulls.true_count else batch
        try:
            self._parts.append(spelling.with_points(cells).cast(pa.float64()).to_numpy(False))
        except pa.ArrowInvalid:
            raise self._cells.misfit(NUMBER, cells.drop_null()) from None

    def finish(self) -> Column:
        """Return the whole column."""
        if self._streams:
            return Column(NUMBER, np.concatenate(self._parts))
        whole = pa.chunked_array(
            self._parts, pa.dictionary(pa.int32(), pa.string())
        ).combine_chunks()
        return replace(
            self._cells, distinct=whole.dictionary, codes=whole.indices.to_numpy()
        ).guess()


def is_null(cells: Any) -> Any:
    """Return which cells mean a missing number or date."""
    return pc.is_in(cells, _NULL_NUMBERS)


_NULL_NUMBERS = pa.array(sorted(NULL_NUMBERS))


def _first_that_works(attempts: list[Callable[[], Any]]) -> Any:
    for attempt in attempts[:-1]:
        with contextlib.suppress(pa.ArrowInvalid):
            return attempt()
    return attempts[-1]()


def _spans(cells: Any, pattern: str) -> NDArray[Any]:
    """Return times of day, or durations as pandas writes them."""
    parts = pc.extract_regex(cells, pattern)
    if parts.null_count:
        raise pa.ArrowInvalid("A cell is not a time.")

    def number(field: str) -> NDArray[np.int64]:
        pad = (
            pc.utf8_rpad(parts.field(field), 9, "0")
            if field == "ns"
            else pc.utf8_lpad(parts.field(field), 1, "0")
        )
        return np.asarray(pad.cast(pa.int64()).to_numpy())

    seconds = ((number("d") * 24 + number("h")) * 60 + number("m")) * 60 + number("s")
    return (seconds * 10**9 + number("ns")).view("m8[ns]")
