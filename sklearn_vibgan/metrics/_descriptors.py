"""Shift-invariant feature vectors, whose Euclidean distance measures how much samples differ."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..dsp.fourier import compute_frame_power, select_stft_sizes
from ..preprocessing.input_type import InputType, resolve_input_type
from ..preprocessing.speed_channel import split_speed_channel
from ..utils.arrays import (
    apply_in_chunks,
    compute_mean_and_std,
    ensure_channel_axis,
    replace_zero_scale,
    subsample_data,
)
from ..utils.validation import check_class_labels, check_sample_pair, check_samples

# Spectra are compared over 60 dB below a window's power. Lower bins, as in the stopband of an
# anti-aliasing filter, are so nearly empty that negligible leakage would raise them by tens of dB.
MIN_RELATIVE_POWER = 1e-6

_MIN_POWER = 1e-10  # fraction of a channel's power; anything lower is rounding noise
_BAND_COUNT = 24
_IMPULSIVENESS_BAND_COUNT = 4
# The overall level is one feature. Left in every band, it would dominate the spectral envelope.
_LEVEL_WEIGHT = 3
_OFFSET_WEIGHT_DB = 20  # a DC offset of one standard deviation counts as this much in one band


def describe_rows(
    X: ArrayLike,
    y: ArrayLike,
    *others: ArrayLike,
    input_type: Literal["auto", "signal", "features", "image"] = "auto",
    speed_channel: int | None = None,
) -> list[np.ndarray]:
    """Compute the feature vectors between which :func:`quality_report` measures distances.

    A window gives band levels in dB, which depend neither on its unit nor on its start time. A
    scalogram gives each scale's mean and standard deviation, and a table its standardized columns.

    Parameters
    ----------
    X, y : array-like
        Real samples, which set the scale of each channel, and their labels.
    *others : array-like
        Further sets of samples of the same shape.
    input_type : {"auto", "signal", "features", "image"}, default="auto"
        The type of one sample, as for the samplers.
    speed_channel : int, optional
        Index of the channel that holds the shaft speed in rpm, which is excluded.

    Returns
    -------
    list of ndarray of shape (n_samples, n_features)
        The feature vectors of X, then those of each other set.

    Examples
    --------
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> from sklearn_vibgan.metrics import describe_rows, mmd
    >>> X, y = make_bearing_faults(10, random_state=0, return_X_y=True)
    >>> mmd(*describe_rows(X, y, 10 * X)) > 0.1
    True
    """
    real = check_samples(X, max_ndim=4)
    sample_sets = [real, *(check_sample_pair(real, other, ("X", "others"))[1] for other in others)]
    sample_sets = [split_speed_channel(samples, speed_channel)[0] for samples in sample_sets]
    labels = check_class_labels(y, len(real))
    extractor = DescriptorExtractor(
        sample_sets[0], labels, input_type, get_column_names(X), speed_channel
    )
    return [extractor.compute_descriptors(samples) for samples in sample_sets]


def get_column_names(X: Any) -> list[str]:
    """Return the string column names of a data frame, for the inference of the input type."""
    return [name for name in getattr(X, "columns", ()) if isinstance(name, str)]


class DescriptorExtractor:
    """Holds the input type of the real samples, and the scale of each channel or table column."""

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        input_type: str,
        column_names: list[str],
        speed_channel: Any,
    ) -> None:
        if input_type == "auto" and speed_channel is not None and speed_channel is not False:
            input_type = InputType.SIGNAL  # only windows have a speed at each time point
        class_indices = np.unique(y, return_inverse=True)[1]
        self.input_type = InputType(resolve_input_type(input_type, X, class_indices, column_names))
        subsample = ensure_channel_axis(subsample_data(X))
        axes = (0,) if self.input_type == InputType.FEATURES else (0, *range(2, subsample.ndim))
        self.mean, std = compute_mean_and_std(subsample, axes)
        self.scale = replace_zero_scale(std)

    def standardize_samples(self, X: np.ndarray) -> np.ndarray:
        """Standardize (n_samples, ...) to dimensionless float32 (n_samples, n_channels, ...)."""
        return ((ensure_channel_axis(X) - self.mean) / self.scale).astype(np.float32)

    def compute_descriptors(self, X: np.ndarray) -> np.ndarray:
        """Map (n_samples, ...) to (n_samples, n_features)."""
        compute_features = {
            InputType.SIGNAL: _compute_signal_descriptors,
            InputType.IMAGE: _compute_scalogram_descriptors,
            InputType.FEATURES: _convert_to_float64,
        }[self.input_type]
        return apply_in_chunks(
            lambda chunk: compute_features(self.standardize_samples(chunk)).reshape(len(chunk), -1),
            X,
        )


def _convert_to_float64(X: np.ndarray) -> np.ndarray:
    """Distances in float32 could not separate a table's exact duplicates from close rows."""
    return X.astype(float)


def _compute_scalogram_descriptors(X: np.ndarray) -> np.ndarray:
    return np.concatenate([X.mean(-1), X.std(-1)], axis=-1, dtype=float)


def _compute_signal_descriptors(X: np.ndarray) -> np.ndarray:
    """Compute linear and logarithmic band levels, overall level, impulsiveness and DC offset.

    (n_samples, n_channels, n_timepoints) -> (n_samples, n_channels, n_features), in dB.
    Impulsiveness is the ratio of the arithmetic to the geometric mean of the short-time power.
    """
    frame_sizes = select_stft_sizes(X.shape[-1])
    short_size, long_size = frame_sizes[0], frame_sizes[-1]
    spectrum = compute_frame_power(X, long_size, long_size // 4).mean(-2)
    spectrum += MIN_RELATIVE_POWER * spectrum.sum(-1, keepdims=True)
    bin_count = spectrum.shape[-1]
    short_time_power = _sum_bands(
        compute_frame_power(X, short_size, short_size // 2),
        np.linspace(0, short_size // 2, _IMPULSIVENESS_BAND_COUNT, endpoint=False),
    )
    linear_bands = _sum_bands(spectrum, np.linspace(0, bin_count, _BAND_COUNT, endpoint=False))
    log_bands = _sum_bands(spectrum, np.geomspace(1, bin_count, _BAND_COUNT, endpoint=False))
    impulsiveness = _convert_to_db(short_time_power.mean(-2))
    impulsiveness -= _convert_to_db(short_time_power).mean(-2)
    band_levels = _convert_to_db(np.concatenate([linear_bands, log_bands], axis=-1))
    level = band_levels.mean(-1, keepdims=True)
    features = [
        band_levels - level,
        _LEVEL_WEIGHT * level,
        # Repeated, so that it has the same weight as one set of band levels.
        np.repeat(impulsiveness, _BAND_COUNT // _IMPULSIVENESS_BAND_COUNT, axis=-1),
        _OFFSET_WEIGHT_DB * X.mean(-1, keepdims=True),
    ]
    return np.concatenate(features, axis=-1)


def _sum_bands(power: np.ndarray, band_starts: np.ndarray) -> np.ndarray:
    return np.add.reduceat(power, np.unique(band_starts.astype(int)), axis=-1)


def _convert_to_db(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power + _MIN_POWER)
