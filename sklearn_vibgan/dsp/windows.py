"""Window functions. The cached ones are shared between callers, and must not be modified."""

from functools import lru_cache

import numpy as np
import torch
from scipy import signal
from torch import Tensor


def make_fade_in(length: int) -> Tensor:
    """Return a raised-cosine ramp from 0 to 1, of shape (length,)."""
    return torch.sin(torch.pi / 2 * (torch.arange(length) + 0.5) / length).square()


@lru_cache(256)
def make_tukey_window(length: int, fade_length: int) -> Tensor:
    """Return a symmetric window that is 1 except for `fade_length` time points at each end."""
    fade_in = make_fade_in(fade_length)
    return torch.cat([fade_in, torch.ones(length - 2 * fade_length), fade_in.flip(0)])


@lru_cache(64)
def make_window_array(name: str | tuple[str, float], length: int, dtype: str) -> np.ndarray:
    """Return the periodic window of `scipy.signal.get_window`, scaled so that it sums to 1."""
    window = signal.get_window(name, length)
    return (window / window.sum()).astype(dtype)


@lru_cache(64)
@torch.inference_mode(False)  # autograd cannot save a tensor that was made in inference mode
def make_unit_sum_window(
    name: str | tuple[str, float], length: int, dtype: torch.dtype, device: torch.device
) -> Tensor:
    """Return `make_window_array` as a tensor."""
    return torch.tensor(make_window_array(name, length, "float64"), dtype=dtype, device=device)
