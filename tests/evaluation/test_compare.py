import numpy as np
import pandas as pd
import pytest
from imblearn import FunctionSampler
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler, TomekLinks
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sklearn_vibgan import (
    EnvelopeFeaturizer,
    InjectionSampler,
    MultiSTFTFeaturizer,
    SpliceSampler,
    bearing_faults,
    with_speed,
)
from sklearn_vibgan.datasets import make_bearing_faults
from sklearn_vibgan.evaluation import compare_samplers

SAMPLERS = {"SMOTE": SMOTE(random_state=0), "repeat": RandomOverSampler(random_state=0)}
y = np.repeat([0, 1], [45, 15])
X = np.random.default_rng(0).normal(size=(60, 8)) + 0.5 * y[:, None]


def compare_independent(samplers, estimator, X, y, **options):
    return compare_samplers(samplers, estimator, X, y, groups=range(len(X)), **options)


def make_recording_sampler(inputs):
    """Return an identity sampler that appends each X to `inputs`."""
    return FunctionSampler(func=lambda X, y: inputs.append(X) or (X, y), validate=False)


def test_table_matches_paired_cross_val_score():
    table = compare_independent(SAMPLERS, GaussianNB(), X, y)
    reference_scores, scores = (
        cross_val_score(model, X, y, scoring="balanced_accuracy")
        for model in (GaussianNB(), make_pipeline(SAMPLERS["SMOTE"], GaussianNB()))
    )
    differences = scores - reference_scores
    expected = [scores.mean(), scores.std(ddof=1), differences.mean(), differences.std(ddof=1)]
    assert list(table.index) == ["none", "SMOTE", "repeat"]
    np.testing.assert_allclose(table.loc["SMOTE"].iloc[:4].tolist(), expected)


@pytest.mark.filterwarnings("error")
def test_samplers_share_folds_and_receive_only_training_samples():
    inputs = []
    samplers = dict.fromkeys("ab", make_recording_sampler(inputs))
    cv = StratifiedKFold(3, shuffle=True, random_state=np.random.RandomState(0))
    compare_independent(samplers, DummyClassifier(), X.reshape(60, 2, 4), y, cv=cv)
    assert np.shape(inputs) == (6, 40, 2, 4)
    np.testing.assert_array_equal(inputs[:3], inputs[3:])


def test_smote_gives_same_scores_on_channels_and_flattened_samples():
    by_channel, flattened = (
        compare_independent(
            SAMPLERS, make_pipeline(FunctionTransformer(select), GaussianNB()), x, y
        )
        for x, select in [(X.reshape(60, 2, 4), lambda X: X[:, 1]), (X, lambda X: X[:, 4:])]
    )
    pd.testing.assert_series_equal(by_channel.mean_score, flattened.mean_score)


@pytest.mark.parametrize(
    "steps",
    [
        [RandomUnderSampler(sampling_strategy=0.5, random_state=0), SpliceSampler(random_state=0)],
        [SpliceSampler(random_state=0), "passthrough", TomekLinks()],
    ],
)
def test_each_step_of_a_sampler_pipeline_receives_the_rank_that_it_needs(steps):
    windows = np.random.default_rng(0).normal(size=(60, 2, 256)) * [[1], [100]]
    inputs = []
    sampler = make_pipeline(*steps, make_recording_sampler(inputs))
    compare_independent({"pipeline": sampler}, DummyClassifier(), windows, y, cv=3)
    resampled = np.concatenate(inputs)
    assert len(resampled) > 3 * 30  # more than the real samples that under-sampling keeps
    np.testing.assert_allclose(resampled.std(-1) / [1, 100], 1, rtol=0.35)


@pytest.mark.parametrize("convert", [np.ndarray.tolist, pd.DataFrame, np.int16])
def test_containers_integers_and_label_types_give_same_scores(convert):
    counts = np.rint(X * 8000)
    labels = pd.Series(np.array(["a", "b"])[y], index=np.arange(60)[::-1], dtype="category")
    pd.testing.assert_series_equal(
        compare_independent(SAMPLERS, GaussianNB(), convert(counts), labels).mean_score,
        compare_independent(SAMPLERS, GaussianNB(), counts, y).mean_score,
    )


def test_sampler_error_names_the_sampler():
    with pytest.raises(ValueError, match="Sampler 'wide' failed on a training fold"):
        compare_independent({"wide": SMOTE(k_neighbors=13)}, GaussianNB(), X, y)


def test_repeats_reseed_the_samplers():
    inputs = []
    sampler = make_pipeline(SAMPLERS["repeat"], make_recording_sampler(inputs))
    groups = np.arange(60) % 2  # only one split is possible
    compare_samplers({"repeat": sampler}, GaussianNB(), X, y, groups=groups, n_repeats=2)
    assert len({resampled.sum() for resampled in inputs}) == 4


