"""Paired, grouped cross-validation of a classifier with and without each sampler."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from imblearn.pipeline import make_pipeline
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_scalar
from sklearn.utils.parallel import Parallel, delayed

from ..features import MultiSTFTFeaturizer
from ..utils.random import draw_seed
from ..utils.validation import (
    check_class_labels,
    check_flat_labels,
    check_labels,
    check_samples,
    get_float_dtype,
)
from ._fold_evaluator import FoldEvaluator, get_injected_labels
from ._folds import make_folds
from ._introspection import list_pipeline_steps
from ._summary import SAMPLEWISE_SCORINGS, summarize_results

_NO_SAMPLER = "none"


def compare_samplers(
    samplers: Mapping[str, Any],
    estimator: BaseEstimator | None,
    X: Any,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    hold_out: ArrayLike | None = None,
    healthy: Any = None,
    cv: Any = None,
    n_repeats: int = 1,
    scoring: str | Callable = "balanced_accuracy",
    speed_channel: int | None = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Cross-validate a classifier with each sampler and without any, on the same folds.

    Only training samples are resampled, so every score comes from real samples that neither the
    sampler nor the classifier was fitted on.

    Parameters
    ----------
    samplers : dict of str to sampler
        imbalanced-learn samplers, or Pipelines of samplers. All are cloned. A sampler that accepts
        only 2-D input, such as SMOTE, gets flattened samples, and its output is reshaped back. A
        class that :class:`~sklearn_vibgan.InjectionSampler` adds and y lacks counts only as a
        misclassification. If y has only the healthy class, the table has its recall and no
        interval.
    estimator : classifier, Pipeline or None
        The steps after the sampler: any transformers, and the classifier. None is a logistic
        regression on standardized :class:`~sklearn_vibgan.MultiSTFTFeaturizer` features.
    X : array-like
        Real samples, of shape (n_samples, n_timepoints), (n_samples, n_channels, n_timepoints),
        (n_samples, n_channels, n_scales, n_times) or (n_samples, n_features).
    y : array-like of shape (n_samples,) or (n_samples, n_classes)
        Class labels, plain or one-hot.
    groups : array-like of shape (n_samples,)
        Required, because X does not show which samples overlap or share a recording. Samples of
        one group stay on one side of every split. Pass the ``groups`` of
        :func:`~sklearn_vibgan.datasets.make_windows`, or ``range(len(X))`` to declare that all
        samples are independent.
    hold_out : array-like of shape (n_samples,), optional
        Each sample's nominal speed or bearing. A fold then tests the faults at values at which it
        trains on no fault. The healthy class trains at every value, and is split by `groups`. A
        fault with only one value trains in every fold and is not tested. If every fault has only
        one value, those that an ``InjectionSampler`` generates are tested and never trained on.
    healthy : label, optional
        The healthy class, for `hold_out`. By default the one class whose label is "healthy",
        "normal", "ok", "good" or "baseline", in any letter case. Each sampler has its own
        `healthy` parameter.
    cv : int, splitter or iterable of splits, optional
        The number of stratified folds, each of which tests every class. By default 5, or as many
        as the groups allow; with `hold_out`, one for each value, up to 10. A splitter is used
        unchanged, and must keep each group on one side.
    n_repeats : int, default=1
        The number of cross-validation runs. Each further run uses other splits where the groups
        allow it, and another seed for every step whose `random_state` is an integer.
    scoring : str or callable, default="balanced_accuracy"
        One scikit-learn scorer.
    speed_channel : int, optional
        The index of the speed channel, for ``estimator=None``. Other estimators and the samplers
        each have their own `speed_channel` parameter.
    n_jobs : int, optional
        The number of parallel joblib jobs, over samplers, repeats and folds.

    Returns
    -------
    DataFrame
        One row for "none" and one for each sampler. ``mean_score`` and ``std_score`` are over the
        folds. ``mean_difference`` and ``std_difference`` are of the score minus that of "none" in
        the same fold. ``seconds`` is the mean time to resample and fit in one fold; it excludes
        the real samples' features if a stateless first step computes them once for all folds.
        ``difference_low`` and ``difference_high`` bound a 90 % confidence interval for the
        difference. ``verdict`` is "better" or "worse" if the interval excludes zero, and
        "unclear" otherwise. ``recall_<label>`` is that class's mean recall over the folds that
        test it.

    Examples
    --------
    Each simulated window is an independent sample:

    >>> from imblearn.over_sampling import SMOTE
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> from sklearn_vibgan.evaluation import compare_samplers
    >>> X, y = make_bearing_faults((40, 10, 10, 10), random_state=0, return_X_y=True)
    >>> samplers = {"SMOTE": SMOTE(random_state=0)}
    >>> table = compare_samplers(samplers, KNeighborsClassifier(), X, y, groups=range(len(X)))
    >>> list(table.index)
    ['none', 'SMOTE']
    """
    candidates = _check_samplers(samplers)
    estimator = _resolve_estimator(estimator, speed_channel)
    if not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one scorer, as a name or a callable; got {scoring!r}.")
    scorer = None if scoring in SAMPLEWISE_SCORINGS else get_scorer(scoring)
    check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
    samples = check_samples(X, max_ndim=4)
    samples = samples.astype(get_float_dtype(samples), copy=False)  # integers overflow in SMOTE
    y = check_flat_labels(check_class_labels(y, len(samples)))
    injected_labels = get_injected_labels(*candidates.values())
    if (y == y[0]).all() and not injected_labels:
        raise ValueError(
            f"y must have at least two classes; got only the class {y.tolist()[0]!r}. Add fault "
            "samples, or an InjectionSampler to samplers."
        )
    if hold_out is not None:
        hold_out = check_labels(hold_out, len(y), "hold_out", "samples in X")
    repeats, independent_groups = make_folds(
        samples,
        y,
        groups=_check_groups(groups, len(y)),
        hold_out=hold_out,
        healthy=healthy,
        cv=cv,
        n_repeats=n_repeats,
        injected_labels=injected_labels,
    )
    columns = X.columns if isinstance(X, pd.DataFrame) else None
    evaluator = FoldEvaluator(samples, columns, y, scorer)
    if isinstance(scoring, str):  # a custom scorer may need the windows, and not their features
        estimator = evaluator.precompute_features(estimator)
    result_iterator = iter(
        Parallel(n_jobs)(
            delayed(evaluator.evaluate_fold)(
                name, *_clone_with_seeds([sampler, estimator], repeat_index), train, test
            )
            for name, sampler in candidates.items()
            for repeat_index, folds in enumerate(repeats)
            for train, test in folds
        )
    )
    all_folds = [fold for folds in repeats for fold in folds]
    results = {name: [next(result_iterator) for _ in all_folds] for name in candidates}
    table = summarize_results(results, y, all_folds, independent_groups, scoring)
    table.attrs["scoring"] = scoring if isinstance(scoring, str) else "score"
    return table


