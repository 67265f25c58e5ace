"""Conversion of signals to another shaft speed, with their resonance frequencies unchanged."""

import torch
from scipy import fft
from torch import Tensor, nn
from torch.nn import functional as F

from ..dsp.magnitude import compute_norm
from ..dsp.resampling import compute_irfft, compute_rfft
from ..dsp.spectral_envelope import (
    compute_minimum_phase,
    dilate_mask,
    estimate_smooth_spectra,
    resize_spectrum,
    scale_frequency_axis,
)
from ..dsp.windows import make_tukey_window
from .fixed_tones import mask_fixed_tones
from .reference_set import ReferenceSet

_MAX_IGNORED_SPEED_CHANGE = 1e-3  # relative
_MAX_SLIP = 0.02  # relative: a nominal speed is seldom the true one, and rolling elements slip
_LENGTH_HEADROOM = 1.03  # covers the slip and the rounding to a fast FFT size
_FULL_EFFECT_LOG_SPEED_RATIO = 0.1
_MAX_ENVELOPE_BANDS = 129
_RESONANCE_HALF_WIDTH = 0.12  # fraction of the Nyquist frequency
_TONE_LOG_GAIN_STD = 1.5  # per unit of log speed ratio
_TONE_RADIUS_BANDS = 2
_MIN_RETAINED_POWER = 0.5  # fraction that the tone gains must leave
_FIXED_TONE_RADIUS_BINS = 3
_POWER_SMOOTHING_RADIUS = 4  # time points


