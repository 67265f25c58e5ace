"""Alignment of order profiles with each other and with the shaft's harmonics.

A shift counts cells of `LOG_ORDER_STEP`. It is positive if the shaft is faster than nominal.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ._order_profiles import LOG_ORDER_STEP

_ITERATION_COUNT = 3
_NOISE_PROMINENCE = 0.1  # subtracted from a template
_MIN_PEAK_PROMINENCE = 0.25  # of a template's highest peak; aligned peaks of noise stay below it
_MIN_MATCH = 0.3  # above the mean over all shifts; the template matches itself at 1
_HARMONIC_COUNT = 5
_NORM_QUANTILE = 0.9
_MIN_NORM = 1e-6


def make_shift_range(tolerance: float) -> np.ndarray:
    """Return the shifts for speeds within a fraction `tolerance` of the nominal one."""
    lowest, highest = (math.log1p(sign * tolerance) / LOG_ORDER_STEP for sign in (-1, 1))
    return np.arange(math.ceil(lowest), math.floor(highest) + 1)


@dataclass(frozen=True)
class PeakTemplate:
    """The peaks of a set of profiles at each of `shifts`, weighted for correlation.

    Attributes
    ----------
    shifts : ndarray of shape (n_shifts,)
        The candidate shifts.
    kernels : ndarray of shape (n_shifts, n_spectra * n_orders)
        The shifted peaks, scaled so that their correlation with the peaks themselves is 1.
    max_norms : ndarray of shape (n_spectra,)
        The largest usual norm of each spectrum's profile.
    """

    shifts: np.ndarray
    kernels: np.ndarray
    max_norms: np.ndarray

    @classmethod
    def from_peaks(cls, peaks: np.ndarray, shifts: np.ndarray, max_norms: np.ndarray) -> Self:
        """Build the template of (n_spectra, n_orders) `peaks`."""
        # A peak's width in log order is inversely proportional to its order. Weighting by the order
        # makes all peaks count alike, so that one low peak cannot produce a match.
        weights = peaks * np.exp(LOG_ORDER_STEP * np.arange(peaks.shape[1], dtype=peaks.dtype))
        weights /= (weights * peaks).sum() or 1
        kernels = _shift_profiles(np.broadcast_to(weights, (len(shifts), *peaks.shape)), -shifts)
        return cls(shifts, kernels.reshape(len(shifts), -1), max_norms)

    def find_shifts(self, profiles: np.ndarray) -> np.ndarray:
        """Return the best shift of each (n_spectra, n_orders) profile, or 0 if none matches."""
        # A fault fills a spectrum with strong peaks, some of which match by chance.
        norms = np.maximum(_compute_norms(profiles), self.max_norms)
        profiles = profiles * (self.max_norms / norms)[..., None]
        matches = profiles.reshape(len(profiles), -1) @ self.kernels.T
        has_match = matches.max(1) - matches.mean(1) >= _MIN_MATCH
        return np.where(has_match, self.shifts[matches.argmax(1)], 0)


def fit_template(profiles: np.ndarray, order_edges: np.ndarray, shifts: np.ndarray) -> PeakTemplate:
    """Return the template of the peaks that `profiles` share, at their true orders.

    The profiles are aligned with each other. Shaft harmonics in the result then give the common
    shift. If there are none, the median window is taken to run at the nominal speed.
    """
    norms = _compute_norms(profiles)
    max_norms = np.quantile(norms, _NORM_QUANTILE, axis=0).astype(np.float32).clip(_MIN_NORM)
    relative_shifts = np.arange(-np.ptp(shifts), np.ptp(shifts) + 1)
    peaks = profiles[norms.sum(1).argsort()[len(profiles) // 2]]
    for _ in range(_ITERATION_COUNT):
        lags = PeakTemplate.from_peaks(peaks, relative_shifts, max_norms).find_shifts(profiles)
        peaks = _shift_profiles(profiles, lags - round(np.median(lags))).mean(0)
    peaks = (peaks - _NOISE_PROMINENCE).clip(0)
    peaks *= peaks.max() >= _MIN_PEAK_PROMINENCE
    peaks = _shift_profiles(peaks[None], _find_harmonic_shift(peaks, order_edges, shifts))[0]
    return PeakTemplate.from_peaks(peaks, shifts, max_norms)


def _compute_norms(profiles: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(profiles, profiles))


def _find_harmonic_shift(
    template: np.ndarray, order_edges: np.ndarray, shifts: np.ndarray
) -> np.ndarray:
    """Return, as shape (1,), the shift that puts peaks on the first integer orders, or 0."""
    harmonics = np.arange(1, _HARMONIC_COUNT + 1)
    orders = np.outer(np.exp(LOG_ORDER_STEP * shifts), harmonics)
    centers = np.sqrt(order_edges[1:] * order_edges[:-1])
    heights = np.interp(orders, centers, template.sum(0), left=0, right=0)
    # One peak near a higher order may as well be a gear, a bearing or the mains.
    is_supported = (heights[:, 0] > 0) | (np.count_nonzero(heights, axis=1) > 1)
    support = is_supported * (heights / np.sqrt(harmonics)).sum(1)
    return shifts[[support.argmax()]] * support.any()


def _shift_profiles(profiles: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Move each (n_spectra, n_orders) profile down by its shift, and fill the end with zeros."""
    margin = np.abs(shifts).max()
    padded = np.pad(profiles, ((0, 0), (0, 0), (margin, margin)))
    views = sliding_window_view(padded, profiles.shape[-1], axis=-1)
    return views[np.arange(len(profiles)), :, margin + shifts]
