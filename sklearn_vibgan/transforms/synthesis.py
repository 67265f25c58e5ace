"""Synthetic windows from estimated parameters alone: tones, impacts and modulated noise."""

import math
from copy import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.fft import irfft, rfft
from torch.nn import functional as F

from .base import SampleBatch
from .fixed_tones import mask_fixed_tones
from .reference_set import ReferenceSet
from .signal_analysis import (
    N_INTERVAL_QUANTILES,
    PRE_PEAK_LENGTH,
    SignalParameters,
    compute_padded_length,
    estimate_signal_parameters,
)
from .spectral_jitter import convert_to_speed_ratios

_MIN_PROTOTYPES, _MAX_PROTOTYPES = 8, 64  # of a class that has so many samples
_MAX_PROTOTYPE_ELEMENTS = 2**19  # of a class
_FIXED_TONE_RADIUS_BINS = 0.75


class ParametricSynthesis(nn.Module):
    """Generate a window from random numbers and the `SignalParameters` of each source.

    It stores no recording. In a large class only some windows, the prototypes, are analyzed, and
    each source is replaced by its prototype. At another speed the shaft tones and the impact
    rates scale with the speed, and the resonances and the fixed tones do not.
    """

    def __init__(self, reference_set: ReferenceSet) -> None:
        super().__init__()
        self.window_length = reference_set.sample_shape[-1]
        self.padded_length = compute_padded_length(self.window_length)
        self.pre_peak_length = min(PRE_PEAK_LENGTH, self.padded_length // 4)
        self.reference_rpm = reference_set.samples.rpm
        self.prototype_sources, self.prototype_indices = _assign_prototypes(reference_set).unique(
            return_inverse=True
        )
        estimates = [
            estimate_signal_parameters(reference_set.samples.data[index].double().numpy())
            for index in self.prototype_sources
        ]
        self.prototypes = SignalParameters(*map(_stack_padded, zip(*estimates, strict=True)))
        self.impact_counts = torch.tensor([len(each.impact_amplitudes) for each in estimates])
        frequencies = self.prototypes.tone_frequencies
        masks = mask_fixed_tones(reference_set, frequencies.flatten(), _FIXED_TONE_RADIUS_BINS)
        classes = reference_set.samples.labels[self.prototype_sources]
        masks = masks.any(1).unflatten(1, frequencies.shape)
        self.is_fixed_tone = masks[classes, torch.arange(len(classes))]

    def forward(self, batch: SampleBatch, generator: torch.Generator) -> SampleBatch:
        """Return the batch with synthetic data, (n_samples, n_channels, n_timepoints).

        The batch's speeds are the target speeds. Its data is replaced without being read.
        """
        indices = self.prototype_indices[batch.source_indices]
        parameters = SignalParameters(*(values[indices] for values in self.prototypes))
        source_indices = self.prototype_sources[indices]
        speed_ratios = convert_to_speed_ratios(torch.randn(len(batch), 1, generator=generator))
        if self.reference_rpm is not None and batch.rpm is not None:
            speed_ratios *= (batch.rpm / self.reference_rpm[source_indices]).float()[:, None]
        # The time of the largest impact, which is also the phase reference of the tones.
        origins = self.window_length * (
            0.02 + 0.95 * torch.rand(len(batch), 1, generator=generator)
        )

        impulses = self._sample_impulses(
            parameters, self.impact_counts[indices, None], speed_ratios, origins, generator
        )
        response = self._compute_response_spectra(parameters.impulse_response)
        data = irfft(rfft(impulses)[:, None] * response)[..., -self.window_length :]
        data = data + self._sample_noise(parameters, impulses, generator)
        frequencies = (
            torch.where(self.is_fixed_tone[indices], 1, speed_ratios) * parameters.tone_frequencies
        )
        data += self._render_tones(frequencies, parameters.tone_amplitudes, origins)
        return replace(batch, data=data - data.mean(-1, True), source_indices=source_indices)

    def _sample_impulses(
        self,
        parameters: SignalParameters[Tensor],
        impact_counts: Tensor,
        speed_ratios: Tensor,
        origins: Tensor,
        generator: torch.Generator,
    ) -> Tensor:
        """Sample impulse trains, (n_samples, padded_length), with random intervals.

        Each impulse precedes the peak of its impact by `pre_peak_length` time points.
        """
        length, intervals = self.padded_length, parameters.impact_intervals / speed_ratios
        n_per_side = math.ceil(length / intervals.min().item())
        draws = torch.rand(len(origins), 2 * n_per_side + 1, generator=generator)
        times = intervals.gather(1, (N_INTERVAL_QUANTILES * draws).long()).cumsum(1)
        times = times - times[:, n_per_side, None] + origins + length - self.window_length
        times = times.round().long()
        impact_indices = torch.arange(-n_per_side, n_per_side + 1) % impact_counts
        amplitudes = parameters.impact_amplitudes.gather(1, impact_indices)
        amplitudes *= (times >= 0) & (times < length)
        impulses = origins.new_zeros(len(origins), length)
        return impulses.scatter_add_(1, (times - self.pre_peak_length) % length, amplitudes)

    def _compute_response_spectra(self, responses: Tensor) -> Tensor:
        return rfft(responses[..., PRE_PEAK_LENGTH - self.pre_peak_length :], self.padded_length)

    def _sample_noise(
        self, parameters: SignalParameters[Tensor], impulses: Tensor, generator: torch.Generator
    ) -> Tensor:
        """Sample noise, (n_samples, n_channels, n_timepoints), modulated by the impacts."""
        response = self._compute_response_spectra(parameters.impact_noise_power)
        impact_power = irfft(rfft(impulses.square()) * response).clamp(min=0)
        envelope = (parameters.noise_floor + impact_power).sqrt()[:, None]
        shared, own = parameters.shared_noise_filters, parameters.channel_noise_filters
        n_samples, n_channels, n_sources, _ = shared.shape
        shape = n_samples, n_channels + n_sources, self.padded_length
        excitation = rfft(envelope * torch.randn(shape, generator=generator))
        shared_spectra = (shared * excitation[:, None, n_channels:]).sum(2)
        noise = irfft(own * excitation[:, :n_channels] + shared_spectra)[..., -self.window_length :]
        # Normalize to the estimated power: the energy of a single burst varies too much.
        target_power = (own.abs().square() + shared.abs().square().sum(2)).mean((1, 2))
        return noise * (target_power / (noise.square().mean((1, 2)) + 1e-20)).sqrt()[:, None, None]

    def _render_tones(self, frequencies: Tensor, amplitudes: Tensor, origins: Tensor) -> Tensor:
        """Return the sum of the tones below Nyquist, (n_samples, n_channels, n_timepoints)."""
        amplitudes = amplitudes * (frequencies < 0.5)[:, None]
        time = torch.arange(self.window_length) - origins
        tones = origins.new_zeros(*amplitudes.shape[:2], self.window_length)
        for frequency, amplitude in zip(frequencies.T, amplitudes.movedim(2, 0), strict=True):
            phases = (2 * torch.pi * frequency[:, None] * time)[:, None]
            tones += amplitude.abs()[..., None] * (phases + amplitude.angle()[..., None]).cos_()
        return tones


def _assign_prototypes(reference_set: ReferenceSet) -> Tensor:
    """Return the index of each reference sample's prototype: of its class, and near its speed."""
    samples = reference_set.samples
    max_count = _MAX_PROTOTYPE_ELEMENTS // math.prod(reference_set.sample_shape)
    max_count = int(np.clip(max_count, _MIN_PROTOTYPES, _MAX_PROTOTYPES))
    prototypes = samples.source_indices.clone()
    for indices in samples.source_indices.split(reference_set.class_sizes):
        if samples.rpm is not None:
            indices = indices[samples.rpm[indices].argsort(stable=True)]
        for group in indices.tensor_split(min(max_count, len(indices))):
            prototypes[group] = group[len(group) // 2]
    return prototypes


def _stack_padded(arrays: tuple[np.ndarray, ...]) -> Tensor:
    """Zero-pad the last axes to one length, and stack the arrays in single precision."""
    length = max(array.shape[-1] for array in arrays)
    stacked = torch.stack([F.pad(torch.tensor(x), (0, length - x.shape[-1])) for x in arrays])
    return stacked.to(torch.complex64 if stacked.is_complex() else torch.float32)
