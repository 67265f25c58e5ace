"""Estimation of the parameters from which `ParametricSynthesis` generates windows.

A window is modeled as stationary tones, an impact train, and noise whose power rises at each
impact. The noise phase and the impact times are discarded, so the window cannot be reconstructed.
Signals here are single windows of shape (n_channels, n_timepoints).
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy import fft, ndimage, signal

from ..dsp.spectral_envelope import compute_hann_periodogram, compute_minimum_phase

N_INTERVAL_QUANTILES = 16
RESPONSE_LENGTH, PRE_PEAK_LENGTH = 512, 128  # time points kept of an impact, and before its peak
_MAX_TONES = 32
_MAX_SHARED_SOURCES = 4  # noise sources common to the channels; all would take n_channels ** 2
_MIN_PEAK_PROMINENCE = 15  # power over its local median, which noise reaches in 1 of 30,000 bins
_ZERO_PADDING_FACTOR = 8
_MAX_TONE_AMPLITUDE_ERROR = 0.3  # relative, in the half of a window with the lower power
_BEAT_BANDWIDTH = 0.025  # cycles per time point
_MIN_IMPACT_INTERVAL = 8  # time points
_MIN_IMPACT_WINDOW_LENGTH = 64  # time points
_N_ALIGNMENT_ITERATIONS = 3
_MAX_DIRECT_SMOOTHING_STD = 64  # bins; a wider kernel is faster by FFT


class SignalParameters[Array](NamedTuple):
    """The parameters of one window. Filters have the bins of `compute_padded_length`."""

    tone_frequencies: Array  # (n_tones,), in cycles per time point
    tone_amplitudes: Array  # (n_channels, n_tones), complex, with the phase at the largest impact
    impact_intervals: Array  # (N_INTERVAL_QUANTILES,), in time points
    impact_amplitudes: Array  # (n_impacts,), in circular order from the largest
    impulse_response: Array  # (n_channels, RESPONSE_LENGTH): the mean over the impacts
    impact_noise_power: Array  # (RESPONSE_LENGTH,): the noise power that an impact adds
    noise_floor: Array  # (1,): the noise power between impacts
    shared_noise_filters: Array  # (n_channels, n_sources, n_bins), complex
    channel_noise_filters: Array  # (n_channels, n_bins), complex


def compute_padded_length(length: int) -> int:
    """Return an FFT size at which no impulse response wraps around into a window of `length`."""
    return 2 * fft.next_fast_len(length * 5 // 8 + 1, real=True)


def estimate_signal_parameters(window: np.ndarray) -> SignalParameters[np.ndarray]:
    """Decompose a window into tones, impacts and noise."""
    length = window.shape[-1]
    frequencies, tone_amplitudes = _estimate_tones(window)
    residual = window - (tone_amplitudes @ _compute_phasors(frequencies, length)).real

    envelope_filter = _estimate_envelope_filter(residual, length / 160)
    whitened = _whiten_signal(residual, envelope_filter)
    impact_times, support = _detect_impacts(whitened)
    segments = _extract_segments(whitened, impact_times) * support
    energies = np.square(segments).mean(1).sum(-1) - support.sum() * _estimate_noise_floor(whitened)
    impact_amplitudes = np.sqrt(energies.clip(1e-6))
    impact_amplitudes /= np.linalg.norm(impact_amplitudes)
    response = np.tensordot(impact_amplitudes, segments, 1)
    if np.sum(impact_amplitudes**4) > 0.5:  # a mean of fewer than two impacts is a recording
        response[:] = 0
    impulses = np.bincount(impact_times, impact_amplitudes, length)[None]
    impacts = signal.fftconvolve(impulses, response)[:, PRE_PEAK_LENGTH:][:, :length]
    residual -= _apply_filter(impacts, envelope_filter)

    # With less smoothing the filter would resolve the impacts' harmonics, and add echoes.
    smoothing_bins = max(1.5, 0.5 * length / support.sum()) if support.any() else 1.5
    shared_filters, channel_filters = _estimate_noise_filters(residual, smoothing_bins)
    whitened = _whiten_signal(residual, _estimate_envelope_filter(residual, smoothing_bins))
    power = np.square(_extract_segments(whitened, impact_times)).mean(1).sum(0)
    noise_floor = _estimate_noise_floor(whitened) if support.any() else 1.0
    excess_power = ndimage.gaussian_filter1d(power, 2) - len(impact_times) * noise_floor
    excess_power = excess_power.clip(0) * support
    mean_power = noise_floor + excess_power.sum() / length + 1e-12

    largest = impact_amplitudes.argmax()
    intervals = np.diff(impact_times).clip(_MIN_IMPACT_INTERVAL)
    intervals = intervals if len(intervals) else np.array([length])
    quantiles = np.linspace(0.15, 0.85, N_INTERVAL_QUANTILES)
    envelope_taps = fft.irfft(envelope_filter)[None, :RESPONSE_LENGTH]
    return SignalParameters(
        tone_frequencies=frequencies,
        tone_amplitudes=tone_amplitudes * np.exp(2j * np.pi * frequencies * impact_times[largest]),
        impact_intervals=np.quantile(intervals, quantiles, method="inverted_cdf"),
        impact_amplitudes=np.roll(impact_amplitudes, -largest),
        impulse_response=signal.fftconvolve(response, envelope_taps)[:, :RESPONSE_LENGTH],
        impact_noise_power=excess_power / mean_power,
        noise_floor=np.array([noise_floor / mean_power]),
        shared_noise_filters=shared_filters,
        channel_noise_filters=channel_filters,
    )


def _estimate_tones(window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the frequencies and complex amplitudes of the stationary tones.

    Unlike the harmonics of an impact train, a tone persists where the short-time power is low.
    """
    length = window.shape[-1]
    frequencies = _find_spectral_peaks(window)
    hann, phasors = signal.get_window("hann", length), _compute_phasors(frequencies, length)
    whitened = _whiten_signal(window, _estimate_envelope_filter(window, length / 40))
    power = _compute_short_time_power(whitened, 8)
    weights = hann * (power <= np.median(power))
    amplitudes = 2 * (window * hann) @ phasors.conj().T / hann.sum()
    residual = window - (amplitudes @ phasors).real
    errors = 2 * (residual * weights) @ phasors.conj().T / weights.sum()
    is_stationary = abs(errors).sum(0) < _MAX_TONE_AMPLITUDE_ERROR * abs(amplitudes).sum(0)
    is_adjacent = abs(frequencies - frequencies[:, None]) < _BEAT_BANDWIDTH
    beat_power = np.square(abs((is_adjacent * amplitudes[:, None]) @ phasors)).sum(0)
    is_stationary &= beat_power @ weights / weights.sum() > 0.5 * beat_power.mean(1)
    return frequencies[is_stationary], amplitudes[:, is_stationary]


