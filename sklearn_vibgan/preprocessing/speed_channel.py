"""The shaft speed as a channel of X, which survives every split, search and resampling."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from ..physics.shaft_speed import check_speeds
from ..utils.arrays import select_spaced_indices
from ..utils.memory import allocate_array
from ..utils.validation import check_samples, get_float_dtype

SPEED_TOLERANCE = 0.03  # samples whose speeds differ by less than this fraction are interchangeable

# Detection of an undeclared speed channel. The residual is what a line fitted per window leaves.
_MAX_INSPECTED_SAMPLE_COUNT = 64
_MIN_POSSIBLE_RPM = 10
_MIN_CERTAIN_RPM = 100  # a lower constant could as well be a temperature or a load
_MAX_RESIDUAL_TO_RANGE = 0.1
_MAX_RESIDUAL_TO_PEAK = 0.03
_MAX_ROUNDING_TO_PEAK = 1e-6
_MIN_BROADBAND_DIFFERENCE_RATIO = 0.02  # RMS of the residual's first difference over its own RMS
_MAX_SENSOR_RMS_RATIO = 10  # between the axes of one accelerometer
_MAX_SENSOR_OFFSET_RATIO = 1.5  # between the windows of one axis


def with_speed(X: ArrayLike, rpm: ArrayLike) -> np.ndarray:
    """Append the shaft speed to each window as a last channel.

    Then pass ``speed_channel=-1`` to every step that takes the windows.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_timepoints) or (n_samples, n_channels, n_timepoints)
        Vibration windows.
    rpm : float, or array-like of shape (n_samples,) or (n_samples, n_timepoints)
        Shaft speed in revolutions per minute: one number, one per window, or one per time point.

    Returns
    -------
    ndarray of shape (n_samples, n_channels + 1, n_timepoints)
        In the float dtype of X, and at least float32.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vibgan import with_speed
    >>> with_speed(np.zeros((2, 1024)), [900, 1200])[:, -1, 0]
    array([ 900., 1200.])
    """
    windows = check_samples(X)
    windows = windows.reshape(len(windows), -1, windows.shape[-1])
    n_samples, n_channels, n_timepoints = windows.shape
    trace_shape = (n_samples, n_timepoints)
    speeds = np.ma.filled(np.ma.asarray(rpm, dtype=float), np.nan)
    if speeds.shape not in {(), (n_samples,), (n_samples, 1), trace_shape, (n_timepoints,)}:
        raise ValueError(
            f"rpm has shape {speeds.shape}, but X has {n_samples} windows of {n_timepoints} "
            f"points. Pass one number, one per window, {(n_samples,)}, or one per time point, "
            f"{trace_shape}."
        )
    speeds = np.broadcast_to(
        speeds[:, None] if speeds.shape == (n_samples,) else speeds, trace_shape
    )
    check_speeds(speeds, "rpm")
    dtype = np.promote_types(get_float_dtype(windows), np.float32)
    output = allocate_array(
        (n_samples, n_channels + 1, n_timepoints), dtype, "Pass fewer windows at a time."
    )
    output[:, :-1], output[:, -1] = windows, speeds
    return output


def split_speed_channel(X: np.ndarray, speed_channel: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Split validated samples into vibration and speeds in rpm, (n_samples, n_timepoints) or None.

    Both are views if the speed is the first or the last channel. With `speed_channel=None` no
    channel may look like a speed; False declares that none is.
    """
    if speed_channel is None and X.ndim == 3 and X.shape[1] > 1 and X.shape[2] > 2:
        _check_no_undeclared_speed(X)
    if speed_channel is None or speed_channel is False:
        return X, None
    if speed_channel is True:
        raise ValueError(
            "speed_channel must be a channel index; got True. For the last channel, pass -1."
        )
    if X.ndim != 3 or X.shape[1] < 2:
        raise ValueError(
            f"speed_channel={speed_channel!r}, but X of shape {X.shape} has no channel beside "
            "its vibration. Add the speed with with_speed(X, rpm), or leave speed_channel out."
        )
    n_channels = X.shape[1]
    if type(speed_channel) is not int or not -n_channels <= speed_channel < n_channels:
        check_scalar(
            speed_channel, "speed_channel", Integral, min_val=-n_channels, max_val=n_channels - 1
        )
    channel = speed_channel % n_channels
    check_speeds(X[:, channel], f"The speed in X (speed_channel={speed_channel})")
    if channel in (0, n_channels - 1):
        return X[:, :-1] if channel else X[:, 1:], X[:, channel]
    return np.delete(X, channel, 1), X[:, channel]


def _check_no_undeclared_speed(X: np.ndarray) -> None:
    """Raise a ValueError if a channel is certainly a shaft speed, and warn if it may be one."""
    if not (X[0].min(-1) > 0).any():
        return
    windows = X[select_spaced_indices(len(X), _MAX_INSPECTED_SAMPLE_COUNT)].astype(float)
    is_certain = {
        channel: certainty
        for channel in np.flatnonzero(windows.min((0, 2)) > 0).tolist()
        if (certainty := _classify_positive_channel(windows, channel)) is not None
    }
    if not 0 < len(is_certain) < X.shape[1]:
        return
    channel = max(is_certain, key=lambda index: (is_certain[index], index))
    message = (
        f"Channel {channel} of X looks like a shaft speed, not like vibration. Pass "
        f"speed_channel={channel} to every step that takes these windows, or speed_channel=False "
        "if no channel is a speed."
    )
    if is_certain[channel]:
        raise ValueError(message)
    warnings.warn(message, stacklevel=4)


def _classify_positive_channel(windows: np.ndarray, channel: int) -> bool | None:
    """Return True if the channel is certainly a speed, False if it may be, and None if it is not.

    Within a window a speed is nearly linear in time. So is an accelerometer axis that measures
    gravity, but its residual is broadband and has about the RMS of the other axes.
    """
    peak = windows[:, channel].max()
    if peak < _MIN_POSSIBLE_RPM:
        return None
    signals = windows[:, channel] / peak
    time, means = np.linspace(-1, 1, windows.shape[-1]), signals.mean(1, keepdims=True)
    trends = means + np.outer(signals @ time / (time @ time), time)
    residuals = signals - trends
    residual_rms = residuals.std()
    is_linear = residual_rms <= _MAX_RESIDUAL_TO_RANGE * np.ptp(trends) + _MAX_ROUNDING_TO_PEAK
    if not (is_linear or (residual_rms < _MAX_RESIDUAL_TO_PEAK and peak >= _MIN_CERTAIN_RPM)):
        return None
    is_broadband = (
        residual_rms > _MAX_ROUNDING_TO_PEAK
        and np.diff(residuals).std() > _MIN_BROADBAND_DIFFERENCE_RATIO * residual_rms
    )
    has_stable_offset = means.max() <= _MAX_SENSOR_OFFSET_RATIO * means.min()
    if is_broadband:
        rms_ratios = (np.delete(windows, channel, 1) / peak).std(-1).mean(0) / residual_rms
        if ((rms_ratios > 1 / _MAX_SENSOR_RMS_RATIO) & (rms_ratios < _MAX_SENSOR_RMS_RATIO)).any():
            return None if has_stable_offset else False
        if has_stable_offset:
            return False
    return bool(is_linear and peak >= _MIN_CERTAIN_RPM and np.ptp(signals) > 0)
