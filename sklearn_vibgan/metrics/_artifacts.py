"""Detection of artifacts in single samples, which band levels do not reveal.

Each check computes a statistic of every synthetic sample of a class, and a limit from the real
samples that a further real sample is unlikely to exceed.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage, signal, stats

from ..preprocessing.clipping import ClippingLimits
from ..preprocessing.input_type import InputType
from ..utils.arrays import (
    apply_in_chunks,
    compute_mean_and_std,
    ensure_channel_axis,
    replace_zero_scale,
)
from ._descriptors import MIN_RELATIVE_POWER, DescriptorExtractor

ARTIFACT_NAMES = ("lines", "gaps", "steadiness", "kurtosis", "bounds")

_MIN_WINDOW_LENGTH = 64  # time points; fewer resolve neither spectral peaks nor impact intervals
_PREDICTION_QUANTILE = 0.99

_PEAK_MARGIN_DB = 6
_PEAK_TOLERANCE_BINS = 2

_LOG_INTERVAL_MARGIN = 0.1
_MIN_IMPACT_KURTOSIS = 3.5
_WEAK_PROMINENCE, _STRONG_PROMINENCE = 0.3, 0.6  # fractions of the envelope's highest peak
_ENVELOPE_KERNEL = np.hanning(33)

_HELLINGER_MARGIN = 0.15
_LOG_KURTOSIS_MARGIN = 0.22
_GAUSSIAN_KURTOSIS = 3
_AMPLITUDE_MARGIN_STDS = 0.01


class LimitCheck(NamedTuple):
    """A statistic of the synthetic samples, and its limit. NaN never violates a limit."""

    statistic: str
    values: np.ndarray  # (n_samples, n_channels)
    limits: np.ndarray  # (n_channels,)
    is_upper_limit: bool = True
    unit: str = ""

    @property
    def violations(self) -> np.ndarray:
        """Boolean mask of shape (n_samples, n_channels)."""
        return self.values > self.limits if self.is_upper_limit else self.values < self.limits


def check_artifacts(
    extractor: DescriptorExtractor,
    real: np.ndarray,
    synthetic: np.ndarray,
    real_rpm: np.ndarray,
    synthetic_rpm: np.ndarray,
    has_recorded_speed: np.ndarray,
) -> dict[str, list[LimitCheck]]:
    """Run the checks that apply to one class, and return them by artifact name.

    `has_recorded_speed` marks the synthetic samples at the speed of a real one. The spectra and
    the kurtosis of the others have no reference.
    """
    checks = {"bounds": _check_amplitudes(*map(ensure_channel_axis, (real, synthetic)))}
    is_signal = extractor.input_type == InputType.SIGNAL
    if not is_signal or real.shape[-1] < _MIN_WINDOW_LENGTH or len(real) < 2:
        return checks
    real = apply_in_chunks(extractor.standardize_samples, real)
    synthetic = apply_in_chunks(extractor.standardize_samples, synthetic)
    checks["gaps"] = _check_impact_intervals(real, synthetic, real_rpm, synthetic_rpm)
    if has_recorded_speed.any():
        synthetic = synthetic[has_recorded_speed]
        checks["lines"] = _check_spectral_peaks(real, synthetic)
        checks["steadiness"] = _check_stationarity(real, synthetic)
        checks["kurtosis"] = _check_kurtosis(real, synthetic)
    return checks


def find_failed_samples(checks: list[LimitCheck]) -> np.ndarray:
    """Return the mask, (n_samples,), of the samples that violate any limit in any channel."""
    return np.any([check.violations for check in checks], axis=(0, 2))


def _check_spectral_peaks(real: np.ndarray, synthetic: np.ndarray) -> list[LimitCheck]:
    """Measure how far each spectrum rises, at any frequency, above all the real spectra."""
    real_spectra = apply_in_chunks(_compute_relative_spectrum_db, real)
    synthetic_spectra = apply_in_chunks(_compute_relative_spectrum_db, synthetic)
    envelopes = ndimage.maximum_filter1d(real_spectra, 2 * _PEAK_TOLERANCE_BINS + 1)
    second_highest, highest = np.partition(envelopes, -2, axis=0)[-2:]
    leave_one_out_highest = np.where(envelopes == highest, second_highest, highest)
    limits = _compute_upper_limit((real_spectra - leave_one_out_highest).max(-1)) + _PEAK_MARGIN_DB
    excess = (synthetic_spectra - highest).max(-1)
    return [LimitCheck("peak above the real spectra", excess, limits, unit=" dB")]


def _check_impact_intervals(
    real: np.ndarray, synthetic: np.ndarray, real_rpm: np.ndarray, synthetic_rpm: np.ndarray
) -> list[LimitCheck]:
    """Measure the shortest and the longest impact interval, scaled to the median real speed.

    Weak peaks count only where they favor the synthetic window, so noise causes no violation.
    """
    is_impulsive = apply_in_chunks(_compute_log_kurtosis, real) > np.log(_MIN_IMPACT_KURTOSIS)
    has_impacts = is_impulsive.mean(0) > 0.5

    def measure_intervals(X: np.ndarray, rpm: np.ndarray, *prominences: float) -> np.ndarray:
        intervals = np.full((2, *X.shape[:2]), np.nan)
        intervals[..., has_impacts] = _compute_impact_intervals(X[:, has_impacts], *prominences)
        return intervals * (rpm / np.median(real_rpm))[:, None]

    real_shortest, real_longest = np.log(
        measure_intervals(real, real_rpm, _WEAK_PROMINENCE, _STRONG_PROMINENCE)
    )
    shortest, longest = measure_intervals(
        synthetic, synthetic_rpm, _STRONG_PROMINENCE, _WEAK_PROMINENCE
    )
    lower = np.exp(-_compute_upper_limit(-real_shortest) - _LOG_INTERVAL_MARGIN)
    upper = np.exp(_compute_upper_limit(real_longest) + _LOG_INTERVAL_MARGIN)
    unit = " time points"
    return [
        LimitCheck("shortest impact interval", shortest, lower, is_upper_limit=False, unit=unit),
        LimitCheck("longest impact interval", longest, upper, unit=unit),
    ]


def _check_stationarity(real: np.ndarray, synthetic: np.ndarray) -> list[LimitCheck]:
    """Measure how much the spectrum changes between the two halves of a window."""
    real_changes, changes = (
        apply_in_chunks(_compute_spectral_change, X) for X in (real, synthetic)
    )
    limits = _compute_upper_limit(real_changes) + _HELLINGER_MARGIN
    return [LimitCheck("spectral change between the two halves", changes, limits)]


def _check_kurtosis(real: np.ndarray, synthetic: np.ndarray) -> list[LimitCheck]:
    """Measure the kurtosis, which has an upper and a lower limit."""
    real_log_kurtosis = apply_in_chunks(_compute_log_kurtosis, real)
    kurtosis = np.exp(apply_in_chunks(_compute_log_kurtosis, synthetic))
    # The kurtosis of impulsive signals has a long upper tail; that of noise and tones has none.
    log_excess = np.fmax.reduce(real_log_kurtosis) - np.log(_GAUSSIAN_KURTOSIS)
    tail_margin = np.nan_to_num(log_excess).clip(0, 1) / 2
    upper = np.exp(_compute_upper_limit(real_log_kurtosis) + _LOG_KURTOSIS_MARGIN + tail_margin)
    lower = np.exp(-_compute_upper_limit(-real_log_kurtosis) - _LOG_KURTOSIS_MARGIN)
    return [
        LimitCheck("kurtosis", kurtosis, upper),
        LimitCheck("kurtosis", kurtosis, lower, is_upper_limit=False),
    ]


def _check_amplitudes(real: np.ndarray, synthetic: np.ndarray) -> list[LimitCheck]:
    """Measure the extremes, whose limits are the real clipping level, or zero for a magnitude."""
    real, synthetic = (X.reshape(*X.shape[:2], -1).astype(float) for X in (real, synthetic))
    limits = ClippingLimits([real])
    margin = _AMPLITUDE_MARGIN_STDS * compute_mean_and_std(real, (0, 2))[1].ravel()
    lower, upper = limits.lower.min((0, 2)) - margin, limits.upper.max((0, 2)) + margin
    return [
        LimitCheck("minimum value", synthetic.min(-1), lower, is_upper_limit=False),
        LimitCheck("maximum value", synthetic.max(-1), upper),
    ]


def _compute_upper_limit(real_values: np.ndarray) -> np.ndarray:
    """Return the larger of the maximum and Student's prediction bound, ignoring NaN.

    (n_samples, n_channels) -> (n_channels,). The bound is wider when there are few samples.
    """
    values = np.ma.masked_invalid(real_values)
    degrees_of_freedom = np.maximum(values.count(0) - 1, 1)
    t_quantile = stats.t.ppf(_PREDICTION_QUANTILE, degrees_of_freedom)
    half_width = values.std(0) * np.sqrt(1 + 1 / degrees_of_freedom) * t_quantile
    return np.ma.maximum(values.max(0), values.mean(0) + half_width).filled(np.inf)


def _compute_relative_spectrum(X: np.ndarray) -> np.ndarray:
    """Return the Hann periodogram, normalized to a sum of 1 so that the RMS has no effect."""
    window = signal.get_window("hann", X.shape[-1]).astype(X.dtype)
    power = np.abs(fft.rfft((X - X.mean(-1, keepdims=True)) * window)) ** 2
    return power / replace_zero_scale(power.sum(-1, keepdims=True))


def _compute_relative_spectrum_db(X: np.ndarray) -> np.ndarray:
    return 10 * np.log10(_compute_relative_spectrum(X) + MIN_RELATIVE_POWER)


def _compute_spectral_change(X: np.ndarray) -> np.ndarray:
    """Return the Hellinger distance between the spectra of each window's two halves."""
    half_length = X.shape[-1] // 2
    halves = np.stack([X[..., :half_length], X[..., -half_length:]])
    first, second = np.sqrt(_compute_relative_spectrum(halves))
    return np.linalg.norm(first - second, axis=-1) / np.sqrt(2)


