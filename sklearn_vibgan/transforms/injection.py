"""The impacts of a local defect, added to healthy windows."""

import math
from collections.abc import Callable, Sequence
from copy import replace
from dataclasses import dataclass

import torch
from scipy import fft
from torch import Tensor, nn

from ..dsp.magnitude import compute_norm
from ..dsp.resampling import compute_irfft, compute_rfft
from ..physics.impacts import (
    build_impulse_trains,
    compute_impact_times,
    compute_impulse_response,
    convolve_response,
)
from ..physics.kinematics import Fault
from .base import SampleBatch

type Range = tuple[float, float]

_CHUNK_SIZE = 2**18  # elements; the temporaries are many times as large
_MODE_COUNT = 24
_RESPONSE_CYCLE_COUNT = 20  # periods of the lowest resonance, after which the response is truncated
_MIN_TOTAL_DECAY = 5  # natural-log amplitude ratio over the length of the response
_MIN_DECAY_PER_INTERVAL = 2  # the same between two impacts
_SECONDARY_IMPACT_COUNT = 8  # while the rolling element crosses the defect


@dataclass(frozen=True)
class InjectionRanges:
    """The ranges from which the parameters of each defect are sampled uniformly."""

    strength: Range  # dB, relative to the broadband RMS of the background
    slip: Range  # relative standard deviation of the repetition rate, and of each interval
    resonance: Range  # cycles per sample
    damping: Range  # damping ratio; log-uniform
    resonance_scale: Range = (1.0, 1.0)  # a factor on all resonances of a defect; log-uniform
    moving_modulation: Range = (0.3, 2.0)  # log gain, as a defect passes through the load zone
    stationary_modulation: Range = (0.0, 0.3)  # log gain of a fixed defect under a rotating load
    amplitude_std: Range = (0.03, 0.2)  # of the log gain, from impact to impact
    defect_width: Range = (0.0, 0.04)  # shaft revolutions from entry to exit
    broadband_noise: Range = (0.0, 0.7)  # RMS relative to that of the impacts


