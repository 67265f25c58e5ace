"""Inference of the input type: shift-invariant windows, or features whose column index matters.

Vibration oscillates about a constant offset, and its power and spectrum are stationary along a
window, even if every window starts at the same phase. Samples that do not oscillate are features
if their values depend on the column index. `position_statistics` and `column_statistics` compute
the statistics. Each group of thresholds below names the test that constrains it, in
``tests/preprocessing/test_input_type.py``.
"""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from enum import Enum, StrEnum, auto

import numpy as np

from ..utils.arrays import select_spaced_indices
from ..utils.validation import has_time_first
from .column_statistics import (
    MAX_INSPECTED_ELEMENT_COUNT,
    compute_column_dispersion,
    has_categorical_edge_column,
    has_distinct_column,
    select_independent_samples,
)
from .position_statistics import EPSILON, ChannelStatistics, Threshold

# Shape: test_short_windows_are_signals
MIN_SIGNAL_LENGTH = 128  # shorter 2-D samples are features unless they show signal statistics
_MIN_INSPECTED_LENGTH_2D = 32
_MIN_INSPECTED_LENGTH_3D = 8
_MIN_TIME_FIRST_RATIO = 4

# The inspected subset: test_smote_does_not_change_the_input_type
_MAX_INSPECTED_CLASS_COUNT = 10
_MAX_INSPECTED_CHANNEL_COUNT = 3
_SAMPLES_PER_CLASS_RANGE = (6, 32)
_LEADING_SAMPLE_FRACTION = 0.25  # after a sampler, the first samples of a class are the real ones

# Per-column scaling: test_scaler_never_reverses_the_input_type
_MAX_SCALED_DISPERSION = 0.5
_MAX_EXACTLY_SCALED_DISPERSION = 1e-3
_MAX_SCALED_OFFSET_VARIATION = 0.05
_MIN_SCALED_SPECTRUM_SKEWNESS = 0.45

# Offset and symmetry: test_units_offsets_and_outliers_do_not_change_the_input_type
_MAX_CENTERED_OFFSET = 0.25
_MAX_CONSTANT_OFFSET_VARIATION = 0.1
_MAX_SYMMETRIC_SKEWNESS = 0.3

# Spectra and tables: test_windows_are_signals_and_their_transforms_are_not
_MIN_MAGNITUDE_SKEWNESS = 0.5
_MAX_ADJACENT_LOG_STD_RATIO = 1.3
_SHARED_VALUES = Threshold(0.1)
_SHARED_TREND = Threshold(0.04)
_CLASS_PATTERN = Threshold(0.03)
_WHITE_CLASS_PATTERN = Threshold(0.03, z_score=4)
_MIN_MAJOR_PATTERN_SIMILARITY = 0.1

# Oscillation: test_heavy_noise_is_a_signal_and_its_spectra_are_features
_MIN_OSCILLATION = 0.08
_MIN_STRONG_PATTERN_OSCILLATION = 0.3  # a strong pattern can oscillate a little by chance
_MIN_STRONG_PATTERN_SIMILARITY = 0.25
_OSCILLATION_PER_OFFSET_VARIATION = 0.3
_MIN_SMOOTH_AUTOCORRELATION = 0.9  # at lag 1

# Phase-locked windows: test_phase_locked_windows_are_signals
_MIN_LOCKED_MAGNITUDE_SKEWNESS = 1
_MIN_SINGLE_CYCLE_TREND_FRACTION = 0.8
_MIN_SINGLE_CYCLE_SIMILARITY = 0.05
_MIN_LOCKED_MAJOR_SIMILARITY = 0.2

# An extra column: test_extra_column_in_windows_is_ambiguous
_MAX_OUTLIER_COLUMN_RATIO = 4

# Nonstationary power: test_triggered_bursts_are_features
_OSCILLATING_POWER_CHANGE = Threshold(0.1)
_BROADBAND_POWER_CHANGE = Threshold(0.04)
_MAX_BROADBAND_OFFSET_VARIATION = 0.2

# Nonstationary spectrum: test_run_ups_are_features
_SHARED_SPECTRUM_CHANGES = (Threshold(0.006, z_score=12), Threshold(0.015, z_score=6))
_CLASS_SPECTRUM_CHANGE = Threshold(0.05, z_score=6)
_MAX_SWEEP_POWER_SIMILARITY = 0.02

# Spectrograms: test_spectrograms_are_ambiguous_and_many_sensors_are_signals
_MIN_SPECTROGRAM_BAND_COUNT = 9
_MIN_SPECTROGRAM_SKEWNESS = 0.15