@pytest.mark.parametrize(
    "sampler", [SpliceSampler(random_state=0), RandomUnderSampler(random_state=0)]
)
def test_precomputed_features_do_not_change_scores(sampler):
    X, y = make_bearing_faults((20, 6, 6, 6), length=256, random_state=0, return_X_y=True)
    steps = MultiSTFTFeaturizer(), RidgeClassifier()
    precomputed, per_fold = (
        compare_independent({"sampler": sampler}, make_pipeline(*first, *steps), X, y, cv=2)
        for first in ([], [FunctionTransformer()])
    )
    pd.testing.assert_frame_equal(*(t.drop(columns="seconds") for t in (precomputed, per_fold)))


def test_default_estimator_ignores_the_speed_channel():
    X, y = make_bearing_faults(8, random_state=0, return_X_y=True)
    expected = compare_independent({}, None, X, y, cv=2)
    X_with_speed = with_speed(X, np.arange(900, 932))
    actual = compare_independent({}, None, X_with_speed, y, cv=2, speed_channel=-1)
    assert actual.mean_score["none"] == expected.mean_score["none"] > 0.5


@pytest.fixture(scope="module")
def injection_task():
    """Samplers and a classifier for two faults, and X and y with only one of them."""
    geometry = {"n_rollers": 9, "roller_diameter": 7.94, "pitch_diameter": 39.04}
    dataset = make_bearing_faults(
        (20, 0, 8, 0), length=4096, speed_channel=True, random_state=0, **geometry
    )
    faults = {name: bearing_faults(**geometry)[name] for name in ("inner", "outer")}
    parameters = {"faults": faults, "fs": dataset.fs, "speed_channel": -1}
    model = make_pipeline(EnvelopeFeaturizer(**parameters), RidgeClassifier())
    samplers = {"inject": InjectionSampler(**parameters, random_state=0)}
    return samplers, model, dataset.data, dataset.target


@pytest.mark.filterwarnings("error")
def test_injection_may_add_a_class_that_y_lacks(injection_task):
    table = compare_independent(*injection_task, cv=2)
    assert list(table.filter(like="recall_")) == ["recall_normal", "recall_outer"]
    assert table.mean_score["inject"] > 0.8


def test_injection_is_tested_on_the_only_faulty_bearing_without_training_on_it(injection_task):
    table = compare_independent(*injection_task, hold_out=injection_task[-1])
    assert table.recall_outer["none"] == 0
    assert table.verdict["inject"] == "better"


def test_healthy_only_data_gives_a_recall_and_no_interval(injection_task):
    samplers, model, X, y = injection_task
    result = compare_independent(samplers, model, X[:20], y[:20], cv=2).loc["inject"]
    assert result.recall_normal == result.mean_score > 0.8
    assert result.verdict == "unclear"
    assert np.isnan(result.difference_low)


THREE_VALUES = np.arange(60) % 3
ONE_FAULT_GROUP = np.where(y, 0, np.arange(60))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": ONE_FAULT_GROUP}, "class 1 is in one group only"),
        ({"groups": ONE_FAULT_GROUP, "cv": GroupKFold()}, "no training samples of class 1"),
        ({"groups": THREE_VALUES, "cv": 5}, "Pass cv=3 or fewer"),
        ({"groups": THREE_VALUES, "cv": StratifiedKFold()}, "one group on both sides"),
        ({"cv": [(np.arange(50), np.arange(49, 60))]}, "fold 0 does so with group 49"),
        ({"hold_out": y}, "two or more values for at least one fault"),
        ({"hold_out": THREE_VALUES, "cv": 4}, "With this hold_out, cv == 4"),
        ({"hold_out": THREE_VALUES, "cv": StratifiedKFold()}, "only be their number"),
        ({"hold_out": X[:, 0]}, "at most n_samples / 2 = 30 distinct values; got 60"),
        ({"hold_out": THREE_VALUES, "groups": y}, "healthy class 0 must be in at least 2 groups"),
        ({"hold_out": THREE_VALUES, "healthy": None}, "hold_out needs the healthy class"),
        ({"healthy": "normal"}, "healthy must be one of the classes"),
        ({"n_repeats": 0}, "n_repeats"),
        ({"groups": [0, 1]}, "groups.* 60 samples"),
        ({"y": y[1:]}, "y .* 60 "),
        ({"y": 0 * y}, "only the class 0"),
        ({"X": X[:0], "y": y[:0]}, "0 sample"),
        ({"scoring": ["accuracy", "f1"]}, "one scorer"),
        ({"samplers": {"none": SMOTE()}}, "Rename"),
        ({"samplers": {"SMOTE": SMOTE}}, "Pass an instance"),
        ({"samplers": {"a": make_pipeline(StandardScaler(), SMOTE())}}, "Put transformers in"),
        ({"estimator": make_pipeline(SMOTE(), GaussianNB())}, "holds a sampler"),
        ({"samplers": [SMOTE()]}, "dict of name to sampler"),
    ],
)
def test_invalid_input_raises_descriptive_error(options, message):
    defaults = {"samplers": {}, "estimator": GaussianNB(), "X": X, "y": y}
    with pytest.raises((TypeError, ValueError), match=message):
        compare_samplers(**defaults | {"groups": range(60), "healthy": 0} | options)
