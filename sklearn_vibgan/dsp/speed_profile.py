"""Separation of true speed variation from tachometer noise."""

from enum import IntEnum

import numpy as np
import torch
from torch import Tensor

from .resampling import detect_varying_speed, resample_to_constant_speed
from .spectral_envelope import compute_hann_periodogram, compute_local_median

_MIN_LOG_SHARPNESS_GAIN = 0.02  # for which the next more flexible model is preferred
_MIN_RUN_UP_RANGE = 0.03  # of the mean speed
_MIN_RUN_UP_RANGE_TO_NOISE = 10  # range of the linear trend over the RMS residual of a cubic


class SpeedModel(IntEnum):
    """How much of a tachometer trace is true variation: a polynomial of this degree, or all."""

    CONSTANT = 0
    LINEAR = 1
    CUBIC = 3
    MEASURED = -1


def select_speed_models(signals: Tensor, rpm: Tensor) -> Tensor:
    """Return the `SpeedModel` that each window followed, (n_samples,).

    Angular resampling integrates the speed, so tachometer jitter would become phase noise that
    smears every tone. The trace alone cannot tell jitter from true variation, so the simplest
    model that gives the sharpest spectrum and envelope spectrum is selected. A clear run-up is
    never taken as constant, even if a speed-independent tone dominates the spectrum.

    `signals` is (n_samples, n_channels, n_timepoints), of about unit scale, and `rpm` is
    (n_samples, n_timepoints).
    """
    models = torch.full((len(rpm),), SpeedModel.MEASURED)
    if not (is_varying := detect_varying_speed(rpm)).any():
        return models
    signals, rpm = signals[is_varying], rpm[is_varying]
    recorded = _compute_spectra(signals)
    noise_floors = compute_local_median(recorded) + 1e-12
    sharpness = {}
    for rank, model in enumerate(SpeedModel):
        profiles = smooth_speed_profiles(rpm, torch.full((len(rpm),), model))
        spectra = _compute_spectra(resample_to_constant_speed(signals, profiles))
        # Resampling changes the windowed power a little, which must not count as sharpness.
        spectra *= recorded.sum(-1, keepdim=True) / (spectra.sum(-1, keepdim=True) + 1e-30)
        squared_prominences = (spectra / noise_floors).double().square()
        direct, envelope = squared_prominences.view(len(rpm), 2, -1).sum(-1).T
        # The envelope of a clean tone is an artifact, so it counts only where it dominates.
        score = direct.log1p() + (direct + envelope).log1p()
        sharpness[model] = score - rank * _MIN_LOG_SHARPNESS_GAIN
    sharpness[SpeedModel.CONSTANT][_detect_run_ups(rpm)] = -torch.inf
    best = torch.stack(list(sharpness.values())).argmax(0)
    return models.index_put_((is_varying,), torch.tensor(list(sharpness))[best])


def smooth_speed_profiles(rpm: Tensor, models: Tensor) -> Tensor:
    """Fit each trace, (n_samples, n_timepoints), with its `SpeedModel`. The means are kept."""
    for degree in set(models.tolist()) - {SpeedModel.MEASURED}:
        fitted = _fit_polynomial(rpm, degree)
        rpm = fitted.where(((models == degree) & (fitted > 0).all(1))[:, None], rpm)
    return rpm


def _detect_run_ups(rpm: Tensor) -> Tensor:
    """Return a mask of the traces whose linear trend is too large to be jitter."""
    linear = _fit_polynomial(rpm, SpeedModel.LINEAR)
    residual_rms = (rpm - _fit_polynomial(rpm, SpeedModel.CUBIC)).square().mean(1).sqrt()
    min_range = (_MIN_RUN_UP_RANGE * rpm.mean(1)).maximum(_MIN_RUN_UP_RANGE_TO_NOISE * residual_rms)
    return (linear[:, -1] - linear[:, 0]).abs() > min_range


def _fit_polynomial(rpm: Tensor, degree: int) -> Tensor:
    """Return the least-squares polynomial of each trace."""
    basis = np.polynomial.legendre.legvander(np.linspace(-1, 1, rpm.shape[1]), degree)
    orthonormal = torch.from_numpy(np.linalg.qr(basis).Q).to(rpm.dtype)
    return rpm @ orthonormal @ orthonormal.T


def _compute_spectra(signals: Tensor) -> Tensor:
    """Return the spectra of the signals and of their squared envelopes, along the channel axis."""
    length = signals.shape[-1]
    envelopes = torch.fft.ifft(torch.fft.rfft(signals), length).abs().square()
    stacked = torch.cat([signals, envelopes], 1)
    # With zero-padding, the sum of squared powers does not depend on where a tone falls in a bin.
    return compute_hann_periodogram(stacked - stacked.mean(-1, keepdim=True), 2 * length)
