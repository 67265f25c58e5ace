"""Class-balanced batches, sampled on the training device."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from operator import itemgetter
from typing import Self

import torch
from torch import Tensor

from ..utils.random import compute_step_seed

STEPS_PER_POOL = 25


@dataclass(frozen=True)
class Batch:
    """Target samples, their class indices, and the generator's input, or None if that is noise.

    If the generator starts from noise, `real` holds samples of the reference set. Otherwise it
    holds drafts, and `draft` holds the same drafts or, for signals, their residuals.

    In a training batch, samples i and i + n_samples / 2 are a pair: they have the same class and
    the same `draft`. The energy distance compares the two.
    """

    real: Tensor
    labels: Tensor
    draft: Tensor | None

    def __len__(self) -> int:
        return len(self.labels)

    def apply_function(self, function: Callable[[Tensor], Tensor]) -> Self:
        """Return the batch with `function` applied to each of its tensors."""
        draft = None if self.draft is None else function(self.draft)
        return type(self)(function(self.real), function(self.labels), draft)

    def select_pairs(self, n_pairs: int) -> Self:
        """Return the first `n_pairs` pairs."""
        return self.apply_function(lambda x: x.unflatten(0, (2, -1))[:, :n_pairs].flatten(0, 1))


type Pool = tuple[Batch, Tensor]  # samples, and the (2, n_pairs) indices of the pairs among them


@dataclass
class PairedBatchLoader:
    """An infinite source of batches, from a pool that is replaced every `STEPS_PER_POOL` steps.

    A pool depends only on `seed` and its index, so a resumed fit gets the same batches.
    """

    sample_pool: Callable[[torch.Generator], Pool]
    batch_size: int
    batches_per_step: int
    seed: int

    def iterate_steps(self, first_step: int, rng: torch.Generator) -> Iterator[list[Batch]]:
        """Yield the batches of each training step from `first_step`, on the device of `rng`."""
        device, shape = rng.device, (self.batches_per_step, -(-self.batch_size // 2))
        for step in count(first_step):
            if step == first_step or step % STEPS_PER_POOL == 0:
                pool_seed = compute_step_seed(self.seed, step // STEPS_PER_POOL)
                pool, pairs = self.sample_pool(torch.Generator().manual_seed(pool_seed))
                pool, pairs = (
                    pool.apply_function(lambda x: x.to(device, non_blocking=True)),
                    pairs.to(device, non_blocking=True),
                )
            selected = torch.randint(pairs.shape[1], shape, generator=rng, device=device)
            yield [
                pool.apply_function(itemgetter(indices))
                for indices in torch.cat(tuple(pairs[:, selected]), 1)
            ]
