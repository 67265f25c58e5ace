"""The sampling rate, speeds and channels that a fitted model requires of a recording."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base import VersionedEstimator
from ._introspection import FittedStep

_FS_TOLERANCE = 1e-3  # relative; covers the clock error of a data logger
_UNSPECIFIED_FS = 1  # the default of the transformers that can work in cycles per sample


@dataclass(frozen=True)
class InputRequirements:
    """What the steps of a model have stored about their training windows.

    Attributes
    ----------
    speed_channel : int or None
        The index of the speed channel in the model's input.
    fitted_rpm : ndarray
        The minimum and maximum training speed of each step. Empty if no step has a speed channel.
    rpm_limits : (float, float)
        The range of mean window speeds that every step accepts.
    constant_channels : frozenset of int or None
        The channels that were constant in training, or None if no step has stored them.
    """

    speed_channel: int | None
    fitted_rpm: np.ndarray
    rpm_limits: tuple[float, float]
    constant_channels: frozenset[int] | None


def check_sampling_rate(steps: list[FittedStep], fs: float, length: int) -> None:
    """Raise a ValueError if a step that receives windows of the recording has another `fs`."""
    fitted_length = None
    for estimator, upstream in reversed(steps):  # a sampler has the window length of the next step
        if hasattr(estimator, "input_summary_"):
            fitted_length = estimator.input_summary_.sample_shape[-1]
        fitted_fs = getattr(estimator, "fs", None) or _UNSPECIFIED_FS
        may_be_resampled = bool(upstream) and fitted_length != length
        if fitted_fs == _UNSPECIFIED_FS or may_be_resampled:
            continue
        if not math.isclose(fs, fitted_fs, rel_tol=_FS_TOLERANCE):
            raise ValueError(
                f"fs must equal the sampling rate of the model, whose {type(estimator).__name__} "
                f"was fitted with fs={fitted_fs:g}; got fs={fs:g}. Resample the recording to "
                f"{fitted_fs:g} Hz, for example with scipy.signal.resample_poly, or fit a model at "
                f"{fs:g} Hz."
            )


def resolve_requirements(
    steps: list[FittedStep], sensor_shape: tuple[int, ...], has_rpm: bool
) -> InputRequirements:
    """Combine the requirements of `steps`, and raise a ValueError if `has_rpm` contradicts them.

    `sensor_shape` is the shape of one window of the recording, before any `rpm` is inserted.
    """
    n_channels = math.prod(sensor_shape[:-1]) + has_rpm
    window_shape = (n_channels, sensor_shape[-1]) if has_rpm else sensor_shape
    # Later steps receive features, or a speed channel that a SpeedEstimator has appended.
    first_steps = [
        step
        for step in steps
        if not any(isinstance(transformer, VersionedEstimator) for transformer in step.upstream)
    ]
    speed_channel = _find_speed_channel(first_steps, n_channels, has_rpm)
    if has_rpm and speed_channel is None:
        _check_accepts_rpm(steps)
        speed_channel = -1
    summaries = _list_attributes(steps, "input_summary_")
    constant_channel_sets = [
        summary.constant_channels
        for summary in _list_attributes(first_steps, "input_summary_")
        if summary.sample_shape == window_shape
    ]
    min_rpms, max_rpms = zip((0, np.inf), *_list_attributes(steps, "rpm_limits_"), strict=True)
    return InputRequirements(
        speed_channel,
        np.ravel([summary.rpm_range for summary in summaries if summary.rpm_range]),
        (max(min_rpms), min(max_rpms)),
        frozenset().union(*constant_channel_sets) if constant_channel_sets else None,
    )


def _find_speed_channel(steps: list[FittedStep], n_channels: int, has_rpm: bool) -> int | None:
    """Return the index of the speed channel in the model's input, if a step declares one."""
    for estimator, upstream in sorted(steps, key=lambda step: len(step.upstream)):
        channel = getattr(estimator, "speed_channel", None)
        if channel is None or channel is False:
            continue
        fitted_channel_count = estimator.n_features_in_
        if fitted_channel_count == n_channels:
            return channel
        if not upstream:
            hint = (
                "Pass the training windows' sensors, and the speed once: as rpm or as a channel."
                if has_rpm or fitted_channel_count != n_channels + 1
                else "Pass the shaft speed as rpm."
            )
            raise ValueError(
                f"recording and rpm must give {fitted_channel_count} channels, because the model's "
                f"{type(estimator).__name__} was fitted on that many with speed_channel={channel}; "
                f"got {n_channels}. {hint}"
            )
        if fitted_channel_count < n_channels:  # an upstream transformer selects channels
            return -1 if channel % fitted_channel_count else 0
    return None


def _check_accepts_rpm(steps: list[FittedStep]) -> None:
    """Raise a ValueError if a step has a fixed speed, or reads every input channel as vibration."""
    for estimator, upstream in steps:
        if (fixed_rpm := getattr(estimator, "rpm", None)) is not None:
            reason = f"with the fixed speed rpm={fixed_rpm:g}"
        elif not upstream and getattr(estimator, "speed_channel", False) is None:
            reason = "without a speed channel"
        else:
            continue
        raise ValueError(
            f"rpm must be None, because the model's {type(estimator).__name__} was fitted "
            f"{reason}. Omit rpm, or fit a model with speed_channel."
        )


def _list_attributes(steps: list[FittedStep], name: str) -> list[Any]:
    values = (getattr(step.estimator, name, None) for step in steps)
    return [value for value in values if value is not None]
