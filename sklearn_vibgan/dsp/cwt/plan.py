"""Selects the time grid and the padding of each scale of a CWT."""

import math
from dataclasses import dataclass
from itertools import cycle, groupby

import numpy as np
from scipy import fft

from .bands import SPLINE_TAPS, Band, SplineBand, make_signed_bins, select_block_size
from .wavelets import Wavelet

_SPLINE_TOLERANCE = 1e-5  # the relative error of an interpolated scale is two or three times this
_MAX_EXACT_WRAPAROUND = 1e-4  # relative amplitude of a wavelet's tail that may wrap around
_MAX_POOLED_WRAPAROUND = 0.1
_POOLED_RATE = 7.0  # in RMS bandwidths: about one magnitude per standard deviation of a Morlet
_MIN_GRID_SIZE = 16  # per window, for wavelets that are longer than the window and truncated
_MAX_STRIDE = 64


@dataclass(frozen=True)
class _Grid:
    """The grid of a scale: `n_outputs` per window, interpolated from every `stride`-th one."""

    n_outputs: int
    stride: int = 1
    has_long_wavelet: bool = False  # grouped apart, so that the others need little padding


def plan_bands(wavelet: Wavelet, frequencies: np.ndarray, length: int, n_times: int) -> list[Band]:
    """Select the coarsest accurate grid for each scale, and group adjacent scales by grid."""
    pooled_radius = wavelet.compute_radius(_MAX_POOLED_WRAPAROUND)
    exact_radius = wavelet.compute_radius(_MAX_EXACT_WRAPAROUND)
    spline_rate = _compute_spline_rate(wavelet)
    long_wavelet_frequency = 8 * pooled_radius / length
    # Columns of only a few time points differ too much in width for a uniform grid.
    has_uniform_intervals = length % n_times == 0 or length >= 12 * n_times

    def select_grid(frequency: float) -> _Grid:
        rate = _compute_pooled_rate(wavelet, max(frequency, long_wavelet_frequency), length)
        n_outputs = n_times * 2 ** max(0, math.ceil(math.log2(rate * length / n_times)))
        if 2 * n_outputs <= length and has_uniform_intervals:
            return _Grid(n_outputs, has_long_wavelet=frequency < long_wavelet_frequency)
        max_stride = min(1 / (spline_rate * frequency), length / _MIN_GRID_SIZE, _MAX_STRIDE)
        # Interpolating by less than 4 costs more than it saves.
        return _Grid(length, 2 ** int(math.log2(max_stride)) if max_stride >= 4 else 1)

    bands = []
    for grid, group in groupby(frequencies, select_grid):
        band_frequencies = np.array(list(group))
        # The lower limits let adjacent bands share one forward FFT.
        if grid.n_outputs < length:
            padding = np.clip(pooled_radius / band_frequencies.min(), length / 8, length)
        else:
            padding = np.clip(exact_radius / band_frequencies.min(), length / 4, 2 * length)
        period = _select_period(length, padding, grid)
        bands.append(_build_band(wavelet, band_frequencies, length, period, grid))
    return bands


def _build_band(
    wavelet: Wavelet, frequencies: np.ndarray, length: int, period: int, grid: _Grid
) -> Band:
    size = period * grid.n_outputs // (length * grid.stride)
    centers = wavelet.center * frequencies * period
    if grid.stride == 1:
        half_widths = _compute_pooled_rate(wavelet, frequencies, length) * period / 2
        low, high = np.min(centers - half_widths), np.max(centers + half_widths)
        if size == period or high - low <= size:  # one set of bins serves every scale
            centers = np.array([(low + high) / 2])
    bins = (np.rint(centers).astype(np.int64)[:, None] + make_signed_bins(size)) % period
    scales = zip(frequencies, cycle(bins))
    gains = [wavelet.compute_response(frequency, length, period)[row] for frequency, row in scales]
    band_class = Band if grid.stride == 1 else SplineBand
    return band_class(np.stack(gains), bins, period, grid.n_outputs)


def _select_period(length: int, padding: float, grid: _Grid) -> int:
    """Return a padded length that is a multiple of the coarse grid's step and has a fast FFT."""
    step = length // math.gcd(length, grid.n_outputs) if grid.n_outputs < length else _MAX_STRIDE
    spline_margin = (
        select_block_size(grid.stride) + SPLINE_TAPS * grid.stride if grid.stride > 1 else 0
    )
    padded = length + max(padding, spline_margin)
    return step * fft.next_fast_len(math.ceil(padded / step), real=True)


def _compute_pooled_rate(
    wavelet: Wavelet, frequencies: float | np.ndarray, length: int
) -> np.ndarray:
    """Return the magnitudes per time point that sample a scale's envelope well enough to pool."""
    rate = _POOLED_RATE * wavelet.rms_bandwidth * frequencies
    if np.isrealobj(wavelet.values):  # its magnitude has a cusp at every zero crossing
        rate *= 2
    return np.maximum(rate, _MIN_GRID_SIZE / length)


def _compute_spline_rate(wavelet: Wavelet) -> float:
    """Return the knots per cycle that keep the spline's spectral images below the tolerance.

    At a rate r, the image of a detuning d has the relative amplitude (d / (r - d)) ** taps.
    """
    is_significant = wavelet.tail_norms > _SPLINE_TOLERANCE
    headroom = (wavelet.tail_norms[is_significant] / _SPLINE_TOLERANCE) ** (1 / SPLINE_TAPS)
    return np.max(wavelet.detunings[is_significant] * (1 + headroom))
