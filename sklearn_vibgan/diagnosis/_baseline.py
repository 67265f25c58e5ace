"""The distribution of healthy band levels at each speed, and departures from it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ._spectra import DB_PER_LOG_POWER, FilterBank
from ._windows import find_nearest_speeds, group_speeds

STOPPED_DROP_DB = 12  # below the lowest healthy overall level

_MIN_STD_DB = 0.5
_PRIOR_WINDOW_COUNT = 3  # the weight of `FilterBank.noise_variance` in a band's variance
_MAX_SPEED_EXPONENT = 2  # amplitude grows with a power of the speed between 0 and this
_SEVERITY_STD_COUNT = 2  # severity is 0 dB this many standard deviations above the mean
_MAX_DROP_Z_SCORE = 5  # so that a tone that vanishes from a few bands is no departure
_FADING_WEIGHT = 0.2  # in 1/dB²; the level of a narrow band of noise has a heavy lower tail
_NEGLIGIBLE_DRIFT_DB, _MAX_DRIFT_DB = 1, 4
_RISE_MARGIN_PER_DRIFT, _DROP_MARGIN_PER_DRIFT = 2, 4


class Departures(NamedTuple):
    """Measures of the departure from a baseline, each taken in the channel where it is largest.

    The columns of `scores`, (n_samples, 3), are the rise of the overall level in dB, the RMS of the
    bands' negative z-scores, and the 4-norm of their positive z-scores, which one tone can raise.
    """

    scores: np.ndarray
    severity_db: np.ndarray
    is_stopped: np.ndarray


@dataclass(frozen=True)
class Baseline:
    """The mean healthy level of each channel and band at each speed, and the variation about it.

    Attributes
    ----------
    filter_bank : FilterBank
        The bands.
    log_rpm : ndarray of shape (n_speeds,)
        The mean log speed of each group of healthy windows, in ascending order.
    mean : ndarray of shape (n_speeds, n_channels, n_bands + 1)
        Levels in dB. The last of each channel is its overall level.
    std : ndarray of shape (n_channels, n_bands)
        Standard deviations in dB, pooled over the speeds.
    min_overall_db : ndarray of shape (n_channels,)
        The lowest healthy overall level, relative to the mean. It is infinite for a constant
        channel, which cannot show whether the machine runs.
    drift_db : ndarray of shape (n_channels, 1)
        The standard deviation of the variation that consecutive windows share, in the median band,
        less `_NEGLIGIBLE_DRIFT_DB`. It is positive if the windows come from several operating
        states or bearings, which are then a small sample of those to come.
    """

    filter_bank: FilterBank
    log_rpm: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    min_overall_db: np.ndarray
    drift_db: np.ndarray

    @classmethod
    def from_levels(
        cls, filter_bank: FilterBank, levels: np.ndarray, log_rpm: np.ndarray, weights: np.ndarray
    ) -> Self:
        """Fit healthy `levels` in recording order. `weights` sums to the independent windows."""
        groups = group_speeds(log_rpm)
        masks = [groups == group for group in range(groups.max() + 1)]
        mean = np.stack([levels[mask].mean(0) for mask in masks])
        residuals = levels - mean[groups]
        bands, noise_variance = residuals[..., :-1], filter_bank.noise_variance
        dof = max(weights.sum() - len(masks), 0)
        sum_of_squares = np.square(bands).mean(0) * weights.sum()
        variance = (min(dof, 1) * sum_of_squares + _PRIOR_WINDOW_COUNT * noise_variance) / (
            dof + _PRIOR_WINDOW_COUNT
        )
        autocovariance = (bands[1:] * bands[:-1]).sum(0) / len(bands)
        # Overlapping windows also share their noise, which is not drift.
        shared_variance = np.minimum(autocovariance, sum_of_squares / max(dof, 1) - noise_variance)
        drift_db = np.sqrt(np.median(shared_variance, -1, keepdims=True).clip(0))
        is_constant = np.ptp(levels[..., -2:], axis=(0, 2)) == 0
        return cls(
            filter_bank,
            np.array([log_rpm[mask].mean() for mask in masks]),
            mean,
            np.sqrt(variance + _MIN_STD_DB**2),
            np.where(is_constant, np.inf, residuals[..., -1].min(0)),
            drift_db.clip(_NEGLIGIBLE_DRIFT_DB, _MAX_DRIFT_DB) - _NEGLIGIBLE_DRIFT_DB,
        )

    def compute_departures(self, levels: np.ndarray, log_rpm: np.ndarray) -> Departures:
        """Compare levels with the baseline."""
        lower, upper = self._compute_expected_levels(log_rpm)
        rise, drop = levels - upper, lower - levels
        # Where levels drift, a band may have been stable in the training windows only by chance.
        std = np.maximum(self.std, (self.drift_db > 0) * (self.drift_db + _NEGLIGIBLE_DRIFT_DB))
        rise_z = (rise[..., :-1] - _RISE_MARGIN_PER_DRIFT * self.drift_db).clip(0) / std
        drop_std = np.sqrt(std**2 + _FADING_WEIGHT * self.filter_bank.noise_variance**2)
        drop_z = (drop[..., :-1] - _DROP_MARGIN_PER_DRIFT * self.drift_db) / drop_std
        scores = [
            rise[..., -1] - self.drift_db[:, 0],
            np.square(drop_z.clip(0, _MAX_DROP_Z_SCORE)).mean(2) ** (1 / 2),
            np.square(np.square(rise_z)).mean(2) ** (1 / 4),
        ]
        is_below_limit = drop[..., -1] > STOPPED_DROP_DB - self.min_overall_db
        return Departures(
            np.stack(scores, 2).max(1),
            (rise[..., :-1] - _SEVERITY_STD_COUNT * self.std).max((1, 2)),
            is_below_limit.all(1) & np.isfinite(self.min_overall_db).any(),
        )

    def _compute_expected_levels(self, log_rpm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return lower and upper bounds on the mean levels, from the nearest recorded speed.

        At another speed, tones move with the shaft while resonances stay, and the amplitude
        changes by an unknown power of the speed ratio. The bounds admit all of these.
        """
        groups = find_nearest_speeds(self.log_rpm, log_rpm)
        mean, log_ratios = self.mean[groups], (log_rpm - self.log_rpm[groups])[:, None, None]
        centers = self.filter_bank.log_centers
        positions = np.interp(centers - log_ratios, centers, np.arange(len(centers)))
        # A tone can cross a band's edge completely as soon as it moves by one bin.
        weights = np.minimum(np.abs(log_ratios) * np.exp(centers), 1)
        lower, upper, bands = mean.copy(), mean.copy(), mean[..., :-1]
        for indices in (np.floor(positions), np.ceil(positions)):
            moved = bands + weights * (np.take_along_axis(bands, indices.astype(int), 2) - bands)
            np.minimum(lower[..., :-1], moved, out=lower[..., :-1])
            np.maximum(upper[..., :-1], moved, out=upper[..., :-1])
        gain_db = 2 * DB_PER_LOG_POWER * _MAX_SPEED_EXPONENT * log_ratios
        return lower + np.minimum(gain_db, 0), upper + np.maximum(gain_db, 0)
