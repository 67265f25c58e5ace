"""Class-balanced batches for a torch DataLoader."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from ..utils.random import draw_seed
from ..utils.torch_state import use_torch_defaults
from ._generation import SampleGenerator

_MAX_WORKERS = 1024
_BLOCK_SIZE = 2**20  # elements; generating several batches at once amortizes the overhead
_MIN_SAMPLE_SIZE = 256  # elements; bounds the number of small samples in a block
_MIN_FLOAT32_MAGNITUDE, _MAX_FLOAT32_MAGNITUDE = 1e-35, 1e37


class BatchStream(IterableDataset[tuple[Tensor, Tensor]]):
    """An iterable of `n_batches` class-balanced batches per epoch, split among the workers."""

    def __init__(
        self,
        sample_generator: SampleGenerator,
        *,
        batch_size: int,
        n_batches: int,
        real_probability: float,
        seed: int,
    ) -> None:
        magnitude = sample_generator.max_magnitude
        if magnitude and not _MIN_FLOAT32_MAGNITUDE <= magnitude <= _MAX_FLOAT32_MAGNITUDE:
            raise ValueError(
                "stream yields float32, so the largest magnitude in X must be between "
                f"{_MIN_FLOAT32_MAGNITUDE:g} and {_MAX_FLOAT32_MAGNITUDE:g}; got {magnitude:g}. "
                "Rescale X and fit again."
            )
        self.sample_generator, self.real_probability = sample_generator, real_probability
        self.batch_size, self.n_batches, self.seed = batch_size, n_batches, seed
        sample_size = max(math.prod(sample_generator.sample_shape), _MIN_SAMPLE_SIZE)
        self.batches_per_block = max(1, _BLOCK_SIZE // (batch_size * sample_size))
        # Each worker gets a new copy of the dataset, so the epoch counters are in shared memory.
        self.epoch_counts = torch.zeros(_MAX_WORKERS, dtype=torch.long).share_memory_()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.epoch_counts.share_memory_()

    def __len__(self) -> int:
        return self.n_batches

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        worker = get_worker_info()
        worker_id, n_workers = (0, 1) if worker is None else (worker.id, worker.num_workers)
        self.epoch_counts[worker_id] += 1
        epoch = int(self.epoch_counts[worker_id])
        seed = draw_seed(np.random.default_rng([self.seed, worker_id, epoch]))
        batch_count = len(range(worker_id, self.n_batches, n_workers))
        return self._iterate_batches(batch_count, torch.Generator().manual_seed(seed))

    def _iterate_batches(
        self, batch_count: int, generator: torch.Generator
    ) -> Iterator[tuple[Tensor, Tensor]]:
        for start in range(0, batch_count, self.batches_per_block):
            block = self._generate_block(
                min(self.batches_per_block, batch_count - start), generator
            )
            for X, y in zip(*block, strict=True):
                yield X.clone(), y.clone()  # a view would send its whole block between processes

    @use_torch_defaults()
    def _generate_block(
        self, batch_count: int, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """Return samples and class indices, with the leading axes (batch_count, batch_size)."""
        n_classes = len(self.sample_generator.encoder.classes)
        # The class order is random, so the remainder of batch_size / n_classes favors no class.
        class_order = torch.rand(batch_count, n_classes, generator=generator).argsort(1)
        sample_order = torch.rand(batch_count, self.batch_size, generator=generator).argsort(1)
        labels = class_order.gather(1, sample_order % n_classes)
        samples = self.sample_generator.mix_real_and_synthetic(
            labels.flatten(), generator, self.real_probability, np.float32
        )
        return torch.from_numpy(samples).unflatten(0, labels.shape), labels
