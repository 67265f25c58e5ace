"""Detection of tones whose frequency does not depend on the shaft speed, such as mains hum."""

import numpy as np
import torch
from scipy import ndimage, signal
from torch import Tensor

from ..dsp.spectral_envelope import (
    MIN_TONE_PROMINENCE,
    compute_hann_periodogram,
    compute_local_median,
    resize_spectrum,
)
from ..preprocessing.speed_channel import SPEED_TOLERANCE
from ..utils.arrays import select_spaced_indices
from .reference_set import ReferenceSet

_MIN_SPEED_RANGE_RATIO = 1.15
_MAX_AVERAGED_WINDOWS = 16
_ZERO_PADDING_FACTOR = 4
_FREQUENCY_TOLERANCE_BINS = 0.5
_RELATIVE_FREQUENCY_TOLERANCE = 0.002  # the mains frequency varies this much between recordings
_MIN_ORDER_SHIFT_BINS = 1.5  # a shaft order that moves less cannot be told from a fixed tone
_MAIN_LOBE_BINS = 2  # half-width of the Hann window's main lobe
_LEAKAGE_RADIUS_BINS = 16
_MIN_SINGLE_WINDOW_PROMINENCE, _MIN_PROMINENCE_IN_CLASS = 15, 2  # power over its local median


def detect_fixed_tones(reference_set: ReferenceSet) -> list[Tensor]:
    """Return the frequencies of the fixed tones of each channel, in cycles per time point.

    A tone is fixed if it occurs at both the lowest and the highest speed, and no shaft order
    explains both occurrences. The healthy windows decide, if they span enough speeds, and
    otherwise all windows.
    """
    samples, (n_channels, length) = reference_set.samples, reference_set.sample_shape
    indices = samples.source_indices
    if samples.rpm is None or not _has_speed_range(samples.rpm):
        return [torch.empty(0)] * n_channels
    if reference_set.healthy_class_index is not None:
        healthy_indices = reference_set.get_class_indices(reference_set.healthy_class_index)
        indices = healthy_indices if _has_speed_range(samples.rpm[healthy_indices]) else indices
    rpm, tolerance = samples.rpm[indices], 1 + SPEED_TOLERANCE
    slow, fast = indices[rpm < tolerance * rpm.min()], indices[rpm > rpm.max() / tolerance]
    speed_ratio = float(samples.rpm[fast].mean() / samples.rpm[slow].mean())
    slow_peaks, fast_peaks = (_find_peak_bins(reference_set, group) for group in (slow, fast))
    return [
        torch.from_numpy(_select_fixed_bins(*peaks, speed_ratio) / length).float()
        for peaks in zip(slow_peaks, fast_peaks, strict=True)
    ]


def mask_fixed_tones(
    reference_set: ReferenceSet, frequencies: Tensor, radius_bins: float
) -> Tensor:
    """Return whether `frequencies`, in cycles per time point, are at a fixed tone of their class.

    `frequencies` is (n_frequencies,), and the result (n_classes, n_channels, n_frequencies).
    `radius_bins` is in bins of a window's spectrum. A class is affected only by its own tones.
    """
    length, class_sizes = reference_set.sample_shape[-1], reference_set.class_sizes
    fixed_tones = detect_fixed_tones(reference_set)
    mask = torch.zeros(len(class_sizes), len(fixed_tones), len(frequencies), dtype=torch.bool)
    if not any(map(len, fixed_tones)):
        return mask
    for class_index in np.flatnonzero(class_sizes).tolist():
        indices = reference_set.get_class_indices(class_index)
        power, noise_floor = _compute_mean_spectrum(reference_set, indices)
        is_prominent = power > _MIN_PROMINENCE_IN_CLASS * noise_floor
        for channel, tones in enumerate(fixed_tones):
            bins = (tones * length * _ZERO_PADDING_FACTOR).round().long()
            for tone in tones[is_prominent[channel, bins]]:
                radius = radius_bins / length + _RELATIVE_FREQUENCY_TOLERANCE * tone
                mask[class_index, channel] |= (frequencies - tone).abs() <= radius
    return mask


def _has_speed_range(rpm: Tensor) -> bool:
    return bool(rpm.max() > _MIN_SPEED_RANGE_RATIO * rpm.min())


def _compute_mean_spectrum(reference_set: ReferenceSet, indices: Tensor) -> tuple[Tensor, Tensor]:
    """Return the zero-padded mean periodogram of some of the windows, and its noise floor."""
    selected = indices[select_spaced_indices(len(indices), _MAX_AVERAGED_WINDOWS)]
    windows = reference_set.samples.data[selected]
    fft_size = _ZERO_PADDING_FACTOR * windows.shape[-1]
    power = sum(compute_hann_periodogram(x, fft_size) for x in windows.split(1)) / len(windows)
    assert isinstance(power, Tensor)
    noise_floor = compute_local_median(power[..., ::_ZERO_PADDING_FACTOR])
    return power[0], resize_spectrum(noise_floor, power.shape[-1])[0]


def _find_peak_bins(reference_set: ReferenceSet, indices: Tensor) -> list[np.ndarray]:
    """Return the prominent peaks of each channel, in fractional bins of a window's spectrum."""
    power, noise_floor = (x.numpy() for x in _compute_mean_spectrum(reference_set, indices))
    # The mean of few periodograms has higher noise peaks.
    min_prominence = max(MIN_TONE_PROMINENCE, _MIN_SINGLE_WINDOW_PROMINENCE / len(indices) ** 0.5)
    min_heights = min_prominence * (noise_floor + _estimate_leakage(power))
    return [
        signal.find_peaks(spectrum, height=min_height)[0] / _ZERO_PADDING_FACTOR
        for spectrum, min_height in zip(power, min_heights, strict=True)
    ]


def _estimate_leakage(power: np.ndarray) -> np.ndarray:
    """Return the power that the Hann window's sidelobes bring to each bin from the others."""
    radius = _LEAKAGE_RADIUS_BINS * _ZERO_PADDING_FACTOR
    bins = np.abs(np.arange(-radius, radius + 1)) / _ZERO_PADDING_FACTOR
    sidelobes = (np.pi * bins * (bins**2 - 1)).clip(1) ** -2 * (bins > _MAIN_LOBE_BINS)
    return ndimage.convolve1d(power, sidelobes / _ZERO_PADDING_FACTOR, mode="mirror")


def _select_fixed_bins(slow: np.ndarray, fast: np.ndarray, speed_ratio: float) -> np.ndarray:
    """Return the peaks common to both speeds, less those at which two shaft orders coincide."""
    common = slow[_has_peak_near(fast, slow) & (slow * (speed_ratio - 1) > _MIN_ORDER_SHIFT_BINS)]
    # Orders coincide if the slow peak has moved up and the fast one has come from below.
    has_moved = _has_peak_near(fast, common * speed_ratio, _FREQUENCY_TOLERANCE_BINS * speed_ratio)
    return common[~(has_moved & _has_peak_near(slow, common / speed_ratio))]


def _has_peak_near(
    peaks: np.ndarray, bins: np.ndarray, tolerance_bins: float = _FREQUENCY_TOLERANCE_BINS
) -> np.ndarray:
    """Return a mask of the `bins` that have one of the sorted `peaks` within the tolerance."""
    radius = tolerance_bins + _RELATIVE_FREQUENCY_TOLERANCE * bins
    return np.searchsorted(peaks, bins + radius, "right") > np.searchsorted(peaks, bins - radius)
