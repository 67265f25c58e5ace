"""Displays with one panel per class, which overlay the real and the synthetic curve."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d

from ..dsp.fourier import compute_welch_power, select_stft_sizes
from ..utils.arrays import subsample_data
from ._base import (
    DEFAULT_UNIT,
    ArraysByClass,
    SampleDisplay,
    list_arrays,
    make_channel_selector,
    map_arrays,
    parenthesize_unit,
    resolve_sampling_rate,
    split_by_class,
)
from ._canvas import COLORS, PLAIN, add_legend, make_axes

_HANN_NOISE_BANDWIDTH_BINS = 1.5
_DENSITY_BIN_COUNT = 200
_DENSITY_KERNEL_STD_BINS = 2
_DENSITY_RANGE_QUANTILES = (0.0005, 0.9995)


@dataclass(eq=False, repr=False)
class CurveDisplay(SampleDisplay):
    """Draws the curves of each class in one panel. A curve has shape (2, n_values): x, then y."""

    curves: ArraysByClass
    _: KW_ONLY
    xlabel: str
    ylabel: str
    _yscale = "linear"

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, one Axes for each class, or on a new figure; sets ``ax_``, ``figure_``."""
        self.ax_ = make_axes(ax, len(self.curves), columns=min(2, len(self.curves)))
        self.figure_ = self.ax_[0].figure
        lines = {}
        for panel, (label, sources) in zip(self.ax_, self.curves.items(), strict=True):
            for source, (x, y) in sources.items():
                (lines[source],) = panel.plot(x, y, color=COLORS[source], linewidth=1, alpha=0.9)
            panel.set(xlabel=self.xlabel, yscale=self._yscale, xmargin=0)
            panel.set_ylabel(self.ylabel, **PLAIN)
            panel.xaxis.label.set(**PLAIN)
            panel.set_title(str(label), **PLAIN)
        add_legend(self.ax_[0], list(lines.values()), list(lines))
        return self


class SpectrumDisplay(CurveDisplay):
    """Mean power spectral density of each class. Create it with ``from_samples``.

    Parameters
    ----------
    curves : dict
        For each label, and for "real" and "synthetic", an array of shape (2, n_frequencies): the
        frequencies and the densities.
    xlabel, ylabel : str
        Axis labels.

    Examples
    --------
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> from sklearn_vibgan.plotting import SpectrumDisplay
    >>> X, y = make_bearing_faults(6, speeds=20, random_state=0, return_X_y=True)
    >>> display = SpectrumDisplay.from_samples(X, y, fs=12800)
    >>> len(display.ax_)
    4
    """

    _yscale = "log"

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
        """Compute Welch's estimate and plot it.

        Parameters
        ----------
        X, y : array-like
            Real windows, of shape (n_samples, n_timepoints) or (n_samples, n_channels,
            n_timepoints), and their labels.
        X_synthetic, y_synthetic : array-like, optional
            Synthetic samples and their labels.
        fs : float, optional
            Sampling rate in Hz. Without it, the unit of time is one time point.
        unit : str, default="sensor units"
            The unit of X, for the axis label.
        classes : sequence, optional
            The labels to show, by default all.
        channel : int, optional
            Index of the channel of X to show, by default the first vibration channel.
        speed_channel : int, optional
            Index of the channel of X that holds the shaft speed in rpm.
        ax : Axes or array of Axes, optional
            The axes to draw on: one for each class.

        Returns
        -------
        display
        """
        sampling_rate, frequency_unit = resolve_sampling_rate(fs)
        samples = split_by_class(
            X, y, X_synthetic, y_synthetic, classes, make_channel_selector(channel, speed_channel)
        )
        frame_size = select_stft_sizes(list_arrays(samples)[0].shape[-1])[-1]
        frequencies = np.fft.rfftfreq(frame_size, 1 / sampling_rate)
        noise_bandwidth = _HANN_NOISE_BANDWIDTH_BINS * frequencies[1]

        def compute_density(windows: np.ndarray) -> np.ndarray:
            one_sided_density = 2 * compute_welch_power(windows, frame_size) / noise_bandwidth
            return np.stack([frequencies, one_sided_density])[:, 1:-1]

        xlabel = f"Frequency ({frequency_unit})"
        ylabel = f"Power density\n({parenthesize_unit(unit)}² / {frequency_unit})"
        return cls(map_arrays(compute_density, samples), xlabel=xlabel, ylabel=ylabel).plot(ax)


class AmplitudeDensityDisplay(CurveDisplay):
    """Amplitude distribution of each class. Create it with ``from_samples``.

    Parameters
    ----------
    curves : dict
        For each label, and for "real" and "synthetic", an array of shape (2, n_bins): the
        amplitudes and the densities.
    xlabel, ylabel : str
        Axis labels.

    Examples
    --------
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> from sklearn_vibgan.plotting import AmplitudeDensityDisplay
    >>> X, y = make_bearing_faults(6, speeds=20, random_state=0, return_X_y=True)
    >>> display = AmplitudeDensityDisplay.from_samples(X, y, unit="g")
    >>> len(display.ax_)
    4
    """

    @classmethod
    def from_samples(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        X_synthetic: ArrayLike | None = None,
        y_synthetic: ArrayLike | None = None,
        *,
        unit: str = DEFAULT_UNIT,
        classes: Sequence | None = None,
        channel: int | None = None,
        speed_channel: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Compute a Gaussian kernel density, as the multi-STFT paper does, and plot it.

        Parameters
        ----------
        X, y, X_synthetic, y_synthetic, unit, classes, channel, speed_channel, ax
            As in :meth:`SpectrumDisplay.from_samples`.
        """
        select_channel = make_channel_selector(channel, speed_channel, allow_images=True)
        samples = split_by_class(X, y, X_synthetic, y_synthetic, classes, select_channel)
        curves = {label: _estimate_densities(sources) for label, sources in samples.items()}
        xlabel, ylabel = f"Amplitude ({unit})", f"Density\n(1 / {parenthesize_unit(unit)})"
        return cls(curves, xlabel=xlabel, ylabel=ylabel).plot(ax)


def _estimate_densities(sources: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Estimate each source's density on common bins, in linear time: a smoothed histogram."""
    limits = [np.quantile(subsample_data(X), _DENSITY_RANGE_QUANTILES) for X in sources.values()]
    edges = np.histogram_bin_edges(np.ravel(limits), _DENSITY_BIN_COUNT)
    centers, bin_width = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
    curves = {}
    for source, X in sources.items():
        density = np.histogram(X, edges)[0] / X.size / bin_width
        curves[source] = np.stack([centers, gaussian_filter1d(density, _DENSITY_KERNEL_STD_BINS)])
    return curves
