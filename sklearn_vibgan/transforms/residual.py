"""Application of a transform to the broadband part of a window only."""

from copy import replace

import torch
from torch import nn

from ..dsp.residual import extend_signal, remove_tones
from .base import SampleBatch


class ApplyToResidual(nn.Module):
    """Replace the residual of each window by its `transform`, and keep the tones as they are.

    Noise on a tone would become sidebands. `transform` receives circular signals whose length is a
    multiple of `length_multiple`.
    """

    def __init__(self, transform: nn.Module, length_multiple: int) -> None:
        super().__init__()
        self.transform, self.length_multiple = transform, length_multiple

    def forward(self, batch: SampleBatch, generator: torch.Generator) -> SampleBatch:
        """Data of shape (n_samples, n_channels, n_timepoints) -> the same."""
        length = batch.data.shape[-1]
        residual = remove_tones(extend_signal(batch.data, self.length_multiple), length)
        transformed = self.transform(replace(batch, data=residual), generator)
        return replace(batch, data=batch.data + (transformed.data - residual)[..., :length])
