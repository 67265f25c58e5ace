"""Detection of the windows of a recording that cannot be classified reliably."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from ..physics.shaft_speed import detect_pulse_trains, detect_speed_unit_mismatch
from ..preprocessing.clipping import detect_clipping
from ..preprocessing.input_summary import compute_quarter_extrema
from ..utils.arrays import ensure_channel_axis
from ._requirements import InputRequirements


class Problem(IntEnum):
    """A window reports its problem with the highest value. Up to CLIPPED it keeps its label."""

    NONE = -1
    CLIPPED = 0
    STOPPED = 1
    REJECTED = 2
    SPEED_OUT_OF_RANGE = 3
    DEAD = 4
    NO_SPEED = 5
    MISSING = 6


PROBLEM_NAMES = tuple(problem.name.lower().replace("_", " ") for problem in Problem if problem >= 0)


def detect_problems(
    windows: np.ndarray,
    requirements: InputRequirements,
    is_channel_ignored: Callable[[np.ndarray, int], bool],
) -> np.ndarray:
    """Return the `Problem` of each window, (n_samples, [n_channels,] n_timepoints), as integers.

    `is_channel_ignored(windows, channel)` decides on a constant channel if `requirements` cannot.
    """
    signals = ensure_channel_axis(windows)
    minima, maxima = compute_quarter_extrema(signals)
    is_finite = np.isfinite(minima).all(-1) & np.isfinite(maxima).all(-1)
    is_constant = (minima == maxima).any(-1)
    is_sensor = np.ones(signals.shape[1], bool)
    problems = np.full(is_finite.shape, Problem.NONE)  # (n_samples, n_channels)
    if (speed_channel := requirements.speed_channel) is not None:
        is_sensor[speed_channel] = False
        has_speed = is_finite[:, speed_channel] & (minima[:, speed_channel].min(-1) > 0)
        problems[:, speed_channel] = Problem.NO_SPEED
        problems[has_speed, speed_channel] = _detect_speed_problems(
            signals[has_speed, speed_channel], requirements
        )
    problems[~is_finite & is_sensor] = Problem.MISSING
    is_probe_window = (problems == Problem.NONE).all(1) & (is_sensor & ~is_constant).any(1)
    for channel in np.flatnonzero(is_sensor).tolist():
        if requirements.constant_channels is not None:
            may_be_constant = channel in requirements.constant_channels
        else:
            probe_mask = is_probe_window & is_constant[:, channel]
            may_be_constant = probe_mask.any() and is_channel_ignored(windows[probe_mask], channel)
        if may_be_constant:
            continue
        is_clipped = _screen_for_clipping(
            signals[:, channel], minima[:, channel].min(-1), maxima[:, channel].max(-1)
        )
        problems[:, channel] = np.select(
            [~is_finite[:, channel], is_constant[:, channel], is_clipped],
            [Problem.MISSING, Problem.DEAD, Problem.CLIPPED],
            Problem.NONE,
        )
    return problems.max(1)


def _screen_for_clipping(signals: np.ndarray, minima: np.ndarray, maxima: np.ndarray) -> np.ndarray:
    """Apply `detect_clipping`, which is slow, only to the signals in which an extreme recurs."""
    is_extreme = (signals == minima[:, None]) | (signals == maxima[:, None])
    is_clipped = np.add.reduce(is_extreme, -1, np.uint32) > 2
    is_clipped[is_clipped.copy()] = detect_clipping(signals[is_clipped])
    return is_clipped


def _detect_speed_problems(rpm: np.ndarray, requirements: InputRequirements) -> np.ndarray:
    """Return the `Problem` of each positive, finite speed trace, (n_samples, n_timepoints)."""
    mean_rpm, (min_rpm, max_rpm) = rpm.mean(1, dtype=float), requirements.rpm_limits
    is_out_of_range = (mean_rpm < min_rpm) | (mean_rpm > max_rpm)
    if requirements.fitted_rpm.size:
        is_out_of_range |= detect_speed_unit_mismatch(mean_rpm, requirements.fitted_rpm)
    return np.select(
        [detect_pulse_trains(rpm), is_out_of_range],
        [Problem.NO_SPEED, Problem.SPEED_OUT_OF_RANGE],
        Problem.NONE,
    )
