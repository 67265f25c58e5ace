"""The losses and the classifier accuracy of a GAN against the training step."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ._canvas import COLORS, PLAIN, add_legend, make_axes

_ACCURACY_SOURCES = frozendict(real_accuracy="real", generated_accuracy="synthetic")


class TrainingCurveDisplay:
    """Each loss term of a GAN against the training step, in a panel of its own.

    For a GAN with a classifier, a last panel shows its accuracy on the real and the synthetic
    samples of the training batches, as in Fig. 11 of the TACGAN paper.

    Parameters
    ----------
    history : sequence of dict
        A GAN's ``history_``: records with a "step". Every key that ends in "_loss" is drawn.

    Examples
    --------
    >>> from sklearn_vibgan.plotting import TrainingCurveDisplay
    >>> history = [{"step": 10, "critic_loss": 0.9}, {"step": 20, "critic_loss": 0.7}]
    >>> TrainingCurveDisplay(history).plot().ax_[0].get_title()
    'critic'
    """

    def __init__(self, history: Sequence[Mapping[str, Any]]) -> None:
        self.history = history

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure; sets ``ax_`` and ``figure_``.

        `ax` holds one Axes for each loss and, to show the accuracy, one more.
        """
        keys = dict.fromkeys(key for record in self.history for key in record)
        loss_keys = [key for key in keys if key.endswith("_loss")]
        if not loss_keys:
            raise ValueError(
                f"history must have a key that ends in '_loss'; got {list(keys)}. The sampler has "
                "taken no training step: fit it with max_steps > 0."
            )
        has_accuracy = all(key in keys for key in _ACCURACY_SOURCES)
        show_accuracy = has_accuracy and (ax is None or np.size(ax) > len(loss_keys))
        panel_count = len(loss_keys) + show_accuracy
        self.ax_ = make_axes(ax, panel_count, columns=min(2, panel_count))
        self.figure_ = self.ax_[0].figure
        for panel, key in zip(self.ax_, loss_keys, strict=False):
            self._draw_curve(panel, key, COLORS["real"], "Loss (no unit)")
            panel.set_title(key.removesuffix("_loss").replace("_", " "), **PLAIN)
        if show_accuracy:
            panel = self.ax_[-1]
            for key, source in _ACCURACY_SOURCES.items():
                self._draw_curve(panel, key, COLORS[source], "Accuracy (fraction)")
            panel.set(title="classifier accuracy", ylim=(0, 1.05))
            add_legend(panel, panel.lines[-2:], [*_ACCURACY_SOURCES.values()], loc="lower right")
        return self

    def _draw_curve(self, panel: Any, key: str, color: str, ylabel: str) -> None:
        points = [(record["step"], record[key]) for record in self.history if key in record]
        panel.plot(*zip(*points, strict=True), color=color, marker=".", markersize=3)
        panel.set(xlabel="Training (steps)", ylabel=ylabel)

    @classmethod
    def from_estimator(cls, sampler: Any, *, ax: Any = None) -> Self:
        """Plot the history of a fitted GAN.

        Parameters
        ----------
        sampler : sampler
            A fitted GAN of this package.
        ax : Axes or array of Axes, optional
            The axes to draw on: one for each loss and, to show the accuracy, one more.

        Returns
        -------
        display
        """
        if not hasattr(sampler, "history_"):
            raise ValueError(
                f"sampler must be a fitted GAN; got {type(sampler).__name__} without history_."
            )
        return cls(sampler.history_).plot(ax)
