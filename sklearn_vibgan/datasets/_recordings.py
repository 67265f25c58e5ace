"""Validation of a list of recordings, their shaft speeds and their sampling rates."""

from collections.abc import Iterator, Mapping, ValuesView
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..physics.shaft_speed import check_speeds
from ..preprocessing.recording import check_time_index, convert_recording
from ..utils.arrays import iterate_chunks
from ..utils.parameters import check_real
from ..utils.validation import convert_tensors

_MAX_DECIMATION_FACTOR = 1000
_MAX_PCM_BYTES = 4  # wider integers come from lists and text files, and imply no full scale
_MAX_MIXED_DTYPE_RANGE_RATIO = 32  # the full scale of 8-bit audio is 128 times that of float audio


def check_recordings(recordings: Any, labels: Any, length: int) -> list[np.ndarray]:
    """Return finite arrays of shape (n_timepoints,) or (n_channels, n_timepoints).

    All have the same channels. `labels` and the window `length` resolve what a bare array is.
    """
    if isinstance(recordings, Mapping):
        raise TypeError(
            f"recordings must be a sequence of arrays; got a dict of {list(recordings)}. Pass a "
            "list of the arrays that hold vibration."
        )
    if isinstance(recordings, Iterator | ValuesView):
        recordings = list(recordings)
    recordings = convert_tensors(recordings)
    _check_no_timepoint_labels(recordings, labels, length)
    if _is_one_recording(recordings, labels):
        recordings = [recordings]
    elif hasattr(recordings, "shape"):
        if np.ndim(recordings) == 2:
            check_time_index(recordings, "recordings", axis=1)
        recordings = np.asanyarray(recordings)  # iterating over a frame gives its column names
        if recordings.ndim == 2 and len(recordings) != np.size(labels) == recordings.shape[1]:
            raise ValueError(
                f"recordings has shape {recordings.shape}, with one label per column. "
                "Time must come last: pass its transpose, recordings.T."
            )
    signals = [_check_recording(recording, index) for index, recording in enumerate(recordings)]
    if not signals:
        raise ValueError("recordings is empty. Pass at least one recording.")
    if any(signal.ndim == 1 for signal in signals):  # a row vector beside them is one channel too
        signals = [signal[0] if signal.shape[:-1] == (1,) else signal for signal in signals]
    for index, signal in enumerate(signals):
        if signal.shape[:-1] != signals[0].shape[:-1]:
            raise ValueError(
                f"Recording {index} has shape {signal.shape} and recording 0 has "
                f"{signals[0].shape}. All recordings must have the same channels."
            )
    _check_same_full_scale(signals)
    return signals


def check_recording_speeds(rpm: Any, lengths: list[int]) -> list[np.ndarray]:
    """Return the rpm of each recording, as a 0-D array or with one value per time point."""
    if not isinstance(rpm, list | tuple | Mapping) and np.ndim(rpm) == 0:
        rpm = [rpm] * len(lengths)
    elif len(lengths) == 1 and len(rpm) == lengths[0]:
        rpm = [rpm]
    elif isinstance(rpm, Mapping) or len(rpm) != len(lengths):
        raise ValueError(
            f"rpm has {len(rpm)} entries, but there are {len(lengths)} recordings. Pass one "
            "number, or a list with a number or an array of speeds for each recording."
        )
    return [
        _check_recording_speed(speed, length, index)
        for index, (speed, length) in enumerate(zip(rpm, lengths, strict=True))
    ]


def compute_decimation_factors(
    fs: ArrayLike | None, target_fs: float | None, recording_count: int
) -> tuple[np.ndarray, float | None]:
    """Return each recording's sampling rate divided by the windows', and the latter in Hz."""
    if fs is None:
        if target_fs is not None:
            raise ValueError(
                f"target_fs={target_fs!r} needs the recordings' sampling rates. Pass them as fs."
            )
        return np.ones(recording_count), None
    rates = np.hstack([np.ravel(rate) for rate in (fs if isinstance(fs, list) and fs else [fs])])
    rates = rates.astype(float)
    if len(rates) not in (1, recording_count) or not 0 < rates.min() <= rates.max() < np.inf:
        raise ValueError(
            f"fs must be one positive number of Hz, or one for each of {recording_count} "
            f"recordings; got fs={fs!r}."
        )
    target_fs = float(rates.min()) if target_fs is None else check_real(target_fs, "target_fs")
    if target_fs > rates.min():
        raise ValueError(
            f"target_fs must be at most {rates.min():g} Hz, the rate of recording "
            f"{rates.argmin()}, whose empty upper band would otherwise leak its label; got "
            f"{target_fs:g}. Lower target_fs."
        )
    if rates.max() > _MAX_DECIMATION_FACTOR * target_fs:
        raise ValueError(
            f"fs / target_fs must be at most {_MAX_DECIMATION_FACTOR}; got {rates.max():g} / "
            f"{target_fs:g} for recording {rates.argmax()}. Pass every rate in Hz."
        )
    return np.broadcast_to(rates / target_fs, recording_count), target_fs


