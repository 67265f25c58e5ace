"""Modules that scale the user's units to the network's input, in float64 so that none overflows.

With one linear scale, a high-amplitude class or one outlier would push all other samples to zero.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_KNOT_COUNT = 17
_MAX_LOG_RMS_STEP = 0.3  # natural-log amplitude ratio between adjacent knots


class DropChannel(nn.Module):
    """Remove one of `n_channels` channels."""

    def __init__(self, channel: Any, n_channels: int) -> None:
        super().__init__()
        self.channel = int(channel) % n_channels

    def forward(self, x: Tensor) -> Tensor:
        """(n_samples, n_channels, n_timepoints) -> (n_samples, n_channels - 1, n_timepoints)."""
        return torch.cat([x[:, : self.channel], x[:, self.channel + 1 :]], 1)


class WindowScaler(nn.Module):
    """Remove each window's mean, and compress the range of the windows' RMS values.

    The log RMS passes through a monotonic piecewise linear function with knots at its quantiles in
    the training windows `x`. That preserves small ratios and limits large ones. A channel that is
    constant within every window is standardized instead.
    """

    peak: Tensor
    knots: Tensor
    slopes: Tensor
    min_log_rms: Tensor
    is_varying: Tensor
    constant_mean: Tensor
    constant_weight: Tensor

    def __init__(self, x: Tensor) -> None:
        super().__init__()
        x = x.reshape(len(x), -1, x.shape[-1])
        self.register_buffer("peak", _replace_zero_scale(x.abs().amax((0, 2))[:, None]))
        means, _, rms = self._center_windows(x)

        knots = rms.log().quantile(torch.linspace(0, 1, _KNOT_COUNT, dtype=x.dtype), dim=0)
        knots = torch.cat([knots[:1] - _MAX_LOG_RMS_STEP, knots, knots[-1:] + _MAX_LOG_RMS_STEP])
        knots = knots[..., 0].T
        steps = knots.diff().clamp(max=_MAX_LOG_RMS_STEP)
        self.register_buffer("knots", knots.contiguous())
        self.register_buffer("slopes", steps / _replace_zero_scale(knots.diff()))
        self.register_buffer("min_log_rms", -steps[:, : steps.shape[1] // 2].sum(1, keepdim=True))

        self.register_buffer("is_varying", (x != x[..., :1]).any(0).any(-1, keepdim=True))
        is_per_window_constant = ~self.is_varying & (means != means[0]).any(0)
        std = _replace_zero_scale(means.std(0, correction=0))
        self.register_buffer("constant_mean", means.mean(0))
        self.register_buffer("constant_weight", is_per_window_constant / std)

    def forward(self, x: Tensor) -> Tensor:
        """(n_samples, [n_channels,] n_timepoints) -> the same with a channel axis, in float32."""
        x = x.reshape(x.shape[0], -1, x.shape[-1])
        means, centered, rms = self._center_windows(x.to(self.peak.dtype))
        starts, ends = self.knots[:, :-1], self.knots[:, 1:]
        increments = self.slopes * (rms.log().clamp(starts, ends) - starts)
        gains = self.is_varying * (self.min_log_rms + increments.sum(-1, keepdim=True)).exp() / rms
        return (centered * gains + (means - self.constant_mean) * self.constant_weight).float()

    def _center_windows(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each window's mean, zero-mean signal and RMS, relative to `peak`."""
        first_values = x[..., :1]
        centered = (x - first_values) / self.peak  # exactly 0 for a constant window
        offsets = centered.mean(-1, keepdim=True)
        centered = centered - offsets
        rms = centered.square().mean(-1, keepdim=True).sqrt().clamp(min=1e-30)
        return first_values / self.peak + offsets, centered, rms


class ValueScaler(nn.Module):
    """Standardize a table's columns or an image's channels after an asinh transform.

    The transform is linear around the densest quarter of the values in `x`, which lies among the
    low-amplitude samples, and logarithmic far from it.
    """

    center: Tensor
    linear_range: Tensor
    mean: Tensor
    std: Tensor

    def __init__(self, x: Tensor, is_image: bool) -> None:
        super().__init__()
        self.shape = tuple(x.shape[1:]) if is_image else (1, x[0].numel())
        values = x.movedim(1, -1).flatten(0, -2) if is_image else x.flatten(1)
        values = torch.from_numpy(np.sort(values.numpy(), 0))
        quarter = max(len(values) // 4, min(len(values) - 1, 8))
        widths, starts = (values[quarter:] - values[: len(values) - quarter]).min(0, keepdim=True)
        center = values.gather(0, starts) + widths / 2
        # In a discrete column, the densest quarter can have zero width.
        mean_deviation = (values - center).abs().mean(0)
        linear_range = _replace_zero_scale((4 * widths).where(widths > 0, mean_deviation))
        std, mean = torch.std_mean(((values - center) / linear_range).asinh(), 0, correction=0)
        shape = (-1, 1, 1) if is_image else (-1,)
        self.register_buffer("center", center.view(shape))
        self.register_buffer("linear_range", linear_range.view(shape))
        self.register_buffer("mean", mean.view(shape))
        self.register_buffer("std", _replace_zero_scale(std).view(shape))

    def forward(self, x: Tensor) -> Tensor:
        """(n_samples, ...) -> (n_samples, *shape), in float32."""
        x = x.reshape(x.shape[0], *self.shape).to(self.center.dtype)
        return ((((x - self.center) / self.linear_range).asinh() - self.mean) / self.std).float()


def _replace_zero_scale(scale: Tensor) -> Tensor:
    return scale.where(scale > 0, 1)