class SpeedChange(nn.Module):
    """Scale impact rates and tones by a speed ratio. Resonances and fixed tones do not move.

    Part of a spectral envelope belongs to the transfer path, and is independent of the speed.
    Part belongs to the impact, and scales with it: a rolling element crosses a defect sooner.
    Windows at one speed cannot separate the two, so each sample scales a random fraction of its
    envelope, most often a small one. The top of a dominant peak is a resonance, and never moves.
    """

    windows: Tensor
    class_indices: Tensor
    fixed_tone_masks: Tensor

    def __init__(self, reference_set: ReferenceSet, output_length: int) -> None:
        super().__init__()
        window_length = reference_set.sample_shape[-1]
        self.output_length, self.n_bins = output_length, output_length // 2 + 1
        self.fade_length = (output_length - window_length) // 4
        self.n_bands = min(_MAX_ENVELOPE_BANDS, window_length // 32 + 2)
        self.register_buffer("windows", reference_set.samples.data)
        self.register_buffer("class_indices", reference_set.samples.labels)
        frequencies = torch.fft.rfftfreq(output_length)
        masks = mask_fixed_tones(reference_set, frequencies, _FIXED_TONE_RADIUS_BINS)
        self.register_buffer("fixed_tone_masks", masks)

    def compute_input_lengths(self, speed_ratios: Tensor) -> Tensor:
        """Return the time points, (n_samples,), that `forward` needs of each signal."""
        return (self.output_length * (_LENGTH_HEADROOM * speed_ratios).clamp(min=1)).long()

    def forward(
        self,
        signals: Tensor,
        source_indices: Tensor,
        speed_ratios: Tensor,
        generator: torch.Generator,
    ) -> Tensor:
        """Map (n_samples, n_channels, input length) to (n_samples, n_channels, output_length).

        `speed_ratios` are target over recorded speed. The reference windows at `source_indices`
        give the spectral envelopes. `compute_input_lengths` gives the input length.
        """
        speed_ratios = speed_ratios.float()
        converted = signals[..., : self.output_length].clone()
        if (mask := (speed_ratios - 1).abs() > _MAX_IGNORED_SPEED_CHANGE).any():
            converted[mask] = self._convert_signals(
                signals[mask], source_indices[mask], speed_ratios[mask], generator
            )
        return converted

    def _convert_signals(
        self, signals: Tensor, source_indices: Tensor, ratios: Tensor, generator: torch.Generator
    ) -> Tensor:
        log_distances = ratios.log().abs()
        slip_draws = 2 * torch.rand(len(ratios), generator=generator) - 1
        slip = _MAX_SLIP * compute_effect_weights(log_distances) * slip_draws
        resampled, ratios = self._resample_spectra(signals, ratios * (1 + slip))

        unique_sources, inverse = source_indices.unique(return_inverse=True)
        powers = estimate_smooth_spectra(self.windows[unique_sources], self.n_bands)
        total_power, toneless_power = (power[inverse] for power in powers)
        log_envelope = 0.5 * resize_spectrum(toneless_power, 4 * self.n_bands - 3).log()
        log_transfer = _sample_transfer_path(log_envelope, generator)

        # Remove the transfer path from where resampling has moved it, and put it back in place.
        log_gain = log_transfer - scale_frequency_axis(log_transfer, ratios)
        phase = compute_minimum_phase(log_gain.mean(1, keepdim=True))  # common to all channels
        tone_log_gain = _sample_tone_log_gains(
            total_power, toneless_power, log_distances, generator
        )
        log_gain += scale_frequency_axis(resize_spectrum(tone_log_gain, log_gain.shape[-1]), ratios)
        spectra = resampled * torch.polar(
            resize_spectrum(log_gain, self.n_bins).exp(), resize_spectrum(phase, self.n_bins)
        )

        if (is_slower := ratios < 1).any():
            top_excitation = (log_envelope - log_transfer)[..., -self.n_bands :].mean(-1, True)
            log_amplitude = resize_spectrum((log_transfer + top_excitation)[is_slower], self.n_bins)
            noise = self._sample_high_band_noise(
                resampled[is_slower], total_power[is_slower], ratios[is_slower], generator
            )
            spectra[is_slower] += noise * log_amplitude.exp()

        original = self._compute_spectra(signals, self.output_length)
        is_fixed = self.fixed_tone_masks[self.class_indices[source_indices]]
        fixed_tones = original * is_fixed
        if is_fixed.any():
            spectra *= ~dilate_mask(scale_frequency_axis(is_fixed.float(), ratios))

        # Keep the RMS, less the power of the tones that have moved above Nyquist.
        is_above_nyquist = torch.linspace(0, 1, self.n_bands) * ratios[:, None, None] > 1
        lost_power = ((total_power - toneless_power) * is_above_nyquist).sum(-1, keepdim=True)
        retained = (1 - lost_power / total_power.sum(-1, keepdim=True)).clamp(min=0).sqrt()
        spectra *= retained * compute_norm(original - fixed_tones) / compute_norm(spectra)
        spectra += fixed_tones
        return compute_irfft(spectra, self.output_length) * self.output_length**-0.5

    def _resample_spectra(self, signals: Tensor, ratios: Tensor) -> tuple[Tensor, Tensor]:
        """Return the spectra after resampling, and the ratios as rounded to fast FFT sizes."""
        max_size = signals.shape[-1]
        exact_sizes = (self.output_length * ratios).clamp(2, max_size).round().long()
        exact_sizes, inverse = exact_sizes.unique(return_inverse=True)
        sizes = torch.tensor([_round_fft_size(n, max_size) for n in exact_sizes.tolist()])[inverse]
        spectra = signals.new_zeros(*signals.shape[:2], self.n_bins, dtype=torch.cfloat)
        for size in sizes.unique().tolist():
            mask = sizes == size
            group_spectra = self._compute_spectra(signals[..., :size][mask], size)
            spectra[mask, :, : size // 2 + 1] = group_spectra[..., : self.n_bins]
        return spectra, (sizes / self.output_length).to(ratios)

    def _compute_spectra(self, signals: Tensor, size: int) -> Tensor:
        """Return the orthonormal FFT of the first `size` time points, under a Tukey window."""
        window = make_tukey_window(size, self.fade_length * size // self.output_length)
        return compute_rfft(signals[..., :size] * (size**0.5 * window))

    def _sample_high_band_noise(
        self, resampled: Tensor, total_power: Tensor, ratios: Tensor, generator: torch.Generator
    ) -> Tensor:
        """Return spectra of unit noise in the band that a ratio below 1 leaves empty.

        The noise has the temporal envelope of the whitened signal, so impacts stay broadband.
        """
        length, radius = self.output_length, _POWER_SMOOTHING_RADIUS
        whitening = resize_spectrum(scale_frequency_axis(total_power, ratios).rsqrt(), self.n_bins)
        whitened = compute_irfft(resampled * whitening, length)
        power = F.pad(whitened.square(), (radius, radius)).unfold(-1, length, 1).sum(2)
        envelope = (power / (power.mean(-1, keepdim=True) + 1e-30)).sqrt()
        noise = envelope * torch.randn(envelope.shape, generator=generator)
        is_empty = torch.linspace(0, 1, self.n_bins) > ratios[:, None, None]
        return compute_rfft(noise) * (length**0.5 * is_empty)


def compute_effect_weights(log_distances: Tensor) -> Tensor:
    """Map absolute log speed ratios to weights in [0, 1] that fade out the random effects."""
    return (log_distances / _FULL_EFFECT_LOG_SPEED_RATIO).clamp(max=1)


def _sample_transfer_path(log_envelope: Tensor, generator: torch.Generator) -> Tensor:
    """Sample the part of each log spectral envelope that does not scale with the speed."""
    height = log_envelope - log_envelope.median(-1, keepdim=True).values
    frequencies = torch.linspace(0, 1, log_envelope.shape[-1])
    peak_frequencies = frequencies[height.argmax(-1, keepdim=True)]
    is_off_peak = (frequencies - peak_frequencies).abs() > _RESONANCE_HALF_WIDTH
    scalable = height.minimum((height * is_off_peak).amax(-1, keepdim=True))
    return log_envelope - torch.rand(len(height), 1, 1, generator=generator).square() * scalable


def _sample_tone_log_gains(
    total_power: Tensor, toneless_power: Tensor, log_distances: Tensor, generator: torch.Generator
) -> Tensor:
    """Sample a log gain for each band, in proportion to the fraction of its power in tones.

    A tone's amplitude changes as it passes resonances that are narrower than the bands.
    """
    draws = torch.randn(len(total_power), 1, total_power.shape[-1], generator=generator)
    # A tone spreads over adjacent bands. Unequal gains there would modulate its amplitude.
    radius = _TONE_RADIUS_BANDS
    band_power = total_power.sum(1, keepdim=True)
    _, peak_bands = F.max_pool1d(band_power, 2 * radius + 1, 1, radius, return_indices=True)
    draws = draws.gather(-1, peak_bands)
    tone_fractions = 1 - toneless_power / total_power
    log_gains = _TONE_LOG_GAIN_STD * log_distances[:, None, None] * draws.clamp(-2, 2)
    # The RMS is restored later, so attenuating a dominant tone would amplify the noise floor.
    power = (total_power * (2 * tone_fractions * log_gains).exp()).sum(-1, keepdim=True)
    deficit = _MIN_RETAINED_POWER * total_power.sum(-1, keepdim=True) / power
    return tone_fractions * (log_gains + 0.5 * deficit.clamp(min=1).log())


def _round_fft_size(size: int, max_size: int) -> int:
    """Return the fast FFT size nearest to `size` that does not exceed `max_size`."""
    smaller, larger = fft.prev_fast_len(size), fft.next_fast_len(size)
    return larger if larger <= max_size and larger - size < size - smaller else smaller