def _find_spectral_peaks(window: np.ndarray) -> np.ndarray:
    """Return the frequencies of the highest prominent peaks, in cycles per time point."""
    factor, fft_size = _ZERO_PADDING_FACTOR, _ZERO_PADDING_FACTOR * window.shape[-1]
    power = compute_hann_periodogram(torch.from_numpy(window), fft_size).sum(0).numpy() + 1e-14
    noise_floor = ndimage.median_filter(power[::factor], 33, mode="mirror").repeat(factor)
    is_maximum = power == ndimage.maximum_filter1d(power, 5 * factor)
    peaks = np.flatnonzero(is_maximum & (power > _MIN_PEAK_PROMINENCE * noise_floor[: len(power)]))
    peaks = peaks[(peaks > 1.5 * factor) & (peaks < len(power) - 1.5 * factor)]
    peaks = peaks[np.argsort(-power[peaks])[:_MAX_TONES]]
    left, center, right = np.log(power[peaks + np.arange(-1, 2)[:, None]])
    return (peaks + (right - left) / (4 * center - 2 * (left + right))) / fft_size


def _detect_impacts(whitened: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the impact times, and a mask, (RESPONSE_LENGTH,), of the support of one impact.

    A Gaussian signal gives one time at the center of the window, and an empty support.
    """
    length = whitened.shape[-1]
    kurtosis = np.mean(whitened**4) / (np.mean(whitened**2) ** 2 + 1e-12)
    if length < _MIN_IMPACT_WINDOW_LENGTH or kurtosis < 3 + 3 * np.sqrt(24 / length):
        return np.array([length // 2]), np.zeros(RESPONSE_LENGTH)

    envelope = np.sqrt(_compute_short_time_power(whitened, 4))
    centered = envelope - envelope.mean()
    autocorrelation = signal.correlate(centered, centered)[length - 1 :]
    min_lag = max(16, np.argmax(autocorrelation < 0))
    lags = signal.find_peaks(np.pad(autocorrelation[min_lag:].clip(0) + 1e-9, 1))[0] + min_lag - 1
    period = lags[np.argmax(autocorrelation[lags] >= 0.6 * autocorrelation[lags].max())]

    times = signal.find_peaks(np.pad(envelope, 1), distance=0.7 * period)[0] - 1
    is_interior = (times > 0.03 * length) & (times < 0.97 * length)
    # A weak peak counts as an impact only in a periodic envelope.
    is_periodic = autocorrelation[period] > 0.1 * autocorrelation[0]
    is_impact = is_periodic | (envelope[times] ** 2 > 5 * _estimate_noise_floor(whitened))
    times = times[is_interior & is_impact | (envelope[times] == envelope.max())]
    period = period if len(times) > 1 else length

    offsets = np.arange(RESPONSE_LENGTH) - PRE_PEAK_LENGTH
    support = 1.0 * ((offsets >= -period / 4) & (offsets < 3 * period / 4))
    template = _extract_segments(whitened, times[[envelope[times].argmax()]])[0]
    for _ in range(_N_ALIGNMENT_ITERATIONS):  # align each impact with the sum of all impacts
        matched = signal.fftconvolve(whitened, (template * support)[:, ::-1], axes=-1).sum(0)
        matched = matched[None, RESPONSE_LENGTH - 1 - PRE_PEAK_LENGTH :][:, :length]
        scores = np.where(
            abs(offsets) < period / 5, _extract_segments(matched, times)[:, 0], -np.inf
        )
        times = (times + offsets[scores.argmax(1)]).clip(0, length - 1)
        template = _extract_segments(whitened, times).sum(0)
    return times, support


def _estimate_noise_filters(
    noise: np.ndarray, smoothing_bins: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return shared and per-channel filters that give white noise the cross-spectra of `noise`."""
    length = noise.shape[-1]
    tukey = signal.get_window(("tukey", 0.1), length, fftbins=False) + 1e-3
    spectra = fft.rfft(noise * tukey / np.linalg.norm(tukey), compute_padded_length(length))
    power = _smooth_spectra(abs(spectra) ** 2, smoothing_bins) + 1e-14
    sources = np.arange(min(len(noise) - 1, _MAX_SHARED_SOURCES))
    factor = _smooth_spectra(spectra[:, None] * spectra[sources].conj(), smoothing_bins)
    for k in sources:  # the first columns of the Cholesky factor of the cross-spectral matrix
        factor[:, k] -= np.sum(factor[:, :k] * factor[k, :k].conj(), 1)
        factor[:, k] /= np.sqrt(abs(factor[k, k]) + 1e-4 * power[k])
    incoherent_power = (power - np.square(abs(factor)).sum(1)).clip(0)
    phase_factor = np.sign(_estimate_envelope_filter(noise, smoothing_bins))
    return factor * phase_factor, np.sqrt(incoherent_power) * phase_factor


def _estimate_envelope_filter(window: np.ndarray, smoothing_bins: float) -> np.ndarray:
    """Return the frequency response of the minimum-phase filter with the window's envelope."""
    length = window.shape[-1]
    tukey = signal.get_window(("tukey", 0.1), length)
    spectra = fft.rfft(window * tukey, compute_padded_length(length))
    power = _smooth_spectra(np.square(abs(spectra)).mean(0), max(smoothing_bins, 1)) / length
    log_gain = 0.5 * np.log(power + 1e-6 * power.mean() + 1e-14)
    return np.exp(log_gain + 1j * compute_minimum_phase(torch.from_numpy(log_gain)).numpy())


def _apply_filter(window: np.ndarray, frequency_response: np.ndarray) -> np.ndarray:
    length = window.shape[-1]
    spectra = fft.rfft(window, compute_padded_length(length))
    return fft.irfft(spectra * frequency_response)[:, :length]


def _whiten_signal(window: np.ndarray, envelope_filter: np.ndarray) -> np.ndarray:
    """Apply the inverse filter, after a fade that keeps the edges from resembling impacts."""
    tukey = signal.get_window(("tukey", 0.06), window.shape[-1])
    return _apply_filter(window * tukey, 1 / envelope_filter)


def _smooth_spectra(spectra: np.ndarray, smoothing_bins: float) -> np.ndarray:
    """Apply a Gaussian filter whose width is given in bins of the unpadded window."""
    std = 1.25 * smoothing_bins
    if std <= _MAX_DIRECT_SMOOTHING_STD or not spectra.size:
        return ndimage.gaussian_filter1d(spectra, std, mode="mirror")
    radius = round(4 * std)
    kernel = signal.windows.gaussian(2 * radius + 1, std)
    padded = np.pad(spectra, [(0, 0)] * (spectra.ndim - 1) + [(radius, radius)], "reflect")
    smoothed = signal.fftconvolve(
        padded, np.array(kernel / kernel.sum(), ndmin=padded.ndim), "valid", -1
    )
    return smoothed if np.iscomplexobj(smoothed) else smoothed.clip(0)


def _compute_short_time_power(window: np.ndarray, smoothing_length: float) -> np.ndarray:
    return ndimage.gaussian_filter1d(np.square(window).mean(0), smoothing_length)


def _estimate_noise_floor(whitened: np.ndarray) -> float:
    return float(np.quantile(_compute_short_time_power(whitened, 16), 0.25))


def _extract_segments(window: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the segment around each time, (n_times, n_channels, RESPONSE_LENGTH)."""
    padded = np.pad(window, ((0, 0), (PRE_PEAK_LENGTH, RESPONSE_LENGTH)))
    return padded[:, times[:, None] + np.arange(RESPONSE_LENGTH)].swapaxes(0, 1)


def _compute_phasors(frequencies: np.ndarray, length: int) -> np.ndarray:
    """Return unit complex sinusoids, (n_frequencies, length)."""
    return np.exp(2j * np.pi * np.outer(frequencies, np.arange(length)))
