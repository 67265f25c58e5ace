import numpy as np
import pytest
from imblearn import FunctionSampler
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from scipy import signal
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer

from sklearn_vibgan import MultiSTFTFeaturizer
from sklearn_vibgan.datasets import make_windows
from sklearn_vibgan.evaluation import compare_samplers


def compute_spectra(X):
    return np.abs(np.fft.rfft(X))


@pytest.fixture(scope="module")
def overlapping_noise():
    """X, y and groups of shuffled, overlapping windows of four white-noise recordings."""
    rng = np.random.default_rng(0)
    windows = make_windows(rng.normal(size=(4, 8000)), list("abcd"), length=256, hop=16)
    order = rng.permutation(len(windows.data))
    return windows.data[order], windows.target[order], windows.groups[order]


@pytest.mark.parametrize(
    "extract_features",
    [
        compute_spectra,
        MultiSTFTFeaturizer().fit_transform,
        lambda X: compute_spectra(signal.filtfilt(*signal.butter(4, 0.3), X)),
    ],
)
def test_features_of_overlapping_noise_score_at_chance(overlapping_noise, extract_features):
    X, y, groups = overlapping_noise
    features, model = extract_features(X), KNeighborsClassifier(1)
    table = compare_samplers({"SMOTE": SMOTE(random_state=0)}, model, features, y, groups=groups)
    np.testing.assert_allclose(table.mean_score, 0.25, atol=0.1)
    leaky_table = compare_samplers({}, model, features, y, groups=range(len(y)))
    assert leaky_table.mean_score["none"] > 0.8


@pytest.mark.parametrize("splitting", ["default", "splitter", "hold_out"])
def test_groups_are_required(overlapping_noise, splitting):
    X, y, groups = overlapping_noise
    options = {
        "default": {},
        "splitter": {"cv": StratifiedKFold(shuffle=True, random_state=0)},
        "hold_out": {"hold_out": groups, "healthy": "a"},
    }[splitting]
    model = make_pipeline(FunctionTransformer(compute_spectra), KNeighborsClassifier(1))
    with pytest.raises(ValueError, match=r"groups is required.*groups=range\(len\(X\)\)"):
        compare_samplers({}, model, X, y, **options)


def collect_training_sets(X, y, **options):
    """Return the (X, y) that a sampler receives in each fold, and the table."""
    training_sets = []
    sampler = FunctionSampler(
        func=lambda X, y: training_sets.append((X, y)) or (X, y), validate=False
    )
    return training_sets, compare_samplers({"spy": sampler}, DummyClassifier(), X, y, **options)


def test_two_recordings_per_class_give_two_folds_with_every_class():
    recordings = np.random.default_rng(0).normal(size=(6, 640))
    windows = make_windows(recordings, list("aabbcc"), length=64, groups=range(6))
    training_sets, _ = collect_training_sets(windows.data, windows.target, groups=windows.groups)
    assert [labels.tolist() for _, labels in training_sets] == [sorted("abc" * 10)] * 2


@pytest.mark.filterwarnings("error")
def test_every_fold_tests_every_class_with_uneven_groups():
    loads = {"healthy": [0, 1, 2, 3], "a": [0, 1, 2], "b": [2, 3]}
    pairs = np.array([(label, load) for label in loads for load in loads[label]])
    for seed in range(25):
        y, groups = pairs.repeat(np.random.default_rng(seed).integers(1, 40, len(pairs)), 0).T
        X = np.arange(len(y))[:, None]
        training_sets, _ = collect_training_sets(X, y, groups=groups)
        tested_labels = [set(np.delete(y, train.astype(int))) for train, _ in training_sets]
        assert tested_labels == [set(loads)] * 2


def test_groups_without_a_valid_split_raise():
    y, groups = list("aabbcc") * 2, [0, 1, 1, 2, 2, 0] * 2
    with pytest.raises(ValueError, match="each hold every class"):
        compare_samplers({}, DummyClassifier(), np.eye(12), y, groups=groups)


@pytest.mark.parametrize("n_groups", [5, 118])
def test_hold_out_excludes_fault_speeds_and_keeps_healthy_speeds(n_groups):
    y = np.repeat(range(4), [100, 6, 6, 6])
    rpm = np.r_[np.repeat([600, 900, 1200, 1500], 25), [600, 900] * 3, [900, 1200] * 3, [600] * 6]
    training_sets, table = collect_training_sets(
        rpm[:, None], y, hold_out=rpm, groups=np.arange(118) % n_groups, healthy=0
    )
    training_speeds = [[set(X[y == label, 0]) for label in range(4)] for X, y in training_sets]
    assert training_speeds == [
        [set(rpm), {900}, {900, 1200}, {600}],
        [set(rpm), {600}, {1200}, {600}],
        [set(rpm), {600, 900}, {900}, {600}],
    ]
    assert table.filter(like="recall_").isna().all().tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("labels", "healthy"), [(["Normal", "inner", "outer"], None), ([7, 1, 2], 7)]
)
@pytest.mark.parametrize("healthy_size", [10, 100])
def test_hold_out_never_trains_on_a_tested_bearing_whatever_the_class_sizes(
    labels, healthy, healthy_size
):
    sizes = [healthy_size, 20, 20, 15, 15]
    y, bearings = np.repeat(np.take(labels, [0, 1, 1, 2, 2]), sizes), np.repeat(range(5), sizes)
    # Each bearing is a cluster. A fault's nearest other cluster has another label.
    X = np.array([0.0, 10, 30, 11, 31])[bearings, None]
    options = {"groups": np.arange(len(y)) % 5, "hold_out": bearings, "healthy": healthy}
    result = compare_samplers({}, KNeighborsClassifier(1), X, y, **options).loc["none"]
    assert [result[f"recall_{label}"] for label in labels] == [1, 0, 0]
