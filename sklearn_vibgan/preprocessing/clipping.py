"""Hard amplitude limits: a sensor's clipping level, or zero for a magnitude such as an envelope."""

from collections.abc import Iterable

import numpy as np

from ..utils.arrays import compute_mean_and_std

# An extreme is saturated if it occurs more often than the next _NEIGHBOR_LEVEL_COUNT levels do
# together. Tones and coarsely quantized signals repeat their extremes too, but not that often.
_NEIGHBOR_LEVEL_COUNT = 4
_MIN_LEVEL_SPACING = 0.005  # fraction of the peak-to-peak range
_MIN_SATURATED_COUNT = 5  # time points

_MAX_POOLED_WINDOW_COUNT = 32  # the windows with the highest peaks decide a channel's limit

# Values of one sign are bounded by zero only if they come near it. A DC offset is no bound.
_MIN_ZERO_BOUND_VALUE_COUNT = 100
_MAX_MEAN_TO_ZERO_STDS = 3
_MAX_EXTREME_TO_ZERO_STDS = 0.5


def detect_clipping(signals: np.ndarray) -> np.ndarray:
    """Return whether each float signal, (..., n_timepoints), saturates at either extreme."""
    return _detect_saturation(signals, signals.max(-1)) | _detect_saturation(
        signals, signals.min(-1)
    )


class ClippingLimits:
    """The amplitude limits that apply to a synthetic window, for each real window and channel.

    A window that saturates has its own limit, because centering moves the clipping level from
    window to window. Any other window has the limit of its channel, if there is one.

    Parameters
    ----------
    chunks : iterable of float ndarray of shape (n_chunk_samples, n_channels, n_timepoints)
        The real windows.

    Attributes
    ----------
    lower, upper : ndarray of shape (n_samples, n_channels, 1)
        Infinite where there is no limit.
    """

    def __init__(self, chunks: Iterable[np.ndarray]) -> None:
        upper, negated_lower = _UpperLimitAccumulator(), _UpperLimitAccumulator()
        for chunk in chunks:
            upper.add_windows(chunk)
            negated_lower.add_windows(-chunk)
        self.lower, self.upper = -negated_lower.compute_limits(), upper.compute_limits()
        self._has_limits = bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    def clip_samples(self, samples: np.ndarray, source_indices: np.ndarray) -> np.ndarray:
        """Clip (n_samples, n_channels, n_timepoints) in place to the limits of their sources."""
        if not self._has_limits:
            return samples
        return samples.clip(self.lower[source_indices], self.upper[source_indices], out=samples)


class _UpperLimitAccumulator:
    """Collects, in bounded memory, the peaks of all windows and the values of the highest ones."""

    def __init__(self) -> None:
        self.peaks: list[np.ndarray] = []
        self.is_saturated: list[np.ndarray] = []
        self.highest_windows: dict[int, np.ndarray] = {}

    def add_windows(self, windows: np.ndarray) -> None:
        peaks = windows.max(-1)
        is_saturated = _detect_saturation(windows, peaks)
        self.peaks.append(peaks)
        self.is_saturated.append(is_saturated)
        # A constant window, as from a disconnected sensor, says nothing about the others.
        is_varying = ~is_saturated
        is_varying[is_saturated] = windows[is_saturated].min(-1) < peaks[is_saturated]
        for channel in np.flatnonzero(is_varying.any(0)).tolist():
            indices = np.flatnonzero(is_varying[:, channel])
            highest = windows[indices[_select_highest(peaks[indices, channel])], channel]
            if channel in self.highest_windows:
                highest = np.concatenate([self.highest_windows[channel], highest])
                highest = highest[_select_highest(highest.max(-1))]
            self.highest_windows[channel] = highest

    def compute_limits(self) -> np.ndarray:
        """Return the upper limits, of shape (n_samples, n_channels, 1)."""
        peaks = np.concatenate(self.peaks)
        channel_limits = np.full(peaks.shape[1], np.inf)
        for channel, windows in self.highest_windows.items():
            channel_limits[channel] = _compute_channel_limit(windows)
        return np.where(np.concatenate(self.is_saturated), peaks, channel_limits)[..., None]


def _select_highest(peaks: np.ndarray) -> np.ndarray:
    return np.argsort(-peaks, stable=True)[:_MAX_POOLED_WINDOW_COUNT]


def _compute_channel_limit(windows: np.ndarray) -> float:
    """Return the upper limit of (n_windows, n_timepoints), which are sorted by descending peak."""
    peak, values = windows[0].max(), windows.ravel()
    if any(_detect_saturation(pool[None], peak[None])[0] for pool in (windows[0], values)):
        return peak
    if peak > 0 or values.size < _MIN_ZERO_BOUND_VALUE_COUNT:
        return np.inf
    mean, std = compute_mean_and_std(values)
    is_near_zero = -mean < _MAX_MEAN_TO_ZERO_STDS * std and -peak < _MAX_EXTREME_TO_ZERO_STDS * std
    return 0.0 if is_near_zero else np.inf


def _detect_saturation(signals: np.ndarray, extremes: np.ndarray) -> np.ndarray:
    """Return whether each signal, (..., n_timepoints), saturates at its maximum or minimum.

    `extremes`, of shape (...), holds that value for each signal.
    """
    extreme_counts = np.add.reduce(signals == extremes[..., None], -1, np.uint32)
    is_candidate = (extreme_counts >= _MIN_SATURATED_COUNT) & np.isfinite(extremes)
    is_saturated = np.zeros(extremes.shape, bool)
    if not is_candidate.any():
        return is_saturated
    distances = signals[is_candidate]
    distances -= extremes[is_candidate][:, None]
    np.abs(distances, out=distances).sort(-1)
    spacing = _MIN_LEVEL_SPACING * distances[:, -1:]
    counts = extreme_counts[is_candidate].astype(int)
    # The extreme and its neighbor levels must hold fewer than 2 * counts values together.
    distances = distances[:, : 2 * counts.max()]
    level = np.zeros_like(spacing)
    for _ in range(_NEIGHBOR_LEVEL_COUNT):
        indices = np.add.reduce(distances <= level + spacing, -1, np.uint32, keepdims=True)
        level = np.take_along_axis(distances, indices.clip(max=distances.shape[1] - 1), -1)
    is_saturated[is_candidate] = np.count_nonzero(distances <= level, axis=-1) < 2 * counts
    return is_saturated
