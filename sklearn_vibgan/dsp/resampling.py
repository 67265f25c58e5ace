"""Fractional, angular and polyphase resampling."""

from fractions import Fraction

import numpy as np
import torch
from scipy import fft, signal
from torch import Tensor
from torch.nn import functional as F

from .windows import make_tukey_window

_OVERSAMPLING_FACTOR = 4
_INTERPOLATION_MARGIN = 64  # time points
_MAX_IGNORED_SHIFT = 0.5  # time points
# Power of the first difference over that of the signal: a tone of 10 time points per cycle.
_MAX_SMOOTH_DIFFERENCE_RATIO = 0.4

_LOWPASS_HALF_WIDTH = 40  # time points at the target rate
# This puts the half-power point at the target Nyquist frequency. Aliasing then compensates for
# the attenuation there, so no dip in the noise floor marks a recording as resampled.
_RELATIVE_CUTOFF = 1.012


def interpolate_signal(signals: Tensor, sample_times: Tensor) -> Tensor:
    """Evaluate signals at fractional time indices, with a response that is flat to Nyquist.

    (n_samples, n_channels, n_timepoints) and (n_samples, n_outputs) give
    (n_samples, n_channels, n_outputs).
    """
    length, margin = signals.shape[-1], _INTERPOLATION_MARGIN
    fft_size = fft.next_fast_len(length + 2 * margin, real=True)
    # The padding fades to zero, since a discontinuity at the wraparound would ring at Nyquist.
    padded = pad_reflect(signals, margin, fft_size - length - margin)
    spectrum = compute_rfft(padded * make_tukey_window(fft_size, margin))
    if fft_size % 2 == 0:
        spectrum[..., -1] /= 2  # after zero-padding, the Nyquist bin counts twice
    oversampled = compute_irfft(spectrum, _OVERSAMPLING_FACTOR * fft_size)
    return _interpolate_cubic(oversampled, _OVERSAMPLING_FACTOR * (sample_times + margin))


def _interpolate_cubic(signals: Tensor, sample_times: Tensor) -> Tensor:
    """Evaluate the Lagrange polynomial through the four time points around each sample time."""
    previous = sample_times.floor().clamp(1, signals.shape[-1] - 3)
    t = (sample_times - previous).to(signals.dtype)[:, None]
    indices = (previous.long() - 1)[:, None].expand(-1, signals.shape[1], -1)
    a, b, c, d = (signals[..., tap:].gather(-1, indices) for tap in range(4))
    return b + t * (
        c - a / 3 - b / 2 - d / 6 + t * ((a + c) / 2 - b + t * ((d - a) / 6 + (b - c) / 2))
    )


def compute_shaft_angle(rpm: Tensor) -> Tensor:
    """Integrate speeds, (n_samples, n_timepoints), to angles scaled to [0, n_timepoints - 1]."""
    angle = F.pad((rpm[:, 1:] + rpm[:, :-1]).cumsum(1), (1, 0))
    return angle.mul_((rpm.shape[1] - 1) / angle[:, -1:])


def detect_varying_speed(rpm: Tensor) -> Tensor:
    """Return a mask, (n_samples,), of the windows that angular resampling would change."""
    return (compute_shaft_angle(rpm) - torch.arange(rpm.shape[1])).abs().amax(
        1
    ) > _MAX_IGNORED_SHIFT


def resample_to_constant_speed(signals: Tensor, rpm: Tensor) -> Tensor:
    """Resample each window at equal increments of the shaft angle, as if run at its mean speed.

    `signals` and the result are (n_samples, n_channels, n_timepoints); `rpm` is
    (n_samples, n_timepoints).
    """
    is_varying = detect_varying_speed(rpm)
    if not is_varying.any():
        return signals
    angle, time = compute_shaft_angle(rpm[is_varying]), torch.arange(rpm.shape[1], dtype=rpm.dtype)
    following = torch.searchsorted(angle, time.repeat(len(angle), 1)).clamp(1, len(time) - 1)
    lower, upper = angle.gather(1, following - 1), angle.gather(1, following)
    sample_times = following - (upper - time) / (upper - lower)
    return signals.index_put((is_varying,), interpolate_signal(signals[is_varying], sample_times))


def pad_reflect(signals: Tensor, before: int, after: int, *, always_odd: bool = False) -> Tensor:
    """Extend the last axis by one reflection at each end, and then by a constant.

    Smooth signals get an odd reflection, which keeps the first difference continuous. Broadband
    signals get an even one, since the odd one raises their amplitude, unless `always_odd`.
    """
    length = signals.shape[-1]
    time = torch.arange(-before, length + after, device=signals.device)
    nearest = time.clamp(0, length - 1)
    even = signals[..., (2 * nearest - time).clamp(0, length - 1)]
    odd = 2 * signals[..., nearest] - even
    if always_odd:
        return odd
    difference_power, power = (x.square().sum(-1, True) for x in (signals.diff(), signals))
    return odd.where(difference_power < _MAX_SMOOTH_DIFFERENCE_RATIO * power, even)


def compute_rfft(signals: Tensor) -> Tensor:
    """Return the real FFT of a CPU tensor, divided by the signal length.

    SciPy caches its plans and torch does not, which matters where the length keeps changing.
    """
    return torch.from_numpy(fft.rfft(signals.numpy(), norm="forward"))


def compute_irfft(spectrum: Tensor, length: int) -> Tensor:
    """Invert `compute_rfft`. A `length` other than the original one resamples the signal."""
    return torch.from_numpy(fft.irfft(spectrum.numpy(), length, norm="forward"))


def downsample_recording(recording: np.ndarray, fs: float, target_fs: float) -> np.ndarray:
    """Resample the last axis from `fs` to the lower `target_fs`, both in Hz, with no delay."""
    up, down = Fraction(target_fs / fs).limit_denominator(10_000).as_integer_ratio()
    if up == down:
        return recording
    n_taps = 2 * _LOWPASS_HALF_WIDTH * down + 1
    taps = signal.firwin(n_taps, _RELATIVE_CUTOFF / down, window=("kaiser", 8))
    # The polyphase components differ slightly in gain, which would turn an offset into a ripple.
    offset = recording.mean(-1, keepdims=True, dtype=float)
    return offset + signal.resample_poly(recording - offset, up, down, -1, taps, padtype="reflect")
