"""The lines that describe a model."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hornbeam.booster import Booster


def printable(text: object) -> str:
    """Return text with its control characters escaped, so that a terminal does not obey them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def say(*lines: str) -> None:
    """Print lines at once, so that they show progress through a pipe too."""
    print(*map(printable, lines), sep="\n", flush=True)


def listing(items: Sequence[object], most: int = 8) -> str:
    """Return the first few items."""
    return ", ".join(f"{item!s:.40}" for item in items[:most]) + ", ..." * (len(items) > most)


def aligned(rows: Iterable[Sequence[object]]) -> list[str]:
    """Return indented lines, with the cells in columns."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def pairs_of(params: Mapping[str, Any]) -> str:
    """Return parameters as the command line takes them."""
    shown = {k: f"{v:.4g}" if isinstance(v, float) else v for k, v in params.items()}
    return " ".join(f"{name}={value}" for name, value in shown.items())


def report_lines(report: Mapping[str, Any]) -> list[str]:
    """Return what was chosen, and how it scored."""
    members = aligned(
        [m["name"], f"share {m['share']:.2f}", f"{m['rounds']} rounds", pairs_of(m["params"])]
        for m in report["members"]
    )
    if not (found := report.get("validation")):
        return ["Chose:", *members, "No rows were held out, so there is no validation score."]
    return [
        "Chose:",
        *members,
        f"Validation {found['metric']} on {found['rows']:,} held-out rows: {found['score']:.5g} "
        f"(a constant guess: {found['constant']:.5g})",
    ]


def importance_lines(booster: Booster, most: int | None) -> list[str]:
    """Return the features with the largest shares of the total gain."""
    gains = booster.get_score(importance_type="total_gain")
    names, total = sorted(gains, key=gains.__getitem__, reverse=True)[:most], sum(gains.values())
    if not total:
        return ["  none: the model has no splits"]
    return aligned([name, f"{gains[name] / total:6.1%}"] for name in names)