class FaultInjection(nn.Module):
    """Add to each window the impacts of its class's fault, filtered by random resonance modes.

    Samples with equal `group_indices` get the same resonances and severity. They then differ in
    the repetition rate only, so a classifier has no accidental difference to learn.

    Parameters
    ----------
    faults : sequence of Fault or None
        One entry for each class index. Nothing is added to the classes with None.
    ranges : InjectionRanges
    transfer_paths : Tensor of shape (n_paths, n_channels, n_bands)
        Amplitude spectra from 0 to `bandwidth`. The gains of a defect's modes follow one of them.
    rms_fractions : Tensor of shape (n_reference_samples, n_channels, 1)
        The fraction of each source's RMS to which `ranges.strength` refers.
    fs : float
        The sampling rate in Hz.
    rpm : float
        The shaft speed of batches that have no `rpm`.
    bandwidth : float
        A fraction of the Nyquist frequency. The impacts are synthesized at `bandwidth * fs`, to
        which `ranges.resonance` refers, and then upsampled.
    """

    orders: Tensor
    transfer_paths: Tensor
    rms_fractions: Tensor

    def __init__(
        self,
        faults: Sequence[Fault | None],
        ranges: InjectionRanges,
        *,
        transfer_paths: Tensor,
        rms_fractions: Tensor,
        fs: float,
        rpm: float = math.nan,
        bandwidth: float = 1.0,
    ) -> None:
        super().__init__()
        self.ranges, self.fs, self.rpm, self.bandwidth = ranges, fs, rpm, bandwidth
        orders = [(fault.order, fault.modulation) if fault else (0, 0) for fault in faults]
        self.register_buffer("orders", torch.tensor(orders, dtype=torch.float32))
        self.register_buffer("transfer_paths", transfer_paths)
        self.register_buffer("rms_fractions", rms_fractions)

    def forward(self, batch: SampleBatch, generator: torch.Generator) -> SampleBatch:
        """Map (n_samples, n_channels, n_timepoints), with zero mean, to the same shape."""
        data = batch.data.clone()
        indices = self.orders[batch.labels, 0].nonzero()[:, 0]
        faulty = replace(batch, data=data[:, :0])[indices]
        for chunk in faulty.iterate_chunks(math.prod(data.shape[1:]), _CHUNK_SIZE):
            data[indices[chunk]] += self._synthesize_vibration(batch[indices[chunk]], generator)
        return replace(batch, data=data)

    def _synthesize_vibration(self, batch: SampleBatch, generator: torch.Generator) -> Tensor:
        """Return what each defect adds to its window, (n_samples, n_channels, n_timepoints)."""
        groups = torch.arange(len(batch)) if batch.group_indices is None else batch.group_indices
        random = GroupedRandomSource(groups.unique(return_inverse=True)[1], generator)
        window_length = batch.data.shape[-1]
        length = min(window_length, fft.next_fast_len(math.ceil(self.bandwidth * window_length)))
        order, modulation = self.orders[batch.labels].split(1, 1)
        rpm = self.rpm if batch.rpm is None else batch.rpm[:, None].float()
        shaft_frequency = torch.ones_like(order) * rpm / (60 * self.fs * length / window_length)

        responses = self._sample_impulse_responses(order * shaft_frequency, length, random)
        severity = random.sample_uniform((0, 1))
        force_length = length + responses.shape[-1] - 1
        forces = self._sample_forces(
            shaft_frequency, order, modulation, severity, force_length, random
        )
        vibration = convolve_response(forces[:, None], responses)
        if length < window_length:
            vibration = compute_irfft(compute_rfft(vibration), window_length)
        gain = 10 ** (_interpolate_range(self.ranges.strength, severity[:, None]) / 20)
        target_norm = gain * compute_norm(batch.data) * self.rms_fractions[batch.source_indices]
        return vibration * (target_norm / compute_norm(vibration))

    def _sample_forces(
        self,
        shaft_frequency: Tensor,
        order: Tensor,
        modulation: Tensor,
        severity: Tensor,
        length: int,
        random: GroupedRandomSource,
    ) -> Tensor:
        """Return impact forces, (n_samples, length), from tensors of shape (n_samples, 1).

        `shaft_frequency` is in revolutions per sample, and `severity` in [0, 1].
        """
        ranges, uniform, normal = self.ranges, random.sample_uniform, random.sample_normal
        slip = uniform(ranges.slip)
        rate = shaft_frequency * order * (1 + slip * normal().clamp(-2, 2))
        impact_count = int(1.1 * length * rate.max()) + 4
        exit_times = compute_impact_times(1 + slip * normal(impact_count), uniform((0, 1)), rate)

        is_moving = modulation > 0
        modulation_frequency = shaft_frequency * modulation.where(is_moving, 1)
        angle = 2 * torch.pi * (modulation_frequency * exit_times + uniform((0, 1)))
        harmonic = uniform((0, 1)) * torch.cos(2 * angle + uniform((0, 2 * math.pi)))
        depth = uniform(ranges.moving_modulation).where(
            is_moving, uniform(ranges.stationary_modulation)
        )
        log_jitter = uniform(ranges.amplitude_std) * normal(impact_count)
        amplitudes = (depth * (angle.cos() + harmonic) + log_jitter).exp()
        amplitudes *= impact_count**0.5 / compute_norm(amplitudes)  # unit RMS

        # A weak defect is narrow and has little noise; or it would resemble a healthy window.
        width_fraction, noise_fraction = ((severity + uniform((0, 1), 2)) / 2).split(1, 1)
        width = _interpolate_range(ranges.defect_width, width_fraction)
        duration = width / torch.maximum(shaft_frequency, rate / 4)
        # The rolling element enters the defect, causes secondary impacts, and hits the exit edge.
        entry_amplitudes = amplitudes * uniform((-1, 1)) * (0.3 * normal(impact_count)).exp()
        repeats = _SECONDARY_IMPACT_COUNT
        advances = duration * uniform((0, 1), impact_count * repeats)
        secondary_amplitudes = amplitudes.repeat(1, repeats) * normal(impact_count * repeats)
        secondary_amplitudes *= uniform((0, 2)) / repeats**0.5
        forces = build_impulse_trains(
            torch.cat(
                [exit_times - duration, exit_times.repeat(1, repeats) - advances, exit_times], 1
            ),
            torch.cat([entry_amplitudes, secondary_amplitudes, amplitudes], 1),
            length,
        )
        noise_std = _interpolate_range(ranges.broadband_noise, noise_fraction) * rate.sqrt()
        return forces.addcmul_(normal(length), noise_std)

    def _sample_impulse_responses(
        self, rate: Tensor, window_length: int, random: GroupedRandomSource
    ) -> Tensor:
        """Return impulse responses, (n_samples, n_channels, length). Channels share their modes.

        `rate`, of shape (n_samples, 1), is in impacts per sample.
        """
        ranges, uniform, normal = self.ranges, random.sample_uniform, random.sample_normal
        n_paths, n_channels, n_bands = self.transfer_paths.shape
        min_frequency = ranges.resonance[0] * ranges.resonance_scale[0]
        length = min(window_length // 2 + 1, math.ceil(_RESPONSE_CYCLE_COUNT / min_frequency))
        frequencies = uniform(ranges.resonance, 1, _MODE_COUNT)
        frequencies *= random.sample_log_uniform(ranges.resonance_scale, 1, 1)
        damping = random.sample_log_uniform(ranges.damping, 1, 1)
        damping = damping * (0.5 * normal(1, _MODE_COUNT)).exp()
        # A response that outlasts the impact interval would hide the repetition rate.
        min_decay = (_MIN_DECAY_PER_INTERVAL * rate[:, None]).clamp_min(_MIN_TOTAL_DECAY / length)
        damping = torch.maximum(damping, min_decay / (2 * torch.pi * frequencies))

        paths = self.transfer_paths[(n_paths * uniform((0, 1))[:, 0]).long() % n_paths]
        gains = paths.take_along_dim((2 * (n_bands - 1) * frequencies).round().long(), 2)
        gains *= (uniform((0.7, 1.8), 1, 1) * normal(n_channels, _MODE_COUNT)).exp()
        gains *= normal(n_channels, _MODE_COUNT).sign() * (damping * frequencies).sqrt()
        return compute_impulse_response(frequencies, damping, gains, length)


@dataclass(frozen=True, eq=False)
class GroupedRandomSource:
    """Samples tensors of shape (n_samples, *shape), or (n_samples, 1), that are equal in a group.

    `group_indices`, of shape (n_samples,), has consecutive values from 0, in any order.
    """

    group_indices: Tensor
    generator: torch.Generator

    def sample_normal(self, *shape: int) -> Tensor:
        return self._sample_per_group(torch.randn, shape)

    def sample_uniform(self, bounds: Range, *shape: int) -> Tensor:
        return _interpolate_range(bounds, self._sample_per_group(torch.rand, shape))

    def sample_log_uniform(self, bounds: Range, *shape: int) -> Tensor:
        return self.sample_uniform((math.log(bounds[0]), math.log(bounds[1])), *shape).exp()

    def _sample_per_group(self, sample: Callable[..., Tensor], shape: tuple[int, ...]) -> Tensor:
        size = int(self.group_indices.max()) + 1, *(shape or (1,))
        return sample(size, generator=self.generator).index_select(0, self.group_indices)


def _interpolate_range(bounds: Range, fraction: Tensor) -> Tensor:
    return bounds[0] + (bounds[1] - bounds[0]) * fraction
