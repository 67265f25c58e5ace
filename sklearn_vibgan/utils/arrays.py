"""Chunked iteration, subsampling and safe scales for NumPy arrays."""

from collections.abc import Callable, Iterator

import numpy as np

# In elements. Chunks that draw random numbers determine the order of the draws.
DEFAULT_CHUNK_SIZE = 2**20
CACHE_CHUNK_SIZE = 2**17  # fits in the processor's cache
_MAX_SUBSAMPLE_SIZE = 2**21


def ensure_channel_axis(X: np.ndarray) -> np.ndarray:
    """Return X as (n_samples, n_channels, ...). A 2-D X has one channel."""
    return X[:, None] if X.ndim == 2 else X


def iterate_chunks(
    n_samples: int, sample_size: int, chunk_size: int = DEFAULT_CHUNK_SIZE
) -> Iterator[slice]:
    """Yield slices over the samples, each of at most `chunk_size` elements or else one sample."""
    step = max(1, chunk_size // max(1, sample_size))
    return (slice(start, min(start + step, n_samples)) for start in range(0, n_samples, step))


def iterate_float_chunks(X: np.ndarray, growth: int = 1) -> Iterator[np.ndarray]:
    """Yield chunks of X in float64, sized for temporaries `growth` times as large."""
    return (X[chunk].astype(np.float64) for chunk in iterate_chunks(len(X), growth * X[0].size))


def apply_in_chunks(function: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
    """Apply `function` to cache-sized chunks of X, and concatenate the results."""
    chunks = iterate_chunks(len(X), X[0].size, CACHE_CHUNK_SIZE)
    return np.concatenate([function(X[chunk]) for chunk in chunks])


def select_spaced_indices(count: int, limit: int) -> np.ndarray:
    """Return at most `limit` evenly spaced indices from 0 to `count` - 1."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(int)


def subsample_data(X: np.ndarray) -> np.ndarray:
    """Return evenly spaced samples in float64, enough to estimate the RMS and the range of X."""
    return X[select_spaced_indices(len(X), 2 + _MAX_SUBSAMPLE_SIZE // X[0].size)].astype(np.float64)


def compute_mean_and_std(
    values: np.ndarray, axes: tuple[int, ...] = (-1,)
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and standard deviation over `axes`, with those axes kept.

    They are exact for a constant, and the squares cannot overflow.
    """
    minimum = values.min(axes, keepdims=True)
    value_range = values.max(axes, keepdims=True) - minimum
    normalized = (values - minimum) / replace_zero_scale(value_range)
    return (
        minimum + value_range * normalized.mean(axes, keepdims=True),
        value_range * normalized.std(axes, keepdims=True),
    )


def replace_zero_scale(scale: np.ndarray) -> np.ndarray:
    """Return `scale` with 1 in place of 0, for use as a divisor."""
    return np.where(scale > 0, scale, 1)
