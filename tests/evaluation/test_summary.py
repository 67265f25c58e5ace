import numpy as np
import pandas as pd
import pytest
from imblearn import FunctionSampler
from imblearn.over_sampling import RandomOverSampler
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import recall_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from sklearn_vibgan.evaluation import compare_samplers

y = np.repeat(range(4), [100, 6, 6, 6])
OVERSAMPLER = {"repeat": RandomOverSampler(random_state=0)}


class LeastSquaresClassifier(ClassifierMixin, BaseEstimator):
    """Fast enough for a simulation, and biased toward the majority class."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.weights_ = np.linalg.lstsq(np.c_[X, np.ones(len(X))], y[:, None] == self.classes_)[0]
        return self

    def predict(self, X):
        return self.classes_[(np.c_[X, np.ones(len(X))] @ self.weights_).argmax(1)]


def generate_features(separation, seed=0):
    return np.random.default_rng(seed).normal(size=(len(y), 8)) + separation * np.eye(4, 8, -1)[y]


def run_comparison(samplers, X, y=y, **options):
    options = {"groups": range(len(X))} | options
    return compare_samplers(samplers, LeastSquaresClassifier(), X, y, **options)


def get_interval_width(table):
    return (table.difference_high - table.difference_low)["repeat"]


def test_interval_covers_zero_in_about_90_percent_of_runs_on_noise():
    def repeat_faults(X, y):
        counts = np.where(y == 0, 1, 16)
        return X.repeat(counts, 0), y.repeat(counts)

    samplers = {"repeat": FunctionSampler(func=repeat_faults, validate=False)}
    tables = [run_comparison(samplers, generate_features(0, seed)) for seed in range(80)]
    assert 0.82 <= np.mean([table.verdict["repeat"] == "unclear" for table in tables]) <= 0.98


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "recall_macro"])
def test_verdict_follows_the_sign_of_the_difference(scoring):
    mislabel = FunctionSampler(func=lambda X, y: (X, y[::-1]))
    samplers = OVERSAMPLER | {"mislabel": mislabel, "identity": FunctionSampler()}
    separable = run_comparison(samplers, generate_features(9), scoring=scoring)
    overlapping = run_comparison(OVERSAMPLER, generate_features(2.5), scoring=scoring, n_repeats=3)
    assert overlapping.verdict["repeat"] == "better"
    assert separable.verdict.tolist() == ["", "unclear", "worse", "unclear"]


def test_repeats_change_the_folds_but_do_not_count_as_more_samples():
    X = generate_features(2)
    single, repeated = (run_comparison(OVERSAMPLER, X, n_repeats=count) for count in (1, 12))
    assert single.mean_score["none"] != repeated.mean_score["none"]
    assert get_interval_width(repeated) > 0.5 * get_interval_width(single)


def test_samples_of_one_group_count_as_one_observation():
    X, indices = generate_features(2), np.arange(len(y))
    single, tenfold = (
        run_comparison(
            OVERSAMPLER,
            X[groups],
            y[groups],
            groups=groups,
            cv=[(groups % 3 != fold, groups % 3 == fold) for fold in range(3)],
        )
        for groups in (indices, indices.repeat(10))
    )
    assert get_interval_width(tenfold) == pytest.approx(get_interval_width(single), rel=0.25)


def test_score_is_the_mean_recall_when_some_folds_test_only_healthy_samples():
    groups = np.arange(len(y)) % np.where(y == 0, 4, 2)
    X, cv = generate_features(3), LeaveOneGroupOut()
    result = run_comparison({}, X, pd.get_dummies(y), groups=groups, cv=cv).loc["none"]
    predictions = cross_val_predict(LeastSquaresClassifier(), X, y, groups=groups, cv=cv)
    expected = recall_score(y, predictions, average=None)
    assert result.filter(like="recall_").tolist() == pytest.approx(expected)
    assert result.mean_score == pytest.approx(expected.mean())


def test_gain_on_one_of_two_bearings_is_unclear_despite_many_windows():
    y, bearings = np.repeat([0, 1, 1], [900, 60, 60]), np.repeat(["a", "b", "c"], [900, 60, 60])
    X = np.random.default_rng(0).normal(size=(1020, 2))
    X[:, 0] += np.repeat([0, 1, 3], [900, 60, 60])
    result = run_comparison(OVERSAMPLER, X, y, hold_out=bearings, healthy=0).loc["repeat"]
    assert result.mean_difference > 0.1
    assert result.verdict == "unclear"
