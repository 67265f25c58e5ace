"""The scalogram of one real and one synthetic window of each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from ..dsp.cwt.transform import CWT, select_cwt_frequencies
from ..utils.arrays import select_spaced_indices
from ..utils.torch_state import use_torch_defaults
from ._base import (
    DEFAULT_UNIT,
    list_arrays,
    make_channel_selector,
    make_time_axis,
    map_arrays,
    resolve_sampling_rate,
    split_by_class,
)
from ._canvas import PLAIN, set_log_y_axis
from ._windows import WindowDisplay

_SCALE_COUNT = 96
_MAX_COLUMN_COUNT = 512
_NORMALIZED_NYQUIST = 0.5  # a higher frequency must be in Hz


@dataclass(eq=False, repr=False, kw_only=True)
class ScalogramDisplay(WindowDisplay):
    """The CWT magnitude of the first real and synthetic window of each class.

    Create it with ``from_samples``.

    Parameters
    ----------
    windows : dict
        For each label, and for "real" and "synthetic", one image of shape (n_scales, n_times).
    frequencies : ndarray of shape (n_scales,), optional
        The frequency of each row, in Hz if `fs` is given or any is above 0.5, and otherwise in
        cycles per time point. Without them, rows are numbered.
    length : int, optional
        Number of time points that an image spans. Without it, columns are numbered.
    fs : float, optional
        Sampling rate in Hz.
    unit : str, default="sensor units"
        The unit of the magnitudes.

    Examples
    --------
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> from sklearn_vibgan.plotting import ScalogramDisplay
    >>> X, y = make_bearing_faults(6, speeds=20, random_state=0, return_X_y=True)
    >>> display = ScalogramDisplay.from_samples(X, y, fs=12800, classes=["inner"])
    >>> display.ax_.shape
    (1, 1)
    """

    frequencies: np.ndarray | None = None
    length: int | None = None

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, a row for each class, or on a new figure; sets ``ax_``, ``figure_``."""
        n_scales, n_times = list_arrays(self.windows)[0].shape
        x, xlabel = np.arange(n_times), "Time (column)"
        if self.length is not None:
            times, xlabel = make_time_axis(self.length, self.fs)
            x = times[select_spaced_indices(self.length, n_times)]
        y, ylabel = np.arange(n_scales), "Scale (row)"
        if self.frequencies is not None:
            y = np.asarray(self.frequencies)
            is_hz = y.max() > _NORMALIZED_NYQUIST
            ylabel = f"Frequency\n({'Hz' if is_hz else resolve_sampling_rate(self.fs)[1]})"
        for panels in self._create_panels(ax):
            images = [image for _, _, image in panels]
            norm_options = {"vmin": min(0, np.min(images)), "vmax": np.max(images), "cmap": "magma"}
            for panel, _, image in panels:
                mesh = panel.pcolormesh(x, y, image, rasterized=True, **norm_options)
                panel.set(xlabel=xlabel, ylabel=ylabel)
                if self.frequencies is not None:
                    set_log_y_axis(panel, y)
            colorbar = self.figure_.colorbar(mesh, cax=panel.inset_axes([1.03, 0, 0.03, 1]))
            colorbar.set_label(f"Magnitude\n({self.unit})", **PLAIN)
        return self

    @classmethod
    @use_torch_defaults()
    def from_samples(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        X_synthetic: ArrayLike | None = None,
        y_synthetic: ArrayLike | None = None,
        *,
        fs: float | None = None,
        frequencies: ArrayLike | None = None,
        unit: str = DEFAULT_UNIT,
        classes: Sequence | None = None,
        channel: int | None = None,
        speed_channel: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Compute the scalograms and plot them, on one color scale within a class.

        Samples of shape (n_channels, n_scales, n_times) are scalograms, and are drawn unchanged.

        Parameters
        ----------
        X, y, X_synthetic, y_synthetic, fs, unit, classes, channel, speed_channel
            As in :meth:`SpectrumDisplay.from_samples`.
        frequencies : array-like, optional
            The frequency of each scale: a transformer's ``frequencies_`` for precomputed
            scalograms, or the frequencies to analyze for waveforms. The unit is cycles per time
            point if `fs` is None and none is above 0.5, and otherwise Hz.
        ax : array of Axes, optional
            The axes to draw on: a row for each class, a column for each source.
        """
        sampling_rate, _ = resolve_sampling_rate(fs)
        select_channel = make_channel_selector(channel, speed_channel, allow_images=True)
        samples = split_by_class(X, y, X_synthetic, y_synthetic, classes, select_channel)
        windows = map_arrays(lambda X: X[0], samples)
        window_shape = list_arrays(windows)[0].shape
        axis = None if frequencies is None else np.asarray(frequencies, dtype=float)
        if len(window_shape) == 2:
            if axis is not None and not (axis.shape == window_shape[:1] and axis.min() > 0):
                raise ValueError(
                    f"frequencies must be {window_shape[0]} positive numbers, one for each scale; "
                    f"got {axis}. Pass the transformer's frequencies_."
                )
            return cls(windows, frequencies=axis, fs=fs, unit=unit).plot(ax)
        (length,) = window_shape
        if axis is None:
            axis = sampling_rate * select_cwt_frequencies(length, _SCALE_COUNT)
        if not np.all((axis > 0) & (axis <= sampling_rate / 2)):
            raise ValueError(
                f"frequencies must lie between 0 and fs / 2 = {sampling_rate / 2:g}; got "
                f"{axis.min():g} to {axis.max():g}. If they are in Hz, pass fs too."
            )
        cwt = CWT(length, axis / sampling_rate, n_times=min(length, _MAX_COLUMN_COUNT))

        def compute_scalogram(window: np.ndarray) -> np.ndarray:
            return cwt(torch.tensor(window - window.mean(dtype=float)).float()).numpy()

        images = map_arrays(compute_scalogram, windows)
        return cls(images, frequencies=axis, length=length, fs=fs, unit=unit).plot(ax)
