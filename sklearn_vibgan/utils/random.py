"""Seeds and random tensors that never use torch's global generator."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from sklearn.utils import check_random_state
from torch import Tensor
from torch.nn import init
from torch.overrides import TorchFunctionMode

type RandomStateLike = int | np.random.RandomState | np.random.Generator | None

_SEED_UPPER_BOUND = 2**31 - 1
_STEP_SEED_STRIDE = 0x9E3779B1  # odd, so that no two steps share a seed modulo 2**32
_RANDOM_FUNCTIONS = {init.kaiming_uniform_, init.normal_, init.uniform_, torch.randn}


def draw_seed(random_state: RandomStateLike) -> int:
    """Draw a seed from `random_state`. None uses NumPy's global state, as in scikit-learn."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(_SEED_UPPER_BOUND))
    try:
        return int(np.random.default_rng(random_state).integers(_SEED_UPPER_BOUND))
    except (TypeError, ValueError) as error:
        raise ValueError(
            "random_state must be None, a non-negative integer, a RandomState or a Generator; "
            f"got {random_state!r}."
        ) from error


def sample_normal(like: Tensor, rng: torch.Generator, *shape: int) -> Tensor:
    """Sample standard normal values on the device of `like`, by default in its shape."""
    return torch.randn(shape or like.shape, generator=rng, device=like.device)


def sample_uniform(like: Tensor, rng: torch.Generator, *shape: int) -> Tensor:
    """Sample uniform values in [0, 1) on the device of `like`, by default in its shape."""
    return torch.rand(shape or like.shape, generator=rng, device=like.device)


class SeededWeights(TorchFunctionMode):
    """A context in which this thread's new layers draw their initial weights from `seed`."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.rng = torch.Generator().manual_seed(seed)

    def __torch_function__(
        self, func: Callable, types: Any, args: Sequence = (), kwargs: dict | None = None
    ) -> Any:
        generator_option = {"generator": self.rng} if func in _RANDOM_FUNCTIONS else {}
        return func(*args, **{**(kwargs or {}), **generator_option})


def compute_step_seed(seed: int, step: int) -> int:
    """Return the seed of one training step."""
    return (seed + _STEP_SEED_STRIDE * (step + 1)) % 2**32
