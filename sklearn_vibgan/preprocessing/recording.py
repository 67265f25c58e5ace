"""Conversion of a user's continuous recording to an array."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..utils.validation import convert_tensors

# Rounded time stamps make an interval up to twice as long as the median.
_MAX_INTERVAL_RATIO = 2.5


def convert_recording(recording: Any, name: str) -> np.ndarray:
    """Return a real array of shape (n_timepoints,) or (n_channels, n_timepoints).

    A numeric array is neither copied nor cast, so a memory map stays on disk and a masked array
    keeps its mask. Missing values pass. A column vector becomes 1-D.
    """
    check_time_index(recording, name)
    signal = np.asanyarray(convert_tensors(recording))
    if signal.dtype.kind in "cmM":
        raise ValueError(
            f"{name} must hold only real numbers; got dtype {signal.dtype}. Pass the real "
            "waveform, without time stamps."
        )
    if signal.dtype.kind not in "biuf":
        try:
            signal = np.where(pd.isna(signal), np.nan, signal.astype(object)).astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{name} must hold only real numbers, but it is not numeric ({error}). Pass the "
                "sensor values only, without file names, headers or time stamps."
            ) from None
    if signal.shape[1:] == (1,):
        signal = signal[:, 0]
    if signal.ndim not in (1, 2) or not signal.size:
        raise ValueError(
            f"{name} has shape {signal.shape}, but must be (n_timepoints,) or (n_channels, "
            "n_timepoints), with no empty axis."
        )
    if signal.ndim == 2 and len(signal) > signal.shape[1]:
        raise ValueError(
            f"{name} has shape {signal.shape}, which means {len(signal)} channels. Put time last: "
            "pass its transpose, .T."
        )
    return signal


def check_time_index(recording: Any, name: str, axis: int | None = None) -> None:
    """Raise a ValueError if the time axis of a pandas Series or DataFrame has a discontinuity.

    By default the time axis is the longest.
    """
    if not isinstance(recording, pd.Series | pd.DataFrame):
        return
    index = max(recording.axes, key=len) if axis is None else recording.axes[axis]
    if index.inferred_type == "string":  # as pandas.read_csv leaves time stamps
        with suppress(ValueError):
            index = pd.to_datetime(index, format="ISO8601", utc=True)
    kind = index.dtype.kind
    # Unordered integers are labels. Ascending ones count time points, as after dropna().
    is_time_axis = kind in "fmM" or (kind in "iu" and index.is_monotonic_increasing)
    if not is_time_axis or isinstance(index, pd.RangeIndex) or len(index) < 3:
        return
    intervals = (index[1:] - index[:-1]).to_numpy().astype(float)
    median_interval = np.median(intervals[intervals > 0]) if (intervals > 0).any() else 0
    is_gap = (intervals < 0) | (intervals > _MAX_INTERVAL_RATIO * median_interval)
    if is_gap.any():
        end = int(is_gap.argmax()) + 1
        raise ValueError(
            f"{name} must be sampled at a constant rate, but its index has a gap: it jumps from "
            f"{index[end - 1]} to {index[end]} at time point {end}. Split it there into separate "
            "recordings, or pass .to_numpy() if the index is not time."
        )
