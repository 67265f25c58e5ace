"""The lags at which two windows may be spliced.

One rule covers tones, impacts and noise: a lag is admissible if the two windows, shifted by it,
match about as well as they do at any lag. Noise matches at no lag, so every lag is admissible. A
clean tone must keep its phase, and sparse impacts must coincide.
"""

import math
from typing import NamedTuple

import torch
from scipy import fft
from torch import Tensor
from torch.nn import functional as F

_N_LAG_INTERVALS = 12  # the best lag of each interval is a candidate
_ENVELOPE_SMOOTHING_LENGTH = 16  # time points
_CHANCE_MATCH_PENALTY = 6.0  # log cost, divided by the square root of the overlap length
_MIN_COST_TOLERANCE = 10.0  # log cost, divided by the square root of the window length
_MAX_PERIODIC_MISMATCH = 0.1  # a window that matches itself this well is periodic
_MIN_REFERENCE_LAG = 256  # time points
_DOUBLE_MISMATCH_LENGTH = 3400  # periodic windows of this length admit twice the best mismatch
_MIN_OVERLAP_SIMILARITY = 0.9999


class SpliceCandidates(NamedTuple):
    """Candidate lags for pairs of windows. A splice at time point t continues at t - lag.

    Attributes
    ----------
    lags, is_admissible, costs : Tensor of shape (n_pairs, 2, 2, n_intervals)
        Indexed by pair, outgoing window, incoming window and lag interval. Lags are in time
        points; a cost is the natural log of a mismatch.
    is_overlapping : Tensor of shape (n_pairs,)
        Whether the two windows share a segment of one recording, so that their match is trivial.
    is_periodic : Tensor of shape (n_pairs, 2)
        Whether the waveform of each window repeats, as that of a clean tone does.
    """

    lags: Tensor
    is_admissible: Tensor
    costs: Tensor
    is_overlapping: Tensor
    is_periodic: Tensor


