"""Input handling that the estimators of this package share."""

from typing import Any

import numpy as np

from ..physics.shaft_speed import check_speed_unit
from ..preprocessing.speed_channel import SPEED_TOLERANCE, split_speed_channel
from ..utils.arrays import ensure_channel_axis
from ..utils.validation import check_samples

_MAX_SPEED_READINGS = 64  # per window, to estimate its mean speed


def split_windows(X: np.ndarray, speed_channel: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Split validated samples into 3-D vibration and (n_samples, n_timepoints) rpm or None."""
    vibration, rpm = split_speed_channel(X, speed_channel)
    return ensure_channel_axis(vibration), rpm


def split_fitted_windows(
    estimator: Any, X: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Validate X against a fitted estimator's `input_summary_`, and return it with its parts."""
    X, summary = check_samples(X, estimator=estimator, reset=False), estimator.input_summary_
    if X.shape[1:] != summary.sample_shape:
        raise ValueError(
            f"X must have windows of shape {summary.sample_shape}, on which "
            f"{type(estimator).__name__} was fitted; got {X.shape[1:]}. Pass windows of that "
            "shape, or fit again."
        )
    windows, rpm = split_windows(X, estimator.speed_channel)
    if rpm is not None:
        check_speed_unit(compute_mean_rpm(rpm), np.array(summary.rpm_range), "The speed in X")
    return X, windows, rpm


def compute_mean_rpm(rpm: np.ndarray) -> np.ndarray:
    """Return the mean of each row of a speed channel, from evenly spaced readings."""
    step = max(1, rpm.shape[1] // _MAX_SPEED_READINGS)
    return rpm[:, step // 2 :: step].mean(1, dtype=float)


def group_speeds(log_rpm: np.ndarray, max_width: float = SPEED_TOLERANCE) -> np.ndarray:
    """Return a group index for each log speed. The groups ascend, and span under `max_width`."""
    ordered, starts = np.sort(log_rpm), [log_rpm.min()]
    while (index := ordered.searchsorted(starts[-1] + max_width)) < len(ordered):
        starts.append(ordered[index])
    return np.searchsorted(starts, log_rpm, "right") - 1


def find_nearest_speeds(fitted_log_rpm: np.ndarray, log_rpm: np.ndarray) -> np.ndarray:
    """Return the index of the nearest of the ascending `fitted_log_rpm` for each log speed."""
    return np.searchsorted((fitted_log_rpm[1:] + fitted_log_rpm[:-1]) / 2, log_rpm)
