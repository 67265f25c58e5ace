"""A classifier wrapper that detects departures from a healthy baseline."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..base import VersionedEstimator
from ..preprocessing.healthy_class import find_healthy_class, require_healthy_class
from ..preprocessing.input_summary import summarize_input
from ..utils.parameters import check_real
from ..utils.validation import check_flat_labels, check_labels, check_samples
from ._baseline import Departures
from ._decision import DecisionRule, compute_class_scores
from ._spectra import MIN_WINDOW_LENGTH
from ._windows import split_fitted_windows, split_windows


class Diagnosis(NamedTuple):
    """The result of :meth:`OpenSetClassifier.diagnose`, with one entry per window."""

    labels: np.ndarray
    probabilities: np.ndarray | None
    severity_db: np.ndarray
    is_stopped: np.ndarray


@dataclass(repr=False, eq=False)
class OpenSetClassifier(ClassifierMixin, MetaEstimatorMixin, VersionedEstimator):
    """Add anomaly detection, a calibrated false alarm rate and a severity to any classifier.

    The baseline is the level of the real healthy windows in quarter-octave bands, for each channel
    and at each speed. A window departs from it if some bands rise, if many bands drop, or if its
    RMS more than doubles. Such a window is never labeled healthy: it keeps the fault that
    `estimator` names, or else gets `unknown_label`. Within the baseline, a fault is named only if
    its odds exceed those of held-out healthy windows. A stopped machine gets `unknown_label`.

    Parameters
    ----------
    estimator : classifier or Pipeline
        Takes the windows, so it includes any sampler and feature extraction. Its label is the class
        with the highest probability or decision value. It is fitted three times: on each half of
        the healthy windows for calibration, and then on all of them.
    healthy : label, optional
        The healthy class. By default the only class of y, or the one whose label is "healthy",
        "normal", "ok", "good" or "baseline", in any letter case.
    false_alarm_rate : float, default=0.01
        The fraction of healthy windows that may get another label, named or unknown.
    speed_channel : int, optional
        The channel of X that holds the speed in rpm. See :func:`with_speed`.
    unknown_label : label, default="unknown"
        The label of a departure that `estimator` does not name. With numeric labels, pass a number
        such as -1 to get numeric predictions, which scikit-learn's metrics require.

    Attributes
    ----------
    estimator_ : classifier or Pipeline
        The fitted clone of `estimator`.
    classes_ : ndarray
        The classes of `estimator_`, followed by `unknown_label`.
    healthy_ : label
        The healthy class.
    n_independent_windows_ : float
        A lower bound on the number of healthy windows that do not overlap.
    n_features_in_ : int
        The length of the second axis of X.
    feature_names_in_ : ndarray of str
        The columns of X, if it had names.

    See Also
    --------
    make_diagnosis_pipeline : The recommended model for healthy-only training.

    Notes
    -----
    Pass the healthy windows in recording order. They are held out in contiguous blocks, and windows
    that overlap a block are left out of its fit. The rate is shared by one test per fault and three
    for the baseline, so exact quantiles need ``(n_faults + 3) / false_alarm_rate`` independent
    windows. With fewer, a threshold is the largest held-out score plus a margin, which
    :doc:`/healthy_only` states.

    A table of fewer than 32 columns has no spectrum, so the baseline is on the magnitude of each
    column. If it has no healthy class either, as in scikit-learn's estimator checks, there is no
    baseline: the predictions are those of `estimator`, and `healthy_` is None.

    Examples
    --------
    An unbalance was not among the training classes, but it is not labeled healthy:

    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from sklearn_vibgan import EnvelopeFeaturizer, OpenSetClassifier
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> import numpy as np
    >>> X, y = make_bearing_faults((60, 20, 0, 0), speeds=30, random_state=0, return_X_y=True)
    >>> pipeline = make_pipeline(
    ...     EnvelopeFeaturizer(fs=12_800), StandardScaler(), LogisticRegression()
    ... )
    >>> model = OpenSetClassifier(pipeline).fit(X, y)
    >>> unbalance = X[0] + np.sin(2 * np.pi * 30 / 12_800 * np.arange(1024))
    >>> model.predict([X[0], X[-1], unbalance]).tolist()
    ['normal', 'inner', 'unknown']
    """

    estimator: Any
    _: KW_ONLY
    healthy: Any = None
    false_alarm_rate: float = 0.01
    speed_channel: int | None = None
    unknown_label: Any = "unknown"

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the estimator and the baseline, and calibrate the thresholds.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_timepoints) or (n_samples, n_channels, n_timepoints)
            Real windows, of which at least 5 are healthy.
        y : array-like of shape (n_samples,)
            Their labels. One class is enough if `estimator` accepts that.

        Returns
        -------
        self : object
            The fitted classifier.
        """
        check_real(
            self.false_alarm_rate,
            "false_alarm_rate",
            min_val=0,
            max_val=1,
            include_boundaries="neither",
        )
        X, y = check_samples(X, estimator=self), check_flat_labels(y, warn=True)
        check_consistent_length(X, y)
        windows, rpm = split_windows(X, self.speed_channel)
        labels = np.unique(y)
        is_table = X.ndim == 2 and X.shape[1] < MIN_WINDOW_LENGTH
        rule = healthy = None
        if not is_table or find_healthy_class(labels, self.healthy) is not None:
            healthy_index = require_healthy_class(labels, self.healthy, "OpenSetClassifier")
            healthy = labels.tolist()[healthy_index]
            rule = DecisionRule.from_training_data(
                self.estimator, X, y, windows, rpm, healthy, self.false_alarm_rate
            )
        estimator = clone(self.estimator).fit(X, y)
        classes = np.asarray(estimator.classes_)
        self.classes_ = classes if rule is None else self._append_unknown_label(classes)
        self.estimator_, self.healthy_, self._rule = estimator, healthy, rule
        self.n_independent_windows_ = 0.0 if rule is None else rule.independent_count
        self.input_summary_ = summarize_input(X, rpm)
        return self

    def diagnose(self, X: Any) -> Diagnosis:
        """Compute the labels, probabilities, severities and stopped states in one pass.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_timepoints) or (n_samples, n_channels, n_timepoints)
            Windows of the same shape as in `fit`.

        Returns
        -------
        diagnosis : named tuple
            `labels`, `probabilities`, `severity_db` and `is_stopped`, as from :meth:`predict`,
            :meth:`predict_proba`, :meth:`compute_severity` and :meth:`detect_stopped`.
            `probabilities` is None if `estimator` gives none.
        """
        X, departures = self._compute_departures(X)
        scores, probabilities = compute_class_scores(self.estimator_, X)
        if self._rule is None:
            indices = scores.argmax(1)
        else:
            indices, probabilities = self._rule.classify_windows(scores, probabilities, departures)
        return Diagnosis(
            self.classes_[indices], probabilities, departures.severity_db, departures.is_stopped
        )

    def predict(self, X: Any) -> np.ndarray:
        """Label each window as healthy, a named fault or `unknown_label`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_timepoints) or (n_samples, n_channels, n_timepoints)
            Windows of the same shape as in `fit`.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Elements of `classes_`.
        """
        return self.diagnose(X).labels

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the estimator's probabilities, with those of overruled classes on the label.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_timepoints) or (n_samples, n_channels, n_timepoints)
            Windows of the same shape as in `fit`.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. The largest is that of the predicted label.
        """
        return np.asarray(self.diagnose(X).probabilities)

    def compute_severity(self, X: Any) -> np.ndarray:
        """Compute the largest rise of any band above its healthy range, in dB.

        The healthy range ends two standard deviations above the mean. So a healthy window is near
        0 dB, and the same window at ten times the amplitude is near 20 dB.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_timepoints) or (n_samples, n_channels, n_timepoints)
            Windows of the same shape as in `fit`.

        Returns
        -------
        severity_db : ndarray of shape (n_samples,)
            Negative if all bands of all channels are below the top of their ranges.
        """
        return self._compute_departures(X)[1].severity_db

    def detect_stopped(self, X: Any) -> np.ndarray:
        """Detect windows whose RMS is 12 dB below the lowest healthy one, in every channel.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_timepoints) or (n_samples, n_channels, n_timepoints)
            Windows of the same shape as in `fit`.

        Returns
        -------
        is_stopped : bool ndarray of shape (n_samples,)
            True where the machine is stopped.
        """
        return self._compute_departures(X)[1].is_stopped

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, also where `unknown_label` has another type than the classes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_timepoints) or (n_samples, n_channels, n_timepoints)
            Windows of the same shape as in `fit`.
        y : array-like of shape (n_samples,)
            Their true labels.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each window.

        Returns
        -------
        accuracy : float
            The weighted fraction of correct labels.
        """
        predicted = self.predict(X)
        labels = check_labels(np.asarray(y, object), len(predicted), "y", "windows in X")
        return float(np.average(predicted.astype(object) == labels, weights=sample_weight))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "input_summary_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _compute_departures(self, X: Any) -> tuple[np.ndarray, Departures]:
        """Return the validated X and its departures, which are NaN without a baseline."""
        if not self.__sklearn_is_fitted__():  # check_is_fitted is slow for a single window
            check_is_fitted(self)
        X, windows, rpm = split_fitted_windows(self, X)
        if self._rule is None:
            undefined = np.full(len(X), np.nan)
            return X, Departures(np.zeros((len(X), 0)), undefined, np.zeros(len(X), bool))
        return X, self._rule.compute_departures(windows, rpm)

    def _append_unknown_label(self, classes: np.ndarray) -> np.ndarray:
        labels = classes.tolist()
        if np.ndim(self.unknown_label) or self.unknown_label in (None, *labels):
            raise ValueError(
                f"unknown_label must be a scalar label that differs from the classes {labels}; got "
                f"unknown_label={self.unknown_label!r}. Pass another label."
            )
        # NumPy would convert numbers to text, or booleans to numbers, to get a common dtype.
        kinds = {classes.dtype.kind, np.asarray(self.unknown_label).dtype.kind}
        has_common_dtype = len(kinds) == 1 or kinds <= set("iuf")
        return np.array([*labels, self.unknown_label], None if has_common_dtype else object)