def _check_samplers(samplers: Mapping[str, Any]) -> dict[str, Any]:
    """Return the samplers by name, after a first entry of None for no augmentation."""
    if not isinstance(samplers, Mapping):
        raise TypeError(
            "samplers must be a dict of name to sampler, such as {'SMOTE': SMOTE()}; "
            f"got {samplers!r}."
        )
    candidates: dict[str, Any] = {_NO_SAMPLER: None}
    for name, sampler in samplers.items():
        steps = list_pipeline_steps(sampler)
        if steps and name == _NO_SAMPLER:
            raise ValueError(
                f"samplers must not use the key {name!r}, which names the result without "
                "augmentation. Rename that sampler."
            )
        for step in steps:
            if isinstance(step, type) or not hasattr(step, "fit_resample"):
                raise TypeError(
                    f"samplers[{name!r}] must be a sampler or a Pipeline of samplers; got "
                    f"{step!r}. Pass an instance that has fit_resample. Put transformers in "
                    "estimator or apply them to X, so that they also reach the test samples."
                )
        candidates[name] = sampler if steps else None
    return candidates


def _resolve_estimator(estimator: Any, speed_channel: int | None) -> Any:
    """Return `estimator` if it has no sampler step, or the default pipeline for None."""
    if estimator is None:
        featurizer = MultiSTFTFeaturizer(speed_channel=speed_channel)
        return make_pipeline(featurizer, StandardScaler(), LogisticRegression(max_iter=1000))
    for step in list_pipeline_steps(estimator):
        if hasattr(step, "fit_resample"):
            raise ValueError(
                f"estimator holds a sampler, {step!r}, so the result {_NO_SAMPLER!r} would be "
                "augmented too. Pass only the steps after it, such as estimator[1:], and put the "
                "sampler in samplers."
            )
    return estimator


def _check_groups(groups: ArrayLike | None, n_samples: int) -> np.ndarray:
    if groups is None:
        raise ValueError(
            "groups is required; got groups=None. Overlapping windows, and their features, inflate "
            "the scores if they are on both sides of a split, and X does not show which samples "
            "are related. Pass real samples only, with the groups of make_windows or each sample's "
            "recording. If all samples are independent, pass groups=range(len(X))."
        )
    return check_labels(groups, n_samples, "groups", "samples in X")


def _clone_with_seeds(models: list, repeat_index: int) -> list:
    """Clone `models`. After repeat 0, each integer `random_state` becomes a derived seed."""
    clones = clone(models, safe=False)
    if repeat_index == 0:
        return clones
    for model in clones:
        nested = model.get_params().values() if isinstance(model, BaseEstimator) else ()
        for part in (model, *nested):
            parameters = part.get_params(deep=False) if isinstance(part, BaseEstimator) else {}
            if isinstance(seed := parameters.get("random_state"), Integral):
                rng = np.random.default_rng([int(seed), repeat_index])
                part.set_params(random_state=draw_seed(rng))
    return clones
