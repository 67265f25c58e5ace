"""Scalograms as a scikit-learn transformer."""

from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any, Self

import numpy as np
import pywt
import torch
from sklearn.utils import check_scalar

from ..dsp.backend import Array, move_like
from ..dsp.cwt.transform import CWT, select_cwt_frequencies
from ..dsp.cwt.wavelets import DEFAULT_WAVELET, get_wavelet_name, load_wavelet
from ..utils.parameters import check_counts, check_flags, check_real
from ..utils.torch_state import use_torch_defaults
from ._base import WindowTransformer

_FRAME_OUTPUT_MESSAGE = (
    "DataFrame output requires flatten=True, since a frame cannot hold images; got flatten=False. "
    "Pass flatten=True, or call set_output(transform='default') on this CWTTransformer."
)


@dataclass(kw_only=True, repr=False, eq=False)
class CWTTransformer(WindowTransformer):
    """Scalograms: magnitudes of the continuous wavelet transform (CWT), in the unit of the input.

    Each window is centered and zero-padded. At every frequency in `frequencies_`, a tone gives its
    amplitude in that row.

    Parameters
    ----------
    wavelet : str or pywt.ContinuousWavelet, default="cmor2-2"
        Any continuous wavelet of PyWavelets. The default is the TACGAN paper's complex Morlet.
    n_scales : int, default=64
        The number of rows of a scalogram, log-spaced from `fmin` to `fmax`.
    n_times : int or None, default=64
        The number of columns of a scalogram. Each is the mean magnitude over its time interval, to
        within a few percent, so no impact is lost. None gives one column per time point.
    fs : float, default=1
        Sampling rate in Hz.
    fmin : float, optional
        Frequency of the first row in Hz. By default 4 cycles per window, and at most `fmax / 4`.
    fmax : float, optional
        Frequency of the last row in Hz, at most `fs / 2`. By default `0.45 * fs`, or lower for a
        wavelet whose band is so wide that it would alias there.
    decibels : bool, default=False
        Return 20 log10 of the magnitudes, so that 0 dB is one unit of the input.
    dynamic_range : float, default=50
        With `decibels`, a noise floor this many dB below each scalogram's peak is added first, so
        that empty regions do not dominate.
    flatten : bool, default=True
        Return a 2-D array, as most estimators and DataFrame output require. False returns images.
    speed_channel : int, optional
        The channel of X that holds the shaft speed in rpm. It is excluded from the features.
    device : str or torch.device, default="auto"
        The device to compute on. "auto" selects CUDA if it is available.

    Attributes
    ----------
    frequencies_ : ndarray of shape (n_scales,)
        The frequency of each row in Hz, in ascending order.
    n_times_ : int
        The number of columns of a scalogram.
    input_summary_ : InputSummary
        The shape, constant channels and speed range in `fit`, for `predict_recording`.
    window_shape_ : tuple of int
        The shape of one window, `(n_timepoints,)` or `(n_channels, n_timepoints)`.
    n_features_in_ : int
        The length of the second axis of X.
    feature_names_in_ : ndarray of str
        The column names of X, if it had any.

    See Also
    --------
    MultiSTFTFeaturizer : Features that do not depend on where a window starts.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vibgan import CWTTransformer
    >>> X = 3 * np.sin(2 * np.pi * 800 * np.arange(1024) / 12_000)[None]
    >>> cwt = CWTTransformer(n_scales=6, fs=12_000, fmin=100, fmax=3200, flatten=False)
    >>> images = cwt.fit_transform(X)
    >>> images.shape
    (1, 1, 6, 64)
    >>> cwt.frequencies_
    array([ 100.,  200.,  400.,  800., 1600., 3200.])
    >>> images[0, 0, :, 32].round(1)
    array([0., 0., 0., 3., 0., 0.], dtype=float32)
    """

    wavelet: str | pywt.ContinuousWavelet = DEFAULT_WAVELET
    n_scales: int = 64
    n_times: int | None = 64
    fs: float = 1
    fmin: float | None = None
    fmax: float | None = None
    decibels: bool = False
    dynamic_range: float = 50
    flatten: bool = True
    speed_channel: int | None = None
    device: str | torch.device = "auto"

    _memory_hint = "Lower n_scales or n_times, or transform fewer windows at a time."

    def transform(self, X: Any) -> np.ndarray:
        """Compute the scalograms.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_timepoints) or (n_samples, n_channels, n_timepoints)
            Windows of the same shape as in `fit`.

        Returns
        -------
        scalograms : float32 ndarray
            Of shape (n_samples, n_channels * n_scales * n_times), or with `flatten=False`
            (n_samples, n_channels, n_scales, n_times). 2-D input has one channel.
        """
        features = super().transform(X)
        if self.flatten:
            return features
        if not isinstance(features, np.ndarray):  # by set_output or by sklearn.set_config
            raise ValueError(_FRAME_OUTPUT_MESSAGE)
        return features.reshape(len(features), -1, *self._channel_output_shape)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Set the output container, as for any scikit-learn transformer.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            The container. DataFrames require `flatten=True`.

        Returns
        -------
        self : object
            This transformer.
        """
        if not self.flatten and transform not in (None, "default"):
            raise ValueError(_FRAME_OUTPUT_MESSAGE)
        return super().set_output(transform=transform)

    def _fit_layout(self, length: int, rpm: np.ndarray | None) -> tuple[int, ...]:
        wavelet = get_wavelet_name(self.wavelet)
        check_flags(flatten=self.flatten, decibels=self.decibels)
        check_real(self.dynamic_range, "dynamic_range", min_val=0, include_boundaries="neither")
        n_times = length if self.n_times is None else self.n_times
        check_counts(n_scales=self.n_scales, n_times=n_times)
        self.n_times_ = int(n_times)
        check_real(self.fs, "fs", min_val=0, include_boundaries="neither")
        fmin = self._normalize_frequency(self.fmin, "fmin")
        fmax = self._normalize_frequency(self.fmax, "fmax")
        if fmin and fmax and fmin > fmax:
            raise ValueError(
                f"fmin must be <= fmax; got fmin={self.fmin} and fmax={self.fmax}. Swap them."
            )
        frequencies = select_cwt_frequencies(
            length, self.n_scales, fmin, fmax, load_wavelet(wavelet).max_frequency
        )
        self.frequencies_ = frequencies * self.fs
        self._cwt_arguments = (length, tuple(frequencies.tolist()), wavelet, self.n_times_)
        return len(frequencies), self.n_times_

    @use_torch_defaults()
    def _write_features(
        self, signals: Array, peaks: np.ndarray, rpm: np.ndarray | None, out: np.ndarray
    ) -> None:
        signals *= move_like(peaks, signals)
        signals, images = torch.as_tensor(signals), torch.from_numpy(out)
        _build_cwt(*self._cwt_arguments, signals.device).write_scalograms(signals, images)
        if self.decibels:
            noise_floor = images.amax((1, 2), keepdim=True) * 10 ** (-self.dynamic_range / 20)
            images.add_(noise_floor.clamp_min(torch.finfo().tiny)).log10_().mul_(20)

    def _normalize_frequency(self, frequency: float | None, name: str) -> float | None:
        """Validate the parameter `name`, and convert it from Hz to cycles per sample."""
        if frequency is None:
            return None
        if not 0 < check_scalar(frequency, name, Real) <= self.fs / 2:
            raise ValueError(
                f"{name} must be above 0 and at most the Nyquist frequency of {self.fs / 2:g}; got "
                f"{name}={frequency}. Change {name}, or pass the true sampling rate as fs."
            )
        return frequency / self.fs

    def _get_channel_feature_names(self) -> list[str]:
        return [
            f"scale{scale}_time{time}" for scale, time in np.ndindex(self._channel_output_shape)
        ]


@lru_cache(maxsize=4)
def _build_cwt(
    length: int, frequencies: tuple[float, ...], wavelet: str, n_times: int, device: torch.device
) -> CWT:
    """Build the filter bank. It is cached here, so that folds share it and pickles omit it."""
    return CWT(length, np.array(frequencies), wavelet, n_times).to(device)
