"""Plot of the table that `compare_samplers` returns."""

from typing import Any, Self

import pandas as pd

from ._canvas import COLORS, PLAIN, make_axes


class ComparisonDisplay:
    """Each sampler's score, and its paired difference from no augmentation.

    The error bars of the score are one standard deviation over the folds. Those of the difference
    are its 90 % confidence interval, annotated with the verdict.

    Parameters
    ----------
    table : DataFrame
        The result of :func:`~sklearn_vibgan.evaluation.compare_samplers`.

    Examples
    --------
    >>> from imblearn.over_sampling import SMOTE
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn_vibgan.evaluation import compare_samplers
    >>> from sklearn_vibgan.plotting import ComparisonDisplay
    >>> X, y = load_wine(return_X_y=True)
    >>> samplers = {"SMOTE": SMOTE(random_state=0)}
    >>> table = compare_samplers(samplers, GaussianNB(), X, y, groups=range(len(X)))
    >>> ComparisonDisplay(table).plot().ax_[0].get_xlabel()
    'Balanced accuracy'
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table

    def plot(self, ax: Any = None) -> Self:
        """Draw on the two axes in `ax` or on a new figure, and set ``ax_`` and ``figure_``."""
        table = self.table
        self.ax_ = make_axes(ax, 2, columns=2, size=(3.8, 0.6 + 0.35 * len(table)), sharey=True)
        self.figure_ = self.ax_[0].figure
        score_label = table.attrs.get("scoring", "score").replace("_", " ").capitalize()
        y_positions, difference = range(len(table)), table.mean_difference
        interval = [difference - table.difference_low, table.difference_high - difference]
        error_bars = [
            (table.mean_score, table.std_score, score_label),
            (difference, interval, "Difference from none, 90 % interval"),
        ]
        for panel, (mean, error, xlabel) in zip(self.ax_, error_bars, strict=True):
            panel.errorbar(mean, y_positions, xerr=error, fmt="o", color=COLORS["real"], capsize=3)
            panel.set_yticks(y_positions, [str(name) for name in table.index], **PLAIN)
            panel.set(xlabel=xlabel, ylim=(len(table) - 0.5, -0.5))
            panel.grid(axis="x", alpha=0.3)
            panel.locator_params(axis="x", nbins=4)
        self.ax_[1].axvline(0, color="0.4", linewidth=1, zorder=0)
        transform = self.ax_[1].get_yaxis_transform()
        for y_position, verdict in enumerate(table.verdict.fillna("")):
            self.ax_[1].text(1.03, y_position, verdict, transform=transform, va="center", **PLAIN)
        return self
