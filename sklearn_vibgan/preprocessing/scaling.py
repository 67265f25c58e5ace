"""Invertible scaling of samples to about unit size, and detection of discrete table columns."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from sklearn.metrics import pairwise_distances_argmin

from ..utils.arrays import compute_mean_and_std, replace_zero_scale
from .clipping import ClippingLimits

type DiscreteColumns = dict[int, np.ndarray]  # column index -> sorted distinct values
type ChunkReader = Callable[[], Iterable[np.ndarray]]  # each call starts a pass over the samples

MAX_CATEGORY_COUNT = 12
_MAX_SCREENED_SAMPLES = 128
_STANDARDIZED_TOLERANCE = 1e-5  # relative


def find_discrete_columns(
    X: np.ndarray, indices: np.ndarray, categorical_columns: Sequence[int]
) -> DiscreteColumns:
    """Return the discrete columns of the flattened samples `X[indices]`.

    A column is discrete if it is in `categorical_columns`, if its values occur at least twice on
    average, or if it has at most `MAX_CATEGORY_COUNT` values, all integers.
    """
    screened = X[indices[:: -(-len(indices) // _MAX_SCREENED_SAMPLES)]]
    screened = np.sort(screened.reshape(len(screened), -1), 0)
    columns_with_repeats = np.flatnonzero((screened[1:] == screened[:-1]).any(0)).tolist()
    discrete_columns = {}
    for column in sorted({*columns_with_repeats, *categorical_columns}):
        values = np.unique(X[indices, *np.unravel_index(column, X.shape[1:])]).astype(float)
        is_category = len(values) <= MAX_CATEGORY_COUNT and (values == values.round()).all()
        if is_category or 2 * len(values) <= len(indices) or column in categorical_columns:
            discrete_columns[column] = values
    return discrete_columns


class WindowScaling:
    """Subtracts each window's mean, and divides by the mean standard deviation of its class.

    A synthetic window is restored with the offset, scale and clipping limits of its source.

    Attributes
    ----------
    offsets, scales : ndarray of shape (n_samples, n_channels, 1)
    """

    def __init__(self, read_chunks: ChunkReader, class_indices: np.ndarray) -> None:
        moments = zip(*map(compute_mean_and_std, read_chunks()), strict=True)
        self.offsets, stds = map(np.concatenate, moments)
        self.scales = np.empty_like(stds)
        for class_index in np.unique(class_indices):
            mask = class_indices == class_index
            self.scales[mask] = stds[mask].mean(0)
        # If every real window has the same standard deviation, any other would leak the label.
        self.is_standardized = len(stds) > 2 and np.allclose(
            stds, stds[0], rtol=_STANDARDIZED_TOLERANCE, atol=0
        )
        self.limits = ClippingLimits(read_chunks())

    def normalize(self, samples: np.ndarray, indices: slice) -> np.ndarray:
        """Scale the real windows at `indices`, (n_samples, n_channels, n_timepoints)."""
        return (samples - self.offsets[indices]) / replace_zero_scale(self.scales[indices])

    def denormalize(self, data: torch.Tensor, source_indices: np.ndarray) -> np.ndarray:
        """Return float32 windows as float64, in the units of the real ones at `source_indices`."""
        windows, scales = data.double(), self.scales[source_indices]
        if self.is_standardized:
            scales = scales / replace_zero_scale(windows.numpy().std(-1, keepdims=True))
        windows.mul_(torch.from_numpy(scales))
        offsets = torch.from_numpy(self.offsets[source_indices])
        windows.add_(offsets - windows.mean(-1, keepdim=True))
        return self.limits.clip_samples(windows.numpy(), source_indices)


class RangeScaling:
    """Maps the observed range over `axes` to [-1, 1]. Restored samples stay within that range."""

    def __init__(
        self, read_chunks: ChunkReader, axes: tuple[int, ...], discrete_columns: DiscreteColumns
    ) -> None:
        extremes = [
            (chunk.min(axes, keepdims=True), chunk.max(axes, keepdims=True))
            for chunk in read_chunks()
        ]
        self.minimum: np.ndarray = np.min(extremes, (0, 1))
        self.maximum: np.ndarray = np.max(extremes, (0, 1))
        self.center = self.maximum / 2 + self.minimum / 2  # halved first, to avoid overflow
        self.half_range = self.maximum / 2 - self.minimum / 2
        self.discrete_columns = discrete_columns
        self.binary_columns = [
            column for column, values in discrete_columns.items() if len(values) == 2
        ]
        if self.binary_columns:  # only observed combinations are valid, as for one-hot columns
            is_set = [(chunk > self.center)[:, 0, self.binary_columns] for chunk in read_chunks()]
            patterns = np.unique(np.concatenate(is_set), axis=0)
            self.binary_patterns = np.where(patterns, 1, -1).astype(np.float32)

    def normalize(self, samples: np.ndarray, indices: slice) -> np.ndarray:
        """Scale real samples to [-1, 1]. `indices` is unused."""
        return (samples - self.center) / replace_zero_scale(self.half_range)

    def denormalize(self, data: torch.Tensor, source_indices: np.ndarray) -> np.ndarray:
        """Return samples in the original units, with discrete columns at their nearest values."""
        normalized = data.numpy()
        if self.binary_columns:
            binary = normalized[:, 0, self.binary_columns]
            nearest = pairwise_distances_argmin(binary, self.binary_patterns)
            normalized[:, 0, self.binary_columns] = self.binary_patterns[nearest]
        samples = (self.center + self.half_range * normalized).clip(self.minimum, self.maximum)
        for column, values in self.discrete_columns.items():
            midpoints = values[1:] / 2 + values[:-1] / 2
            samples[:, 0, column] = values[np.searchsorted(midpoints, samples[:, 0, column])]
        return samples
