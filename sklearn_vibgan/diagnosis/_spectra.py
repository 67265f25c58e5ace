"""Hann-windowed spectra and band levels of vibration windows, in any unit."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import polygamma

from ..dsp.fft import compute_rfft
from ..dsp.windows import make_window_array
from ..utils.arrays import iterate_chunks, replace_zero_scale, subsample_data
from ..utils.validation import get_float_dtype

MIN_WINDOW_LENGTH = 32  # time points; shorter samples are treated as rows of a table
MEAN_BIN_COUNT = 2  # a Hann window spreads the mean over bins 0 and 1
FFT_CHUNK_SIZE = 2**19  # elements; the FFT is planned anew for each chunk
DB_PER_LOG_POWER = 10 / np.log(10)

_BANDS_PER_OCTAVE = 4
_HANN_CORRELATED_BINS = 1.94  # adjacent periodogram bins that amount to one independent bin
_MIN_POWER = 1e-11  # relative to the squared range of the training windows
_MAX_POWER = np.finfo(np.float32).max


def compute_channel_scales(windows: np.ndarray) -> np.ndarray:
    """Return the mean peak-to-peak range of each channel of 3-D windows, as (n_channels, 1)."""
    return replace_zero_scale(np.ptp(subsample_data(windows), axis=-1).mean(0))[:, None]


def compute_spectra(windows: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return the complex64 (n_samples, n_channels, n_bins) spectra of 3-D `windows` / `scales`."""
    dtype = np.promote_types(get_float_dtype(windows), np.float32)
    # The cast to float32 comes last, so that neither an offset nor an extreme unit costs precision.
    signals = np.subtract(windows, windows[..., :1], dtype=dtype, order="C")
    signals *= (make_window_array("hann", windows.shape[-1], "float64") / scales).astype(dtype)
    return compute_rfft(signals.astype(np.float32, copy=False))


@dataclass(frozen=True)
class FilterBank:
    """Overlapping bands, `_BANDS_PER_OCTAVE` to the octave, over the periodogram of each channel.

    Band k is interval k + 1 plus half of each adjacent interval, so that a tone that crosses an
    interval's edge moves gradually from one band to the next. The columns of a table have no
    spectrum, so each is a band of its own.

    Attributes
    ----------
    scales : ndarray of shape (n_channels, 1)
        The amplitude that corresponds to 0 dB.
    edges : ndarray of shape (n_bands + 3,) or None
        The first bin of each interval, followed by the bin count. None for a table.
    log_centers : ndarray of shape (n_bands,)
        The natural logarithm of each band's center frequency in bins.
    noise_variance : ndarray of shape (n_bands,)
        The variance of each band's level in dB² for stationary Gaussian noise.
    """

    scales: np.ndarray
    edges: np.ndarray | None
    log_centers: np.ndarray
    noise_variance: np.ndarray

    @classmethod
    def from_windows(cls, windows: np.ndarray) -> Self:
        """Build the bands for windows of shape (n_samples, n_channels, n_timepoints)."""
        scales, length = compute_channel_scales(windows), windows.shape[-1]
        if length < MIN_WINDOW_LENGTH:
            return cls(scales, None, np.log1p(np.arange(length)), np.zeros(length))
        octaves = np.arange(np.log2(MEAN_BIN_COUNT), np.log2(length / 2), 1 / _BANDS_PER_OCTAVE)
        edges = np.append(np.unique(np.exp2(octaves).round().astype(int)), length // 2 + 1)
        widths = np.diff(edges)
        bin_counts = _sum_intervals(widths) ** 2 / _sum_intervals(widths, edge_weight=0.25)
        noise_variance = DB_PER_LOG_POWER**2 * polygamma(
            1, bin_counts / _HANN_CORRELATED_BINS + 0.3
        )
        return cls(scales, edges, np.log(edges[1:-2] * edges[2:-1]) / 2, noise_variance)

    def compute_levels(self, windows: np.ndarray) -> np.ndarray:
        """Return (n_samples, n_channels, n_bands + 1) levels in dB. The last is the overall one."""
        if self.edges is None:
            band_powers = intervals = np.square(windows / self.scales)
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                chunks = iterate_chunks(len(windows), windows[0].size, FFT_CHUNK_SIZE)
                powers = np.concatenate([self._compute_interval_powers(windows[c]) for c in chunks])
            intervals = np.fmin(powers, _MAX_POWER).astype(float)  # overflow is a rise
            band_powers = _sum_intervals(intervals)
        powers = np.concatenate([band_powers, intervals.sum(-1, keepdims=True)], -1)
        return DB_PER_LOG_POWER * np.log(powers + _MIN_POWER)

    def _compute_interval_powers(self, windows: np.ndarray) -> np.ndarray:
        assert self.edges is not None
        components = compute_spectra(windows, self.scales).view(np.float32)
        return np.add.reduceat(np.square(components, out=components), 2 * self.edges[:-1], -1)


def _sum_intervals(values: np.ndarray, edge_weight: float = 0.5) -> np.ndarray:
    return values[..., 1:-1] + edge_weight * (values[..., :-2] + values[..., 2:])
