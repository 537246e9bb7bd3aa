"""Plots of a model. They need matplotlib."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hornbeam._model_file import PathLike
from hornbeam._params import check_number
from hornbeam.booster import Booster

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_importance(
    booster: Booster | Mapping[str, float],
    ax: "Axes | None" = None,
    *,
    height: float = 0.6,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    title: str | None = "Feature importance",
    xlabel: str | None = "Importance score",
    ylabel: str | None = "Features",
    fmap: PathLike = "",
    importance_type: str = "weight",
    max_num_features: int | None = None,
    grid: bool = True,
    show_values: bool = True,
    values_format: str = "{v:.6g}",
    **kwargs: Any,
) -> "Axes":
    """Draw a bar for each feature that the model uses, the most important on top.

    Parameters
    ----------
    booster : Booster or dict
        A model, or the result of its `Booster.get_score`.
    ax : matplotlib Axes, optional
        By default, those of a new figure that is tall enough for the bars.
    height : float, default 0.6
        Of each bar.
    fmap, importance_type
        As in `Booster.get_score`.
    max_num_features : int, optional
        Show only this many.
    values_format : str, default "{v:.6g}"
        The format of the number beside each bar, if ``show_values``.
    **kwargs
        Passed to ``Axes.barh``.

    Returns
    -------
    matplotlib Axes
    """
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: pip install matplotlib") from error

    if not isinstance(booster, Booster | Mapping):
        raise ValueError(f"booster must be a Booster or a dict, not a {type(booster).__name__}.")
    scores = booster.get_score(fmap, importance_type) if isinstance(booster, Booster) else booster
    if not scores:
        raise ValueError("There is nothing to plot: the model has no splits.")
    names = sorted(scores, key=scores.__getitem__)
    if max_num_features is not None:
        count = check_number("max_num_features", max_num_features, "[1, 2147483647]", whole=True)
        names = names[-count:]
    values = [scores[name] for name in names]

    if ax is None:
        inches = (
            5.6 + 0.09 * min(max(len(str(name)) for name in names), 120),
            min(max(3.6, 1.2 + 0.24 * len(names)), 60),
        )
        ax = pyplot.subplots(figsize=inches, layout="constrained")[1]
    bars = ax.barh(range(len(names)), values, height=height, **kwargs)
    # A name such as "$a$" is text, not a formula.
    ax.set_yticks(range(len(names)), names, parse_math=False, usetex=False)
    if show_values:
        ax.bar_label(bars, [values_format.format(v=value) for value in values], padding=3)
    ax.set_xlim(xlim or (0, 1.15 * values[-1] or 1))
    ax.set_ylim(ylim or (-1, len(names)))
    ax.set(title=title, xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    ax.grid(grid, axis="x")
    return ax
