"""Displays of one window per class, with a column for real and one for synthetic windows."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ._base import (
    DEFAULT_UNIT,
    ArraysByClass,
    SampleDisplay,
    list_arrays,
    make_channel_selector,
    make_time_axis,
    map_arrays,
    split_by_class,
)
from ._canvas import COLORS, PLAIN, make_axes


@dataclass(eq=False, repr=False)
class WindowDisplay(SampleDisplay):
    """Draws a row of panels for each class, and a column for each source."""

    windows: ArraysByClass
    _: KW_ONLY
    fs: float | None = None
    unit: str = DEFAULT_UNIT

    def _create_panels(self, ax: Any) -> list[list[tuple[Any, str, np.ndarray]]]:
        """Create the grid, and return the (axes, source, window) of each class's panels."""
        column_sources = [
            name for name in COLORS if any(name in sources for sources in self.windows.values())
        ]
        column_count = len(column_sources)
        axes = make_axes(
            ax, len(self.windows) * column_count, columns=column_count, size=(4.2, 1.8)
        )
        self.ax_, self.figure_ = axes.reshape(-1, column_count), axes[0].figure
        class_panels = []
        for row, (label, sources) in zip(self.ax_, self.windows.items(), strict=True):
            panels = dict(zip(column_sources, row, strict=True))
            for source, panel in panels.items():
                if source in sources:
                    panel.set_title(f"{label}, {source}", **PLAIN)
                else:
                    panel.set_axis_off()
            class_panels.append([(panels[name], name, window) for name, window in sources.items()])
        return class_panels


class WaveformDisplay(WindowDisplay):
    """The first real and synthetic window of each class. Create it with ``from_samples``.

    Parameters
    ----------
    windows : dict
        For each label, and for "real" and "synthetic", one waveform of shape (n_timepoints,).
    fs : float, optional
        Sampling rate in Hz.
    unit : str, default="sensor units"
        The unit of the waveforms.

    Examples
    --------
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> from sklearn_vibgan.plotting import WaveformDisplay
    >>> X, y = make_bearing_faults(6, speeds=20, random_state=0, return_X_y=True)
    >>> display = WaveformDisplay.from_samples(X, y, fs=12800, unit="g")
    >>> display.ax_.shape
    (4, 1)
    """

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, a row for each class, or on a new figure; sets ``ax_``, ``figure_``."""
        times, xlabel = make_time_axis(len(list_arrays(self.windows)[0]), self.fs)
        for panels in self._create_panels(ax):
            for panel, source, window in panels:
                panel.plot(times, window, color=COLORS[source], linewidth=0.6)
                panel.set(xlabel=xlabel, xmargin=0)
                panel.set_ylabel(f"Amplitude\n({self.unit})", **PLAIN)
            limits = [panel.get_ylim() for panel, _, _ in panels]
            for panel, _, _ in panels:
                panel.set_ylim(np.min(limits), np.max(limits))
        return self

    @classmethod
    def from_samples(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        X_synthetic: ArrayLike | None = None,
        y_synthetic: ArrayLike | None = None,
        *,
        fs: float | None = None,
        unit: str = DEFAULT_UNIT,
        classes: Sequence | None = None,
        channel: int | None = None,
        speed_channel: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot the waveforms, with a common amplitude scale within a class.

        Parameters
        ----------
        X, y, X_synthetic, y_synthetic, fs, unit, classes, channel, speed_channel
            As in :meth:`SpectrumDisplay.from_samples`.
        ax : array of Axes, optional
            The axes to draw on: a row for each class, a column for each source.
        """
        samples = split_by_class(
            X, y, X_synthetic, y_synthetic, classes, make_channel_selector(channel, speed_channel)
        )
        return cls(map_arrays(lambda X: X[0], samples), fs=fs, unit=unit).plot(ax)
