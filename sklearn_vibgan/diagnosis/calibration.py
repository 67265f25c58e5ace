"""Held-out folds of healthy windows, and alarm thresholds for a false alarm rate."""

import math
from collections.abc import Iterator

import numpy as np

from ..preprocessing.overlap import OverlapIndex
from ..utils.arrays import iterate_chunks

_MIN_PURGED_FRACTION = 0.25  # of a speed's windows that must remain for training


class HealthyFolds:
    """Purged block cross-validation over healthy windows, stratified by speed.

    Consecutive windows of a recording resemble each other more than later ones will, so a fold is
    a contiguous block of each speed's windows. Windows that overlap it are left out of training.

    Attributes
    ----------
    order : ndarray of shape (n_samples,)
        The windows' indices by speed and then in input order, with overlapping windows adjacent.
    weights : ndarray of shape (n_samples,)
        The reciprocal of the number of windows that each one overlaps, itself included. The sum is
        a lower bound on the number of windows that share no time point.
    """

    def __init__(self, windows: np.ndarray, speed_groups: np.ndarray) -> None:
        self._overlap_index, self._speed_groups = OverlapIndex(windows), speed_groups
        indices = np.arange(len(windows))
        first_overlaps, self.weights = np.empty_like(indices), np.empty(len(indices))
        for chunk in iterate_chunks(len(indices), len(indices)):
            overlaps = self._overlap_index.find_overlaps(indices[chunk])
            first_overlaps[chunk], self.weights[chunk] = overlaps.argmax(1), 1 / overlaps.sum(1)
        self.order = np.lexsort((first_overlaps, speed_groups))

    def generate_splits(self, fold_count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield training and held-out indices, each in `order`. Every window is held out once."""
        groups = self._speed_groups[self.order]
        sizes = np.bincount(groups)
        positions = np.arange(len(groups)) - (sizes.cumsum() - sizes)[groups]
        # The offset distributes speeds that have a single window over all folds.
        folds = (positions * fold_count // sizes[groups] + groups) % fold_count
        for fold in np.unique(folds):
            is_held_out = folds == fold
            overlaps = self._overlap_index.find_overlaps_with_any(self.order[is_held_out])
            is_disjoint = ~is_held_out & ~overlaps[self.order]
            # Where nearly all windows overlap, `weights` is small and the margin large instead.
            can_purge = np.bincount(groups, is_disjoint) >= _MIN_PURGED_FRACTION * sizes
            is_training = np.where(can_purge[groups], is_disjoint, ~is_held_out)
            yield self.order[is_training], self.order[is_held_out]


def calibrate_thresholds(
    scores: np.ndarray,
    min_thresholds: np.ndarray,
    tail_scales: np.ndarray,
    false_alarm_rate: float,
    independent_count: float,
) -> np.ndarray:
    """Return (n_tests,) thresholds, of which a healthy window exceeds any at `false_alarm_rate`.

    `scores` is (n_samples, n_tests), from held-out healthy windows. The tests take turns, and each
    gets an equal part of the rate that the earlier ones left unused. A threshold is the conformal
    quantile for its rate. If that needs more than `independent_count` windows, an exponential tail
    is assumed: it is the largest score plus ``tail_scale * log(required / independent_count)``.
    """
    thresholds = np.empty(scores.shape[1])
    is_alarm = np.zeros(len(scores), bool)
    for index, test_scores in enumerate(scores.T):
        rate = (false_alarm_rate - is_alarm.mean()) / (len(thresholds) - index)
        quantile = (1 - rate) * (1 + 1 / independent_count)
        if quantile <= 1:
            threshold = np.quantile(test_scores, quantile, method="inverted_cdf")
        else:
            shortfall = math.log((1 / rate - 1) / independent_count)
            threshold = test_scores.max() + tail_scales[index] * shortfall
        thresholds[index] = max(threshold, min_thresholds[index])
        is_alarm |= test_scores > thresholds[index]
    return thresholds
