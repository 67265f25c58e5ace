"""Validation of X, y and groups, shared by every estimator and function."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from .arrays import iterate_chunks

_WINDOWING_HINT = "Cut recordings into equal windows with sklearn_vibgan.datasets.make_windows."
_MAX_CHANNEL_COUNT = 32  # a last axis up to this long may be channels, if the middle one is longer


def check_samples(
    X: Any,
    *,
    estimator: BaseEstimator | None = None,
    reset: bool = True,
    max_ndim: int = 3,
    name: str = "X",
) -> np.ndarray:
    """Return X as a dense, finite, numeric array with 2 to `max_ndim` axes.

    An array is neither copied nor cast, so that a memory map stays on disk: convert it chunk by
    chunk to `get_float_dtype(X)`. An `estimator` records (`reset`) or verifies the columns.
    """
    if type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim > 1 and X.size:
        # scikit-learn's conversion takes longer than the features of one window.
        samples = X
        if estimator is not None and not _has_same_columns(estimator, X):
            validate_data(estimator, X, reset=reset, skip_check_array=True)
    else:
        samples = _convert_samples(convert_tensors(X), estimator, reset, name)
    _check_axes(samples, max_ndim, name)
    _check_finite(samples, name)
    return samples


def convert_tensors(values: Any) -> Any:
    """Convert a tensor, or a list of tensors, to NumPy; bfloat16 becomes float32."""
    if isinstance(values, list | tuple) and values and isinstance(values[0], torch.Tensor):
        return [convert_tensors(value) for value in values]
    if not isinstance(values, torch.Tensor):
        return values
    is_unsupported_float = (
        values.is_floating_point() and values.itemsize < 4 and values.dtype != torch.float16
    )
    return (values.float() if is_unsupported_float else values).to_dense().numpy(force=True)


def has_time_first(shape: tuple[int, ...], ratio: int) -> bool:
    """Return whether a 3-D shape looks like (n_samples, n_timepoints, n_channels).

    The middle axis must be at least `ratio` times as long as the last.
    """
    return (
        len(shape) == 3
        and shape[2] <= _MAX_CHANNEL_COUNT
        and shape[1] >= max(_MAX_CHANNEL_COUNT, ratio * shape[2])
    )


def get_float_dtype(X: np.ndarray) -> np.dtype:
    """Return the dtype of results computed from X: its own if it is a float, else float64."""
    return X.dtype if X.dtype.kind == "f" else np.dtype(np.float64)


def check_flat_labels(y: Any, warn: bool = False) -> np.ndarray:
    """Return y as a 1-D array of class labels, none missing. `warn` warns of a column vector."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = convert_tensors(y)
    labels = column_or_1d(np.asarray(y), warn=warn)
    _check_no_missing_labels(y, "y")
    if labels.dtype == object and not isinstance(labels[0], str):
        labels = pd.Series(labels).infer_objects().to_numpy()
    check_classification_targets(labels)
    return labels


def check_labels(labels: Any, count: int, name: str, items: str) -> np.ndarray:
    """Return labels or groups as an array of shape (`count`,); `items` names what is counted."""
    labels = convert_tensors(labels)
    array = np.atleast_1d(np.asarray(labels))
    if array.shape not in {(count,), (count, 1)}:
        raise ValueError(
            f"{name} has shape {array.shape}, but there are {count} {items}. "
            "Pass exactly one value for each, not one-hot columns."
        )
    _check_no_missing_labels(labels, name)
    return array.ravel()


def convert_to_class_labels(y: Any, warn: bool = False) -> np.ndarray:
    """Return one label per sample. For one-hot y it is the column index, as in imbalanced-learn."""
    y = convert_tensors(y)
    if not is_one_hot(y):
        return check_flat_labels(y, warn)
    _check_no_masked_values(y, "y")
    indicators = y.toarray() if sparse.issparse(y) else np.asarray(y, dtype=float)
    label_counts = indicators.sum(1)
    if (label_counts > 1).any() or not np.isin(indicators, (0, 1)).all():
        raise ValueError(
            "Multilabel and multioutput targets are not supported. Pass one label per sample in y."
        )
    if not label_counts.all():
        raise ValueError(
            f"Row {label_counts.argmin()} of the one-hot y marks no class. Give every class a "
            "column (drop_first=False), or pass plain labels."
        )
    return indicators.argmax(1)


def is_one_hot(y: Any) -> bool:
    """Return whether y has one column per class."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(convert_tensors(y)).shape
    return len(shape) == 2 and shape[1] > 1


def check_sample_pair(
    first: ArrayLike, second: ArrayLike, names: tuple[str, str] = ("X", "Y")
) -> tuple[np.ndarray, np.ndarray]:
    """Return two validated arrays whose samples have the same shape."""
    X = check_samples(first, max_ndim=4, name=names[0])
    Y = check_samples(second, max_ndim=4, name=names[1])
    if X.shape[1:] != Y.shape[1:]:
        raise ValueError(
            f"The samples of {names[0]} have shape {X.shape[1:]} and those of {names[1]} have "
            f"{Y.shape[1:]}. They must match."
        )
    return X, Y


def check_class_labels(
    y: Any, count: int, name: str = "y", items: str = "samples in X"
) -> np.ndarray:
    """Return a label for each of `count` samples. For one-hot y it is the column index."""
    return check_labels(convert_to_class_labels(y) if is_one_hot(y) else y, count, name, items)


def check_labeled_pair(
    X: ArrayLike, y: ArrayLike, X_synthetic: ArrayLike, y_synthetic: ArrayLike
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the four arguments validated. Every synthetic class must have real samples."""
    real, synthetic = check_sample_pair(X, X_synthetic, ("X", "X_synthetic"))
    labels = check_class_labels(y, len(real))
    synthetic_labels = check_class_labels(
        y_synthetic, len(synthetic), "y_synthetic", "synthetic samples"
    )
    if unknown_labels := set(synthetic_labels.tolist()) - set(labels.tolist()):
        raise ValueError(
            f"y_synthetic has the class {unknown_labels.pop()!r}, which y lacks. Pass real samples "
            "of every class, with labels of the same type."
        )
    return real, labels, synthetic, synthetic_labels


