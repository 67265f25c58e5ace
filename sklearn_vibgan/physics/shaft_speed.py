"""Validation of shaft speeds: sign, finiteness and the usual mistakes of unit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..utils.arrays import iterate_chunks

# A shaft has inertia, so its speed does not alternate by this factor within one window. A missed
# tachometer pulse halves the measured speed, which stays below the limit.
_MIN_PULSE_RATIO = 2.5
_MIN_PULSE_EDGE_COUNT = 4  # half as many suffice if an edge is a step between two time points

_MAX_AMBIGUOUS_RPM = 200  # a lower number is plausible as a speed in Hz too
_MIN_REVOLUTION_COUNT = 0.5  # per window, at such a speed
_MAX_FITTED_SPEED_RATIO = 8  # 1 Hz is 60 rpm, and 1 rad/s is 9.55 rpm

_PULSE_HINT = (
    "Convert a tachometer's pulse train to rpm first: 60 / (pulses per revolution * seconds "
    "between pulses), interpolated to every time point."
)


def check_speeds(
    speeds: np.ndarray,
    name: str,
    *,
    unit: str = "rpm",
    describe_index: Callable[..., str] | None = None,
) -> None:
    """Raise a ValueError unless every speed is positive and finite.

    `speeds` has any shape; if it is (n_samples, n_timepoints), no sample may be a tachometer's
    pulse train. `describe_index` converts the index of an invalid speed to text for the message.
    """
    speeds = np.atleast_1d(speeds)
    for chunk in iterate_chunks(len(speeds), speeds[0].size):
        values = speeds[chunk]
        minimum, maximum = values.min(), values.max()
        if 0 < minimum <= maximum < np.inf and maximum / _MIN_PULSE_RATIO <= minimum:
            continue
        is_valid = np.isfinite(values) & (values > 0)
        if not is_valid.all():
            first, *others = np.argwhere(~is_valid)[0].tolist()
            index = (chunk.start + first, *others)
            default_location = f" in sample {index[0]}" if others else ""
            raise ValueError(
                f"{name} must be positive and finite (known and above zero); got a speed of "
                f"{speeds[index]:g} {unit}"
                f"{describe_index(*index) if describe_index else default_location}. Remove the "
                "data of a machine at rest, and pass the magnitude for reverse rotation."
                + (f" {_PULSE_HINT}" if values.size > len(values) or describe_index else "")
            )
        if values.ndim == 2 and (is_pulse_train := detect_pulse_trains(values)).any():
            first = int(is_pulse_train.argmax())
            raise ValueError(
                f"{name} must be a shaft speed in {unit}, but it alternates between "
                f"{values[first].min():g} and {values[first].max():g} within sample "
                f"{chunk.start + first}, as a tachometer's pulse train does. {_PULSE_HINT}"
            )


def check_speed_list(speeds: Any, name: str, *, unit: str = "rpm") -> np.ndarray:
    """Return a parameter that is one or more positive, finite speeds as a 1-D float array."""
    array = np.array(speeds, dtype=float, ndmin=1)
    if array.ndim > 1 or not array.size:
        raise ValueError(
            f"{name} must be positive speeds in {unit}, as one number or a 1-D sequence; "
            f"got {name}={speeds!r}."
        )
    check_speeds(array, name, unit=unit)
    return array


def detect_pulse_trains(speeds: np.ndarray) -> np.ndarray:
    """Return whether each positive speed trace, (n_samples, n_timepoints), is a pulse train."""
    is_pulse_train = speeds.max(1) / _MIN_PULSE_RATIO > speeds.min(1)
    for index in np.flatnonzero(is_pulse_train):
        trace = speeds[index].astype(float)
        trace = (trace - trace.min()) / np.ptp(trace)
        # Hysteresis between a quarter and three quarters of the range ignores noise on a ramp.
        edge_count = np.count_nonzero(np.diff(trace[np.abs(trace - 0.5) > 0.25] > 0.5))
        has_step = np.abs(np.diff(trace)).max() > 0.5
        is_pulse_train[index] = edge_count * (2 if has_step else 1) >= _MIN_PULSE_EDGE_COUNT
    return is_pulse_train


def check_revolution_count(rpm: np.ndarray, window_length: int, fs: float, name: str) -> None:
    """Raise a ValueError if the mean speeds `rpm`, (n_samples,), are most likely in Hz.

    That is so if they are low numbers and no window then covers half a revolution. A slow machine
    with windows that are long enough for order analysis passes.
    """
    max_rpm = float(rpm.max())
    revolution_count = max_rpm / 60 * window_length / fs
    if max_rpm <= _MAX_AMBIGUOUS_RPM and revolution_count < _MIN_REVOLUTION_COUNT:
        raise ValueError(
            f"{name} must be in rpm, and a window must cover at least {_MIN_REVOLUTION_COUNT} "
            f"revolutions; got {max_rpm:g} rpm, at which {window_length} time points at fs={fs:g} "
            f"cover {revolution_count:.2g}. If the speed is in Hz, multiply it by 60. Otherwise "
            "use longer windows."
        )


def detect_speed_unit_mismatch(rpm: np.ndarray, fitted_rpm: np.ndarray) -> np.ndarray:
    """Return whether each speed is so far outside the range of `fitted_rpm` that units differ."""
    return (rpm < fitted_rpm.min() / _MAX_FITTED_SPEED_RATIO) | (
        rpm / _MAX_FITTED_SPEED_RATIO > fitted_rpm.max()
    )


def check_speed_unit(rpm: np.ndarray, fitted_rpm: np.ndarray, name: str) -> None:
    """Raise a ValueError if `detect_speed_unit_mismatch` holds for any of the speeds `rpm`."""
    is_mismatched = detect_speed_unit_mismatch(rpm, fitted_rpm)
    if is_mismatched.any():
        raise ValueError(
            f"{name} must be in rpm and within a factor of {_MAX_FITTED_SPEED_RATIO} of the speeds "
            f"seen in fit, {fitted_rpm.min():g} to {fitted_rpm.max():g} rpm; got "
            f"{rpm[is_mismatched][0]:g}. Multiply a speed in Hz by 60, and one in rad/s by 9.55."
        )