def _is_list_of_arrays(values: Any) -> bool:
    return isinstance(values, list | tuple) and (not values or np.ndim(values[0]) > 0)


def _is_one_recording(recordings: Any, labels: Any) -> bool:
    if _is_list_of_arrays(recordings):
        return False
    if labels is None:  # a stack of recordings has three axes, or holds arrays as objects
        array = np.asarray(recordings)
        return array.ndim < 3 and not (array.size and np.ndim(array.flat[0]))
    return np.ndim(labels) == 0 or (np.size(labels) == 1 and len(recordings) > 1)


def _check_no_timepoint_labels(recordings: Any, labels: Any, length: int) -> None:
    """Raise a ValueError if `labels` runs along the time axis of the first recording."""
    if _is_list_of_arrays(labels) and labels and np.size(labels[0]) > 1:
        labels = labels[0]
    if np.ndim(labels) == 0 or (label_count := max(np.shape(labels))) < max(length, 2):
        return
    if _is_list_of_arrays(recordings):
        shape = np.shape(recordings[0]) if 0 < len(recordings) != label_count else ()
    else:
        shape = np.shape(recordings)
        holds_arrays = len(shape) == 1 and shape[0] and np.ndim(next(iter(recordings))) > 0
        if holds_arrays or (len(shape) > 1 and shape[0] == label_count and shape[-1] >= length):
            return
    if label_count == max(shape, default=0):
        raise ValueError(
            f"labels must have one value per recording; got {label_count}, one per time point. "
            "Split the recording where the label changes, and pass one label per part: "
            "np.split(recording, np.flatnonzero(labels[1:] != labels[:-1]) + 1, axis=-1)."
        )


def _check_recording(recording: Any, index: int) -> np.ndarray:
    signal = convert_recording(recording, f"Recording {index}")
    if np.ma.is_masked(signal):
        signal = np.ma.filled(signal.astype(float), np.nan)
    signal = np.asarray(signal)
    for chunk in iterate_chunks(signal.shape[-1], signal[..., 0].size):
        is_finite = np.isfinite(np.atleast_2d(signal)[:, chunk]).all(axis=0)
        if not is_finite.all():
            raise ValueError(
                f"Recording {index} contains NaN, infinity or a masked value, first at time point "
                f"{chunk.start + is_finite.argmin()}. Split the recording there, or repair it."
            )
    return signal


def _check_same_full_scale(signals: list[np.ndarray]) -> None:
    """Raise a ValueError if the dtypes imply different full scales, as WAV bit depths do."""
    by_dtype: dict[str, list[np.ndarray]] = {}
    for signal in signals:
        by_dtype.setdefault(signal.dtype.name, []).append(signal)
    for names in combinations(by_dtype, 2):
        dtypes = [np.dtype(name) for name in names]
        if all(dtype.kind == "f" for dtype in dtypes):
            continue
        if not all(dtype.kind in "iu" and dtype.itemsize <= _MAX_PCM_BYTES for dtype in dtypes):
            ranges = [
                max(float(signal.max()) - float(signal.min()) for signal in by_dtype[name])
                for name in names
            ]
            if not 0 < _MAX_MIXED_DTYPE_RANGE_RATIO * min(ranges) < max(ranges):
                continue
        raise ValueError(
            f"recordings must have one amplitude scale; got the dtypes {names[0]} and {names[1]}, "
            "as from WAV files of different bit depths. Convert all to floats in one unit: divide "
            "signed integers by their full scale, x / -np.iinfo(x.dtype).min, and convert uint8 "
            "with x / 128 - 1."
        )


def _check_recording_speed(rpm: Any, length: int, index: int) -> np.ndarray:
    speed = np.ma.filled(np.ma.asarray(rpm, dtype=float), np.nan).squeeze()
    if speed.shape not in {(), (length,)}:
        raise ValueError(
            f"rpm has shape {speed.shape} for recording {index}, which has {length} time points. "
            "Pass one number, or one per time point: numpy.interp upsamples a slower tachometer."
        )
    describe_index = " at time point {}".format if speed.ndim else None
    check_speeds(speed, f"rpm of recording {index}", describe_index=describe_index)
    return speed
