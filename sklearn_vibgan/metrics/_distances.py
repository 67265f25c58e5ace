"""Distances between sets of samples: maximum mean discrepancy and Jensen-Shannon divergence."""

import math
from itertools import cycle, islice, product
from numbers import Integral
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial.distance import jensenshannon
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.utils import check_scalar

from ..dsp.fourier import compute_welch_power
from ..preprocessing.speed_channel import split_speed_channel
from ..utils.arrays import (
    compute_mean_and_std,
    ensure_channel_axis,
    iterate_chunks,
    iterate_float_chunks,
    replace_zero_scale,
    select_spaced_indices,
    subsample_data,
)
from ..utils.parameters import check_real
from ..utils.validation import check_labeled_pair, check_sample_pair
from ._descriptors import describe_rows

_MAX_BLOCK_SIZE = 1000  # samples of each set in one kernel matrix
_HISTOGRAM_TAIL_FRACTION = 0.001


def mmd(
    X: ArrayLike, Y: ArrayLike, *, bandwidth: float | None = None, speed_channel: int | None = None
) -> float:
    """Compute the unbiased squared maximum mean discrepancy: Eq. 19 of the TACGAN paper.

    The kernel is ``exp(-|x - y|² / (2 bandwidth²))``, averaged over all pairs of samples. A set of
    over 1000 samples is split at random, with a fixed seed, into blocks of up to that size. Each
    block is compared with itself and with blocks of the other set in turn, which keeps the
    estimate unbiased and its time linear.

    Samples are compared element by element, so pass features or scalograms. On waveforms that are
    not trigger-aligned, noise of the right RMS already scores near zero.

    Parameters
    ----------
    X, Y : array-like of shape (n_samples_X, ...) and (n_samples_Y, ...)
        At least two samples each, of the same shape.
    bandwidth : float, optional
        In the units of the samples. By default each channel is scaled to unit variance, and the
        bandwidth is the median distance among up to 1000 samples of each set. A 2-D array is one
        channel: standardize columns that have different units.
    speed_channel : int, optional
        Index of the channel that holds the shaft speed in rpm, which is excluded.

    Returns
    -------
    float
        Zero on average if both sets come from one distribution, so it may be slightly negative.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vibgan.metrics import mmd
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 200, 8))
    >>> abs(mmd(X, Y)) < 0.01 < mmd(X, Y + 1)
    True
    """
    X, Y = _check_vibration_pair(X, Y, speed_channel)
    if min(len(X), len(Y)) < 2:
        raise ValueError(
            f"X and Y must have at least 2 samples each for an unbiased MMD; got {len(X)} and "
            f"{len(Y)}. Pass more samples."
        )
    pooled = np.concatenate([subsample_data(X), subsample_data(Y)])
    mean, std = compute_mean_and_std(pooled, (0, *range(2, pooled.ndim)))
    scale = replace_zero_scale(std) if bandwidth is None else 1.0

    def convert_to_vectors(samples: np.ndarray) -> np.ndarray:
        return ((samples - mean) / scale).reshape(len(samples), -1)

    if bandwidth is None:
        subsamples = [data[select_spaced_indices(len(data), _MAX_BLOCK_SIZE)] for data in (X, Y)]
        bandwidth = _compute_median_distance(convert_to_vectors(np.concatenate(subsamples)))
    check_real(bandwidth, "bandwidth", min_val=0, include_boundaries="neither")
    gamma = 0.5 / bandwidth**2

    def compute_mean_kernel(first: np.ndarray, second: np.ndarray | None = None) -> float:
        """Average over pairs; within one block, a sample's pair with itself is excluded."""
        is_within_block = second is None
        second = first if second is None else second
        chunks = [iterate_chunks(len(block), block[0].size, 2**22) for block in (first, second)]
        total = sum(
            rbf_kernel(
                convert_to_vectors(first[rows]), convert_to_vectors(second[columns]), gamma=gamma
            ).sum()
            for rows, columns in product(*chunks)
        )
        pair_count = len(first) * (len(second) - is_within_block)
        return (total - is_within_block * len(first)) / pair_count

    rng = np.random.default_rng(0)
    x_blocks, y_blocks = (
        np.array_split(rng.permutation(count), math.ceil(count / _MAX_BLOCK_SIZE))
        for count in (len(X), len(Y))
    )
    block_pairs = islice(zip(cycle(x_blocks), cycle(y_blocks)), max(len(x_blocks), len(y_blocks)))
    return float(
        np.mean([compute_mean_kernel(X[block]) for block in x_blocks])
        + np.mean([compute_mean_kernel(Y[block]) for block in y_blocks])
        - 2 * np.mean([compute_mean_kernel(X[first], Y[second]) for first, second in block_pairs])
    )


