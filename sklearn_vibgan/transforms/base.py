"""The batch that every transform takes and returns, and the transforms that combine others."""

from collections.abc import Iterator, Sequence
from copy import replace
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from ..utils.arrays import iterate_chunks


@dataclass(frozen=True, eq=False)
class SampleBatch:
    """Samples and their metadata. Change a field with `copy.replace`.

    Attributes
    ----------
    data : Tensor of shape (n_samples, *sample_shape)
        Float32, normalized to about unit scale. A window has the shape (n_channels,
        n_timepoints), without the speed channel.
    labels : Tensor of shape (n_samples,)
        Class indices.
    source_indices : Tensor of shape (n_samples,)
        The index in the reference set of the real sample that each sample is mainly derived from.
    rpm : Tensor of shape (n_samples,), or None
        The mean shaft speed in rpm: measured for a real sample, the target for a synthetic one.
    group_indices : Tensor of shape (n_samples,), or None
        Samples with equal values form a matched group, which a transform receives in one batch.
    speed_profiles : Tensor of shape (n_samples, n_timepoints), or None
        The instantaneous shaft speed divided by `rpm`. None means constant speed.
    """

    data: Tensor
    labels: Tensor
    source_indices: Tensor
    rpm: Tensor | None = None
    group_indices: Tensor | None = None
    speed_profiles: Tensor | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Any) -> Self:
        fields = {name: value[index] for name, value in vars(self).items() if value is not None}
        return type(self)(**fields)

    def iterate_chunks(self, sample_size: int, chunk_size: int) -> Iterator[Any]:
        """Yield indices of chunks of about `chunk_size` elements, without splitting a group."""
        if self.group_indices is None or not len(self):
            yield from iterate_chunks(len(self), sample_size, chunk_size)
            return
        sorted_groups, order = self.group_indices.sort(stable=True)
        group_starts = torch.searchsorted(sorted_groups, sorted_groups)
        chunk_indices = group_starts // max(1, chunk_size // sample_size)
        chunk_lengths = chunk_indices.unique_consecutive(return_counts=True)[1]
        yield from (indices.numpy() for indices in order.split(chunk_lengths.tolist()))


class Compose(nn.ModuleList):
    """Apply transforms in sequence, passing the random generator to each."""

    def __init__(self, *transforms: nn.Module) -> None:
        super().__init__(transforms)

    def forward(self, batch: SampleBatch, generator: torch.Generator) -> SampleBatch:
        for transform in self:
            batch = transform(batch, generator)
        return batch


class ApplyToClasses(nn.Module):
    """Apply `transform` to the samples whose source belongs to one of `class_indices`.

    `source_labels` has the class index of each sample of the reference set. The transform receives
    the class of the source as the label, and the output keeps the labels of the input.
    """

    source_labels: Tensor

    def __init__(
        self, transform: nn.Module, source_labels: Tensor, class_indices: Sequence[int]
    ) -> None:
        super().__init__()
        self.transform, self.class_indices = transform, list(class_indices)
        self.register_buffer("source_labels", source_labels)

    def forward(self, batch: SampleBatch, generator: torch.Generator) -> SampleBatch:
        source_labels = self.source_labels[batch.source_indices]
        mask = torch.isin(source_labels, source_labels.new_tensor(self.class_indices))
        if not mask.any():
            return batch
        transformed = self.transform(replace(batch, labels=source_labels)[mask], generator)
        return replace(
            batch,
            data=batch.data.index_put((mask,), transformed.data),
            source_indices=batch.source_indices.index_put((mask,), transformed.source_indices),
        )
