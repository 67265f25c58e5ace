"""The magnitude of a complex tensor: fast on the CPU, and differentiable at zero."""

from typing import Any

import numpy as np
import torch
from torch import Tensor


def compute_magnitude(z: Tensor) -> Tensor:
    """Return |z|, with finite first and second derivatives at zero."""
    return _Magnitude.apply(z) if z.requires_grad else _compute_detached_magnitude(z)


def compute_norm(x: Tensor) -> Tensor:
    """Return the Euclidean norm along the last axis, (..., 1), as a nonzero divisor."""
    real = torch.view_as_real(x).flatten(-2) if x.is_complex() else x
    return torch.linalg.vector_norm(real, dim=-1, keepdim=True) + 1e-20


def write_magnitude(z: Tensor, out: Tensor) -> Tensor:
    """Write |z| to `out`, without gradients, and return `out`."""
    if z.is_cpu:
        np.abs(z.numpy(force=True), out=out.numpy())  # ten times as fast as torch.abs
        return out
    return out.copy_(z.abs())


def _compute_detached_magnitude(z: Tensor) -> Tensor:
    return write_magnitude(z, z.new_empty(z.shape, dtype=z.dtype.to_real()))


class _Magnitude(torch.autograd.Function):
    """|z|, whose gradient z / |z| has a lower bound on its denominator."""

    @staticmethod
    def forward(ctx: Any, z: Tensor) -> Tensor:
        magnitude = _compute_detached_magnitude(z)
        ctx.save_for_backward(z, magnitude)
        return magnitude

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        z, magnitude = ctx.saved_tensors
        return z * (gradient / magnitude.clamp_min(torch.finfo(magnitude.dtype).tiny ** 0.5))
