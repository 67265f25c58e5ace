"""Corrections to speed-converted signals, from the healthy windows at the target speed."""

import torch
from torch import Tensor, nn

from ..dsp.equalizer import Equalizer
from ..dsp.magnitude import compute_norm
from ..preprocessing.scaling import WindowScaling
from ..preprocessing.speed_channel import SPEED_TOLERANCE
from ..utils.arrays import replace_zero_scale
from .band_power import EQUALIZER_FRAME_LENGTH, compute_band_powers
from .reference_set import ReferenceSet, find_nearest_speeds
from .speed_change import compute_effect_weights

_BAND_LOG_GAIN_STD = 0.75  # per unit of log speed ratio


class SpectralCompensation(nn.Module):
    """Change the RMS and the spectrum about as the healthy windows' change between two speeds.

    Random band gains, which grow with the log speed ratio, model the remaining uncertainty. If
    the healthy class is unknown, only they are applied, and the RMS is unchanged.
    """

    healthy_rpm: Tensor
    cumulative_log_spectra: Tensor

    def __init__(self, reference_set: ReferenceSet, length: int) -> None:
        super().__init__()
        assert reference_set.samples.rpm is not None
        band_powers = compute_band_powers(reference_set, EQUALIZER_FRAME_LENGTH)
        if reference_set.healthy_class_index is None:  # assume one spectrum at every speed
            rpm, band_powers = reference_set.samples.rpm[:1], torch.ones_like(band_powers[:1])
        else:
            indices = reference_set.sort_class_by_speed(reference_set.healthy_class_index)
            rpm, band_powers = reference_set.samples.rpm[indices], band_powers[indices]
        log_spectra = 0.5 * band_powers.log().double()
        self.register_buffer("healthy_rpm", rpm)
        self.register_buffer(
            "cumulative_log_spectra", torch.cat([0 * log_spectra[:1], log_spectra.cumsum(0)])
        )
        self.n_bands = band_powers.shape[-1]
        self.equalizer = Equalizer(length, self.n_bands)

    def forward(
        self, signals: Tensor, source_rpm: Tensor, target_rpm: Tensor, generator: torch.Generator
    ) -> Tensor:
        """Filter signals, (n_samples, n_channels, length), given two speeds for each."""
        n_samples, log_distances = len(signals), _compute_log_distances(source_rpm, target_rpm)
        weights = compute_effect_weights(log_distances)
        source, target = map(self._compute_mean_log_spectra, (source_rpm, target_rpm))
        shape_draws, rms_draws = torch.randn(2, n_samples, 1, 1, generator=generator).clamp(-2, 2)
        band_draws = torch.randn(n_samples, 1, self.n_bands, generator=generator).clamp(-2.5, 2.5)

        log_gains = weights * (0.5 + 0.5 * shape_draws) * (target - source)
        log_gains = log_gains + _BAND_LOG_GAIN_STD * log_distances * band_draws
        filtered = self.equalizer(signals, log_gains.exp())
        log_rms_ratios = ((2 * target).logsumexp(-1, True) - (2 * source).logsumexp(-1, True)) / 2
        rms_gains = (weights * (1 + 0.5 * rms_draws) * log_rms_ratios).exp()
        return filtered.mul_(compute_norm(signals) * rms_gains / compute_norm(filtered))

    def _compute_mean_log_spectra(self, rpm: Tensor) -> Tensor:
        """Return the mean log amplitude spectrum of the healthy windows nearest to each speed."""
        start, stop = find_nearest_speeds(self.healthy_rpm, rpm)
        sums = self.cumulative_log_spectra[stop] - self.cumulative_log_spectra[start]
        return (sums / (stop - start)[:, None, None]).float()


class BackgroundMix(nn.Module):
    """Add part of a healthy window at the target speed to half of the speed-converted windows."""

    windows: Tensor
    rpm: Tensor
    healthy_indices: Tensor
    log_scales: Tensor

    def __init__(self, reference_set: ReferenceSet) -> None:
        super().__init__()
        assert isinstance(reference_set.scaling, WindowScaling)
        assert reference_set.healthy_class_index is not None
        scales = torch.tensor(replace_zero_scale(reference_set.scaling.scales))
        self.register_buffer("windows", reference_set.samples.data)
        self.register_buffer("rpm", reference_set.samples.rpm)
        self.register_buffer(
            "healthy_indices", reference_set.sort_class_by_speed(reference_set.healthy_class_index)
        )
        self.register_buffer("log_scales", scales.log().float())

    def forward(
        self,
        windows: Tensor,
        source_indices: Tensor,
        target_rpm: Tensor,
        generator: torch.Generator,
    ) -> Tensor:
        """Mix windows, (n_samples, n_channels, n_timepoints), that are in their sources' scale."""
        start, stop = find_nearest_speeds(self.rpm[self.healthy_indices], target_rpm)
        offsets = (torch.rand(len(windows), generator=generator) * (stop - start)).long()
        backgrounds = self.healthy_indices[start + offsets]
        is_at_target = (self.rpm[backgrounds] / target_rpm - 1).abs() < SPEED_TOLERANCE
        log_distances = _compute_log_distances(self.rpm[source_indices], target_rpm)
        max_weights = compute_effect_weights(log_distances) * is_at_target[:, None, None]
        draws = 2 * torch.rand(max_weights.shape, generator=generator) - 1
        scale_ratios = (self.log_scales[backgrounds] - self.log_scales[source_indices]).exp()
        return windows + max_weights * draws.clamp(min=0) * scale_ratios * self.windows[backgrounds]


def _compute_log_distances(source_rpm: Tensor, target_rpm: Tensor) -> Tensor:
    """Return the absolute log speed ratios, of shape (n_samples, 1, 1)."""
    return (target_rpm / source_rpm).log().abs().float()[:, None, None]
