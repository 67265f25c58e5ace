"""Separation of a window's tones, which are predictable, from its broadband residual."""

import math

import torch
from scipy import fft
from torch import Tensor
from torch.linalg import vecdot
from torch.nn import functional as F

from .magnitude import compute_magnitude
from .spectral_envelope import (
    compute_local_median,
    compute_periodogram,
    detect_impulsive_bins,
    resize_spectrum,
)
from .windows import make_fade_in

_EXTENSION_LENGTH = 64  # time points at each end
_PREDICTOR_ORDER = 12
_PREDICTOR_FIT_LENGTH = 256
_MAX_NOISE_PROMINENCE = 6  # power over the noise floor; a mean of three noise bins stays under it
_MAX_HARMONIC_PROMINENCE = 180  # the same for the harmonics of periodic impacts


def compute_extended_length(length: int, multiple: int) -> int:
    """Return the length of the output of `extend_signal`: a fast FFT size and a `multiple`."""
    return multiple * fft.next_fast_len(
        math.ceil((length + 2 * _EXTENSION_LENGTH) / multiple), True
    )


def extend_signal(x: Tensor, multiple: int) -> Tensor:
    """Pad (..., n_timepoints) windows at the end so that they are smooth as circular signals.

    The padding continues the window's end, fades to zero, and leads into the window's start. A
    discontinuity there would spread a tone over the whole spectrum.
    """
    ends = torch.stack([x[..., -_PREDICTOR_FIT_LENGTH:], x[..., :_PREDICTOR_FIT_LENGTH].flip(-1)])
    fade_out = make_fade_in(_EXTENSION_LENGTH).flip(0)
    after, before = extrapolate_signal(ends, _EXTENSION_LENGTH) * fade_out
    length = x.shape[-1]
    gap = compute_extended_length(length, multiple) - length - 2 * _EXTENSION_LENGTH
    return torch.cat([x, F.pad(after, (0, gap)), before.flip(-1)], -1)


def remove_tones(extended: Tensor, length: int) -> Tensor:
    """Notch out the tones of the output of `extend_signal`, whose windows had `length` points.

    The shape, (n_samples, n_channels, extended_length), is kept. A tone in any channel is removed
    from all, so that the linear relations between channels hold in both parts.
    """
    window, spectrum = extended[..., :length], torch.fft.rfft(extended)
    power = F.avg_pool1d(compute_magnitude(spectrum).square_() / length, 3, 1, 1)
    n_bins = power.shape[-1]
    noise_floor = resize_spectrum(compute_local_median(compute_periodogram(window)), n_bins)
    max_prominence = torch.where(
        detect_impulsive_bins(window, n_bins), _MAX_HARMONIC_PROMINENCE, _MAX_NOISE_PROMINENCE
    )
    excess = (power / (max_prominence * noise_floor + 1e-20)).amax(1, keepdim=True)
    excess = F.max_pool1d(excess, 3, 1, 1).clamp_(max=1e6)
    return torch.fft.irfft(spectrum / excess.square_().square_().add_(1))


def extrapolate_signal(x: Tensor, count: int) -> Tensor:
    """Predict the `count` time points after (..., n_timepoints) signals by Burg's method."""
    order = min(_PREDICTOR_ORDER, x.shape[-1] // 2)
    forward = backward = x.double()  # the prediction errors; a clean tone needs the precision
    taps = forward.new_ones(*x.shape[:-1], 1)
    for _ in range(order):
        forward, backward = forward[..., 1:], backward[..., :-1]
        energy = vecdot(forward, forward) + vecdot(backward, backward) + 1e-30
        reflection = (-2 * vecdot(forward, backward) / energy)[..., None]
        forward, backward = (
            forward.addcmul(reflection, backward),
            backward.addcmul(reflection, forward),
        )
        taps = F.pad(taps, (0, 1))
        taps = taps.addcmul(reflection, taps.flip(-1))
    weights, signal = -taps[..., 1:].flip(-1), F.pad(x[..., -order:].double(), (0, count))
    for index in range(count):
        signal[..., order + index] = vecdot(signal[..., index : order + index], weights)
    return signal[..., order:].to(x.dtype)
