"""Cross-validation folds that keep related samples on one side of each split."""

import warnings
from collections.abc import Iterator, Set
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils import check_scalar

from ..preprocessing.healthy_class import find_healthy_class, require_healthy_class

_DEFAULT_FOLD_COUNT = 5
_MAX_DEFAULT_HOLD_OUT_FOLD_COUNT = 10
_SHUFFLED_SPLIT_COUNT = 20
_HOLD_OUT_HINT = "To test on unseen speeds or bearings, pass them as hold_out, not as groups."

type Folds = list[tuple[np.ndarray, np.ndarray]]


def make_folds(
    X: np.ndarray,
    y: np.ndarray,
    *,
    groups: np.ndarray,
    hold_out: np.ndarray | None,
    healthy: Any,
    cv: Any,
    n_repeats: int,
    injected_labels: Set,
) -> tuple[list[Folds], np.ndarray]:
    """Return each repeat's (train, test) indices, and each sample's independent group.

    The confidence interval counts the independent groups: `groups`, or for a fault its `hold_out`
    value. A sampler generates the `injected_labels`, so a fold may test them without training data.
    """
    classes, class_indices = np.unique(y, return_inverse=True)
    independent_groups = pd.factorize(groups)[0]
    has_splitter = not (cv is None or isinstance(cv, Integral))
    if hold_out is not None:
        if has_splitter:
            raise ValueError(
                f"hold_out defines the folds, so cv may only be their number; got cv={cv!r}. "
                "Pass an integer or None."
            )
        is_healthy = class_indices == require_healthy_class(classes, healthy, "hold_out")
        folds = _make_hold_out_folds(y, is_healthy, groups, hold_out, cv, injected_labels)
        repeats = [folds] * n_repeats
        independent_groups = np.where(is_healthy, independent_groups, pd.factorize(hold_out)[0])
    else:
        find_healthy_class(classes, healthy)  # an invalid label is an error, although it is unused
        if has_splitter:
            splitter = check_cv(cv)
            repeats = [_apply_splitter(splitter, X, y, groups) for _ in range(n_repeats)]
        else:
            repeats = [_make_stratified_folds(y, groups, cv, seed) for seed in range(n_repeats)]
    for folds in repeats:
        _check_training_classes(folds, y, injected_labels)
    return repeats, independent_groups


def _check_training_classes(folds: Folds, y: np.ndarray, injected_labels: Set) -> None:
    required_labels = set(y.tolist()) - injected_labels
    for fold_index, (train, _) in enumerate(folds):
        if absent_labels := required_labels - set(y[train].tolist()):
            raise ValueError(
                f"Every fold must train on every class, but fold {fold_index} has no training "
                f"samples of class {absent_labels.pop()!r}. {_HOLD_OUT_HINT}"
            )