def _has_same_columns(estimator: BaseEstimator, X: np.ndarray) -> bool:
    """Return whether `estimator` has already recorded as many unnamed columns as X has."""
    return getattr(estimator, "n_features_in_", None) == X.shape[1] and not hasattr(
        estimator, "feature_names_in_"
    )


def _convert_samples(X: Any, estimator: BaseEstimator | None, reset: bool, name: str) -> np.ndarray:
    _check_no_masked_values(X, name)
    _check_no_nested_series(X, name)
    _check_equal_shapes(X, name)
    if not sparse.issparse(X) and len(getattr(X, "shape", None) or np.asarray(X).shape) == 1:
        raise ValueError(
            f"{name} is 1-D, but each sample must be one window. {_WINDOWING_HINT} "
            f"Reshape your data with {name}.reshape(1, -1) if it is a single window, "
            f"or with np.stack({name}) if it is a column of windows."
        )
    options = {"allow_nd": True, "ensure_all_finite": False}
    try:
        if estimator is None:
            samples = check_array(X, input_name=name, **options)
        else:
            samples = validate_data(estimator, X, reset=reset, **options)
    except (TypeError, ValueError) as error:
        _check_numeric_columns(X, name, error)
        raise
    return samples if samples.dtype.kind in "biuf" else samples.astype(np.float64)


def _check_no_missing_labels(labels: Any, name: str) -> None:
    _check_no_masked_values(labels, name)
    # As objects, since NumPy converts a NaN in a list of strings to "nan".
    missing_indices = np.flatnonzero(pd.isna(np.asarray(labels, dtype=object)))
    if missing_indices.size:
        raise ValueError(
            f"{name} contains NaN or None, first in sample {missing_indices[0]}. Fill in the "
            "value or remove the sample."
        )


def _check_no_masked_values(values: Any, name: str) -> None:
    """NumPy's and scikit-learn's conversions drop a mask and keep the underlying values."""
    if isinstance(values, list | tuple) or np.ma.is_masked(values):
        for index, sample in enumerate(values):
            if _is_masked(sample):
                raise ValueError(
                    f"{name} has masked values, first in sample {index}. They count as missing, "
                    "like NaN: remove or repair such samples."
                )


def _is_masked(sample: Any) -> bool:
    if isinstance(sample, list | tuple) and sample and not np.isscalar(sample[0]):
        return any(map(_is_masked, sample))
    return np.ma.is_masked(sample)


def _check_no_nested_series(X: Any, name: str) -> None:
    if isinstance(X, pd.DataFrame) and X.size and np.ndim(X.iat[0, 0]):
        raise ValueError(
            f"{name} holds a series in each cell. Convert it to (n_samples, n_channels, "
            f"n_timepoints): np.stack([np.stack({name}[column]) for column in {name}], axis=1)."
        )


def _check_numeric_columns(X: Any, name: str, cause: Exception) -> None:
    for column in getattr(X, "columns", ()):
        values = np.asarray(X[column])
        if values.dtype.kind in "mM" or isinstance(values.flat[0] if values.size else 0, str):
            raise ValueError(
                f"Column {column!r} of {name} is not numeric; got dtype {values.dtype}. Drop it, "
                "or encode it, as with pandas.get_dummies."
            ) from cause


def _check_equal_shapes(X: Any, name: str) -> None:
    is_nested = isinstance(X, list | tuple) or (getattr(X, "dtype", None) == "O" and X.ndim == 1)
    shapes = {np.shape(sample) for sample in X} if is_nested else set()
    if len(shapes) > 1:
        raise ValueError(
            f"The samples of {name} differ in shape, from {min(shapes)} to {max(shapes)}. "
            f"{_WINDOWING_HINT}"
        )


def _check_axes(X: np.ndarray, max_ndim: int, name: str) -> None:
    if X.ndim > max_ndim or X.size == 0:
        shapes = [
            "(n_samples, n_timepoints)",
            "(n_samples, n_channels, n_timepoints)",
            "(n_samples, n_channels, n_scales, n_times)",
        ]
        raise ValueError(
            f"{name} has shape {X.shape}. Pass {' or '.join(shapes[: max_ndim - 1])}, "
            "with no empty axis."
        )
    # An estimator that takes images takes features too, and a feature grid may have any shape.
    if has_time_first(X.shape, 4 if max_ndim == 3 else 8):
        raise ValueError(
            f"{name} has shape {X.shape}, which means {X.shape[1]} channels of {X.shape[2]} time "
            f"points. Time must come last: swap axes with {name}.swapaxes(1, 2). If the samples "
            f"are not windows, pass {name}.reshape(len({name}), -1)."
        )


def _check_finite(X: np.ndarray, name: str) -> None:
    if X.dtype.kind != "f":
        return
    for chunk in iterate_chunks(len(X), X.size // len(X)):
        is_finite = np.isfinite(X[chunk])
        if not is_finite.all():
            index = chunk.start + np.argwhere(~is_finite)[0, 0]
            raise ValueError(
                f"{name} contains NaN or infinity, first in sample {index}. Remove or repair such "
                "samples."
            )
