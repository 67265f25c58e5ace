"""The short-time Fourier transform (STFT), power spectra and the spectral kurtosis."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..utils.arrays import iterate_float_chunks
from ..utils.torch_state import use_torch_defaults
from .backend import Array, get_namespace, move_like
from .magnitude import compute_magnitude
from .windows import make_unit_sum_window

_MIN_RELATIVE_POWER = 1e-11  # of the strongest bin; below it, float32 holds only rounding noise


def select_stft_sizes(length: int) -> tuple[int, ...]:
    """Return up to three frame sizes, a factor of 4 apart, the largest at most `length` / 2."""
    max_size = 2 ** max(1, int(length).bit_length() - 2)
    return (*(size for size in (max_size // 16, max_size // 4) if size >= 4), max_size)


def compute_stft(x: Tensor, size: int, hop: int | None = None) -> Tensor:
    """Compute the differentiable Hann STFT, scaled and zero-padded as by `scipy.signal.stft`.

    (..., n_timepoints) -> complex (..., n_frames, size // 2 + 1). `hop` defaults to `size` // 4.
    """
    hop = hop or _get_default_hop(size)
    padding = size // 2
    x = F.pad(x, (padding, padding + (size - x.shape[-1] - 2 * padding) % hop))
    return _FramedFFT.apply(x, size, hop) if x.requires_grad else _compute_framed_fft(x, size, hop)


def count_stft_frames(length: int, size: int) -> int:
    """Return the number of frames of `compute_stft` for `length` time points at the default hop."""
    return 1 + math.ceil((length - size % 2) / _get_default_hop(size))


def compute_stft_magnitude(x: Array, size: int) -> Array:
    """Compute the magnitudes of `compute_stft` in the array type of `x`, without gradients."""
    if isinstance(x, np.ndarray):
        return np.abs(compute_stft(torch.from_numpy(x), size).numpy())
    return compute_stft(x, size).abs()


def summarize_stft(x: Array, size: int) -> Array:
    """Compute the mean and the standard deviation over time of each STFT bin's magnitude.

    float32 (..., n_timepoints) -> (..., 2, n_bins), without gradients. `x` must have an amplitude
    of about 1, so that its squares do not overflow.
    """
    xp, magnitudes = get_namespace(x), compute_stft_magnitude(x, size)
    n_frames = magnitudes.shape[-2]
    # A matrix product is several times as fast as a mean over this axis.
    weights = move_like(np.full((1, n_frames), 1 / n_frames, np.float32), x)
    mean = weights @ magnitudes
    magnitudes -= mean
    magnitudes *= magnitudes
    return xp.concat([mean, xp.sqrt(weights @ magnitudes)], axis=-2)


def compute_power_spectrum(x: Tensor) -> Tensor:
    """Compute the one-sided periodogram, whose bins sum to the mean square of `x`.

    (..., n_timepoints) -> (..., n_timepoints // 2 + 1), without gradients.
    """
    length = x.shape[-1]
    power = compute_magnitude(torch.fft.rfft(x, norm="forward")).square_()
    power[..., 1 : (length + 1) // 2] *= 2
    return power


def compute_spectral_kurtosis(x: Tensor, size: int) -> Tensor:
    """Compute mean(|X|^4) / mean(|X|^2)^2 - 2 of each bin, over Hann frames of `size`.

    (..., n_timepoints) -> (..., (size - 1) // 2), without gradients; the real bins at 0 Hz and at
    the Nyquist frequency are omitted. `x` must have an amplitude of about 1. A bin that holds only
    rounding noise gives 0.
    """
    x = F.pad(x, (0, size - x.shape[-1])) if x.shape[-1] < size else x
    power = compute_magnitude(_compute_framed_fft(x, size, _get_default_hop(size))).square_()
    mean_power = power.mean(-2)
    noise_floor = _MIN_RELATIVE_POWER * mean_power.amax(-1, keepdim=True)
    epsilon = noise_floor.square() + torch.finfo(x.dtype).tiny
    squared_mean = mean_power.square_()
    kurtosis = (power.square_().mean(-2) - 2 * squared_mean) / (squared_mean + epsilon)
    return kurtosis[..., 1 : (size + 1) // 2]


@use_torch_defaults()
def compute_frame_power(X: np.ndarray, size: int, hop: int) -> np.ndarray:
    """Compute the power spectrum of each Hann frame, after removing the mean of each window.

    (..., n_timepoints) -> (..., n_frames, size // 2 + 1). There is no padding, which would lower
    the power and widen the spectral peaks.
    """
    centered = torch.from_numpy(X - X.mean(-1, keepdims=True))
    return compute_magnitude(_compute_framed_fft(centered, size, max(1, hop))).square_().numpy()


def compute_welch_power(X: np.ndarray, size: int) -> np.ndarray:
    """Compute Welch's power spectrum, averaged over all windows.

    (n_samples, ..., n_timepoints) -> (..., size // 2 + 1), without the one-sided factor of 2.
    """
    powers = (compute_frame_power(chunk, size, size // 4) for chunk in iterate_float_chunks(X, 4))
    return np.sum([power.mean(-2).sum(0) for power in powers], axis=0) / len(X)


class _FramedFFT(torch.autograd.Function):
    """`_compute_framed_fft` with a backward pass that is twice as fast as autograd's.

    Autograd would use a two-sided FFT and the slow gradient of `unfold`.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, size: int, hop: int) -> Tensor:
        ctx.size, ctx.hop, ctx.length = size, hop, x.shape[-1]
        return _compute_framed_fft(x, size, hop)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        size, dtype, device = ctx.size, gradient.dtype.to_real(), gradient.device
        bins = torch.arange(size // 2 + 1, device=device)
        multiplicity = 2 - (2 * bins % size == 0).to(dtype)  # of each bin in a two-sided spectrum
        frames = torch.fft.irfft(gradient * (size / multiplicity), size)
        window = make_unit_sum_window("hann", size, dtype, device)
        return _overlap_add(frames * window, ctx.hop)[..., : ctx.length], None, None


def _compute_framed_fft(x: Tensor, size: int, hop: int) -> Tensor:
    """(..., n_timepoints) -> complex (..., n_frames, size // 2 + 1), from unpadded Hann frames."""
    window = make_unit_sum_window("hann", size, x.dtype, x.device)
    return torch.fft.rfft(x.unfold(-1, size, hop) * window)


def _get_default_hop(size: int) -> int:
    return max(1, size // 4)


def _overlap_add(frames: Tensor, hop: int) -> Tensor:
    """Sum frames that start `hop` apart: (..., n_frames, size) -> (..., n_timepoints)."""
    segments, n_frames = frames.split(hop, -1), frames.shape[-2]
    total = frames.new_zeros(*frames.shape[:-2], n_frames + len(segments) - 1, hop)
    for offset, segment in enumerate(segments):
        total[..., offset : offset + n_frames, : segment.shape[-1]].add_(segment)
    return total.flatten(-2)