def _apply_splitter(splitter: Any, X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> Folds:
    """Return the splitter's folds as index arrays, if none has a group on both sides."""
    indices, group_indices = np.arange(len(y)), pd.factorize(groups)[0]
    with warnings.catch_warnings():
        # A splitter may ignore the groups, as they are verified below.
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        folds = [(indices[train], indices[test]) for train, test in splitter.split(X, y, groups)]
    for fold_index, (train, test) in enumerate(folds):
        if (is_shared := np.isin(group_indices[test], group_indices[train])).any():
            raise ValueError(
                f"cv must not put one group on both sides of a split; fold {fold_index} does so "
                f"with group {groups[test[is_shared]].tolist()[0]!r}. Omit cv, or pass a group "
                "splitter such as StratifiedGroupKFold."
            )
    return folds


def _make_hold_out_folds(
    y: np.ndarray,
    is_healthy: np.ndarray,
    groups: np.ndarray,
    hold_out: np.ndarray,
    cv: int | None,
    injected_labels: Set,
) -> Folds:
    """Return folds that each test the faults at some `hold_out` values, and some healthy groups."""
    value_indices = pd.Series(pd.factorize(hold_out, sort=True)[0])
    if value_indices.nunique() > len(y) // 2:
        raise ValueError(
            f"hold_out must have at most n_samples / 2 = {len(y) // 2} distinct values; got "
            f"{value_indices.nunique()}. Round measured speeds to their nominal values."
        )
    healthy_groups = pd.factorize(groups[is_healthy])[0]
    if healthy_groups.max() == 0:
        raise ValueError(
            f"The healthy class {y[is_healthy].tolist()[0]!r} must be in at least 2 groups, to be "
            "both trained on and tested; got 1. With hold_out, pass the default groups of "
            "make_windows."
        )
    is_tested = ~is_healthy & (value_indices.groupby(y).transform("nunique") > 1).to_numpy()
    if not is_tested.any():
        is_tested = ~is_healthy & pd.Series(y).isin(injected_labels).to_numpy()
    if not is_tested.any():
        raise ValueError(
            "hold_out must have two or more values for at least one fault, to train at one and "
            "test at another; no fault has. Omit hold_out to test at the recorded values."
        )
    tested_values, tested_value_indices = np.unique(value_indices[is_tested], return_inverse=True)
    max_folds = max(2, len(tested_values))
    n_folds = min(max_folds, _MAX_DEFAULT_HOLD_OUT_FOLD_COUNT) if cv is None else cv
    check_scalar(n_folds, "With this hold_out, cv", Integral, min_val=2, max_val=max_folds)
    test_fold = np.full(len(y), -1)
    test_fold[is_tested] = tested_value_indices % n_folds
    if pd.Index(groups).is_unique:
        # One contiguous segment of each value, so that the healthy class trains at all of them.
        by_value = value_indices[is_healthy].groupby(value_indices[is_healthy])
        test_fold[is_healthy] = by_value.cumcount() * n_folds // by_value.transform("size")
    else:
        test_fold[is_healthy] = healthy_groups % n_folds
    return [
        (np.flatnonzero(test_fold != fold_index), np.flatnonzero(test_fold == fold_index))
        for fold_index in np.unique(test_fold[test_fold >= 0])
    ]


def _make_stratified_folds(
    y: np.ndarray, groups: np.ndarray, n_folds: int | None, seed: int
) -> Folds:
    """Return folds that each test every class. Seed 0 keeps the order of samples and groups."""
    group_counts = pd.Series(groups).groupby(y).nunique()
    rarest_label, min_count = group_counts.index.tolist()[group_counts.argmin()], group_counts.min()
    if min_count < 2:
        raise ValueError(
            "Every class must be in at least 2 groups, to be both trained on and tested; class "
            f"{rarest_label!r} is in one group only. Record more of it, or split its recording "
            f"into shorter windows with the default groups of make_windows. {_HOLD_OUT_HINT}"
        )
    if n_folds is not None and n_folds > min_count:
        raise ValueError(
            f"cv must not exceed the {min_count} groups of class {rarest_label!r}, so that every "
            f"fold tests it; got cv={n_folds}. Pass cv={min_count} or fewer."
        )
    max_folds = min(_DEFAULT_FOLD_COUNT, int(min_count)) if n_folds is None else n_folds
    if pd.Index(groups).is_unique:
        return _make_contiguous_folds(y, max_folds, seed)
    for fold_count in range(max_folds, 1, -1) if n_folds is None else [n_folds]:
        for folds in _generate_group_splits(y, groups, fold_count, seed):
            if all(pd.unique(y[test]).size == len(group_counts) for _, test in folds):
                return folds
    raise ValueError(
        f"groups must allow folds that each hold every class; found none for cv={n_folds}. Pass a "
        f"smaller cv, finer groups or a splitter. {_HOLD_OUT_HINT}"
    )


def _make_contiguous_folds(y: np.ndarray, n_folds: int, seed: int) -> Folds:
    """Return stratified folds of single samples.

    A nonzero seed rotates each class and does not shuffle it, so consecutive samples stay together.
    """
    rng, order = np.random.default_rng(seed), np.arange(len(y))
    for indices in pd.Series(y).groupby(y).indices.values() if seed else ():
        order[indices] = np.roll(indices, rng.integers(len(indices)))
    splits = StratifiedKFold(n_folds).split(y, y)
    return [(np.sort(order[train]), np.sort(order[test])) for train, test in splits]


def _generate_group_splits(
    y: np.ndarray, groups: np.ndarray, n_folds: int, seed: int
) -> Iterator[Folds]:
    """Yield candidate folds, starting from the candidate at index `seed`.

    Candidate 0 balances each class's samples. The others are shuffled, and balance its groups.
    """
    pairs = pd.DataFrame({"label": y, "group": groups}).drop_duplicates()
    for candidate_index in np.roll(np.arange(1 + _SHUFFLED_SPLIT_COUNT), -seed).tolist():
        if candidate_index == 0:
            yield list(StratifiedGroupKFold(n_folds).split(y, y, groups))
            continue
        splitter = StratifiedGroupKFold(n_folds, shuffle=True, random_state=candidate_index - 1)
        splits = splitter.split(pairs, pairs.label, pairs.group)
        test_masks = [np.isin(groups, pairs.group.iloc[test]) for _, test in splits]
        yield [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in test_masks]
