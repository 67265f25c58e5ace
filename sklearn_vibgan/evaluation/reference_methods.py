"""Conventional methods that the demo and the benchmarks compare the samplers with."""

from collections.abc import Mapping

import numpy as np
from scipy import signal

from ..features import EnvelopeFeaturizer
from ..physics.kinematics import Fault

_ALARM_QUANTILE = 0.99
_HARMONIC_COUNT = 3  # columns of EnvelopeFeaturizer for each fault


def classify_by_envelope_threshold(
    healthy: np.ndarray, X: np.ndarray, faults: Mapping[str, Fault], fs: float
) -> np.ndarray:
    """Label each window of X with the fault whose envelope harmonics are the most prominent.

    The label is "healthy" unless that prominence exceeds the 99th percentile of the `healthy`
    windows. Both arrays have shape (n_samples, n_channels, n_timepoints), with the speed in rpm
    as the last channel. `fs` is in Hz.
    """
    featurizer = EnvelopeFeaturizer(fs=fs, speed_channel=-1, faults=faults, envelopes=["plain"])
    healthy_prominences, prominences = (
        features.reshape(len(features), -1, len(faults), _HARMONIC_COUNT).sum((1, 3))
        for features in (featurizer.fit_transform(healthy), featurizer.transform(X))
    )
    is_alarm = prominences.max(1) > np.quantile(healthy_prominences.max(1), _ALARM_QUANTILE)
    return np.where(is_alarm, np.array(list(faults))[prominences.argmax(1)], "healthy")


def oversample_with_shifts(
    X: np.ndarray, y: np.ndarray, seed: int, speeds: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Oversample each class to the size of the largest, with circular shifts of its windows.

    With `speeds` in rpm, each window is first resampled from the speed in its last channel to a
    random one of them. Returns the real samples followed by the synthetic ones, and their labels.
    """
    rng = np.random.default_rng(seed)
    classes, class_sizes = np.unique(y, return_counts=True)
    source_indices = np.concatenate(
        [
            np.resize(np.flatnonzero(y == label), class_sizes.max() - size)
            for label, size in zip(classes, class_sizes, strict=True)
        ]
    )
    X_synthetic = np.empty_like(X[source_indices])
    for index, window in enumerate(X[source_indices]):
        if speeds is not None:
            rpm = rng.choice(speeds)
            window = signal.resample(window, round(X.shape[-1] * window[-1, 0] / rpm), axis=-1)
            window[-1] = rpm
        time_indices = np.arange(X.shape[-1]) - rng.integers(window.shape[-1])
        X_synthetic[index] = window.take(time_indices, -1, mode="wrap")
    return np.concatenate([X, X_synthetic]), np.concatenate([y, y[source_indices]])
