"""Properties of the training windows, against which a recording is checked at prediction."""

from dataclasses import dataclass

import numpy as np

from ..utils.arrays import select_spaced_indices

_MAX_INSPECTED_SAMPLES = 64
_MAX_INSPECTED_ELEMENTS = 2**20
_MIN_INSPECTED_SAMPLES = 16
_MIN_LENGTH_FOR_QUARTERS = 64  # time points; a shorter quarter can be constant by chance
# Below 0.5, because the synthetic windows of a sampler can outnumber the real ones.
_MIN_CONSTANT_FRACTION = 0.125


@dataclass(frozen=True)
class InputSummary:
    """The summary that an estimator stores as `input_summary_` when it is fitted.

    Attributes
    ----------
    sample_shape : tuple of int
        The shape of one training sample, including any speed channel.
    constant_channels : frozenset of int
        The channels for which a constant signal is a regular input, and not a sensor failure.
    rpm_range : (float, float) or None
        The minimum and the maximum training speed in rpm. None without a speed channel.
    """

    sample_shape: tuple[int, ...]
    constant_channels: frozenset[int]
    rpm_range: tuple[float, float] | None


def summarize_input(X: np.ndarray, rpm: np.ndarray | None) -> InputSummary:
    """Summarize validated samples, which include any speed channel.

    `rpm` is that channel, of shape (n_samples, n_timepoints), or None.
    """
    max_count = np.clip(
        _MAX_INSPECTED_ELEMENTS // X[0].size, _MIN_INSPECTED_SAMPLES, _MAX_INSPECTED_SAMPLES
    )
    samples = X[select_spaced_indices(len(X), max_count)]
    minima, maxima = compute_quarter_extrema(
        samples.reshape(len(samples), X.shape[1] if X.ndim > 2 else 1, -1)
    )
    is_constant = (minima == maxima).any(-1).mean(0) >= _MIN_CONSTANT_FRACTION
    center_rpm = None if rpm is None else rpm[:, rpm.shape[1] // 2]
    return InputSummary(
        X.shape[1:],
        frozenset(np.flatnonzero(is_constant).tolist()),
        None if center_rpm is None else (float(center_rpm.min()), float(center_rpm.max())),
    )


def compute_quarter_extrema(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the minimum and the maximum of each quarter of the last axis, of shape (..., 4).

    Windows shorter than `_MIN_LENGTH_FOR_QUARTERS` are not divided, and give shape (..., 1).
    """
    length = windows.shape[-1]
    starts = np.arange(4 if length >= _MIN_LENGTH_FOR_QUARTERS else 1) * length // 4
    return np.minimum.reduceat(windows, starts, -1), np.maximum.reduceat(windows, starts, -1)