def _compute_log_kurtosis(X: np.ndarray) -> np.ndarray:
    """Return the natural logarithm of the kurtosis over time; NaN for a constant signal."""
    power = np.square(X - X.mean(-1, keepdims=True), dtype=float)
    nan_if_constant = np.where(np.ptp(X, axis=-1) > 0, 1, np.nan)
    return np.log(nan_if_constant * np.square(power).mean(-1) / power.mean(-1) ** 2)


def _compute_impact_intervals(
    X: np.ndarray, shortest_prominence: float, longest_prominence: float
) -> np.ndarray:
    """Return the shortest and longest impact interval in time points: (2, n_samples, n_channels).

    An impact is a peak of the envelope. The two prominences are the minimum for a peak to count
    for each interval. The longest interval may start or end at the edge of the window.
    """
    window_length = X.shape[-1]
    power = np.square(X - X.mean(-1, keepdims=True))
    envelopes = np.sqrt(ndimage.convolve1d(power, _ENVELOPE_KERNEL, mode="constant"))
    excess = (envelopes - np.sort(envelopes)[..., window_length // 2, None]).clip(0)
    excess /= replace_zero_scale(excess.max(-1, keepdims=True))
    min_prominence, intervals = min(shortest_prominence, longest_prominence), []
    # Zero padding makes an impact that an edge truncates a prominent peak.
    for envelope in np.pad(excess.reshape(-1, window_length), ((0, 0), (1, 1))):
        peaks, properties = signal.find_peaks(envelope, prominence=min_prominence)
        prominences, is_complete = properties["prominences"], peaks > len(_ENVELOPE_KERNEL) // 2
        impacts = peaks[(prominences >= shortest_prominence) & is_complete].tolist()
        boundaries = [0, *peaks[prominences >= longest_prominence].tolist(), window_length]
        shortest = min((end - start for start, end in pairwise(impacts)), default=np.nan)
        intervals.append([shortest, max(end - start for start, end in pairwise(boundaries))])
    return np.transpose(intervals).reshape(2, *X.shape[:2])
