"""Window-by-window prediction over a long recording."""

from collections.abc import Iterator
from contextlib import nullcontext
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from ..physics.shaft_speed import check_speed_unit
from ..preprocessing.recording import convert_recording
from ..utils.arrays import ensure_channel_axis, iterate_chunks
from ..utils.parameters import check_real
from ..utils.validation import convert_tensors, get_float_dtype
from ._introspection import find_fitted_steps
from ._predictor import Predictions, WindowPredictor
from ._problems import PROBLEM_NAMES, Problem, detect_problems
from ._requirements import InputRequirements, check_sampling_rate, resolve_requirements

_RESERVED_COLUMNS = ("start", "label", "severity_db", "problem")
_CHUNK_SIZE = 2**23  # elements of the recording


def predict_recording(
    model: Any,
    recording: ArrayLike,
    *,
    length: int,
    hop: int | None = None,
    fs: float | None = None,
    rpm: ArrayLike | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Classify every window of a recording, in chunks, so that it need not fit in memory.

    Parameters
    ----------
    model : classifier, Pipeline or meta-estimator
        Fitted on windows of `length` time points, with the same channels, unit and sampling rate.
    recording : array-like of shape (n_timepoints,) or (n_channels, n_timepoints)
        It may be a memory map, and may contain NaN, infinity or masked values.
    length : int
        The number of time points in a window.
    hop : int, optional
        The number of time points between the starts of consecutive windows, by default `length`.
        The time points after the last complete window are not scored.
    fs : float, optional
        The sampling rate in Hz. It must equal the `fs` of the model's steps. With it, ``start`` is
        in seconds and not in time points.
    rpm : float or array-like of shape (n_timepoints,), optional
        The shaft speed in rpm, only for a model that was fitted with a speed channel.
    progress : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    DataFrame
        One row per window: ``start``, ``label``, one probability column per class if the model has
        `predict_proba`, ``severity_db`` if it contains an
        :class:`~sklearn_vibgan.OpenSetClassifier` (the mean, if it contains several), and
        ``problem``. That is missing, or the first of these that applies:

        - "missing": a sensor value is NaN, infinite or masked.
        - "no speed": the speed is missing, not positive, or a tachometer's pulse train.
        - "dead": a channel that varied in training is constant for a quarter of the window.
        - "speed out of range": the model cannot resolve the speed, or it is in another unit.
        - "rejected": the model raises an error on this window's values.
        - "stopped": the vibration is far below the healthy baseline. The severity is kept.
        - "clipped": a channel saturates. This is the only problem with which the label is kept.

    See Also
    --------
    sklearn_vibgan.plotting.TimelineDisplay : Plots the result.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_vibgan import MultiSTFTFeaturizer
    >>> from sklearn_vibgan.evaluation import predict_recording
    >>> X = np.random.default_rng(0).normal(size=(20, 256)) * np.repeat([[1], [9]], 10, axis=0)
    >>> model = make_pipeline(MultiSTFTFeaturizer(), LogisticRegression())
    >>> model = model.fit(X, ["normal"] * 10 + ["fault"] * 10)
    >>> recording = np.concatenate([X[0], np.zeros(256), X[-1]])
    >>> predict_recording(model, recording, length=256, fs=512).round(1)
       start   label  fault  normal problem
    0    0.0  normal    0.0     1.0     NaN
    1    0.5     NaN    NaN     NaN    dead
    2    1.0   fault    1.0     0.0     NaN
    """
    check_is_fitted(model)
    check_scalar(length, "length", Integral, min_val=2)
    hop = length if hop is None else check_scalar(hop, "hop", Integral, min_val=1)
    signal = convert_recording(recording, "recording")
    if signal.shape[-1] < length:
        raise ValueError(
            f"recording must have at least length={length} time points on its last axis; got "
            f"shape {signal.shape}. Pass a longer recording."
        )
    fitted_steps = find_fitted_steps(model)
    if fs is not None:
        check_real(fs, "fs", min_val=0, include_boundaries="neither")
        check_sampling_rate(fitted_steps, fs, length)
    requirements = resolve_requirements(fitted_steps, (*signal.shape[:-1], length), rpm is not None)
    speed = None if rpm is None else _check_rpm(rpm, signal.shape[-1], requirements)
    predictor = WindowPredictor(model, fitted_steps, requirements)

    starts = np.arange(0, signal.shape[-1] - length + 1, hop)
    chunks = list(iterate_chunks(len(starts), signal[..., 0].size * max(length, hop), _CHUNK_SIZE))
    problems = np.empty(len(starts), int)
    results: list[tuple[np.ndarray, Predictions]] = []
    # After a matrix product, BLAS threads busy-wait on the cores that the next transform needs.
    limit_blas = len(chunks) > 1 and bool(fitted_steps)
    with (
        threadpool_limits(1, "blas") if limit_blas else nullcontext(),
        tqdm(total=len(starts), unit="window", disable=not progress) as progress_bar,
    ):
        for chunk in chunks:
            segment = slice(starts[chunk][0], starts[chunk][-1] + length)
            windows = _extract_windows(signal[..., segment], length, hop)
            if speed is not None:
                speed_windows = _extract_windows(speed[segment], length, hop)
                windows = _insert_speed_channel(windows, speed_windows, requirements.speed_channel)
            problems[chunk] = detect_problems(windows, requirements, predictor.is_channel_ignored)
            results += _predict_valid_windows(predictor, windows, problems[chunk], chunk.start)
            progress_bar.update(len(windows))
    timeline = _build_timeline(model, results, problems, bool(predictor.severity_steps))
    timeline.insert(0, "start", starts if fs is None else starts / fs)
    timeline.attrs = {"unit": "points" if fs is None else "s", "hop": hop / (fs or 1)}
    return timeline


def _check_rpm(rpm: Any, n_timepoints: int, requirements: InputRequirements) -> np.ndarray:
    """Return one speed in rpm per time point. An array is not copied, and may have gaps."""
    speed = np.asanyarray(convert_tensors(rpm)).squeeze()
    if speed.ndim == 0:
        check_real(speed.item(), "rpm", min_val=0, include_boundaries="neither")
        if requirements.fitted_rpm.size:
            check_speed_unit(speed[None], requirements.fitted_rpm, "rpm")
        return np.broadcast_to(speed, n_timepoints)
    if speed.shape != (n_timepoints,):
        raise ValueError(
            f"rpm must be one number or one per time point, {(n_timepoints,)}; got shape "
            f"{speed.shape}. Interpolate a slower tachometer signal with numpy.interp."
        )
    return convert_recording(speed, "rpm")


def _extract_windows(signal: np.ndarray, length: int, hop: int) -> np.ndarray:
    """Map (..., n_timepoints) to float (n_windows, ..., length), with NaN for masked values."""
    values = np.asarray(np.ma.filled(signal.astype(get_float_dtype(signal), copy=False), np.nan))
    return np.moveaxis(sliding_window_view(values, length, axis=-1)[..., ::hop, :], -2, 0)


def _insert_speed_channel(windows: np.ndarray, rpm: np.ndarray, channel: Any) -> np.ndarray:
    """Return (n_windows, n_channels + 1, length), in at least float32, with `rpm` at `channel`."""
    dtype = np.promote_types(windows.dtype, np.float32)
    windows = ensure_channel_axis(windows).astype(dtype, copy=False)
    return np.insert(windows, channel % (windows.shape[1] + 1), rpm, axis=1)


def _predict_valid_windows(
    predictor: WindowPredictor, windows: np.ndarray, problems: np.ndarray, offset: int
) -> Iterator[tuple[np.ndarray, Predictions]]:
    """Yield the predictions for the windows that can have a label, by their index plus `offset`."""
    indices = np.flatnonzero(problems <= Problem.CLIPPED)
    if indices.size:
        valid_windows = windows if len(indices) == len(windows) else windows[indices]
        yield from predictor.predict_accepted(valid_windows, offset + indices)


def _build_timeline(
    model: Any,
    results: list[tuple[np.ndarray, Predictions]],
    problems: np.ndarray,
    has_severity: bool,
) -> pd.DataFrame:
    """Return the columns after ``start``. A valid window that `results` lacks was rejected."""
    classes = getattr(model, "classes_", None)
    class_names = np.asarray(classes).tolist() if hasattr(model, "predict_proba") else []
    probabilities = np.full((len(problems), len(class_names)), np.nan)
    severity_db = np.full(len(problems), np.nan)
    labels = np.full(len(problems), None)
    model_problems = np.full(len(problems), Problem.REJECTED)
    for indices, predictions in results:
        labels[indices], model_problems[indices] = predictions.labels, Problem.NONE
        if class_names:
            # An ensemble's classes_ lack the unknown label that its members append.
            probabilities[indices] = np.asarray(predictions.probabilities)[:, : len(class_names)]
        if has_severity:
            severity_db[indices] = predictions.severity_db
            model_problems[indices[predictions.is_stopped]] = Problem.STOPPED
    problems = np.maximum(problems, model_problems)
    is_labeled = problems <= Problem.CLIPPED
    probabilities[~is_labeled] = np.nan
    columns = [f"class {name}" if name in _RESERVED_COLUMNS else name for name in class_names]
    timeline = pd.DataFrame(probabilities, columns=pd.Index(columns, dtype=object))
    label_column = pd.Categorical(labels[is_labeled].tolist(), classes)
    timeline.insert(0, "label", pd.Series(label_column, np.flatnonzero(is_labeled)))
    if has_severity:
        timeline["severity_db"] = severity_db
    timeline["problem"] = pd.Categorical.from_codes(problems, PROBLEM_NAMES)
    return timeline
