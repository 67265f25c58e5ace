"""Speed variation within a window."""

from copy import replace

import torch
from torch import Tensor, nn

from ..dsp.resampling import compute_shaft_angle, interpolate_signal
from ..dsp.speed_profile import smooth_speed_profiles
from .base import SampleBatch


class SpeedDrift(nn.Module):
    """Resample each constant-speed window so that it follows the speed profile of its source.

    If only the real windows varied in speed, a classifier could use that to identify them.
    `rpm`, of shape (n_reference_samples, n_timepoints), is the speed channel of the reference set.
    The data follows only the part of it that `speed_models` accepts, without tachometer jitter.
    """

    speed_profiles: Tensor
    speed_models: Tensor

    def __init__(self, rpm: Tensor, speed_models: Tensor) -> None:
        super().__init__()
        self.register_buffer("speed_profiles", (rpm / rpm.mean(1, keepdim=True)).float())
        self.register_buffer("speed_models", speed_models)

    def forward(self, batch: SampleBatch, generator: torch.Generator) -> SampleBatch:
        """Map (n_samples, n_channels, n_timepoints) to the same shape; set `speed_profiles`."""
        profiles = self.speed_profiles[batch.source_indices].double()
        smoothed = smooth_speed_profiles(profiles, self.speed_models[batch.source_indices])
        data = interpolate_signal(batch.data, compute_shaft_angle(smoothed))
        return replace(batch, data=data, speed_profiles=profiles)
