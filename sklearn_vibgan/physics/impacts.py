"""Impact trains and the resonances that they excite. All times are in time points.

Nothing here is random: the simulators and fault injection each sample their own parameters.
"""

import math

import torch
from scipy import fft
from torch import Tensor

_MIN_LOG_DECAY = -30  # keeps the products below from becoming slow subnormal numbers
_FFT_SIZE_MULTIPLE = 32  # torch is slow at odd sizes


def compute_impact_times(intervals: Tensor, phases: Tensor, rates: Tensor) -> Tensor:
    """Return (n_samples, n_impacts) impact times from `intervals` of that shape, in periods.

    `phases`, in periods, and `rates`, in impacts per time point, are (n_samples, 1). Slip
    accumulates, which smears the spectrum's harmonics and preserves the envelope's first few.
    """
    return (intervals.cumsum(1) - 1 - phases) / rates


def build_impulse_trains(times: Tensor, amplitudes: Tensor, length: int) -> Tensor:
    """Return (n_samples, `length`) signals from `times` and `amplitudes`, (n_samples, n_impulses).

    Times are rounded, and impulses outside the signal are dropped.
    """
    indices = times.round().long()
    is_inside = (indices >= 0) & (indices < length)
    trains = amplitudes.new_zeros(len(times), length)
    return trains.scatter_add_(1, indices * is_inside, amplitudes * is_inside)


def compute_impulse_response(
    frequencies: Tensor, damping: Tensor | float, gains: Tensor, length: int
) -> Tensor:
    """Return the (..., `length`) impulse response of a structure: one damped sine per mode.

    `frequencies`, in cycles per time point, and `damping` ratios are (..., n_modes), and broadcast
    against `gains`.
    """
    omega = 2 * torch.pi * frequencies
    # A recorder's anti-aliasing filter removes the modes above the Nyquist frequency.
    gains = gains * (frequencies < 0.5)

    def compute_damped_sin_cos(time: Tensor) -> tuple[Tensor, Tensor]:
        decay = (-(damping * omega)[..., None] * time).clamp_min(_MIN_LOG_DECAY).exp()
        angle = omega[..., None] * time
        return decay * angle.sin(), decay * angle.cos()

    # With time as a coarse step plus a fine one, the angle sum identity gives a matrix product.
    steps = torch.arange(math.isqrt(length) + 1).to(omega)
    sin_coarse, cos_coarse = compute_damped_sin_cos(steps * len(steps))
    sin_fine, cos_fine = compute_damped_sin_cos(steps)
    coarse = torch.cat([gains[..., None] * sin_coarse, gains[..., None] * cos_coarse], -2)
    return (coarse.mT @ torch.cat([cos_fine, sin_fine], -2)).flatten(-2)[..., :length]


def convolve_response(forces: Tensor, responses: Tensor) -> Tensor:
    """Convolve along the last axis, and return the part without edge effects ("valid" mode)."""
    length = forces.shape[-1]
    fft_size = _FFT_SIZE_MULTIPLE * fft.next_fast_len(
        math.ceil(length / _FFT_SIZE_MULTIPLE), real=True
    )
    spectrum = torch.fft.rfft(forces, fft_size) * torch.fft.rfft(responses, fft_size)
    return torch.fft.irfft(spectrum, fft_size)[..., responses.shape[-1] - 1 : length]
