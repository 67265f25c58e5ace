"""Supervised training of the diagnosis CNNs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from skorch.callbacks import LRScheduler
from skorch.dataset import unpack_data
from torch import Tensor, nn
from torch.optim.lr_scheduler import OneCycleLR

from ..training.callbacks import has_scheduler
from ..training.seeded_net import Factory, SeededNet

_MIN_CLASS_FRACTION = 1 / 32


class ClassifierNet(SeededNet):
    """AdamW on cross-entropy, with a one-cycle schedule unless a callback is an LRScheduler.

    Training batches are already scaled. `scale` is applied to the input of skorch's `forward`,
    `predict` and `predict_proba`, which therefore take samples in the user's units.
    """

    def __init__(
        self, module: Factory, *, scale: Callable[[Tensor], Tensor], **params: Any
    ) -> None:
        adamw = partial(torch.optim.AdamW, fused=True)
        defaults: dict[str, Any] = {"criterion": nn.CrossEntropyLoss, "optimizer": adamw}
        super().__init__(module, **defaults | params)
        self.scale = scale

    def get_default_callbacks(self) -> list:
        if has_scheduler(self.callbacks):
            return super().get_default_callbacks()
        scheduler = LRScheduler(
            OneCycleLR, step_every="batch", max_lr=self.lr, total_steps=self.max_steps + 1
        )
        return [*super().get_default_callbacks(), ("one_cycle", scheduler)]

    def evaluation_step(self, batch: Any, training: bool = False) -> Tensor:
        samples, labels = unpack_data(batch)
        return super().evaluation_step((self.scale(samples), labels), training)


def select_training_indices(
    class_indices: np.ndarray, max_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return up to about `max_count` sample indices for one pass, repeating a rare class's."""
    sizes = np.bincount(class_indices)
    fractions = (sizes / len(class_indices)).clip(min(_MIN_CLASS_FRACTION, 0.5 / len(sizes)))
    counts = np.round(fractions * min(len(class_indices), max_count)).astype(int).clip(1)
    members = (rng.permutation(np.flatnonzero(class_indices == k)) for k in range(len(sizes)))
    return np.concatenate(list(map(np.resize, members, counts, strict=True)))


def iterate_shuffled_batches(
    samples: Tensor, labels: Tensor, indices: Tensor, batch_size: int, rng: torch.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield full batches indefinitely, with `indices` reshuffled for each pass."""
    while True:
        order = torch.randperm(max(len(indices), batch_size), generator=rng, device=samples.device)
        for batch in indices[order % len(indices)].unfold(0, batch_size, batch_size):
            yield samples[batch], labels[batch]
