"""Exact attention for heads of size 2, as in the multi-STFT paper's generator."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_DIRECTION_COUNT = 32
_MIN_LOGIT = -50  # lower logits have no effect in float32, and lead to slow subnormal numbers
_CPU_BLOCK_SIZE = 128  # tokens; a block of the attention matrix then fits in the L2 cache


class PlanarAttention(torch.autograd.Function):
    """Scaled dot-product attention on transposed inputs, of shape (n_heads, 2, n_tokens).

    At this head size all the time is spent in passes over the (n_tokens, n_tokens) matrix P of
    attention weights. The logits' gradient is P * (dO V' - D), with D = sum(dO * O), and the
    factor in parentheses has rank 3. So each direction needs only one product of P with a matrix
    of 9 rows, and P is never stored.
    """

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query = query.contiguous() * 0.5**0.5
        key, value = _append_ones(key), _append_ones(value)
        offset = _estimate_max_logits(query, key[:, :2])
        sums = _multiply_weights(value, key, key, torch.cat([query, -offset], 1))
        normalizer = sums[:, 2:, 2]
        means = sums / normalizer[:, None]
        ctx.save_for_backward(query, key, value, means, offset + normalizer.log())
        return means[:, :2, 2].clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        query, key, value, means, log_normalizer = ctx.saved_tensors
        gradient = gradient.contiguous()
        gradient = torch.cat([gradient, -(gradient * means[:, :2, 2]).sum(1, keepdim=True)], 1)
        normalized_query = torch.cat([query, -log_normalizer], 1)
        sums = _multiply_weights(gradient, _append_ones(query), normalized_query, key)
        query_gradient = 0.5**0.5 * (gradient[:, :, None] * means[:, :, :2]).sum(1)
        return query_gradient, (value[:, :, None] * sums[:, :, :2]).sum(1), sums[:, :2, 2]


def _append_ones(x: Tensor) -> Tensor:
    return F.pad(x.contiguous(), (0, 0, 0, 1), value=1)


def _estimate_max_logits(query: Tensor, key: Tensor) -> Tensor:
    """Each query's largest logit over vertices of the keys' convex hull: (n_heads, 1, n_tokens).

    Subtracting it prevents overflow. Its small error cancels in the normalization.
    """
    angles = torch.arange(_DIRECTION_COUNT, device=key.device) * (2 * torch.pi / _DIRECTION_COUNT)
    directions = torch.stack([angles.cos(), angles.sin()], 1).to(key.dtype).expand(len(key), -1, -1)
    vertices = key.take_along_dim((directions @ key).max(2).indices[:, None], 2)
    return (vertices.mT @ query).amax(1, keepdim=True)


def _multiply_weights(first: Tensor, second: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """Sum the outer products of `first` and `second`, weighted by ``exp(source.mT @ target)``.

    All inputs have shape (n_heads, 3, n_tokens), and the result (n_heads, 3, 3, n_tokens).
    """
    terms = (first[:, :, None] * second[:, None]).flatten(1, 2)
    source = source.mT.contiguous()
    if not terms.is_cpu:
        return (terms @ (source @ target).exp_()).unflatten(1, (3, 3))
    sums = [
        head_terms.mm(head_source.mm(block).clamp_(min=_MIN_LOGIT).exp_())
        for head_terms, head_source, head_target in zip(terms, source, target, strict=True)
        for block in head_target.split(_CPU_BLOCK_SIZE, 1)
    ]
    return torch.cat(sums, 1).view(3, 3, len(terms), -1).movedim(2, 0)
