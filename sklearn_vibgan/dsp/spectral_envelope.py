"""Spectral envelopes, tone detection and minimum-phase filters.

Spectra have the shape (n_samples, n_channels, n_bins), and run from 0 Hz to Nyquist.
"""

import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

MIN_TONE_PROMINENCE = 5  # power over its local median
_MEDIAN_FILTER_BINS = 32
_KURTOSIS_FRAME_LENGTH = 16  # time points; short enough to fit between closely spaced impacts
_MIN_IMPULSIVE_KURTOSIS = 0.3  # spectral kurtosis is 0 for Gaussian noise and -1 for a tone
_HANN_MEAN_SQUARE = 0.375


def estimate_smooth_spectra(signals: Tensor, n_bands: int) -> tuple[Tensor, Tensor]:
    """Return the power in `n_bands` bands with the tones, and without them.

    The harmonics of periodic impacts are spectral peaks too, but they trace a resonance. A peak
    therefore counts as a tone only in a band that is not impulsive.
    """
    periodogram = compute_periodogram(signals)
    noise_floor = compute_local_median(periodogram)
    is_peak = dilate_mask(periodogram > MIN_TONE_PROMINENCE * noise_floor)
    is_impulsive = detect_impulsive_bins(signals, periodogram.shape[-1])
    # The Hann window limits the leakage of tones, but attenuates an impact near either end.
    unwindowed = torch.fft.rfft(signals, norm="ortho").abs().square()
    total = periodogram.maximum(unwindowed * is_impulsive)
    toneless = total.where(is_impulsive | ~is_peak, noise_floor.minimum(total))
    min_power = 1e-5 * total.mean(-1, keepdim=True) + 1e-12
    return _smooth_power(total, n_bands) + min_power, _smooth_power(toneless, n_bands) + min_power


def compute_minimum_phase(log_gain: Tensor) -> Tensor:
    """Return the phase in radians of the causal filter with these natural-log amplitude gains."""
    cepstrum = torch.fft.irfft(log_gain)
    return 2 * torch.fft.rfft(cepstrum[..., : log_gain.shape[-1] - 1], cepstrum.shape[-1]).imag


def resize_spectrum(spectra: Tensor, n_bins: int) -> Tensor:
    """Interpolate spectra linearly to `n_bins` bins over the same frequency range."""
    return F.interpolate(spectra, n_bins, mode="linear", align_corners=True)


def scale_frequency_axis(spectra: Tensor, ratios: Tensor) -> Tensor:
    """Multiply each sample's frequencies by its ratio, (n_samples,), repeating the last bin."""
    last_bin = spectra.shape[-1] - 1
    source_bins = (torch.arange(last_bin + 1) / ratios[:, None, None]).clamp(max=last_bin)
    lower_bins = source_bins.long().clamp(max=max(0, last_bin - 1))
    lower = spectra.take_along_dim(lower_bins, -1)
    upper = spectra.take_along_dim((lower_bins + 1).clamp(max=last_bin), -1)
    return lower.lerp(upper, (source_bins - lower_bins).float())


def compute_hann_periodogram(signals: Tensor, fft_size: int | None = None) -> Tensor:
    """Return the Hann-windowed periodogram, scaled to 1 for white noise of unit variance.

    (..., n_timepoints) gives (..., fft_size // 2 + 1); `fft_size` is n_timepoints by default.
    """
    length = signals.shape[-1]
    window = torch.hann_window(length, dtype=signals.dtype) / _HANN_MEAN_SQUARE**0.5
    spectrum = torch.fft.rfft(signals * window, fft_size, norm="ortho")
    return torch.view_as_real(spectrum).square().sum(-1) * ((fft_size or length) / length)


def compute_periodogram(signals: Tensor) -> Tensor:
    """Return the Hann-windowed periodogram, averaged over three adjacent bins."""
    return F.avg_pool1d(F.pad(compute_hann_periodogram(signals), (1, 1), "replicate"), 3, 1)


def compute_local_median(power: Tensor) -> Tensor:
    """Estimate the noise floor under each bin as a running median over frequency."""
    radius = min(_MEDIAN_FILTER_BINS // 2, power.shape[-1] - 1)
    padded = F.pad(power, (radius, radius), "reflect")
    medians = padded.unfold(-1, 2 * radius + 1, max(1, radius // 4)).median(-1).values
    return resize_spectrum(medians, power.shape[-1])


def dilate_mask(mask: Tensor) -> Tensor:
    """Return a Boolean mask of the bins that are nonzero in `mask` or adjacent to such a bin."""
    return F.max_pool1d(mask.float(), 3, 1, 1) > 0


def detect_impulsive_bins(signals: Tensor, n_bins: int) -> Tensor:
    """Return a Boolean mask of the `n_bins` frequencies at which impacts modulate the power."""
    return resize_spectrum(_compute_impulsiveness(signals), n_bins) > _MIN_IMPULSIVE_KURTOSIS


def _compute_impulsiveness(signals: Tensor) -> Tensor:
    """Return each band's spectral kurtosis or, if larger, its power's covariance with the impacts.

    The covariance detects lightly damped resonances, whose kurtosis is low.
    """
    frame_length = min(_KURTOSIS_FRAME_LENGTH, signals.shape[-1])
    analytic = torch.fft.ifft(torch.fft.rfft(signals), signals.shape[-1])
    frames = analytic.unfold(-1, frame_length, frame_length // 2) * torch.hann_window(frame_length)
    power = torch.view_as_real(torch.fft.fft(frames)[..., : frame_length // 2 + 1]).square().sum(-1)
    modulation = power / (power.mean(-2, keepdim=True) + 1e-30) - 1
    kurtosis = modulation.square().mean(-2, keepdim=True) - 1
    impacts = (modulation * (kurtosis > _MIN_IMPULSIVE_KURTOSIS)).sum(-1, keepdim=True)
    decays = F.normalize(impacts + impacts.roll(1, -2) + impacts.roll(2, -2), dim=-2)
    covariance = (decays * modulation).sum(-2) / modulation.shape[-2] ** 0.5
    return kurtosis[..., 0, :].maximum(covariance)


def _smooth_power(power: Tensor, n_bands: int) -> Tensor:
    """Average the power under a triangular kernel around each of `n_bands` frequencies."""
    radius = min(max(1, round(0.75 * power.shape[-1] / n_bands)), power.shape[-1] - 1)
    smoothed = power.numpy()
    for _ in range(2):  # a running sum, whose cost does not depend on the radius
        smoothed = ndimage.uniform_filter1d(smoothed, 2 * radius + 1, mode="mirror")
    return resize_spectrum(torch.from_numpy(smoothed), n_bands)
