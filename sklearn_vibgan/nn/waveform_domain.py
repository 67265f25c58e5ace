"""The noise, tokens and conditioning with which the generator regenerates waveforms.

Signals have the shape (n_samples, n_channels, n_timepoints) and a length that is a multiple of
`LENGTH_MULTIPLE`. Every filter is circular, so the caller pads or fades the ends.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.fft import irfft, rfft

from ..utils.random import sample_normal
from .domains import Condition, Domain, Network

PATCH_LENGTH = 16
LENGTH_MULTIPLE = 2 * PATCH_LENGTH
_NOISE_FRAME_LENGTH = 32
_WHITENING_FRAME_LENGTH = 64
_N_CEPSTRAL_COEFFICIENTS = 24
_MIN_WHITENED_POWER = 0.02  # of the mean power; weaker bands are not amplified further
_MAX_ENVELOPE_RATIO = 4.0
_LAG_WINDOW_STD = 48  # time points; its inverse is the resolution of the restored spectrum
_N_GAINS = 4
_N_RESPONSE_TAPS = 32


@dataclass(frozen=True)
class WaveformCondition(Condition):
    """Adds the draft's spectral envelope, as two minimum-phase filters, and its temporal envelopes.

    `coloring` and its inverse `whitening` are complex, (n_samples, n_channels, n_bins).
    `envelopes`, (n_samples, 2, n_timepoints), are those of the raw and of the whitened draft.
    `excitation` is the spectrum of the latter's square, which has a pulse at each impact.
    """

    coloring: Tensor
    whitening: Tensor
    envelopes: Tensor
    excitation: Tensor
    skewness: Tensor


class WaveformDomain(Domain[WaveformCondition]):
    """Waveforms of any length. The network reads and writes them both raw and whitened."""

    n_positions = 1

    def __init__(self, n_channels: int) -> None:
        super().__init__()
        self.n_inputs = 2 * PATCH_LENGTH * (2 * n_channels + 2)
        patch_size = 2 * n_channels * PATCH_LENGTH
        self.output_sizes = [patch_size, patch_size, _N_GAINS, n_channels * _N_RESPONSE_TAPS]
        self.n_outputs = sum(self.output_sizes)
        self.n_statistics = n_channels * (_WHITENING_FRAME_LENGTH // 2 + 1)

    def compute_condition(self, draft: Tensor, labels: Tensor) -> WaveformCondition:
        clean = draft / _compute_rms(draft)
        log_gain = _compute_log_gain(clean)
        coloring = _design_filter(log_gain, clean.shape[-1])
        whitening = coloring.conj() / _compute_power(coloring)
        spectrum = rfft(clean)
        envelopes = _compute_envelopes(torch.stack([spectrum, spectrum * whitening], 1))
        power = envelopes[:, 1:].square()
        power = power - power.mean(-1, keepdim=True)
        excitation = rfft((power / _compute_rms(power)).roll(-_N_RESPONSE_TAPS // 2, -1)) * 0.5
        statistics, skewness = log_gain.flatten(1), _compute_skewness(clean)
        return WaveformCondition(
            draft, clean, statistics, labels, coloring, whitening, envelopes, excitation, skewness
        )

    def sample_noise(self, condition: WaveformCondition, rng: torch.Generator) -> Tensor:
        """Return random phases under the draft's short-time magnitudes.

        All channels are rotated by the same phases, so their phase differences are kept.
        """
        clean, size = condition.clean, _NOISE_FRAME_LENGTH
        white = sample_normal(clean, rng, len(clean), 1, clean.shape[-1])
        frames = _compute_frames(torch.cat([white, clean], 1), size, size // 4)
        rotation, frames = frames[:, :1], frames[:, 1:]
        # Unequal weights, so that channels in antiphase do not cancel in the phase reference.
        weights = torch.arange(1, clean.shape[1] + 1, device=clean.device).rsqrt()[:, None, None]
        rotation = rotation * (weights * frames).sum(1, keepdim=True).conj()
        frames = irfft(frames * (rotation * (_compute_power(rotation) + 1e-30).rsqrt()))
        quarters = (frames * torch.hann_window(size, device=clean.device)).chunk(4, -1)
        noise = sum(quarter.roll(index, -2) for index, quarter in enumerate(quarters))
        noise = torch.as_tensor(noise).flatten(-2)
        # Such short frames leak into the weak bands, so restore the spectral envelope.
        log_gain = _compute_log_gain(noise / _compute_rms(noise))
        correction = condition.statistics.view_as(log_gain) - log_gain
        noise = irfft(rfft(noise) * _design_filter(correction, noise.shape[-1]))
        return noise / _compute_rms(noise)

    def apply_network(
        self, network: Network, noisy: Tensor, condition: WaveformCondition
    ) -> Tensor:
        """Sum the three parts of the velocity that the tokens output.

        The first is output directly, as overlapping patches. The others are products of signals,
        which a small network would take long to learn. They are gains that move `noisy` towards
        the draft's envelopes and skewness, and an impulse response that each impact excites.
        """
        spectrum = rfft(noisy)
        spectra = torch.stack([spectrum, spectrum * condition.whitening], 1)
        signals = torch.stack([noisy, irfft(spectra[:, 1])], 1)  # raw, whitened
        envelopes = _compute_envelopes(spectra)
        mismatch = (condition.envelopes / envelopes).clamp(max=_MAX_ENVELOPE_RATIO) - 1
        log_envelope = (condition.envelopes[:, 1:] + 0.05).log()
        inputs = torch.cat([signals.flatten(1, 2), log_envelope, mismatch[:, :1]], 1)
        patches = inputs.unflatten(2, (-1, PATCH_LENGTH)).transpose(1, 2).flatten(2)
        outputs = network(torch.cat([patches, patches.roll(-1, 1)], 2))
        own_patches, next_patches, gains, taps = outputs.split(self.output_sizes, 2)

        patches = (own_patches + next_patches.roll(1, 1)).unflatten(2, (-1, PATCH_LENGTH))
        velocities = patches.transpose(1, 2).reshape_as(signals) * condition.envelopes[:, :, None]

        gains = gains.mT[..., None].expand(-1, -1, -1, PATCH_LENGTH).flatten(2)
        envelope_gains, skewness_gain, signal_gain = gains.split([2, 1, 1], 1)
        raw, whitened = velocities.addcmul(signals, (envelope_gains * mismatch)[:, :, None]).unbind(
            1
        )
        skewness_error = (condition.skewness - _compute_skewness(noisy)).tanh()
        asymmetry = skewness_error * (noisy.square() / envelopes[:, :1] - envelopes[:, :1])
        raw = raw + skewness_gain * asymmetry + signal_gain * noisy

        response = rfft(taps.mean(1).unflatten(1, (-1, _N_RESPONSE_TAPS)), noisy.shape[-1])
        return raw + irfft((rfft(whitened) + response * condition.excitation) * condition.coloring)

    def compute_squared_error(self, error: Tensor, condition: WaveformCondition) -> Tensor:
        """Average the raw and the whitened error, so that weak bands count too."""
        whitened = irfft(rfft(error) * condition.whitening)
        return (error.square().mean() + whitened.square().mean()) / 2

    def restore_sample(self, x: Tensor, condition: WaveformCondition) -> Tensor:
        """Restore the draft's smoothed spectrum and RMS: noise leaks into its weak bands."""
        target_power, spectrum = _smooth_power(rfft(condition.clean)), rfft(x)
        for _ in range(2):
            spectrum = spectrum * (target_power / _smooth_power(spectrum)).sqrt()
        x = irfft(spectrum)
        return x * (_compute_rms(condition.draft) / _compute_rms(x))


