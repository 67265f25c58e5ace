"""The quality report: scores of synthetic samples by class, with problems and remedies."""

import html
from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from ..preprocessing.speed_channel import SPEED_TOLERANCE, split_speed_channel
from ..utils.arrays import select_spaced_indices
from ..utils.validation import check_labeled_pair, check_labels
from ._artifacts import ARTIFACT_NAMES, check_artifacts, find_failed_samples
from ._descriptors import DescriptorExtractor, get_column_names
from ._problems import find_problems
from ._quality_evaluator import QualityEvaluator

_SCORE_LEGENDS = frozendict(
    rows="number of samples",
    fidelity="fraction of samples near a real sample of their class",
    diversity="RMS distance between two samples",
    copying="mean correlation with the most similar real sample; 1 is a duplicate",
    label="fraction of samples whose nearest real sample has their label",
)
_ARTIFACT_LEGEND = (
    f"{', '.join(ARTIFACT_NAMES)}: fraction of samples whose spectral peaks, impact intervals, "
    "stationarity, kurtosis and amplitudes are within the real limits"
)


@dataclass(frozen=True, repr=False, eq=False)
class QualityReport:
    """The result of :func:`quality_report`. It prints as text, and as a table in a notebook.

    Attributes
    ----------
    table : DataFrame
        One row for each synthetic class. Columns are (measure, "synthetic" or "real"). The
        artifact checks have only "synthetic": the fraction of samples that pass.
    problems : dict of label to dict
        For each class that fails a measure, a message by measure name. The message gives the
        measured value, its reference and the settings to change.
    """

    table: pd.DataFrame
    problems: dict[Hashable, dict[str, str]]

    def __repr__(self) -> str:
        scores = self.table[list(_SCORE_LEGENDS)]
        pass_rates = self.table.xs("synthetic", axis=1, level=1)[list(ARTIFACT_NAMES)]
        tables = [table.to_string(float_format="%.2f") for table in (scores, pass_rates)]
        return "\n\n".join([*tables, "\n".join(self._format_notes())])

    def _repr_html_(self) -> str:
        notes = "<br>".join(map(html.escape, self._format_notes()))
        table = self.table.to_html(float_format="%.2f")
        # These CSS classes stop MathJax from rendering labels with dollar signs as formulas.
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}<p>{notes}</p></div>'

    def _format_notes(self) -> list[str]:
        legends = [f"{name}: {legend}" for name, legend in _SCORE_LEGENDS.items()]
        messages = [
            f"Class {label}, {message}"
            for label, class_problems in self.problems.items()
            for message in class_problems.values()
        ]
        return [*legends, _ARTIFACT_LEGEND, "", *(messages or ["No problems found."])]


