"""Segmentation of recordings into windows that can be split without leakage."""

import math
from collections import Counter
from numbers import Integral
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from sklearn.utils import Bunch, check_scalar

from ..dsp.resampling import downsample_recording
from ..physics.shaft_speed import check_revolution_count, check_speeds
from ..utils.arrays import iterate_chunks
from ..utils.memory import allocate_array
from ..utils.validation import check_labels, get_float_dtype
from ._recordings import check_recording_speeds, check_recordings, compute_decimation_factors

_DEFAULT_GROUP_COUNT = 5


def make_windows(
    recordings: Any,
    labels: ArrayLike | None = None,
    *,
    length: int = 1024,
    hop: int | None = None,
    groups: ArrayLike | None = None,
    n_groups: int | None = None,
    rpm: Any = None,
    fs: ArrayLike | None = None,
    target_fs: float | None = None,
) -> Bunch:
    """Cut recordings into windows, in groups that share no time point.

    By default each recording is divided into consecutive segments, and a group is the same segment
    of every recording. A window that would cross a segment boundary is omitted. So a group
    splitter never tests on time points that it trained on, even with one recording per class.

    Parameters
    ----------
    recordings : sequence of array-like
        Each of shape (n_timepoints,) or (n_channels, n_timepoints), in one unit, without gaps.
        They may differ in length. A column vector, as from :func:`scipy.io.loadmat`, counts as
        1-D. With a single label or none, a bare array is one recording.
    labels : array-like of shape (n_recordings,), optional
        The class of each recording.
    length : int, default=1024
        Time points per window.
    hop : int, optional
        Time points between the starts of consecutive windows. By default `length`: no overlap.
    groups : array-like of shape (n_recordings,), optional
        The group of each recording, such as its bearing, or ``range(len(recordings))``.
        Recordings are then not divided. This is the stricter test, if every class has several
        groups.
    n_groups : int, optional
        Segments per recording if `groups` is not given; fewer if a recording is too short. By
        default 5, or fewer where the boundaries would remove half of the overlapping windows.
    rpm : float or sequence, optional
        The shaft speed: one number, or for each recording a number or an array with one value per
        time point. It becomes the windows' last channel, for ``speed_channel=-1``.
    fs : float or array-like of shape (n_recordings,), optional
        The sampling rate of each recording in Hz. All are low-pass filtered and resampled to
        `target_fs`, at which `length`, `hop` and ``start`` count. Without `fs`, all recordings
        must have the same rate.
    target_fs : float, optional
        The sampling rate of the windows in Hz. By default, and at most, the lowest of `fs`.

    Returns
    -------
    Bunch
        ``data``, float windows of shape (n_samples, length) or (n_samples, n_channels, length);
        for each window its ``target``, its ``groups``, the index of its ``recording``, its
        ``start`` in time points and its mean ``rpm``; and the windows' ``fs``. ``target``, ``rpm``
        and ``fs`` are None unless given.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vibgan.datasets import make_windows
    >>> windows = make_windows([np.zeros(5000), np.ones(3000)], ["normal", "inner"], length=500)
    >>> windows.data.shape
    (16, 500)
    >>> windows.groups
    array([0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 0, 0, 1, 2, 3, 4])
    """
    check_scalar(length, "length", Integral, min_val=1)
    hop = length if hop is None else check_scalar(hop, "hop", Integral, min_val=1)
    if n_groups is not None:
        check_scalar(n_groups, "n_groups", Integral, min_val=1)
    signals = check_recordings(recordings, labels, length)
    if labels is not None:
        labels = check_labels(labels, len(signals), "labels", "recordings")
    if groups is not None:
        groups = check_labels(groups, len(signals), "groups", "recordings")
        n_groups = 1

    dtype = np.result_type(*{get_float_dtype(signal) for signal in signals})
    channel_shape = signals[0].shape[:-1]
    if rpm is not None:
        rpm = check_recording_speeds(rpm, [signal.shape[-1] for signal in signals])
        dtype, channel_shape = np.promote_types(dtype, np.float32), (math.prod(channel_shape) + 1,)
    decimation_factors, target_fs = compute_decimation_factors(fs, target_fs, len(signals))
    for index, factor in enumerate(decimation_factors):
        if signals[index].shape[-1] < length * factor:
            rate = f" at {target_fs:g} Hz" if factor > 1 else ""
            raise ValueError(
                f"Recording {index} has shape {signals[index].shape}: it is shorter than one "
                f"window of length={length}{rate}. Lower length, or omit the recording."
            )
        signals[index] = downsample_recording(signals[index], factor, 1)

    starts, segment_indices = zip(
        *(_plan_windows(signal.shape[-1], length, hop, n_groups) for signal in signals), strict=True
    )
    window_counts = [len(recording_starts) for recording_starts in starts]
    data = allocate_array(
        (sum(window_counts), *channel_shape, length), dtype, "Raise hop, or pass fewer recordings."
    )
    for index, output in enumerate(np.split(data, np.cumsum(window_counts)[:-1])):
        if rpm is None:
            _copy_windows(signals[index], starts[index], output)
        else:
            _copy_windows(np.atleast_2d(signals[index]), starts[index], output[:, :-1])
            _copy_speeds(rpm[index], decimation_factors[index], starts[index], output[:, -1])
    recording_indices = np.repeat(np.arange(len(signals)), window_counts)
    return Bunch(
        data=data,
        target=None if labels is None else labels[recording_indices],
        groups=(
            _assign_groups(segment_indices, labels, n_groups or _DEFAULT_GROUP_COUNT)
            if groups is None
            else groups[recording_indices]
        ),
        recording=recording_indices,
        start=np.concatenate(starts),
        rpm=None if rpm is None else _compute_mean_rpm(data[:, -1], target_fs),
        fs=target_fs,
    )


