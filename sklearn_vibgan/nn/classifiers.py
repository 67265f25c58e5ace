"""The convolutional classifiers of both papers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class SignalCNN(nn.Sequential):
    """One 1-D convolution for each of `widths`, then a dense layer.

    Maps (n_samples, n_channels, n_timepoints) to logits of shape (n_samples, n_classes). With
    `average_time`, a long first kernel acts as a filter bank and the dense layer reads means over
    time, so the logits do not depend on where the window starts.
    """

    def __init__(
        self, shape: Sequence[int], n_classes: int, widths: Sequence[int], average_time: bool
    ) -> None:
        n_channels, length = shape
        layers: list[nn.Module] = []
        for index, width in enumerate(widths):
            is_filter_bank = index == 0 and length >= (256 if average_time else 1024)
            kernel_size, stride = (65, 4) if is_filter_bank else (3, 1)
            length = -(-length // stride)
            pool_size = 4 if is_filter_bank else 2 if length > 16 else 1
            layers += [
                nn.Conv1d(n_channels, width, kernel_size, stride, kernel_size // 2, bias=False),
                nn.BatchNorm1d(width),
                nn.MaxPool1d(pool_size, ceil_mode=True),
                nn.ReLU(),
            ]
            n_channels, length = width, -(-length // pool_size)
        super().__init__(
            *layers,
            TimeAverage() if average_time else nn.Flatten(),
            nn.Linear(n_channels * (1 if average_time else length), n_classes),
        )


class ImageCNN(nn.Sequential):
    """The classifier of TACGAN's Table 2.

    Maps (n_samples, n_channels, n_scales, n_times) to logits of shape (n_samples, n_classes). Each
    of `widths` is a 3 x 3 convolution with batch norm, pooling and ReLU. Two hidden dense layers
    follow, of the last width and half of it. With `average_time` they read each scale's mean over
    time; otherwise they read every position, as published.
    """

    def __init__(
        self, shape: Sequence[int], n_classes: int, widths: Sequence[int], average_time: bool
    ) -> None:
        n_channels, *sizes = shape
        layers: list[nn.Module] = []
        for width in widths:
            pool_size = (min(2, sizes[0]), min(2, sizes[1]))
            layers += [
                nn.Conv2d(n_channels, width, 3, padding=1, bias=False),
                nn.BatchNorm2d(width),
                nn.MaxPool2d(pool_size, ceil_mode=True),
                nn.ReLU(),
            ]
            n_channels, sizes = width, [-(-size // 2) for size in sizes]
        super().__init__(
            *layers,
            TimeAverage() if average_time else nn.Flatten(),
            nn.Linear(n_channels * sizes[0] * (1 if average_time else sizes[1]), n_channels),
            nn.ReLU(),
            nn.Linear(n_channels, max(1, n_channels // 2)),
            nn.ReLU(),
            nn.Linear(max(1, n_channels // 2), n_classes),
        )
        # Pooling is several times faster in this memory format.
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class TimeAverage(nn.Module):
    """Global average pooling over the last axis."""

    def forward(self, x: Tensor) -> Tensor:
        """(n_samples, ..., n_times) -> (n_samples, n_features)."""
        return x.mean(-1).flatten(1)
