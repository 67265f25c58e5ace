"""Operations for gradient-free code that runs on NumPy arrays (CPU) and on tensors (GPU).

On a single window, the overhead of torch's operations exceeds the computation several times.
"""

from types import ModuleType
from typing import Any

import numpy as np
import torch

type Array = Any  # np.ndarray or torch.Tensor


def get_namespace(x: Array) -> ModuleType:
    """Return the module whose functions take `x`: numpy or torch."""
    return np if isinstance(x, np.ndarray) else torch


def move_like(values: np.ndarray, x: Array) -> Array:
    """Return `values` in the array type and on the device of `x`, with their own dtype."""
    return values if isinstance(x, np.ndarray) else torch.tensor(values, device=x.device)


def convert_like(values: torch.Tensor, x: Array) -> Array:
    """Return a tensor that is on the device of `x` in the array type of `x`, without a copy."""
    return values.numpy() if isinstance(x, np.ndarray) else values


def convert_to_numpy(x: Array) -> np.ndarray:
    """Return `x` as a NumPy array, without a copy if it is on the CPU."""
    return x if isinstance(x, np.ndarray) else x.numpy(force=True)
