"""Removal of the phase steps that integer lags leave in a spliced periodic signal."""

import torch
from scipy import fft
from torch import Tensor

from ..dsp.resampling import interpolate_signal
from ..dsp.windows import make_fade_in

_MAX_ESTIMATION_RADIUS = 1024  # time points on each side of a splice point
_MIN_CORRELATION = 0.9  # of the segments around a splice point; below it no phase is common
_MIN_DIFFERENCE_GAIN = 0.25  # limits the correction of the central difference near Nyquist


def align_splice_phases(
    signals: Tensor, windows: Tensor, splice_points: Tensor, crossfade_length: int
) -> Tensor:
    """Resample spliced signals so that their phase is continuous at each splice point.

    A step of a fraction of a time point gives a clean tone sidebands. To first order, a crossfade
    moves the phase along its own fade curve, so a time shift along that curve cancels the step.

    `signals` is (n_paths, n_channels, length), and `windows` (n_windows, n_channels,
    n_timepoints). `splice_points` is as in `SplicePaths`.
    """
    path, time, outgoing, incoming = splice_points
    length = signals.shape[-1]
    delays = torch.zeros(len(signals), -(-length // crossfade_length), 1)
    delays[path, time // crossfade_length, 0] = _estimate_delays(windows, outgoing, incoming)
    shifts = delays.cumsum(1) - delays * (1 - make_fade_in(crossfade_length))
    sample_times = torch.arange(length, dtype=torch.double) + shifts.flatten(1)[:, :length]
    return interpolate_signal(signals, sample_times.clamp_(0, length - 1))


def _estimate_delays(windows: Tensor, outgoing: Tensor, incoming: Tensor) -> Tensor:
    """Return the delay in time points of the signal at each `incoming` offset against `outgoing`.

    It is the least-squares fit of their difference to their derivative. Each frequency is weighted
    by the derivative's power, so that broadband noise does not bias the fit.
    """
    length, offsets = windows.shape[-1], torch.stack([outgoing, incoming])[..., None]
    radius = fft.next_fast_len(min(max(2, length // 4), _MAX_ESTIMATION_RADIUS), real=True) + 1
    lags, positions = torch.arange(-radius, radius), offsets % length
    time = (positions + lags).clamp(0, length - 1)
    first, second = windows[offsets // length, :, time].mT

    # A Hann window over the lags that lie inside both source windows.
    start = -positions.amin(0).clamp(max=radius)
    stop = (length - positions.amax(0)).clamp(max=radius) - 1
    fraction = ((lags[1:-1] - start) / (stop - start).clamp(min=1)).clamp(0, 1)
    hann = torch.sin(torch.pi * fraction).square()[:, None]
    weights = hann / (hann.sum(-1, keepdim=True) + 1e-6)

    mean = (first + second) / 2
    terms = torch.stack(
        [(first - second)[..., 1:-1], (mean[..., 2:] - mean[..., :-2]) / 2, mean[..., 1:-1]]
    )
    terms = (terms - (terms * weights).sum(-1, keepdim=True)) * hann
    difference, derivative = torch.fft.rfft(terms[:2])
    derivative /= torch.sinc(2 * torch.fft.rfftfreq(terms.shape[-1])).clamp(_MIN_DIFFERENCE_GAIN)
    power = derivative.abs().square().double()
    delays = (power * (difference * derivative.conj()).real).sum((1, 2))
    delays /= power.square().sum((1, 2)) + 1e-30

    difference_energy, _, mean_energy = terms.square().sum((2, 3))
    is_coherent = difference_energy < 2 * (1 - _MIN_CORRELATION) * mean_energy
    return delays.float() * is_coherent