def mmd_by_class(
    X: ArrayLike,
    y: ArrayLike,
    X_synthetic: ArrayLike,
    y_synthetic: ArrayLike,
    *,
    input_type: Literal["auto", "signal", "features", "image"] = "auto",
    speed_channel: int | None = None,
) -> pd.Series:
    """Compute the squared :func:`mmd` between the real and synthetic samples of each class.

    It is computed on :func:`describe_rows`, so it is meaningful for waveforms too.
    ``input_type="features"`` compares standardized samples element by element instead. Samples
    derived from a few real ones score below zero against those, so prefer held-out real samples.

    Parameters
    ----------
    X, y : array-like
        Real samples and their labels.
    X_synthetic, y_synthetic : array-like
        Synthetic samples and their labels.
    input_type : {"auto", "signal", "features", "image"}, default="auto"
        The type of one sample, as for the samplers.
    speed_channel : int, optional
        Index of the channel that holds the shaft speed in rpm, which is excluded.

    Returns
    -------
    Series
        One value for each synthetic class; NaN where either set has only one sample.

    Examples
    --------
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> from sklearn_vibgan.metrics import mmd_by_class
    >>> X, y = make_bearing_faults(10, random_state=0, return_X_y=True)
    >>> X_synthetic = make_bearing_faults(10, random_state=1).data
    >>> X_synthetic[y == "outer"] *= 10
    >>> mmd_by_class(X, y, X_synthetic, y).idxmax()
    'outer'
    """
    _, y, _, y_synthetic = check_labeled_pair(X, y, X_synthetic, y_synthetic)
    real, synthetic = describe_rows(
        X, y, X_synthetic, input_type=input_type, speed_channel=speed_channel
    )
    discrepancies = {}
    for label in np.unique(y_synthetic).tolist():
        pair = real[y == label], synthetic[y_synthetic == label]
        discrepancies[label] = mmd(*pair) if min(map(len, pair)) > 1 else np.nan
    return pd.Series(discrepancies, name="mmd")


def js_divergence(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    on: Literal["amplitude", "spectrum"] = "amplitude",
    bins: int = 100,
    speed_channel: int | None = None,
) -> float:
    """Compute the Jensen-Shannon divergence in bits: Eq. 4 of the multi-STFT paper.

    Parameters
    ----------
    X, Y : array-like of shape (n_samples, n_timepoints) or (n_samples, n_channels, n_timepoints)
        Two sets of samples of the same shape and unit. ``on="amplitude"`` also takes scalograms.
    on : {"amplitude", "spectrum"}, default="amplitude"
        "amplitude" compares histograms of all values, as the paper does, and ignores their order.
        "spectrum" compares the distributions of mean power over frequency, and ignores the RMS.
    bins : int, default=100
        Number of equal bins from the 0.1 % to the 99.9 % quantile. The end bins include the tails,
        so an outlier cannot widen the others. For spectra, the maximum number of frequency bands.
    speed_channel : int, optional
        Index of the channel that holds the shaft speed in rpm, which is excluded.

    Returns
    -------
    float
        The mean over the channels: 0 for equal distributions, 1 for disjoint ones. Multiply it
        by ``log(2)`` for nats.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vibgan.metrics import js_divergence
    >>> X = np.random.default_rng(0).normal(size=(20, 1024))
    >>> js_divergence(X, X), js_divergence(X, X + 20)
    (0.0, 1.0)
    """
    if on not in ("amplitude", "spectrum"):
        raise ValueError(f"on must be 'amplitude' or 'spectrum'; got {on!r}.")
    check_scalar(bins, "bins", Integral, min_val=2)
    X, Y = _check_vibration_pair(X, Y, speed_channel)
    if on == "spectrum" and X.ndim == 4:
        raise ValueError(
            f"on='spectrum' requires waveforms; got X of shape {X.shape}. Pass on='amplitude' for "
            "scalograms."
        )
    compute_weights = _compute_histograms if on == "amplitude" else _compute_band_powers
    channel_pairs = zip(X.swapaxes(0, 1), Y.swapaxes(0, 1), strict=True)
    return float(
        np.mean([_compute_divergence(*compute_weights(pair, bins)) for pair in channel_pairs])
    )


def _check_vibration_pair(
    X: ArrayLike, Y: ArrayLike, speed_channel: int | None
) -> list[np.ndarray]:
    """Return both sets as (n_samples, n_channels, ...), without the speed channel."""
    return [
        ensure_channel_axis(split_speed_channel(samples, speed_channel)[0])
        for samples in check_sample_pair(X, Y)
    ]


def _compute_median_distance(vectors: np.ndarray) -> float:
    """Return the median of the nonzero pairwise distances, so duplicates cannot make it zero."""
    distances = euclidean_distances(vectors)[np.triu_indices(len(vectors), 1)]
    distances = distances[distances > 1e-6 * distances.max()]
    return float(np.median(distances)) if distances.size else 1.0


def _compute_divergence(first_weights: np.ndarray, second_weights: np.ndarray) -> float:
    # For equal distributions, rounding can make the argument of SciPy's square root negative.
    with np.errstate(invalid="ignore"):
        distance = np.nan_to_num(jensenshannon(first_weights, second_weights, base=2))
    return min(round(float(distance) ** 2, 12), 1.0)


def _compute_histograms(pair: tuple[np.ndarray, np.ndarray], bin_count: int) -> list[np.ndarray]:
    quantiles = [_HISTOGRAM_TAIL_FRACTION, 1 - _HISTOGRAM_TAIL_FRACTION]
    limits = np.array([np.quantile(subsample_data(X), quantiles) for X in pair])
    lower_limit, bin_width = limits.min(), (np.ptp(limits) or 1.0) / bin_count

    def count_values(values: np.ndarray) -> np.ndarray:
        # Integer readings lie on bin edges, where rounding after a change of unit would move them.
        indices = np.clip((values - lower_limit) / bin_width + 1e-3, 0, bin_count - 1).astype(int)
        return np.bincount(indices.ravel(), minlength=bin_count)

    return [np.sum(list(map(count_values, iterate_float_chunks(X))), axis=0) for X in pair]


def _compute_band_powers(pair: tuple[np.ndarray, np.ndarray], bin_count: int) -> list[np.ndarray]:
    frame_size = max(2, min(2 * (bin_count - 1), pair[0].shape[-1] // 2))
    constant_spectrum = np.eye(1, frame_size // 2 + 1)[0]  # all power at zero frequency
    return [
        compute_welch_power(X, frame_size) if (X[:, :1] != X).any() else constant_spectrum
        for X in pair
    ]
