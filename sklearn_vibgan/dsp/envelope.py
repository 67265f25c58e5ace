"""Hilbert envelope spectra, against frequency or against shaft order.

Signals are float32 arrays or tensors of shape (n_signals, n_timepoints), with zero mean and an
amplitude of about 1. Frequencies are in cycles per sample, unless a unit is given. Frequencies and
orders are always NumPy arrays. No function here has a gradient.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch.nn import functional as F

from .backend import Array, convert_like, convert_to_numpy, get_namespace, move_like
from .fft import compute_ifft, compute_irfft, compute_rfft
from .windows import make_window_array

# The lower and the upper edge of the demodulation band. The lower one may be (n_signals, 1).
type Band = tuple[float | np.ndarray, float]

MAX_ENVELOPE_FREQUENCY = 0.25  # the envelope is sampled at half the rate of the signal

# The default band starts above the strong shaft harmonics, and below the structural resonances.
_BAND_START_ORDER = 10
_MAX_BAND_START = 1 / 40
_DEFAULT_RPM = 1800

_WINDOW = ("tukey", 0.25)  # mostly flat, since a signal may hold only a few impacts
_MIN_RELATIVE_POWER = 1e-12  # of the strongest bin; below it, float32 holds only rounding noise
# Whitening does not amplify what is this far below the typical power of the band. Otherwise the
# empty range above the sensor's bandwidth would dominate on a fast logger.
_WHITENING_FLOOR = 1e-4
_PROBE_POSITIONS = np.linspace(0, 1, 32)  # of the band on a log axis, to measure its typical power
_OVERSAMPLING = 4  # of the spectrum, before linear interpolation
_MARGIN_BINS = 32  # above the highest order, so that truncating the spectrum does not distort it
_EPSILON = 1e-30


def select_band_start(fs: float, rpm: float | np.ndarray | None) -> float | np.ndarray:
    """Return the lower edge of the default demodulation band in Hz, for each speed in `rpm`."""
    shaft_frequency = (_DEFAULT_RPM if rpm is None else rpm) / 60
    return np.minimum(_BAND_START_ORDER * shaft_frequency, _MAX_BAND_START * fs)


def compute_envelope_spectrum(x: Array, band: Band, whitened: Sequence[bool]) -> Array:
    """Compute the modulation depth at the frequencies k / n_timepoints, for k from 1.

    (n_signals, n_timepoints) -> (n_signals, len(whitened), max(1, n_timepoints // 8)). A carrier
    that is modulated to a depth of m gives m.
    """
    envelopes = _compute_envelopes(x, band, whitened)
    return abs(_compute_modulation_spectrum(envelopes, max(1, x.shape[-1] // 8))[..., 1:])


def compute_order_spectrum(
    x: Array,
    shaft_frequency: np.ndarray,
    orders: np.ndarray,
    band: Band,
    whitened: Sequence[bool],
    min_bin_count: float = 0,
) -> Array:
    """Compute the modulation depth at shaft orders; it is 0 above `MAX_ENVELOPE_FREQUENCY`.

    (n_signals, n_timepoints) -> (n_signals, len(whitened), n_orders). `shaft_frequency` is
    (n_signals, 1), or (n_signals, n_timepoints) for order tracking. `orders` is (n_orders,) or
    (n_signals, n_orders). Signals whose orders are within the first `min_bin_count` bins are
    interpolated in one batch, which is faster.
    """
    length = x.shape[-1]
    envelopes = _compute_envelopes(x, band, whitened)
    if shaft_frequency.shape[1] > 1:
        is_varying = (shaft_frequency != shaft_frequency[:, :1]).any(1)
        mask = move_like(is_varying, x)
        varying = envelopes[mask]
        # The window function is not locked to the shaft, so its part is left in place.
        unmodulated = varying.sum(axis=-1, keepdims=True) * _get_window(varying.shape[-1], x)
        modulation = _resample_to_shaft_angle(varying - unmodulated, shaft_frequency[is_varying])
        envelopes[mask] = unmodulated + modulation
        shaft_frequency = shaft_frequency.mean(1, keepdims=True)
    bins = orders * (shaft_frequency * length)
    # Only the bins in use are interpolated. Each signal has its own count of them, so that its
    # result does not depend on the other signals in the batch.
    max_bin, last_bins = MAX_ENVELOPE_FREQUENCY * length, bins.max(1)
    bin_counts = np.maximum(last_bins, min_bin_count) + _MARGIN_BINS
    bin_counts = _round_up_to_fast_size(np.minimum(bin_counts, max(2, max_bin)))
    spectrum = _compute_modulation_spectrum(envelopes, int(bin_counts.max()))
    if bin_counts.min() == bin_counts.max():
        depths = _interpolate_spectrum(spectrum, bins, int(bin_counts[0]))
    else:
        shape = *spectrum.shape[:2], bins.shape[1]
        depths = get_namespace(x).empty(shape, dtype=x.dtype, device=x.device)
        for count in set(bin_counts.tolist()):
            mask = move_like(is_selected := bin_counts == count, x)
            depths[mask] = _interpolate_spectrum(spectrum[mask], bins[is_selected], int(count))
    if last_bins.max() > max_bin:
        depths *= move_like(bins[:, None] <= max_bin, x)
    return depths


def _compute_envelopes(x: Array, band: Band, whitened: Sequence[bool]) -> Array:
    """Compute the Hilbert envelopes of the windowed signals in `band`, at about half the rate.

    (n_signals, n_timepoints) -> (n_signals, len(whitened), envelope_length).
    """
    xp, length, (low, high) = get_namespace(x), x.shape[-1], band
    # Dropping bin 0 shifts all frequencies equally, which does not change the envelope.
    spectrum = compute_rfft(x * _get_window(length, x))[:, 1:]
    if isinstance(low, np.ndarray):
        is_in_band = np.arange(1, math.ceil(low.max() * length) + 1) >= low * length
        spectrum[:, : is_in_band.shape[1]] *= move_like(is_in_band, x)
    else:
        spectrum[:, : max(0, math.ceil(low * length) - 1)] = 0
    if high < 0.5:
        spectrum[:, math.floor(high * length) :] = 0
    # The analytic signal occupies half of the spectrum, so an inverse FFT of any size from half the
    # length samples it over the same duration.
    envelope_length = next_fast_len(max(2, length // 2), real=True)
    envelope = xp.empty((len(x), len(whitened), envelope_length), dtype=x.dtype, device=x.device)
    for index, is_whitened in enumerate(whitened):
        carrier = _whiten_locally(spectrum, band) if is_whitened else spectrum
        xp.abs(compute_ifft(carrier, envelope_length), out=envelope[:, index])
    return envelope


def _compute_modulation_spectrum(envelopes: Array, last_bin: int) -> Array:
    """Compute the FFT of each envelope's deviation from the window function, up to `last_bin`.

    Its magnitude is the modulation depth.
    """
    spectrum = compute_rfft(envelopes)[..., : last_bin + 1]
    window_spectrum = _compute_window_spectrum(envelopes.shape[-1])[: last_bin + 1]
    total = spectrum[..., :1].real
    return (spectrum - total * move_like(window_spectrum, envelopes)) * (2 / (total + _EPSILON))


@lru_cache(16)
def _compute_window_spectrum(length: int) -> np.ndarray:
    return compute_rfft(make_window_array(_WINDOW, length, "float32"))


def _round_up_to_fast_size(sizes: np.ndarray) -> np.ndarray:
    """Round sizes of at least 2 up to a power of 2, or to three quarters of one."""
    powers = 2 ** np.ceil(np.log2(sizes))
    return np.where(sizes <= 0.75 * powers, 0.75 * powers, powers)


def _get_window(length: int, x: Array) -> Array:
    return move_like(make_window_array(_WINDOW, length, "float32"), x)


def _whiten_locally(spectrum: Array, band: Band) -> Array:
    """Divide a complex (n_signals, n_bins) spectrum by its moving RMS over nine bins."""
    xp, (n_signals, n_bins) = get_namespace(spectrum), spectrum.shape
    power = xp.zeros((n_signals, n_bins + 8), dtype=xp.float32, device=spectrum.device)
    xp.abs(spectrum, out=power[:, 4:-4])
    power *= power
    for step in (1, 3):  # sums of three bins, then of nine
        sums = power[:, : -2 * step] + power[:, step:-step]
        power = xp.add(sums, power[:, 2 * step :], out=sums)
    first_bin, last_bin = (np.maximum(2 * n_bins * edge, 1) for edge in band)
    probe_bins = (first_bin * (last_bin / first_bin) ** _PROBE_POSITIONS - 1).astype(int)
    probes = power.take(move_like(probe_bins + n_bins * np.arange(n_signals)[:, None], power))
    upper_quartile = np.sort(convert_to_numpy(probes))[:, 3 * len(_PROBE_POSITIONS) // 4, None]
    floor = move_like(_WHITENING_FLOOR * upper_quartile + _EPSILON, power)
    power += floor + _MIN_RELATIVE_POWER * xp.amax(power, axis=1, keepdims=True)
    return spectrum * xp.reciprocal(xp.sqrt(power, out=power), out=power)


def _resample_to_shaft_angle(modulation: Array, shaft_frequency: np.ndarray) -> Array:
    """Distribute (n_signals, n_envelopes, length) values linearly over equal steps of shaft angle.

    `shaft_frequency` is (n_signals, n_timepoints), over the same duration. The sum is preserved.
    """
    values = torch.as_tensor(modulation, device=modulation.device)  # NumPy's scatter is slow
    length = values.shape[-1]
    frequency = F.interpolate(values.new_tensor(shaft_frequency)[:, None], length)
    angle = (frequency.cumsum(-1) - frequency / 2) / frequency.mean(-1, keepdim=True) - 0.5
    lower_index = angle.clamp_(0, length - 1).long()
    upper_index = (lower_index + 1).clamp_max_(length - 1)
    upper_part = values * angle.frac_()
    resampled = torch.zeros_like(values)
    resampled.scatter_add_(-1, lower_index.expand_as(values), values - upper_part)
    resampled.scatter_add_(-1, upper_index.expand_as(values), upper_part)
    return convert_like(resampled, modulation)


def _interpolate_spectrum(spectrum: Array, bins: np.ndarray, bin_count: int) -> Array:
    """Compute the magnitudes at the fractional `bins`, from the bins 0 to `bin_count`.

    (n_signals, n_envelopes, n_bins) and (n_signals, n_orders) -> (n_signals, n_envelopes, n_orders)
    """
    decimated = compute_irfft(spectrum[..., : bin_count + 1], 2 * bin_count)
    magnitudes = abs(compute_rfft(decimated, 2 * bin_count * _OVERSAMPLING))
    # Linear interpolation in an image of one row, whose columns run from -1 to 1.
    image = torch.as_tensor(magnitudes[:, :, None], device=spectrum.device)
    grid = np.zeros((len(bins), 1, bins.shape[1], 2), np.float32)
    grid[:, 0, :, 0] = bins * (2 / bin_count) - 1
    coordinates = torch.as_tensor(grid, device=image.device)
    depths = F.grid_sample(image, coordinates, padding_mode="border", align_corners=True)
    return convert_like(depths, spectrum)[:, :, 0]