def find_splice_candidates(
    pairs: Tensor, spectral_distances: Tensor, crossfade_length: int
) -> SpliceCandidates:
    """Find the best lag of each interval for `pairs`, (n_pairs, 2, n_channels, n_timepoints).

    `spectral_distances`, (n_pairs,), is added to the cost of a splice between the two windows.
    """
    length = pairs.shape[-1]
    min_lag = max(crossfade_length, length // 8)
    min_overlap = max(2 * crossfade_length, min_lag)
    n_lags = max(1, length - min_lag - min_overlap)
    n_intervals, interval_length = min(_N_LAG_INTERVALS, n_lags), max(1, n_lags // _N_LAG_INTERVALS)
    lag_limit = min_lag + n_intervals * interval_length

    differences = pairs.diff(prepend=pairs[..., :1])
    mismatch = _compute_mismatch(pairs, lag_limit)
    is_periodic = _get_own_window(mismatch)[:, min_lag:].amin(1) < _MAX_PERIODIC_MISMATCH
    costs = mismatch.mul_(_compute_mismatch(_compute_envelope(differences), lag_limit)).log_()
    costs += _CHANCE_MATCH_PENALTY * torch.arange(length, length - lag_limit, -1).rsqrt()

    own_costs = _get_own_window(costs)
    # A periodic window may be out of phase at every long lag; short lags show its best match.
    best_periodic_costs = own_costs[:, min(min_lag, _MIN_REFERENCE_LAG) :].amin(1)
    best_own_costs = best_periodic_costs.where(is_periodic, own_costs[:, min_lag:].amin(1))
    own_costs[:, : length // 3] = torch.inf  # a short loop would add a tone at its repetition rate

    cross_costs = torch.stack([costs[:, 0, 1], costs[:, 1, 0]], 1)
    best_cross_costs, best_indices = cross_costs.flatten(1).min(1)
    is_overlapping = _detect_overlap(
        differences, best_indices // lag_limit, best_indices % lag_limit
    )
    best_cross_costs = (best_cross_costs + spectral_distances).masked_fill(
        is_overlapping, torch.inf
    )
    best_costs = best_own_costs.minimum(best_cross_costs[:, None])

    costs, lags = costs[..., min_lag:].unflatten(-1, (n_intervals, interval_length)).min(-1)
    lags += min_lag + interval_length * torch.arange(n_intervals)
    costs += spectral_distances[:, None, None, None] * (1 - torch.eye(2))[..., None]
    max_costs = best_costs + _compute_cost_tolerance(best_costs, is_periodic, length)
    is_admissible = (costs <= max_costs[..., None, None]) & costs.isfinite()
    return SpliceCandidates(lags, is_admissible, costs, is_overlapping, is_periodic)


def _get_own_window(table: Tensor) -> Tensor:
    """Return the view, (n_pairs, n_lags, 2), of the entries that join a window to itself."""
    return table.diagonal(0, 1, 2)


def _compute_cost_tolerance(best_costs: Tensor, is_periodic: Tensor, length: int) -> Tensor:
    """Return how far an admissible cost may exceed `best_costs`, (n_pairs, 2)."""
    # Require half of the best cost, or a cost of -1, which no chance match reaches.
    tolerance = (-best_costs / 2).maximum(-best_costs - 1)
    tolerance = tolerance.clamp(min=_MIN_COST_TOLERANCE / length**0.5)
    # The longer a periodic window, the smaller the phase step that shows as sidebands.
    max_periodic_tolerance = math.log1p((_DOUBLE_MISMATCH_LENGTH / length) ** 1.5)
    return tolerance.clamp(max=max_periodic_tolerance).where(is_periodic, tolerance)


def _compute_mismatch(pairs: Tensor, n_lags: int) -> Tensor:
    """Return the normalized squared difference, (n_pairs, 2, 2, n_lags), over each overlap.

    It is 0 for equal signals and 1 for uncorrelated ones.
    """
    fft_size = 2 * fft.next_fast_len((pairs.shape[-1] + n_lags + 1) // 2, real=True)
    spectra = torch.fft.rfft(pairs, fft_size)
    cross_spectra = (spectra[:, :, None] * spectra[:, None].conj()).sum(3)
    correlations = torch.fft.irfft(cross_spectra)[..., :n_lags]
    power = pairs.square().sum(2)
    tails, heads = (x.cumsum(-1)[..., -n_lags:].flip(-1) for x in (power.flip(-1), power))
    # The lower bound keeps rounding errors from distinguishing two zero signals.
    energies = tails[:, :, None] + (heads + 1e-6 * heads[..., :1] + 1e-12)[:, None]
    return (correlations / energies).mul_(-2).add_(1).clamp_(min=1e-6)


def _compute_envelope(differences: Tensor) -> Tensor:
    """Return the short-time power less its median, so that low-power segments give no match."""
    length = differences.shape[-1]
    radius = min(_ENVELOPE_SMOOTHING_LENGTH // 2, length - 1)
    power = F.pad(differences.square().sum(2), (radius, radius - 1), "reflect")
    envelope = power.unfold(-1, length, 1).sum(2, keepdim=True)
    return envelope - envelope[..., :: radius + 1].median(-1, keepdim=True).values


def _detect_overlap(differences: Tensor, earlier: Tensor, lags: Tensor) -> Tensor:
    """Test whether window `earlier` (0 or 1), from its lag on, equals the start of the other."""
    length = differences.shape[-1]
    pair_indices, time = torch.arange(len(lags)), torch.arange(length)
    shifted_time = (time + lags[:, None])[:, None]
    is_shared = (time > 0) & (shifted_time < length)
    tail = differences[pair_indices, earlier].take_along_dim(shifted_time.clamp(max=length - 1), -1)
    head = differences[pair_indices, 1 - earlier]
    similarity = F.cosine_similarity((tail * is_shared).flatten(1), (head * is_shared).flatten(1))
    return similarity > _MIN_OVERLAP_SIMILARITY
