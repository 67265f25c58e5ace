"""The convolutional generator and critic of the papers' baselines, in 1-D and 2-D."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from ..utils.random import sample_normal
from .classifiers import TimeAverage

_MAX_STAGE_COUNT = 4
_MIN_FEATURE_MAP_SIZE = 8


class _ConvSpec:
    """Layer classes and sizes for a sample shape of 2 axes (a window) or 3 (an image)."""

    def __init__(self, shape: Sequence[int], width: int) -> None:
        self.n_channels, *self.sizes = shape
        is_1d = len(self.sizes) == 1
        self.conv_class = nn.Conv1d if is_1d else nn.Conv2d
        self.transposed_conv_class = nn.ConvTranspose1d if is_1d else nn.ConvTranspose2d
        self.norm_class = nn.BatchNorm1d if is_1d else nn.BatchNorm2d
        # A waveform needs kernels as long as an impulse response; an image need only be smooth.
        self.stride, self.kernel_size = (4, 24) if is_1d else (2, 4)
        max_downsampling = max(1, max(self.sizes) / _MIN_FEATURE_MAP_SIZE)
        n_stages = min(
            max(1, int(math.log(max_downsampling, self.stride) + 1e-9)), _MAX_STAGE_COUNT
        )
        self.widths = [width * 2**stage for stage in range(n_stages)]
        self.innermost_sizes = [-(-size // self.stride**n_stages) for size in self.sizes]
        self.n_features = self.widths[-1] * math.prod(self.innermost_sizes)


class ConvGenerator(nn.Module):
    """A dense layer on a latent vector and the label's embedding, then transposed convolutions."""

    def __init__(self, shape: Sequence[int], n_classes: int, width: int, latent_size: int) -> None:
        super().__init__()
        spec = _ConvSpec(shape, width)
        self.sizes, self.latent_size = spec.sizes, latent_size
        self.label = nn.Embedding(n_classes, latent_size)
        layers: list[nn.Module] = [
            nn.Linear(2 * latent_size, spec.n_features),
            nn.Unflatten(1, (spec.widths[-1], *spec.innermost_sizes)),
        ]
        padding = (spec.kernel_size - spec.stride) // 2
        for n_inputs, n_outputs in pairwise([*reversed(spec.widths), spec.n_channels]):
            upsampling = spec.transposed_conv_class(
                n_inputs, n_outputs, spec.kernel_size, spec.stride, padding
            )
            layers += [spec.norm_class(n_inputs), nn.LeakyReLU(0.2), upsampling]
        self.layers = nn.Sequential(*layers)

    def forward(self, draft: None, labels: Tensor, rng: torch.Generator) -> Tensor:
        """Labels of shape (n_samples,) -> (n_samples, *shape)."""
        latent = sample_normal(labels, rng, len(labels), self.latent_size)
        samples = self.layers(torch.cat([latent, self.label(labels)], 1))
        return samples[(..., *map(slice, self.sizes))]


class ConvCritic(nn.Module):
    """Strided convolutions, an optional mean over time, one shared output and one per class."""

    def __init__(
        self, shape: Sequence[int], n_classes: int, width: int, average_time: bool
    ) -> None:
        super().__init__()
        spec = _ConvSpec(shape, width)
        layers: list[nn.Module] = []
        for n_inputs, n_outputs in pairwise([spec.n_channels, *spec.widths]):
            downsampling = spec.conv_class(
                n_inputs, n_outputs, spec.kernel_size + 1, spec.stride, spec.kernel_size // 2
            )
            layers += [downsampling, nn.LeakyReLU(0.2)]
        n_features = spec.n_features // (spec.innermost_sizes[-1] if average_time else 1)
        pooling = TimeAverage() if average_time else nn.Flatten()
        self.layers = nn.Sequential(*layers, pooling, nn.Linear(n_features, 1 + n_classes))

    def compute_heads(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """(n_samples, *shape) -> scores (n_samples,) and class logits (n_samples, n_classes)."""
        outputs = self.layers(x)
        return outputs[:, 0], outputs[:, 1:]

    def forward(self, x: Tensor, labels: Tensor, rng: torch.Generator) -> Tensor:
        """(n_samples, *shape) and (n_samples,) -> (n_samples,): shared plus class score."""
        shared_scores, class_scores = self.compute_heads(x)
        return shared_scores + class_scores.gather(1, labels[:, None])[:, 0]
