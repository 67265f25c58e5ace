"""Plot of the table that `predict_recording` returns."""

import math
from typing import Any, Self

import numpy as np
import pandas as pd

from ._canvas import add_legend, make_axes

_MAX_BIN_COUNT = 500
_MAX_LEGEND_ROW_COUNT = 9
_PROBLEM_COLORS = {
    "clipped": "#f6e3a1",
    "stopped": "#cfe3f2",
    "rejected": "#f5d0a9",
    "speed out of range": "#cfe8d2",
    "dead": "0.8",
    "no speed": "#d9cfe8",
    "missing": "#f2c4c4",
}


class TimelineDisplay:
    """Class probabilities and severity over time, with the windows that have a problem shaded.

    More than 500 windows are aggregated into at most 500 bins. A line is then each bin's mean, and
    a band spans its minimum and maximum, so that a single faulty window stays visible. For a model
    without probabilities, the line is the fraction of windows with that label.

    Parameters
    ----------
    timeline : DataFrame
        The result of :func:`~sklearn_vibgan.evaluation.predict_recording`, or some of its rows.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes of the probabilities.
    severity_ax_ : matplotlib Axes or None
        The axes of ``severity_db``, if `timeline` has that column.
    figure_ : matplotlib Figure
        The figure that contains them.

    Examples
    --------
    >>> from sklearn_vibgan import MultiSTFTFeaturizer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> from sklearn_vibgan.evaluation import predict_recording
    >>> from sklearn_vibgan.plotting import TimelineDisplay
    >>> X, y = make_bearing_faults(10, random_state=0, return_X_y=True)
    >>> model = make_pipeline(MultiSTFTFeaturizer(), GaussianNB()).fit(X, y)
    >>> timeline = predict_recording(model, X.ravel(), length=1024, fs=12_800)
    >>> TimelineDisplay(timeline).plot().ax_.get_xlabel()
    'Time (s)'
    """

    def __init__(self, timeline: pd.DataFrame) -> None:
        self.timeline = timeline

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax` or on a new figure.

        The severity gets the second of two axes, or a right-hand y axis if `ax` is a single one.
        """
        timeline = self.timeline
        if timeline.empty:
            raise ValueError("timeline must have at least one row; got no rows to draw.")
        has_severity = "severity_db" in timeline
        n_panels = 2 if has_severity and (ax is None or np.size(ax) > 1) else 1
        axes = make_axes(ax, n_panels, size=(8, 2.8 if n_panels == 1 else 2), sharex=True)
        self.ax_, self.figure_, self.severity_ax_ = axes[0], axes[0].figure, None
        bins = _TimeBins(timeline)

        class_values = timeline.drop(
            columns=["start", "label", "severity_db", "problem"], errors="ignore"
        )
        ylabel = "Probability"
        if class_values.columns.empty:
            class_values = pd.get_dummies(timeline.label, dtype=float).where(timeline.label.notna())
            ylabel = "Fraction of windows"
        legend_labels = {
            bins.draw_values(self.ax_, values, f"C{index}"): name
            for index, (name, values) in enumerate(class_values.items())
        }
        self.ax_.set(ylabel=ylabel, ylim=(-0.05, 1.05))
        if has_severity:
            self.severity_ax_ = axes[1] if n_panels == 2 else self.ax_.twinx()
            legend_labels[bins.draw_values(self.severity_ax_, timeline.severity_db, "black")] = (
                "severity"
            )
            self.severity_ax_.set(ylabel="Severity (dB)")
        for problem, color in _PROBLEM_COLORS.items():
            if (has_problem := timeline.problem == problem).any():
                shadings = [bins.shade_bins(panel, has_problem, color) for panel in axes]
                legend_labels[shadings[0]] = problem

        legend_x = 1.1 if has_severity and n_panels == 1 else 1  # clear of the right-hand y axis
        add_legend(
            self.ax_,
            [*legend_labels],
            [*legend_labels.values()],
            loc="upper left",
            bbox_to_anchor=(legend_x, 1),
            ncols=math.ceil(len(legend_labels) / _MAX_LEGEND_ROW_COUNT),
        )
        unit = timeline.attrs.get("unit")
        axes[-1].set(xlabel=f"Time ({unit})" if unit else "Time")
        for panel in axes:
            panel.set(xlim=bins.times[[0, -1]] if np.ptp(bins.times) else None)
        return self


class _TimeBins:
    """Bins of consecutive windows, drawn as a step function of time."""

    def __init__(self, timeline: pd.DataFrame) -> None:
        self.bin_size = math.ceil(len(timeline) / _MAX_BIN_COUNT)
        self.bin_indices = np.arange(len(timeline)) // self.bin_size
        end = timeline.start.iloc[-1] + timeline.attrs.get("hop", 0)
        edges = np.append(timeline.start.iloc[:: self.bin_size], end)
        self.times = np.repeat(edges, 2)[1:-1]  # the start and the end of each bin

    def draw_values(self, ax: Any, values: pd.Series, color: str) -> Any:
        """Draw each bin's mean, and its range if it has several windows. Return the line."""
        (line,) = ax.plot(self.times, self._aggregate(values, "mean"), color=color, linewidth=1)
        if self.bin_size > 1:
            extrema = self._aggregate(values, "min"), self._aggregate(values, "max")
            ax.fill_between(self.times, *extrema, color=color, alpha=0.3, linewidth=0.7)
        return line

    def shade_bins(self, ax: Any, mask: pd.Series, color: str) -> Any:
        """Shade the full height of the bins in which `mask` is true for any window."""
        where = self._aggregate(mask, "any") > 0
        transform = ax.get_xaxis_transform()
        return ax.fill_between(self.times, 0, 1, where, color=color, zorder=0, transform=transform)

    def _aggregate(self, values: pd.Series, statistic: str) -> np.ndarray:
        return np.repeat(values.groupby(self.bin_indices).agg(statistic).to_numpy(float), 2)
