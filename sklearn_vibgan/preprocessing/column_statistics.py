"""Tests for columns that differ from each other, as a table's do and a window's do not."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special
from scipy.linalg import lapack

from ..utils.arrays import select_spaced_indices
from .position_statistics import EPSILON

MAX_INSPECTED_ELEMENT_COUNT = 2**18

# Linear independence of samples
_RANK_TOLERANCE = 1e-7
_MIN_RANK = 5  # below it the samples are taken as noiseless, and only duplicates are removed

# Columns that were scaled one by one
_SCALER_COLUMN_COUNT_RANGE = (8, 64)
_SCALED_PEAK_RANGE = (0.5, 1e6)
_SCALED_STD_RANGE = (0.8, 1.2)
_UNIT_RANGE_TOLERANCE = 1e-6
_UNIT_POWER_TOLERANCE = 1e-5
_MIN_SQUARED_VALUE_RANGE = 0.1  # values of -1 and 1 have unit power without a scaler

# Columns with a distribution of their own
_COLUMN_TEST_SAMPLE_COUNT_RANGE = (32, 512)
_MAX_STANDARD_SCORE = 4
_MAX_ROOT_MAGNITUDE = 2
_PREDICTION_ORDER = 24
_MAX_COLUMN_P_VALUE = 2e-4  # after the Bonferroni correction

# Categorical columns
_DISTINCT_COUNT_QUANTILE = 0.1
_MIN_DISTINCT_COUNT_RATIO = 3  # of the other columns to a categorical one


def select_independent_samples(samples: np.ndarray, class_indices: np.ndarray) -> np.ndarray:
    """Return the indices of the samples that are linearly independent within their class.

    That excludes constant samples, duplicates and SMOTE's interpolations.
    """
    is_varying = samples.std(1) > EPSILON**2
    independent, distinct = [np.empty(0, int)], [np.empty(0, int)]
    for class_index in np.unique(class_indices[is_varying]):
        indices = np.flatnonzero(is_varying & (class_indices == class_index))
        correlations = np.atleast_2d(np.corrcoef(samples[indices]))
        _, pivots, rank, _ = lapack.dpstrf(correlations, tol=_RANK_TOLERANCE)
        independent.append(indices[pivots[:rank] - 1])
        distinct.append(indices[~np.tril(correlations > 1 - EPSILON, -1).any(1)])
    return np.concatenate(independent if max(map(len, independent)) >= _MIN_RANK else distinct)


def compute_column_dispersion(X: np.ndarray) -> float:
    """Return the variance between the column moments of a 2-D X, relative to chance level.

    It is 0 after a per-column scaler, and low for a subset of the scaler's training samples.
    """
    column_count = np.clip(MAX_INSPECTED_ELEMENT_COUNT // len(X), *_SCALER_COLUMN_COUNT_RANGE)
    columns = X[:, select_spaced_indices(X.shape[1], column_count)].astype(float)
    columns = columns[:, np.ptp(columns, axis=0) > 0]
    if len(columns) < 3 or columns.shape[1] < 2:
        return 1.0
    peaks, squares = np.abs(columns).max(0), columns**2
    if not _SCALED_PEAK_RANGE[0] < peaks.max() < _SCALED_PEAK_RANGE[1]:
        return 1.0
    interquartile_ranges = np.subtract(*np.quantile(columns, [0.75, 0.25], axis=0))
    has_unit_range = any(
        np.allclose(ranges, 1, _UNIT_RANGE_TOLERANCE) for ranges in (peaks, interquartile_ranges)
    )
    # Clipped signals and counts may have unit ranges too, but they repeat their maxima.
    if has_unit_range and np.median((columns == columns.max(0)).sum(0)) < 2:
        return 0.0
    # After a sampler, only a prefix of the samples is standardized.
    prefix_powers = np.cumsum(squares, 0) / np.arange(1, len(columns) + 1)[:, None]
    has_unit_power = (np.abs(prefix_powers - 1)[2:].max(1) < _UNIT_POWER_TOLERANCE).any()
    if has_unit_power and np.ptp(squares) > _MIN_SQUARED_VALUE_RANGE:
        return 0.0
    if not _SCALED_STD_RANGE[0] < np.median(columns.std(0)) < _SCALED_STD_RANGE[1]:
        return 1.0
    return max(
        len(values) * values.mean(0).var() / (values.var(0).mean() + EPSILON)
        for values in (columns, squares)
    )


def has_distinct_column(X: np.ndarray, class_indices: np.ndarray) -> bool:
    """Return whether any column of a white 2-D X has class means or a variance of its own."""
    column_count = X.shape[1]
    sample_count = np.clip(
        MAX_INSPECTED_ELEMENT_COUNT // column_count, *_COLUMN_TEST_SAMPLE_COUNT_RANGE
    )
    indices = select_spaced_indices(len(X), sample_count)
    samples = X[indices] / np.abs(X[indices]).max()
    samples = (samples - samples.mean(1, keepdims=True)) / (
        samples.std(1, keepdims=True) + EPSILON**2
    )
    independent = select_independent_samples(samples, class_indices[indices])
    samples = samples[independent].clip(-_MAX_STANDARD_SCORE, _MAX_STANDARD_SCORE)
    class_indices = class_indices[indices[independent]]
    membership = np.unique(class_indices)[:, None] == class_indices
    mean_chi_squares = ((membership @ samples) ** 2 / membership.sum(1, keepdims=True)).sum(0)
    magnitudes = np.abs(samples) / (np.median(np.abs(samples), 1, keepdims=True) + EPSILON)
    magnitudes = np.sqrt(magnitudes).clip(max=_MAX_ROOT_MAGNITUDE)
    deviations = _compute_prediction_errors(magnitudes.mean(0) - magnitudes.mean())
    scale_chi_squares = len(samples) * deviations**2 / (magnitudes.var() + EPSILON)
    p_value = min(
        special.chdtrc(len(membership), mean_chi_squares.max()),
        special.chdtrc(1, scale_chi_squares.max()),
    )
    return bool(p_value * column_count < _MAX_COLUMN_P_VALUE)


def has_categorical_edge_column(samples: np.ndarray) -> bool:
    """Return whether the first or last column has far fewer distinct values than the others."""
    distinct_counts = 1 + np.count_nonzero(np.diff(np.sort(samples, 0), axis=0), axis=0)
    max_count = np.quantile(distinct_counts, _DISTINCT_COUNT_QUANTILE) / _MIN_DISTINCT_COUNT_RATIO
    return any(1 < count <= max_count for count in distinct_counts[[0, -1]])


def _compute_prediction_errors(profile: np.ndarray) -> np.ndarray:
    """Return what linear prediction from neighboring columns leaves of a 1-D profile.

    Amplitude modulation is predictable, and the deviation of a single column is not. White noise
    keeps its variance. The first columns are predicted backward.
    """
    frames = sliding_window_view(profile, _PREDICTION_ORDER + 1)
    error_filter = np.append(-np.linalg.lstsq(frames[:, :-1], frames[:, -1])[0], np.float64(1))
    error_filter /= np.linalg.norm(error_filter)
    return np.append(frames[:_PREDICTION_ORDER] @ error_filter[::-1], frames @ error_filter)