class InputType(StrEnum):
    """What one sample is. Members equal, and print as, the values of the `input_type` parameter."""

    SIGNAL = "signal"
    FEATURES = "features"
    IMAGE = "image"

    def __repr__(self) -> str:
        return repr(self.value)


INPUT_TYPES = ("auto", *(input_type.value for input_type in InputType))


class _Finding(Enum):
    """A result of the inference that is not an input type."""

    WHITE_NOISE = auto()  # no evidence either way
    NONSTATIONARY = auto()
    SCALED_COLUMNS = auto()
    EXTRA_COLUMN = auto()
    SPECTROGRAM = auto()
    TIME_FIRST = auto()
    TOO_SHORT = auto()


_AMBIGUITY_MESSAGES = frozendict(
    {
        _Finding.SCALED_COLUMNS: "its columns seem to have been scaled one by one. Windows need "
        "no scaler",
        _Finding.EXTRA_COLUMN: "it holds windows, but a few columns are outliers, as an appended "
        "temperature would be. Drop such columns, or make each a channel",
        _Finding.SPECTROGRAM: "it has many channels, each with its own offset, as the bands of a "
        "spectrogram have. Pass spectrograms as images, X[:, None]",
        _Finding.TIME_FIRST: "it has far more channels than time points. Time must come last: "
        "X.swapaxes(1, 2). Pass spectrograms as images, X[:, None]",
        _Finding.TOO_SHORT: "its samples are too short",
    }
)


def resolve_input_type(
    input_type: str, X: np.ndarray, class_indices: np.ndarray, column_names: Sequence[str] = ()
) -> InputType:
    """Validate `input_type` against the shape of X, or infer it if it is "auto".

    X holds validated samples without a speed channel. `class_indices` count from 0.
    """
    if input_type not in INPUT_TYPES:
        raise ValueError(f"input_type must be one of {list(INPUT_TYPES)}; got {input_type!r}.")
    if input_type == InputType.SIGNAL and (X.ndim == 4 or X.shape[-1] < 2):
        raise ValueError(
            "input_type='signal' needs X of shape (n_samples, n_timepoints) or (n_samples, "
            f"n_channels, n_timepoints) with 2 time points or more; got {X.shape}. Use 'image' "
            "for 4-D X, or 'features'."
        )
    if input_type == InputType.IMAGE and X.ndim != 4:
        raise ValueError(
            "input_type='image' needs X of shape (n_samples, n_channels, n_scales, n_times); got "
            f"{X.shape}. CWTTransformer(flatten=False) gives that; flat images are 'features'."
        )
    if input_type != "auto":
        return InputType(input_type)
    finding = _infer_input_type(X, class_indices, column_names)
    if isinstance(finding, InputType):
        return finding
    if finding is not _Finding.NONSTATIONARY:
        raise ValueError(
            f"Cannot infer input_type from X of shape {X.shape}: {_AMBIGUITY_MESSAGES[finding]}. "
            "Pass input_type='signal' for windows that may be shifted in time, or "
            "input_type='features' if the column index matters."
        )
    warnings.warn(
        "X is taken as features and never shifted, because its power or spectrum changes at the "
        "same time points in every sample, as in triggered records, run-ups and flattened "
        "channels. If that is right, input_type='features' silences this warning. Pass flattened "
        "channels as 3-D, (n_samples, n_channels, n_timepoints). For windows that are not "
        "trigger-aligned, pass input_type='signal'.",
        stacklevel=2,
    )
    return InputType.FEATURES


