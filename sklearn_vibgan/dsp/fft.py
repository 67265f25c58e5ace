"""FFTs along the last axis of arrays and tensors, by the fastest library for the batch size."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.fft
import torch

from .backend import Array

# torch's FFT is faster than SciPy's, but it is planned anew on each call; SciPy caches its plans.
_MAX_SCIPY_BATCH_SIZE = 12


def _dispatch_fft(
    torch_fft: Callable, scipy_fft: Callable, x: Array, length: int | None = None
) -> Array:
    """Transform the last axis of `x`, which is zero-padded or truncated to `length`."""
    if not isinstance(x, np.ndarray):
        return torch_fft(x, length)
    if x.size <= _MAX_SCIPY_BATCH_SIZE * x.shape[-1]:
        return scipy_fft(x, length)
    return torch_fft(torch.from_numpy(x), length).numpy()


compute_rfft = partial(_dispatch_fft, torch.fft.rfft, scipy.fft.rfft)
compute_irfft = partial(_dispatch_fft, torch.fft.irfft, scipy.fft.irfft)
compute_ifft = partial(_dispatch_fft, torch.fft.ifft, scipy.fft.ifft)