def _compute_frames(x: Tensor, size: int, hop: int) -> Tensor:
    """Return the circular Hann STFT, (..., n_timepoints / hop, size // 2 + 1)."""
    frames = torch.cat([x, x[..., : size - hop]], -1).unfold(-1, size, hop)
    return rfft(frames * torch.hann_window(size, device=x.device))


def _compute_log_gain(x: Tensor) -> Tensor:
    """Return the natural log of the amplitude in each band of signals of unit RMS; 0 if white."""
    size = _WHITENING_FRAME_LENGTH
    power = _compute_power(_compute_frames(x, size, size // 2)).mean(-2) / (0.375 * size)
    return 0.5 * (power + _MIN_WHITENED_POWER).log()


def _design_filter(log_gain: Tensor, length: int) -> Tensor:
    """Return the FFT of a short minimum-phase filter with these gains: it decays as a resonance."""
    cepstrum = irfft(log_gain)[..., :_N_CEPSTRAL_COEFFICIENTS]
    cepstrum[..., 1:] *= 2
    log_response = rfft(cepstrum, length)
    gain, phase = log_response.real.exp(), log_response.imag.contiguous()
    return torch.complex(gain * phase.cos(), gain * phase.sin())


def _compute_envelopes(spectra: Tensor) -> Tensor:
    """Return the local RMS over channels, from the Hilbert envelope smoothed over 3 time points.

    (n_samples, n_signals, n_channels, n_bins) -> (n_samples, n_signals, n_timepoints).
    """
    power = _compute_power(torch.fft.ifft(spectra, 2 * spectra.shape[-1] - 2)).mean(2)
    for shift in (1, -1):
        power = power + power.roll(shift, -1)
    return (power / 2 + 1e-4).sqrt()


def _smooth_power(spectrum: Tensor) -> Tensor:
    """Smooth the power over frequency, by a Gaussian window on the autocorrelation."""
    power = _compute_power(spectrum)
    autocorrelation = irfft(power)
    length = autocorrelation.shape[-1]
    lags = torch.fft.fftfreq(length, 1 / length, device=power.device)
    smoothed = rfft(autocorrelation * (-0.5 * (lags / _LAG_WINDOW_STD).square()).exp()).real
    return smoothed.clamp(min=0) + 1e-6 * length


def _compute_power(z: Tensor) -> Tensor:
    real, imaginary = torch.view_as_real(z).unbind(-1)
    return real.square().addcmul(imaginary, imaginary)


def _compute_rms(x: Tensor) -> Tensor:
    return (x.square().mean(-1, keepdim=True) + 1e-24).sqrt()


def _compute_skewness(x: Tensor) -> Tensor:
    return (x.square() * x).mean(-1, keepdim=True)