def _infer_input_type(
    X: np.ndarray, class_indices: np.ndarray, column_names: Sequence[str]
) -> InputType | _Finding:
    """Decide by shape and column names if possible, else by a majority vote of a few channels."""
    if X.ndim == 4:
        return InputType.IMAGE
    if has_time_first(X.shape, _MIN_TIME_FIRST_RATIO):
        return _Finding.TIME_FIRST
    is_2d, length = X.ndim == 2, X.shape[-1]
    name_stems = {re.sub(r"[-+]?[\d.]+(e[-+]?\d+)?", "", name) for name in column_names}
    min_length = _MIN_INSPECTED_LENGTH_2D if is_2d else _MIN_INSPECTED_LENGTH_3D
    if length < min_length or len(name_stems) > 1:
        return InputType.FEATURES
    indices = _select_inspected_samples(X, class_indices)
    samples = X[indices].reshape(len(indices), -1, length).astype(float)
    dispersion = compute_column_dispersion(X) if is_2d else 1
    is_scaled = dispersion < _MAX_SCALED_DISPERSION
    is_short = is_2d and length < MIN_SIGNAL_LENGTH
    findings = [
        _classify_channel(statistics, is_scaled, is_short)
        for statistics in _compute_channel_statistics(samples, class_indices[indices])
    ]
    is_white = findings == [_Finding.WHITE_NOISE]
    may_be_windows = is_white or findings == [InputType.SIGNAL]
    if is_2d and not is_short and may_be_windows and has_categorical_edge_column(samples[:, 0]):
        return _Finding.EXTRA_COLUMN
    if is_2d and is_white:
        is_table = (
            is_short
            or dispersion < _MAX_EXACTLY_SCALED_DISPERSION
            or has_distinct_column(X, class_indices)
        )
        return InputType.FEATURES if is_table else InputType.SIGNAL
    votes = Counter(InputType.SIGNAL if vote is _Finding.WHITE_NOISE else vote for vote in findings)
    majority = max([InputType.SIGNAL, *votes], key=lambda vote: votes[vote])
    if majority is not InputType.FEATURES and _is_spectrogram(samples):
        return _Finding.SPECTROGRAM
    return majority


def _select_inspected_samples(X: np.ndarray, class_indices: np.ndarray) -> np.ndarray:
    """Return the indices of some leading and some evenly spaced samples of the largest classes."""
    sample_size = min(_MAX_INSPECTED_CHANNEL_COUNT * X.shape[-1], X[0].size)
    class_sizes = np.bincount(class_indices)
    largest = np.argsort(-class_sizes, stable=True)[:_MAX_INSPECTED_CLASS_COUNT]
    classes = [np.flatnonzero(class_indices == index) for index in largest if class_sizes[index]]
    count = np.clip(
        MAX_INSPECTED_ELEMENT_COUNT // (sample_size * len(classes)), *_SAMPLES_PER_CLASS_RANGE
    )
    leading_count = int(_LEADING_SAMPLE_FRACTION * count)
    return np.concatenate(
        [
            np.union1d(indices[:leading_count], indices[select_spaced_indices(len(indices), count)])
            for indices in classes
        ]
    )


def _compute_channel_statistics(
    samples: np.ndarray, class_indices: np.ndarray
) -> list[ChannelStatistics]:
    """Return the statistics of a few non-constant channels of (n_samples, n_channels, length)."""
    channels = np.flatnonzero(np.ptp(samples, axis=-1).any(0))
    statistics = []
    for channel in channels[select_spaced_indices(len(channels), _MAX_INSPECTED_CHANNEL_COUNT)]:
        signals = samples[:, channel] / np.abs(samples[:, channel]).max()
        independent = select_independent_samples(signals, class_indices)
        if len(independent):
            statistics.append(ChannelStatistics(signals[independent], class_indices[independent]))
    return statistics


