"""A zero-phase FIR equalizer with gains at evenly spaced frequencies."""

from functools import lru_cache

import numpy as np
import torch
from scipy import fft
from torch import Tensor, nn

from .resampling import pad_reflect

MAX_LOG_GAIN = 0.7  # natural-log amplitude ratio: a factor of two


@lru_cache(64)
def compute_band_responses(n_bands: int, fft_size: int) -> np.ndarray:
    """Return each band's frequency response, of shape (n_bands, fft_size // 2 + 1).

    `gains @ responses` interpolates the gains almost linearly from 0 Hz to Nyquist. Its impulse
    response is zero from lag `2 * (n_bands - 1)` on. The result is cached: do not modify it.
    """
    support = 2 * (n_bands - 1)
    lags = np.arange(1 - support, support)
    taps = fft.irfft(np.eye(n_bands), support)[:, lags] * np.sinc(lags / support) ** 2
    wrapped_taps = np.zeros((n_bands, fft_size), np.float32)
    np.add.at(wrapped_taps, (slice(None), lags % fft_size), taps)
    return fft.rfft(wrapped_taps).real.copy()


class Equalizer(nn.Module):
    """Filter each signal with its own band gains, without wraparound or edge discontinuities."""

    responses: Tensor

    def __init__(self, length: int, n_bands: int) -> None:
        super().__init__()
        self.margin = min(2 * (n_bands - 1), length - 1)
        self.fft_size = 2 * fft.next_fast_len(length // 2 + 1 + self.margin, real=True)
        responses = compute_band_responses(n_bands, self.fft_size)
        self.register_buffer("responses", torch.tensor(responses))

    def forward(self, signals: Tensor, gains: Tensor) -> Tensor:
        """Map signals (..., length) and linear gains (..., n_bands) to (..., length)."""
        padded = pad_reflect(signals, self.margin, self.margin, always_odd=True)
        spectrum = torch.fft.rfft(padded, self.fft_size) * (gains @ self.responses)
        return torch.fft.irfft(spectrum).narrow(-1, self.margin, signals.shape[-1])


def limit_gain(log_gain: Tensor) -> Tensor:
    """Return exp(log_gain), with `log_gain` softly limited to +-`MAX_LOG_GAIN`."""
    return (MAX_LOG_GAIN * (log_gain / MAX_LOG_GAIN).tanh()).exp()
