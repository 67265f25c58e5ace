"""Prediction on a chunk of windows, in which a window that the model rejects affects no other."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..base import VersionedEstimator
from ..diagnosis import OpenSetClassifier
from ..utils.arrays import select_spaced_indices
from ._introspection import FittedStep, list_prediction_steps
from ._requirements import InputRequirements

_INPUT_ERRORS = (ValueError, ArithmeticError)
_MAX_PROBE_WINDOW_COUNT = 8
_PROBE_GAINS = (1e-3, 1, 1e3)  # of the noise that is added to a channel, over the windows' range
_PROBE_TOLERANCE = 1e-6  # relative change of the model's output


class Predictions(NamedTuple):
    """One entry per window. The last three are None if the model does not provide them."""

    labels: np.ndarray
    probabilities: np.ndarray | None
    severity_db: np.ndarray | None
    is_stopped: np.ndarray | None


class WindowPredictor:
    """Applies a fitted model step by step, so that its features are computed once per chunk."""

    def __init__(
        self, model: Any, fitted_steps: list[FittedStep], requirements: InputRequirements
    ) -> None:
        self.model, self.requirements = model, requirements
        *self.transformers, self.classifier = steps = list_prediction_steps(model)
        first_step = steps[0]
        while isinstance(first_step, OpenSetClassifier):
            first_step = list_prediction_steps(first_step.estimator_)[0]
        # A step of another package may work in place, and the windows are views of the recording.
        self._copies_input = not isinstance(first_step, VersionedEstimator)
        self.severity_steps = [
            step for step in fitted_steps if isinstance(step.estimator, OpenSetClassifier)
        ]
        self._accepts_layout = False

    def predict_accepted(
        self, windows: np.ndarray, indices: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Predictions]]:
        """Yield runs of `indices` in order, each with the predictions for its windows.

        Windows on which the model raises an error are isolated by bisection, and omitted.
        """
        try:
            predictions = self._predict(windows)
        except _INPUT_ERRORS as error:
            if not (self._accepts_layout or self._accepts_any_probe(windows)):
                error.add_note(
                    f"The model was given windows of shape {windows.shape[1:]}. length, the "
                    "channels and whether there is an rpm must be as in its training windows."
                )
                raise
        else:
            self._accepts_layout = True
            yield indices, predictions
            return
        self._accepts_layout = True
        if middle := len(windows) // 2:
            yield from self.predict_accepted(windows[:middle], indices[:middle])
            yield from self.predict_accepted(windows[middle:], indices[middle:])

    def is_channel_ignored(self, windows: np.ndarray, channel: int) -> bool:
        """Return whether noise in `channel` leaves the model's scores for `windows` unchanged."""
        has_decision_function = hasattr(self.model, "decision_function")
        if not (has_decision_function or hasattr(self.model, "predict_proba")):
            return False
        windows = windows[select_spaced_indices(len(windows), _MAX_PROBE_WINDOW_COUNT)]
        noise = np.random.default_rng(0).standard_normal(windows.shape[-1])
        noise = (noise - noise.mean()) * np.ptp(windows, -1).max()
        probes = np.stack([windows] * (1 + len(_PROBE_GAINS))).astype(float)
        probes[1:, :, channel] += np.multiply.outer(_PROBE_GAINS, noise)[:, None]
        score = self.model.decision_function if has_decision_function else self.model.predict_proba
        try:
            scores = np.reshape(score(np.concatenate(probes)), (len(probes), -1))
        except _INPUT_ERRORS:
            return False
        return np.allclose(scores[1:], scores[0], rtol=_PROBE_TOLERANCE, atol=0)

    def _accepts_any_probe(self, windows: np.ndarray) -> bool:
        """Return whether the model accepts one of a few `windows`, or noise at a training speed.

        If it does not, the error concerns the shape of all windows and not the values of some.
        """
        noise = np.random.default_rng(0).standard_normal(windows.shape[1:])
        if (channel := self.requirements.speed_channel) is not None:
            fitted_rpm = self.requirements.fitted_rpm
            noise[channel] = np.median(fitted_rpm) if fitted_rpm.size else windows[0, channel]
        indices = select_spaced_indices(len(windows), _MAX_PROBE_WINDOW_COUNT)
        for probe in (noise, *windows[indices]):
            try:
                self._predict(probe[None])
            except _INPUT_ERRORS:
                continue
            return True
        return False

    def _predict(self, windows: np.ndarray) -> Predictions:
        classifier = self.classifier
        X = self._apply_transformers(self.transformers, windows)
        if isinstance(classifier, OpenSetClassifier):
            result = classifier.diagnose(X)
            return Predictions(
                result.labels, result.probabilities, result.severity_db, result.is_stopped
            )
        probabilities = None
        if hasattr(classifier, "predict_proba"):
            probabilities = classifier.predict_proba(X)
            if not np.isfinite(probabilities).all():
                raise FloatingPointError("predict_proba returned NaN or infinity.")
        if probabilities is not None and isinstance(classifier, VersionedEstimator):
            labels = classifier.classes_[probabilities.argmax(1)]  # saves a second forward pass
        else:  # a tuned threshold can select a label that is not the most probable one
            labels = np.ravel(classifier.predict(X))
        return Predictions(labels, probabilities, *self._compute_ensemble_severity(windows))

    def _compute_ensemble_severity(
        self, windows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray] | tuple[None, None]:
        """Return the mean severity in dB, and the majority's stop decision, of the nested steps."""
        if not self.severity_steps:
            return None, None
        severities_db, stop_masks = [], []
        for estimator, upstream in self.severity_steps:
            X = self._apply_transformers(upstream, windows)
            severities_db.append(estimator.compute_severity(X))
            stop_masks.append(estimator.detect_stopped(X))
        return np.mean(severities_db, 0), np.mean(stop_masks, 0) >= 0.5

    def _apply_transformers(self, transformers: Iterable, windows: np.ndarray) -> Any:
        X = windows.copy() if self._copies_input else windows
        for transformer in transformers:
            X = transformer.transform(X)
        return X