def _classify_channel(
    channel: ChannelStatistics, is_scaled: bool, is_short: bool
) -> InputType | _Finding:
    """Return the finding for one channel. The first rule that applies decides."""
    values, trend = channel.value_profile, channel.trend_profile
    is_centered = channel.offset < _MAX_CENTERED_OFFSET
    has_constant_offset = channel.offset_variation < _MAX_CONSTANT_OFFSET_VARIATION
    is_symmetric = channel.skewness < _MAX_SYMMETRIC_SKEWNESS
    is_nonnegative = channel.signals.min() >= 0
    is_locked = channel.is_phase_locked and has_constant_offset and not is_scaled
    similarity = values.within_classes.similarity
    is_single_cycle = (
        is_centered
        and has_constant_offset
        and similarity > _MIN_SINGLE_CYCLE_SIMILARITY
        and trend.within_classes.similarity > _MIN_SINGLE_CYCLE_TREND_FRACTION * similarity
    )
    # A scaler gives windows a pattern by column, and removes that of spectra.
    may_be_scaled_windows = is_scaled and is_symmetric and not channel.is_white
    pattern_finding = _Finding.SCALED_COLUMNS if may_be_scaled_windows else InputType.FEATURES
    scaled_finding = InputType.FEATURES if is_short else _Finding.SCALED_COLUMNS

    # Magnitudes have a lower bound, and peaks of one sign.
    min_skewness = _MIN_LOCKED_MAGNITUDE_SKEWNESS if is_locked else _MIN_MAGNITUDE_SKEWNESS
    is_magnitude = channel.skewness > min_skewness and (is_nonnegative or not is_centered)
    has_shared_values = values.is_shared(_SHARED_VALUES)
    has_unequal_columns = channel.adjacent_log_std_ratio > _MAX_ADJACENT_LOG_STD_RATIO
    if has_unequal_columns or (is_magnitude and has_shared_values):
        return InputType.FEATURES
    if trend.is_shared(_SHARED_TREND) and not is_single_cycle:
        return pattern_finding
    if not is_scaled and channel.outlier_column_ratio > _MAX_OUTLIER_COLUMN_RATIO:
        return InputType.FEATURES if is_short else _Finding.EXTRA_COLUMN

    has_pattern = has_shared_values or values.within_classes.exceeds(
        _WHITE_CLASS_PATTERN if channel.is_white else _CLASS_PATTERN
    )
    is_strong = values.min_major_similarity > _MIN_STRONG_PATTERN_SIMILARITY and not is_scaled
    min_oscillation = (
        _MIN_STRONG_PATTERN_OSCILLATION if has_pattern and is_strong else _MIN_OSCILLATION
    ) + _OSCILLATION_PER_OFFSET_VARIATION * channel.offset_variation
    oscillates = bool(channel.oscillation > min_oscillation or is_locked or is_single_cycle)
    is_broadband = channel.autocorrelations[:, 0].mean() < _MIN_SMOOTH_AUTOCORRELATION
    # In envelopes, and at a constant offset, a small class's pattern may be phase-locked impacts.
    may_be_locked_impacts = (
        (has_constant_offset or is_nonnegative)
        and values.min_major_similarity <= _MIN_MAJOR_PATTERN_SIMILARITY
        and not (is_scaled or channel.is_white)
    )
    if oscillates:
        has_varying_offset = channel.offset_variation > _MAX_SCALED_OFFSET_VARIATION
        if is_scaled and has_varying_offset and not is_symmetric:
            return scaled_finding
    elif has_pattern and not may_be_locked_impacts:
        return pattern_finding
    elif is_scaled:
        if is_broadband and not is_symmetric:
            return InputType.FEATURES
        return _Finding.WHITE_NOISE if channel.is_white else scaled_finding

    if _has_power_change(channel, oscillates, is_broadband) or _has_spectrum_change(
        channel, is_locked
    ):
        if is_scaled:
            return _Finding.SCALED_COLUMNS
        return _Finding.TOO_SHORT if is_short and oscillates else _Finding.NONSTATIONARY
    is_skewed = channel.skewness > _MIN_SCALED_SPECTRUM_SKEWNESS
    if is_broadband and is_skewed and not (is_nonnegative or oscillates or has_constant_offset):
        return scaled_finding  # most likely scaled spectra, shuffled among synthetic samples
    return _Finding.WHITE_NOISE if channel.is_white else InputType.SIGNAL


def _has_power_change(channel: ChannelStatistics, oscillates: bool, is_broadband: bool) -> bool:
    """Return whether the power changes at the same time points in every sample."""
    if oscillates:
        return channel.power_profile.is_shared(_OSCILLATING_POWER_CHANGE)
    return (
        is_broadband
        and channel.offset_variation < _MAX_BROADBAND_OFFSET_VARIATION
        and channel.power_profile.is_shared(_BROADBAND_POWER_CHANGE)
    )


def _has_spectrum_change(channel: ChannelStatistics, is_locked: bool) -> bool:
    """Return whether the spectrum changes at the same time points in every sample."""
    if is_locked and channel.value_profile.min_major_similarity > _MIN_LOCKED_MAJOR_SIMILARITY:
        return False
    # Phase locking cannot cause a frequency sweep at constant power, so one such class suffices.
    is_sweep = channel.spectrum_profile.by_class.exceeds(_CLASS_SPECTRUM_CHANGE) & (
        channel.power_profile.by_class.similarity < _MAX_SWEEP_POWER_SIMILARITY
    )
    return any(is_sweep) or any(map(channel.spectrum_profile.is_shared, _SHARED_SPECTRUM_CHANGES))


def _is_spectrogram(samples: np.ndarray) -> bool:
    """Return whether (n_samples, n_channels, length) has many channels that are magnitudes."""
    if samples.shape[1] < _MIN_SPECTROGRAM_BAND_COUNT:
        return False
    bands = samples / (np.abs(samples).max(-1, keepdims=True) + np.finfo(float).tiny)
    means, stds = bands.mean(-1), bands.std(-1)
    if bands.shape[-1] < MIN_SIGNAL_LENGTH and np.median(np.abs(means) - stds) > 0:
        return True
    skewness = ((bands - means[..., None]) ** 3).mean(-1) / (stds**3 + EPSILON**3)
    return bool(abs(np.median(skewness)) > _MIN_SPECTROGRAM_SKEWNESS)
