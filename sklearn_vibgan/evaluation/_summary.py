"""Scores, confidence intervals and verdicts from the predictions of each fold."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ._fold_evaluator import FoldResult
from ._folds import Folds

SAMPLEWISE_SCORINGS = ("balanced_accuracy", "accuracy")  # weighted counts of correct predictions
_UPPER_QUANTILE = 0.95  # of a two-sided 90 % interval
_VARIANCE_INFLATION = 4 / 3  # a test sample of one fold is a training sample of the others


def summarize_results(
    results: dict[str, list[FoldResult]],
    y: np.ndarray,
    folds: Folds,
    independent_groups: np.ndarray,
    scoring: Any,
) -> pd.DataFrame:
    """Return the table of `compare_samplers`. The first entry of `results` is the reference."""
    classes, class_indices = np.unique(y, return_inverse=True)
    test_indices = np.concatenate([test for _, test in folds])
    # One row for each time that a sample is tested.
    tests = pd.DataFrame(
        {
            "sample_index": test_indices,
            "fold": np.repeat(np.arange(len(folds)), [len(test) for _, test in folds]),
            "class_index": class_indices[test_indices],
            "group": independent_groups[test_indices],
        }
    )
    is_correct = pd.DataFrame(
        {
            name: np.concatenate([result.predictions for result in runs]) == y[test_indices]
            for name, runs in results.items()
        },
        dtype=float,
    )
    fold_recalls = is_correct.groupby([tests.class_index, tests.fold]).mean()
    recalls = fold_recalls.groupby("class_index").mean()
    if scoring == "balanced_accuracy":  # a class that a fold does not test counts at its mean
        scores = recalls.mean() + fold_recalls.sub(recalls).groupby("fold").sum() / len(recalls)
        fold_counts = tests.groupby("class_index").fold.transform("nunique")
        sample_counts = tests.groupby(["class_index", "fold"]).sample_index.transform("size")
        tests["weight"] = 1 / (len(recalls) * fold_counts * sample_counts)
    elif scoring == "accuracy":
        scores = is_correct.groupby(tests.fold).mean()
        tests["weight"] = 1 / (len(folds) * tests.groupby("fold").sample_index.transform("size"))
    else:
        scores = pd.DataFrame(
            {name: [result.score for result in runs] for name, runs in results.items()}
        )
    differences = scores.sub(scores.iloc[:, 0], axis=0)
    if scoring in SAMPLEWISE_SCORINGS:
        half_width = _compute_welch_half_width(is_correct.sub(is_correct.iloc[:, 0], axis=0), tests)
    else:
        half_width = _compute_corrected_t_half_width(differences, len(tests) / len(folds) / len(y))
    if len(recalls) < 2:  # without a tested fault, a sampler can only add false alarms
        half_width[:] = np.nan
    half_width[0], mean_difference = 0, differences.mean(skipna=False)
    verdicts = np.select(
        [mean_difference > half_width, mean_difference < -half_width],
        ["better", "worse"],
        "unclear",
    ).tolist()
    columns = {
        "mean_score": scores.mean(skipna=False),
        "std_score": scores.std(skipna=False),
        "mean_difference": mean_difference,
        "std_difference": differences.std(skipna=False),
        "seconds": [np.mean([result.seconds for result in runs]) for runs in results.values()],
        "difference_low": mean_difference - half_width,
        "difference_high": mean_difference + half_width,
        "verdict": ["", *verdicts[1:]],
    }
    for class_index, recall in recalls.reindex(range(len(classes))).iterrows():
        columns[f"recall_{classes[class_index]}"] = recall
    return pd.DataFrame(columns).rename_axis("sampler")


def _compute_welch_half_width(differences: pd.DataFrame, tests: pd.DataFrame) -> np.ndarray:
    """Return the half-width of Welch's interval for each sampler, with the classes as strata.

    `differences`, of shape (n_tests, n_samplers), are in {-1, 0, 1}. Each independent group is one
    observation however often it is tested, so repeats do not add degrees of freedom.
    """
    class_variances, class_dofs = [], []
    n_classes = tests.class_index.nunique()
    for _, class_tests in tests.groupby("class_index"):
        groups = class_tests.group if class_tests.group.nunique() > 1 else class_tests.sample_index
        weighted = differences.loc[class_tests.index].mul(class_tests.weight, axis=0)
        group_sums = weighted.groupby(groups).sum().to_numpy()
        weights = class_tests.weight.groupby(groups).sum().to_numpy()
        residuals = group_sums - np.outer(weights, group_sums.sum(0) / weights.sum())
        dof = max(1, len(weights) - 1)
        # A few samples can all agree by chance, so the classes share one disagreeing pseudo-sample.
        prior_variance = (weights.sum() / class_tests.sample_index.nunique()) ** 2 / n_classes
        sum_of_squares = np.square(residuals).sum(0)
        class_variances.append(
            _VARIANCE_INFLATION * sum_of_squares * len(weights) / dof + prior_variance
        )
        class_dofs.append(dof)
    variance = np.sum(class_variances, axis=0)
    welch_dof = variance**2 / (np.square(class_variances).T / class_dofs).sum(1)
    return stats.t.ppf(_UPPER_QUANTILE, welch_dof) * np.sqrt(variance)


def _compute_corrected_t_half_width(differences: pd.DataFrame, test_fraction: float) -> np.ndarray:
    """Return the half-width of Nadeau and Bengio's corrected t interval for each sampler.

    `differences` has shape (n_folds, n_samplers). A fold tests `test_fraction` of the samples.
    """
    n_folds = len(differences)
    correction = 1 / n_folds + test_fraction / (1 - test_fraction)
    variance = differences.var(skipna=False).to_numpy() * correction
    dof = min(n_folds, max(2, round(1 / test_fraction))) - 1  # repeats add no samples
    return stats.t.ppf(_UPPER_QUANTILE, dof) * np.sqrt(variance)
