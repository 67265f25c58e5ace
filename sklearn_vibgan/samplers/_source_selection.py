"""Selection of the real samples from which synthetic samples are derived."""

from collections.abc import Container, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from ..transforms.base import SampleBatch
from ..transforms.reference_set import ReferenceSet


@dataclass(frozen=True, eq=False)
class SourceSelector:
    """Derives each synthetic sample from a real sample of its own class."""

    reference_set: ReferenceSet

    def select_sources(self, counts: Mapping[int, int], generator: torch.Generator) -> SampleBatch:
        """Return the source, label and target speed of each sample, in the order of `counts`."""
        return self.reference_set.select_sources(counts, generator, self.reference_set.target_rpm)


@dataclass(frozen=True, eq=False)
class MatchedSourceSelector(SourceSelector):
    """Derives all `injected_classes` from the same healthy samples, in matched groups.

    The i-th samples of the injected classes share a source, a speed and a group index.
    `healthy_rpm` has the target speeds of healthy sources; with None they keep their own.
    """

    injected_classes: Container[int]
    healthy_rpm: Tensor | None

    def select_sources(self, counts: Mapping[int, int], generator: torch.Generator) -> SampleBatch:
        if not counts:
            return super().select_sources(counts, generator)
        assert self.reference_set.healthy_class_index is not None
        injected_counts = (counts[index] for index in counts if index in self.injected_classes)
        group_count = max(injected_counts, default=0)
        shared = self._select_class(self.reference_set.healthy_class_index, group_count, generator)
        shared = shared[torch.randperm(group_count, generator=generator)]

        batches, group_indices = [], []
        for class_index, count in counts.items():
            if class_index in self.injected_classes:
                batches.append(shared[:count])
                group_indices.append(torch.arange(count))
            else:
                batches.append(self._select_class(class_index, count, generator))
                group_indices.append(group_count + torch.arange(count))
                group_count += count
        labels = torch.tensor(list(counts)).repeat_interleave(torch.tensor(list(counts.values())))
        rpm = [batch.rpm for batch in batches if batch.rpm is not None]
        return SampleBatch(
            data=torch.empty(len(labels), 0),
            labels=labels,
            source_indices=torch.cat([batch.source_indices for batch in batches]),
            rpm=torch.cat(rpm) if rpm else None,
            group_indices=torch.cat(group_indices),
        )

    def _select_class(
        self, class_index: int, count: int, generator: torch.Generator
    ) -> SampleBatch:
        is_healthy = class_index == self.reference_set.healthy_class_index
        speeds = self.healthy_rpm if is_healthy else self.reference_set.target_rpm
        return self.reference_set.select_sources({class_index: count}, generator, speeds)
