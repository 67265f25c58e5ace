"""Untrained augmentations for tables and scalograms, between a sample and a neighbor."""

from copy import replace

import torch
from torch import Tensor, nn

from ..preprocessing.scaling import MAX_CATEGORY_COUNT
from ..utils.nearest_neighbors import find_class_neighbors
from .base import SampleBatch
from .reference_set import ReferenceSet

_N_NEIGHBORS = 5
_CROSSFADE_COLUMNS = 3
_LOG_OFFSET = 1.001  # normalized images have a minimum of -1


class NeighborInterpolation(nn.Module):
    """Interpolate between each sample and a random near neighbor of its source, as SMOTE does.

    A discrete column takes its value from one of the two. All flags and categories come from the
    nearer one, so that they form an observed combination, as one-hot columns must. The nearer
    one becomes the source.
    """

    reference_data: Tensor
    neighbor_indices: Tensor

    def __init__(self, reference_set: ReferenceSet) -> None:
        super().__init__()
        data = reference_set.samples.data
        neighbors = find_class_neighbors(data[:, 0], reference_set.class_sizes, _N_NEIGHBORS)
        self.register_buffer("reference_data", data)
        self.register_buffer("neighbor_indices", neighbors)
        self.discrete_columns = list(reference_set.discrete_columns)
        self.categorical_columns = [
            column
            for column, values in reference_set.discrete_columns.items()
            if len(values) <= MAX_CATEGORY_COUNT
        ]

    def forward(self, batch: SampleBatch, generator: torch.Generator) -> SampleBatch:
        """Transform data of shape (n_samples, 1, n_features)."""
        ranks = (_N_NEIGHBORS * torch.rand(len(batch), generator=generator)).long()
        neighbor_indices = self.neighbor_indices[batch.source_indices, ranks]
        neighbors = self.reference_data[neighbor_indices]
        weights = torch.rand(len(batch), 1, 1, generator=generator)
        data = batch.data.lerp(neighbors, weights)
        thresholds = torch.rand(len(batch), 1, len(self.discrete_columns), generator=generator)
        is_neighbor_nearer = weights > 0.5
        for columns, use_neighbor in (
            (self.discrete_columns, weights > thresholds),
            (self.categorical_columns, is_neighbor_nearer),
        ):
            own_values = batch.data[..., columns]
            data[..., columns] = neighbors[..., columns].where(use_neighbor, own_values)
        source_indices = neighbor_indices.where(is_neighbor_nearer.flatten(), batch.source_indices)
        return replace(batch, data=data, source_indices=source_indices)


class ScalogramSplice(nn.Module):
    """Splice each image with its source's nearest neighbor, after a circular time shift of both."""

    reference_data: Tensor
    neighbor_indices: Tensor

    def __init__(self, reference_set: ReferenceSet) -> None:
        super().__init__()
        data = reference_set.samples.data
        log_spectra = (data.mean(-1) + _LOG_OFFSET).log().flatten(1)
        neighbors = find_class_neighbors(log_spectra, reference_set.class_sizes, 1)
        self.register_buffer("reference_data", data)
        self.register_buffer("neighbor_indices", neighbors[:, 0])

    def forward(self, batch: SampleBatch, generator: torch.Generator) -> SampleBatch:
        """Transform data of shape (n_samples, n_channels, n_scales, n_times)."""
        neighbors = self.reference_data[self.neighbor_indices[batch.source_indices]]
        pairs, n_times = torch.stack([batch.data, neighbors]), batch.data.shape[-1]
        draws = torch.randint(n_times, (3, len(batch), 1, 1, 1), generator=generator)
        shifts, splice_times, times = draws[:2], draws[2], torch.arange(n_times)
        first, second = pairs.gather(-1, ((shifts + times) % n_times).expand_as(pairs))
        weights = ((times - splice_times) / _CROSSFADE_COLUMNS).clamp(0, 1)
        return replace(batch, data=first.lerp(second, weights))