def _plan_windows(
    n_timepoints: int, length: int, hop: int, n_groups: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and the segment index of each window of one recording."""
    position_count = (n_timepoints - length) // hop + 1
    omitted_per_boundary = (length - 1) // hop
    if n_groups is None:
        max_omitted_count = (position_count - 1) // 2
        max_boundary_count = (
            max_omitted_count // omitted_per_boundary if omitted_per_boundary else position_count
        )
        n_groups = min(_DEFAULT_GROUP_COUNT, 1 + max_boundary_count)
    segment_count = min(n_groups, math.ceil(position_count / (1 + omitted_per_boundary)))
    indices = np.arange(position_count - (segment_count - 1) * omitted_per_boundary)
    segment_indices = indices * segment_count // len(indices)
    return (indices + segment_indices * omitted_per_boundary) * hop, segment_indices


def _assign_groups(
    segment_indices: tuple[np.ndarray, ...], labels: np.ndarray | None, n_groups: int
) -> np.ndarray:
    """Return each window's group. Short recordings of a class rotate through all the groups."""
    groups = []
    next_group: Counter = Counter()
    for index, segments in enumerate(segment_indices):
        label = None if labels is None else labels[index]
        groups.append((segments + next_group[label]) % n_groups)
        next_group[label] += segments[-1] + 1
    return np.concatenate(groups)


def _copy_windows(signal: np.ndarray, starts: np.ndarray, output: np.ndarray) -> None:
    windows = np.moveaxis(sliding_window_view(signal, output.shape[-1], axis=-1), -2, 0)
    for chunk in iterate_chunks(len(output), output[0].size):
        output[chunk] = windows[starts[chunk]]


def _copy_speeds(
    rpm: np.ndarray, decimation_factor: float, starts: np.ndarray, output: np.ndarray
) -> None:
    """Fill (n_windows, length) with a 0-D `rpm`, or with the nearest values of a 1-D one."""
    if rpm.ndim == 0:
        output[:] = rpm
        return
    for chunk in iterate_chunks(*output.shape):
        sample_times = (starts[chunk, None] + np.arange(output.shape[1])) * decimation_factor
        output[chunk] = rpm.take(np.rint(sample_times).astype(int), mode="clip")


def _compute_mean_rpm(speeds: np.ndarray, fs: float | None) -> np.ndarray:
    """Return the mean of each speed trace, (n_samples, length), after checking the unit."""
    check_speeds(speeds, "rpm")
    mean_rpm = speeds.mean(-1, dtype=float)
    if fs is not None:
        check_revolution_count(mean_rpm, speeds.shape[1], fs, "rpm")
    return mean_rpm
