"""Peak prominence against log shaft order, on which a speed error is a shift."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.fft import fft, next_fast_len
from scipy.ndimage import uniform_filter1d

from ..dsp.envelope import select_band_start
from ..dsp.fft import compute_ifft, compute_rfft
from ._spectra import MEAN_BIN_COUNT, compute_channel_scales, compute_spectra

LOG_ORDER_STEP = 0.003

_MIN_ORDER = 0.7
_MIN_MAX_ORDER = 20  # the spectra reach at least this order, and at least `_MIN_BIN_COUNT`
_MIN_BIN_COUNT = 256
_FIRST_BIN = 5  # lower peaks give the frequency too coarsely
_OVERSAMPLING = 4
_FLOOR_BIN_COUNT = 25
_CHANCE_RATIO = 3  # noise exceeds its geometric mean magnitude by this in 0.6 % of the bins
_MIN_RELATIVE_MAGNITUDE = 1e-4  # of the largest; lower peaks may be leakage or rounding noise
_EPSILON = 1e-30


@dataclass(frozen=True)
class OrderProfiler:
    """Computes order profiles from the spectrum and the envelope spectrum of each channel.

    Attributes
    ----------
    scales : ndarray of shape (n_channels, 1)
        The divisors of the channels.
    bin_count : int
        The number of bins of each spectrum that are searched for peaks.
    band_start_bin : int
        The first bin of the demodulation band.
    order_edges : ndarray of shape (n_orders + 1,)
        The edges of the profile's cells, `LOG_ORDER_STEP` apart in log order.
    """

    scales: np.ndarray
    bin_count: int
    band_start_bin: int
    order_edges: np.ndarray

    @classmethod
    def from_windows(cls, windows: np.ndarray, rpm: np.ndarray, fs: float) -> Self:
        """Build the axes for 3-D `windows`, whose nominal speeds are `rpm`."""
        length = windows.shape[-1]
        revolutions = rpm.max() / 60 * length / fs
        bin_count = next_fast_len(max(_MIN_BIN_COUNT, math.ceil(_MIN_MAX_ORDER * revolutions)))
        bin_count = min(bin_count, max(1, length // 4))
        log_max_order = math.log(max(2, bin_count / revolutions))
        return cls(
            compute_channel_scales(windows),
            bin_count,
            math.ceil(select_band_start(fs, rpm.min()) / fs * length),
            np.exp(np.arange(math.log(_MIN_ORDER), log_max_order, LOG_ORDER_STEP)),
        )

    def compute_profiles(self, windows: np.ndarray, revolutions: np.ndarray) -> np.ndarray:
        """Return (n_samples, 2 * n_channels, n_orders) prominences, given revolutions a window."""
        # The mean over each cell is a difference of the interpolated cumulative sum, so narrow
        # peaks are kept where a cell spans several bins.
        cumulative = self._compute_prominence(windows).cumsum(-1)
        length = cumulative.shape[-1]
        revolutions = revolutions if np.ptp(revolutions) else revolutions[:1]
        edges = np.outer(_OVERSAMPLING * revolutions, self.order_edges).astype(np.float32)[:, None]
        positions = (edges - 0.5).clip(0, length - 2)
        indices = positions.astype(np.int32)
        flat_indices = indices + np.arange(0, cumulative.size, length).reshape(len(windows), -1, 1)
        lower, upper = cumulative.take(flat_indices), cumulative.take(flat_indices + 1)
        integrals = lower + (upper - lower) * (positions - np.floor(positions))
        return np.diff(integrals) / np.diff(edges)

    def _compute_prominence(self, windows: np.ndarray) -> np.ndarray:
        """Return how far each oversampled bin exceeds what noise reaches around it, or 0."""
        spectra = compute_spectra(windows, self.scales)
        low_bins = spectra[..., : self.bin_count].copy()
        spectra[..., : self.band_start_bin] = 0
        envelope_length = next_fast_len(max(2, windows.shape[-1] // 2), real=True)
        envelopes = np.abs(compute_ifft(spectra, envelope_length))
        bins = np.concatenate([low_bins, compute_rfft(envelopes)[..., : self.bin_count]], 1)
        bins[..., :MEAN_BIN_COUNT] = 0
        magnitudes = np.abs(fft(compute_ifft(bins), _OVERSAMPLING * self.bin_count))
        magnitudes += _MIN_RELATIVE_MAGNITUDE * magnitudes.max(-1, keepdims=True) + _EPSILON
        levels = np.log(magnitudes)
        first = _OVERSAMPLING * MEAN_BIN_COUNT
        floor = uniform_filter1d(levels[..., first::_OVERSAMPLING], _FLOOR_BIN_COUNT)
        levels[..., first:] -= (floor + math.log(_CHANCE_RATIO)).repeat(_OVERSAMPLING, -1)
        levels[..., : _OVERSAMPLING * _FIRST_BIN] = 0
        # The second logarithm keeps one strong tone, such as mains hum, from outweighing the rest.
        return np.log1p(np.maximum(levels, 0))
