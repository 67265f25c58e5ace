"""The untrained augmentation for signals: splice, speed conversion and jitter."""

from copy import replace

import torch
from torch import Tensor, nn

from .base import SampleBatch
from .healthy_background import BackgroundMix, SpectralCompensation
from .reference_set import ReferenceSet
from .spectral_jitter import SpeedAndGainJitter
from .speed_change import SpeedChange
from .splice import WaveformSplice


class WaveformDraft(nn.Module):
    """Generate a window from the reference windows at each of `batch.source_indices`.

    The batch's labels select the jitter, and its speeds are the target speeds. Its data is
    replaced without being read. The stages exchange signals that are longer than a window, so
    they take tensors, and only this composition takes and returns a `SampleBatch`.
    """

    reference_rpm: Tensor | None

    def __init__(self, reference_set: ReferenceSet) -> None:
        super().__init__()
        self.register_buffer("reference_rpm", reference_set.samples.rpm)
        self.jitter = SpeedAndGainJitter(reference_set)
        self.splice = WaveformSplice(reference_set, self.jitter.input_length)
        if self.reference_rpm is not None:
            self.speed_change = SpeedChange(reference_set, self.jitter.input_length)
            self.compensation = SpectralCompensation(reference_set, self.jitter.input_length)
            has_healthy_class = reference_set.healthy_class_index is not None
            self.background_mix = BackgroundMix(reference_set) if has_healthy_class else None

    def forward(self, batch: SampleBatch, generator: torch.Generator) -> SampleBatch:
        """Return the batch with synthetic data, (n_samples, n_channels, n_timepoints)."""
        sources = batch.source_indices
        if self.reference_rpm is None or batch.rpm is None:
            lengths = torch.full_like(sources, self.jitter.input_length)
            signals = self.splice(sources, lengths, generator)
            return replace(batch, data=self.jitter(signals, batch.labels, generator))

        source_rpm = self.reference_rpm[sources]
        speed_ratios = batch.rpm / source_rpm
        lengths = self.speed_change.compute_input_lengths(speed_ratios)
        signals = self.splice(sources, lengths, generator)
        signals = self.speed_change(signals, sources, speed_ratios, generator)
        signals = self.compensation(signals, source_rpm, batch.rpm, generator)
        windows = self.jitter(signals, batch.labels, generator)
        if self.background_mix is not None:
            windows = self.background_mix(windows, sources, batch.rpm, generator)
        return replace(batch, data=windows)
