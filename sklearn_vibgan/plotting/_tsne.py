"""A joint t-SNE embedding of real and synthetic samples."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.manifold import TSNE

from ..metrics import describe_rows
from ..utils.arrays import select_spaced_indices
from ._base import ArraysByClass, SampleDisplay, list_arrays, map_arrays, split_by_class
from ._canvas import add_legend, make_axes

_MARKERS: dict[str, dict[str, Any]] = {
    "real": {"marker": "o", "markeredgecolor": "black", "markeredgewidth": 0.5, "zorder": 3},
    "synthetic": {"marker": "x", "alpha": 0.7},
}
_MIN_SAMPLE_COUNT = 4  # for a perplexity of at least 1


class TSNEDisplay(SampleDisplay):
    """A t-SNE embedding: one color per class, dots for real samples and crosses for synthetic.

    Create it with ``from_samples``.

    Parameters
    ----------
    embedding : dict
        For each label, and for "real" and "synthetic", coordinates of shape (n_samples, 2).

    Examples
    --------
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> from sklearn_vibgan.plotting import TSNEDisplay
    >>> X, y = make_bearing_faults(6, speeds=20, random_state=0, return_X_y=True)
    >>> display = TSNEDisplay.from_samples(X, y)
    >>> display.embedding["inner"]["real"].shape
    (6, 2)
    """

    def __init__(self, embedding: ArraysByClass) -> None:
        self.embedding = embedding

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax` or on a new figure; sets ``ax_`` and ``figure_``."""
        (self.ax_,) = make_axes(ax, 1, size=(6.4, 4.2))
        self.figure_ = self.ax_.figure

        def draw_points(points: np.ndarray, source: str, color: str) -> Any:
            style = {"linestyle": "none", "markersize": 5, "color": color, **_MARKERS[source]}
            return self.ax_.plot(*points.T, **style)[0]

        handles = []
        for index, sources in enumerate(self.embedding.values()):
            lines = [draw_points(points, source, f"C{index}") for source, points in sources.items()]
            handles.append(lines[0])
        source_names = dict.fromkeys(
            source for sources in self.embedding.values() for source in sources
        )
        handles += [draw_points(np.empty((0, 2)), source, "0.6") for source in source_names]
        labels = [*self.embedding, *source_names]
        add_legend(self.ax_, handles, labels, loc="upper left", bbox_to_anchor=(1, 1))
        self.ax_.set(xlabel="t-SNE 1 (no unit)", ylabel="t-SNE 2 (no unit)", xticks=[], yticks=[])
        return self

    @classmethod
    def from_samples(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        X_synthetic: ArrayLike | None = None,
        y_synthetic: ArrayLike | None = None,
        *,
        classes: Sequence | None = None,
        input_type: Literal["auto", "signal", "features", "image"] = "auto",
        speed_channel: int | None = None,
        max_rows: int = 100,
        random_state: int = 0,
        ax: Any = None,
    ) -> Self:
        """Embed the feature vectors of :func:`~sklearn_vibgan.metrics.describe_rows` and plot.

        Distances between raw waveforms would depend on the start time of each window. The samples
        may have any shape that the samplers take.

        Parameters
        ----------
        X, y, X_synthetic, y_synthetic, classes, speed_channel
            As in :meth:`SpectrumDisplay.from_samples`.
        input_type : {"auto", "signal", "features", "image"}, default="auto"
            The type of one sample, as for the samplers.
        max_rows : int, default=100
            Maximum number of real samples, and of synthetic ones, to show for each class.
        random_state : int, default=0
            The seed of t-SNE.
        ax : Axes, optional
            The axes to draw on.
        """
        samples = split_by_class(X, y, X_synthetic, y_synthetic, classes, np.asarray)
        samples = map_arrays(lambda X: X[select_spaced_indices(len(X), max_rows)], samples)
        sample_sets = list_arrays(samples)
        real = [sources["real"] for sources in samples.values() if "real" in sources] or sample_sets
        labels = np.repeat(np.arange(len(real)), [len(X) for X in real])
        _, *descriptors = describe_rows(
            np.concatenate(real),
            labels,
            *sample_sets,
            input_type=input_type,
            speed_channel=speed_channel,
        )
        *split_indices, sample_count = np.cumsum([len(X) for X in sample_sets])
        if sample_count < _MIN_SAMPLE_COUNT:
            raise ValueError(
                f"t-SNE requires at least {_MIN_SAMPLE_COUNT} samples; got {sample_count}. Select "
                "more classes, or raise max_rows."
            )
        perplexity = min(30, (sample_count - 1) / 3)
        tsne = TSNE(perplexity=perplexity, max_iter=500, random_state=random_state)
        embeddings = iter(np.split(tsne.fit_transform(np.concatenate(descriptors)), split_indices))
        return cls(map_arrays(lambda _: next(embeddings), samples)).plot(ax)
