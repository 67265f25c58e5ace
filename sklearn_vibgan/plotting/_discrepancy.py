"""A bar chart of the MMD between the real and synthetic samples of each class."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..metrics import mmd_by_class
from ..utils.validation import check_class_labels
from ._base import SampleDisplay, select_classes
from ._canvas import PLAIN, add_legend, make_axes


class MMDDisplay(SampleDisplay):
    """The squared maximum mean discrepancy of each class: Fig. 15 of the TACGAN paper.

    Parameters
    ----------
    table : Series or DataFrame
        The result of :func:`~sklearn_vibgan.metrics.mmd_by_class`, or one such column for each of
        several samplers.

    Examples
    --------
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> from sklearn_vibgan.plotting import MMDDisplay
    >>> X, y = make_bearing_faults(10, random_state=0, return_X_y=True)
    >>> MMDDisplay.from_samples(X, y, 2 * X, y).table.index.tolist()
    ['inner', 'normal', 'outer', 'roller']
    """

    def __init__(self, table: pd.Series | pd.DataFrame) -> None:
        self.table = table

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax` or on a new figure; sets ``ax_`` and ``figure_``."""
        table = pd.DataFrame(self.table)
        (self.ax_,) = make_axes(ax, 1, size=(6, 0.8 + 0.15 * (table.size + len(table))))
        self.figure_ = self.ax_.figure
        bar_height, group_starts = 0.8 / table.shape[1], np.arange(len(table)) - 0.4
        bars = [
            self.ax_.barh(group_starts + (index + 0.5) * bar_height, values, bar_height)
            for index, values in enumerate(table.to_numpy().T)
        ]
        self.ax_.set_yticks(range(len(table)), [str(label) for label in table.index], **PLAIN)
        self.ax_.set(
            xlabel="Squared MMD between real and synthetic samples", ylim=(len(table) - 0.5, -0.5)
        )
        self.ax_.axvline(0, color="0.4", linewidth=1)
        if isinstance(self.table, pd.DataFrame):
            add_legend(self.ax_, bars, list(table), loc="upper left", bbox_to_anchor=(1, 1))
        return self

    @classmethod
    def from_samples(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        X_synthetic: ArrayLike,
        y_synthetic: ArrayLike,
        *,
        classes: Sequence | None = None,
        input_type: Any = "auto",
        speed_channel: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Compute and plot :func:`~sklearn_vibgan.metrics.mmd_by_class`.

        Parameters
        ----------
        X, y : array-like
            Real samples, of any shape that the samplers take, and their labels.
        X_synthetic, y_synthetic : array-like
            Synthetic samples and their labels.
        classes : sequence, optional
            The labels to show, by default all.
        input_type : {"auto", "signal", "features", "image"}, default="auto"
            The type of one sample, as for the samplers.
        speed_channel : int, optional
            Index of the channel that holds the shaft speed in rpm, which is excluded.
        ax : Axes, optional
            The axes to draw on.

        Returns
        -------
        display
        """
        table = mmd_by_class(
            X, y, X_synthetic, y_synthetic, input_type=input_type, speed_channel=speed_channel
        )
        labels = np.unique(check_class_labels(y, np.shape(y)[0])).tolist()
        return cls(table.reindex(select_classes(labels, classes))).plot(ax)
