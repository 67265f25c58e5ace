"""The rule that combines a classifier's scores with the departures from a baseline."""

from copy import replace
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from ._baseline import STOPPED_DROP_DB, Baseline, Departures
from ._spectra import FilterBank
from ._windows import compute_mean_rpm, group_speeds
from .calibration import HealthyFolds, calibrate_thresholds

_BASELINE_FOLD_COUNT = 5
_ESTIMATOR_FOLD_COUNT = 2  # together, the two fits cost about as much as the final one
_MIN_FOLD_STD_RATIO = 0.8
_MIN_PROBABILITY = 1e-30

# One entry for each column of `Departures.scores`. The minima are twice the healthy RMS, and a
# drop that the slow changes of a healthy machine do not reach.
_MIN_DEPARTURE_THRESHOLDS = (6, 1.4, 0)
_DEPARTURE_TAIL_SCALES = (0.5, 0.045, 0.25)
_IS_RISE = (True, False, True)
_FAULT_TAIL_SCALE = 0.25  # standard deviations of the held-out log odds


def compute_class_scores(estimator: Any, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Return (n_samples, n_classes) scores, and the probabilities if `estimator` gives any.

    The scores are log probabilities, else decision values, else 1 for the predicted class.
    """
    if hasattr(estimator, "predict_proba"):
        probabilities = np.asarray(estimator.predict_proba(X), float)
        return np.log(probabilities.clip(_MIN_PROBABILITY)), probabilities
    if hasattr(estimator, "decision_function") and not _has_pairwise_decisions(estimator):
        values = estimator.decision_function(X)
        return (np.stack([np.zeros(len(X)), values], 1) if values.ndim == 1 else values), None
    return (np.reshape(estimator.predict(X), (-1, 1)) == estimator.classes_).astype(float), None


def _has_pairwise_decisions(estimator: Any) -> bool:
    return any(
        name.endswith("decision_function_shape") and value == "ovo"
        for name, value in estimator.get_params().items()
    )


@dataclass(frozen=True)
class DecisionRule:
    """A baseline and the calibrated thresholds for faults and departures.

    Attributes
    ----------
    baseline : Baseline
        Fitted on all healthy windows of the running machine.
    healthy_index : int
        The index of the healthy class among the estimator's classes.
    fault_thresholds : ndarray of shape (n_classes,)
        By how much each class's score must exceed the healthy class's.
    departure_thresholds : ndarray of shape (3,)
        One for each column of `Departures.scores`.
    independent_count : float
        A lower bound on the number of healthy windows that do not overlap.
    """

    baseline: Baseline
    healthy_index: int
    fault_thresholds: np.ndarray
    departure_thresholds: np.ndarray
    independent_count: float

    @classmethod
    def from_training_data(
        cls,
        estimator: Any,
        X: np.ndarray,
        y: np.ndarray,
        windows: np.ndarray,
        rpm: np.ndarray | None,
        healthy: Any,
        false_alarm_rate: float,
    ) -> Self:
        """Calibrate on the windows labeled `healthy`. `windows` and `rpm` are the parts of X."""
        indices = np.flatnonzero(y == healthy)
        windows, log_rpm = windows[indices], _compute_log_rpm(rpm, len(X))[indices]
        filter_bank = FilterBank.from_windows(windows)
        levels = filter_bank.compute_levels(windows)
        if not (is_running := _detect_running(levels, log_rpm)).all():
            indices, windows = indices[is_running], windows[is_running]
            levels, log_rpm = levels[is_running], log_rpm[is_running]
        if len(indices) < _BASELINE_FOLD_COUNT:
            raise ValueError(
                f"X must have at least {_BASELINE_FOLD_COUNT} windows of the healthy class "
                f"{healthy!r} with the machine running; got {len(indices)} sample(s). Record more: "
                f"false_alarm_rate={false_alarm_rate:g} is best met with "
                f"{1 / false_alarm_rate:.0f} or more that do not overlap."
            )
        folds = HealthyFolds(windows, group_speeds(log_rpm))

        def fit_baseline(rows: np.ndarray) -> Baseline:
            return Baseline.from_levels(
                filter_bank, levels[rows], log_rpm[rows], folds.weights[rows]
            )

        baseline = fit_baseline(folds.order)
        departure_scores = np.empty((len(indices), len(_IS_RISE)))
        for training, held_out in folds.generate_splits(_BASELINE_FOLD_COUNT):
            fold = fit_baseline(training)
            # A block that holds most of the variance would otherwise get z-scores without bound,
            # and thresholds that no fault reaches. The drift margin is added to the thresholds.
            std = np.maximum(fold.std, _MIN_FOLD_STD_RATIO * baseline.std)
            fold = replace(fold, std=std, drift_db=np.zeros_like(fold.drift_db))
            departures = fold.compute_departures(levels[held_out], log_rpm[held_out])
            departure_scores[held_out] = departures.scores

        scores, classes = _compute_held_out_scores(estimator, X, y != healthy, y, indices, folds)
        healthy_index = classes.index(healthy)
        log_odds = np.delete(scores - scores[:, [healthy_index]], healthy_index, 1)
        fault_count, independent_count = log_odds.shape[1], float(folds.weights.sum())
        thresholds = calibrate_thresholds(
            np.concatenate([log_odds, departure_scores], 1),
            np.concatenate([np.zeros(fault_count), _MIN_DEPARTURE_THRESHOLDS]),
            np.concatenate([_FAULT_TAIL_SCALE * log_odds.std(0), _DEPARTURE_TAIL_SCALES]),
            false_alarm_rate,
            independent_count,
        )
        fault_thresholds = np.insert(thresholds[:fault_count], healthy_index, 0)
        return cls(
            baseline, healthy_index, fault_thresholds, thresholds[fault_count:], independent_count
        )

    def compute_departures(self, windows: np.ndarray, rpm: np.ndarray | None) -> Departures:
        """Compare (n_samples, n_channels, n_timepoints) windows with the baseline."""
        levels = self.baseline.filter_bank.compute_levels(windows)
        return self.baseline.compute_departures(levels, _compute_log_rpm(rpm, len(windows)))

    def classify_windows(
        self, scores: np.ndarray, probabilities: np.ndarray | None, departures: Departures
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return class indices, where n_classes is unknown, and probabilities with that column."""
        rows, predicted, healthy = np.arange(len(scores)), scores.argmax(1), self.healthy_index
        is_exceeded = departures.scores > self.departure_thresholds
        is_departure = is_exceeded.any(1)
        is_significant = (
            scores[rows, predicted] - scores[:, healthy] > self.fault_thresholds[predicted]
        )
        # A rise corroborates a fault below its threshold. A drop does not: damage adds vibration.
        indices = np.where(is_significant | is_exceeded.any(1, where=_IS_RISE), predicted, healthy)
        indices[departures.is_stopped | (is_departure & (indices == healthy))] = scores.shape[1]
        if probabilities is None:
            return indices, None
        probabilities = np.concatenate([probabilities, np.zeros((len(rows), 1))], 1)
        is_overruled = np.zeros(probabilities.shape, bool)
        is_overruled[departures.is_stopped] = is_overruled[is_departure, healthy] = True
        is_overruled[rows, predicted] = True
        transferred = probabilities.sum(1, where=is_overruled)
        probabilities[is_overruled] = 0
        probabilities[rows, indices] += transferred
        return indices, probabilities


def _compute_log_rpm(rpm: np.ndarray | None, sample_count: int) -> np.ndarray:
    return np.zeros(sample_count) if rpm is None else np.log(compute_mean_rpm(rpm))


def _detect_running(levels: np.ndarray, log_rpm: np.ndarray) -> np.ndarray:
    """Mask the healthy windows, except those far below the median, where the machine is off."""
    groups, overall = group_speeds(log_rpm), levels[..., -1]
    medians = np.stack([np.median(overall[groups == group], 0) for group in np.unique(groups)])
    is_below_limit = overall < medians[groups] - 2 * STOPPED_DROP_DB
    is_varying = np.ptp(overall, axis=0) > 0
    return ~(is_below_limit[:, is_varying].all(1) & is_varying.any())


def _compute_held_out_scores(
    estimator: Any,
    X: np.ndarray,
    is_faulty: np.ndarray,
    y: np.ndarray,
    healthy_indices: np.ndarray,
    folds: HealthyFolds,
) -> tuple[np.ndarray, list]:
    """Return the held-out class scores of X[healthy_indices], and the classes."""
    scores, held_out_indices = [], []
    for training, held_out in folds.generate_splits(_ESTIMATOR_FOLD_COUNT):
        is_training = is_faulty.copy()
        is_training[healthy_indices[training]] = True
        fitted = clone(estimator).fit(X[is_training], y[is_training])
        scores.append(compute_class_scores(fitted, X[healthy_indices[held_out]])[0])
        held_out_indices.append(held_out)
    order = np.concatenate(held_out_indices).argsort()
    return np.concatenate(scores)[order], np.asarray(fitted.classes_).tolist()