def quality_report(
    X: ArrayLike,
    y: ArrayLike,
    X_synthetic: ArrayLike,
    y_synthetic: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    input_type: Literal["auto", "signal", "features", "image"] = "auto",
    max_rows: int = 1000,
    speed_channel: int | None = None,
) -> QualityReport:
    """Score synthetic samples by class, with the real samples' own scores as the reference.

    The measures are fidelity, diversity, copying and label consistency. Windows are also checked
    for spurious spectral peaks, wrong impact intervals, nonstationarity, wrong kurtosis and
    amplitudes beyond a clipping level. :doc:`/judging` defines them all. No score depends on
    the units of X, or on the start time of a window.

    Parameters
    ----------
    X : array-like of shape (n_samples, ...)
        The real samples that the sampler was fitted on: windows, scalograms or rows of a table.
        Overlapping windows are not scored against each other.
    y : array-like of shape (n_samples,)
        Their labels, plain or one-hot.
    X_synthetic, y_synthetic : array-like
        Synthetic samples and labels, as a sampler's ``sample`` returns them. From the output of
        ``fit_resample``, drop the first n_samples.
    groups : array-like of shape (n_samples,), optional
        Real samples are then scored against other groups only. Pass those of ``make_windows`` if
        windows overlap and were filtered separately, which hides the overlap.
    input_type : {"auto", "signal", "features", "image"}, default="auto"
        The type of one sample, as for the samplers.
    max_rows : int, default=1000
        Maximum number of samples of a class to score, evenly spaced. Each is still compared with
        every real sample, so no source of a duplicate is missed.
    speed_channel : int, optional
        Index of the channel that holds the shaft speed in rpm. Impact intervals are then scaled
        to the class's median speed. Samples more than 3 % from every real speed of their class
        are scored only on diversity, copying, gaps and bounds.

    Returns
    -------
    QualityReport

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> from sklearn_vibgan.metrics import quality_report
    >>> X, y = make_bearing_faults(20, random_state=0, return_X_y=True)
    >>> report = quality_report(X, y, np.roll(X, 300, axis=1), y)
    >>> report.problems["inner"]  # doctest: +ELLIPSIS
    {'copying': 'copying: 100% of the samples ... are near duplicates: ... raise noise_level ...'}
    """
    check_scalar(max_rows, "max_rows", Integral, min_val=2)
    column_names = get_column_names(X)
    X, y, X_synthetic, y_synthetic = check_labeled_pair(X, y, X_synthetic, y_synthetic)
    if groups is not None:
        groups = check_labels(groups, len(X), "groups", "samples in X")
    X, real_speeds = split_speed_channel(X, speed_channel)
    X_synthetic, synthetic_speeds = split_speed_channel(X_synthetic, speed_channel)
    extractor = DescriptorExtractor(X, y, input_type, column_names, speed_channel)
    evaluator = QualityEvaluator(X, y, groups, extractor)
    table, problems = {}, {}
    for label in np.unique(y_synthetic).tolist():
        real_mask, synthetic_mask = y == label, y_synthetic == label
        real_indices = _select_scored_indices(real_mask, max_rows)
        synthetic_indices = _select_scored_indices(synthetic_mask, max_rows)
        real_samples, synthetic_samples = X[real_indices], X_synthetic[synthetic_indices]
        real_rpm = _compute_mean_rpm(real_speeds, real_indices)
        synthetic_rpm = _compute_mean_rpm(synthetic_speeds, synthetic_indices)
        has_recorded_speed = np.isclose(synthetic_rpm[:, None], real_rpm, SPEED_TOLERANCE).any(1)

        real = evaluator.measure_samples(real_samples, label, real_indices)
        synthetic = evaluator.measure_samples(synthetic_samples, label)
        synthetic.distances[~has_recorded_speed] = np.inf
        radius = evaluator.compute_radius(real)
        checks = check_artifacts(
            extractor, real_samples, synthetic_samples, real_rpm, synthetic_rpm, has_recorded_speed
        )

        scores = {
            "synthetic": {"rows": synthetic_mask.sum(), **synthetic.compute_scores(radius)},
            "real": {"rows": real_mask.sum(), **real.compute_scores(radius)},
        }
        row = {(name, source): scores[source][name] for name in _SCORE_LEGENDS for source in scores}
        for name in ARTIFACT_NAMES:
            failure_rate = find_failed_samples(checks[name]).mean() if name in checks else np.nan
            row[name, "synthetic"] = 1 - failure_rate
        table[label] = row
        if class_problems := find_problems(synthetic, real, radius, checks):
            problems[label] = class_problems
    return QualityReport(pd.DataFrame.from_dict(table, orient="index"), problems)


def _select_scored_indices(mask: np.ndarray, max_count: int) -> np.ndarray:
    indices = np.flatnonzero(mask)
    return indices[select_spaced_indices(len(indices), max_count)]


def _compute_mean_rpm(speeds: np.ndarray | None, indices: np.ndarray) -> np.ndarray:
    """Return the mean speed of each selected sample; 1 for all if there is no speed channel."""
    return np.ones(len(indices)) if speeds is None else speeds[indices].mean(1, dtype=float)
