"""Axes and legends. Only this module imports matplotlib, and it does so lazily."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib import pyplot, ticker

COLORS = frozendict(real="#1f4e79", synthetic="#e07b00")
# Text properties for labels from user data, in which a dollar sign must not start a formula.
PLAIN = frozendict(parse_math=False, usetex=False)


def make_axes(
    ax: Any, count: int, *, columns: int = 1, size: tuple[float, float] = (4.2, 2.2), **options: Any
) -> np.ndarray:
    """Return `count` axes as a flat array: `ax`, or a new grid of panels of `size` inches each."""
    if ax is not None:
        axes = np.ravel(ax)
        if len(axes) != count:
            raise ValueError(
                f"ax must hold one Axes for each of the {count} panels; got {len(axes)}. Pass "
                "ax=None for a new figure."
            )
        return axes
    row_count = -(-count // columns)
    figure_size = size[0] * columns, size[1] * row_count + 0.3
    figure = pyplot.figure(figsize=figure_size, layout="constrained")
    axes = figure.subplots(row_count, columns, squeeze=False, **options).ravel()
    for unused in axes[count:]:
        unused.remove()
    return axes[:count]


def add_legend(ax: Any, handles: Sequence, labels: Sequence, **options: Any) -> None:
    """Add a plain-text legend. `Axes.legend` itself would drop a label that starts with "_"."""
    legend = ax.legend(handles, ["label"] * len(handles), fontsize="small", **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), **PLAIN)


def set_log_y_axis(ax: Any, values: np.ndarray) -> None:
    """Make the y axis logarithmic, with few decimal tick labels so that they do not overlap."""
    ax.set_yscale("log")
    ratio = values.max() / values.min()
    multiples = (1,) if ratio > 100 else (1, 3) if ratio > 20 else (1, 2, 5)
    locator = ticker.LogLocator(subs=multiples, numticks=6) if ratio > 5 else ticker.MaxNLocator(3)
    ax.yaxis.set(major_locator=locator, major_formatter="{x:g}", minor_formatter="")
