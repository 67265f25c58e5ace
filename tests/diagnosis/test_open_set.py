"""OpenSetClassifier: departures, calibration, severity, stopped machines and labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from signals import apply_resonance, generate_noise
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_vibgan import OpenSetClassifier, with_speed

LENGTH = 512


def fit_baseline(X, **params):
    return OpenSetClassifier(DummyClassifier(), **params).fit(X, ["healthy"] * len(X))


def compute_alarm_rate(model, X):
    return np.mean(model.predict(X) != model.healthy_)


def generate_tone(cycles, n_samples, seed=0):
    phases = np.random.default_rng(seed).random((n_samples, 1))
    return np.sin(2 * np.pi * (np.reshape(cycles, (-1, 1)) * np.arange(LENGTH) / LENGTH + phases))


def compute_crest_factor(X):
    return np.abs(X).max(-1, keepdims=True) / (X.std(-1, keepdims=True) + 1e-30)


def make_impact_classifier(classifier=None):
    """Return a classifier that detects impacts and is invariant to the amplitude."""
    classifier = LogisticRegression() if classifier is None else classifier
    return make_pipeline(FunctionTransformer(compute_crest_factor), classifier)


def generate_labeled_impacts(labels=("healthy", "impact"), seed=0):
    """Return 40 windows of noise, then 10 with an impact, and their labels."""
    X = generate_noise(50, LENGTH, seed=seed)
    X[40:, 10] += 10
    return X, np.repeat(labels, [40, 10])


@parametrize_with_checks([OpenSetClassifier(LogisticRegression())])
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "classifier",
    [LogisticRegression(), RidgeClassifier(), SVC(decision_function_shape="ovo")],
    ids=["probabilities", "decision_values", "labels"],
)
def test_departure_keeps_fault_name_or_is_unknown(classifier):
    model = OpenSetClassifier(make_impact_classifier(classifier)).fit(*generate_labeled_impacts())
    healthy, faulty = generate_labeled_impacts(seed=1)[0][[0, -1]]
    labels = model.predict([healthy, faulty, 24 * healthy, 24 * faulty])
    assert labels.tolist() == ["healthy", "impact", "unknown", "impact"]
    assert hasattr(model, "predict_proba") == isinstance(classifier, LogisticRegression)


def test_diagnose_agrees_with_the_other_methods_after_pickling():
    model = OpenSetClassifier(make_impact_classifier()).fit(*generate_labeled_impacts())
    X = generate_labeled_impacts(seed=1)[0] * np.resize([1, 10, 0.01], (50, 1))
    labels, probabilities, severity_db, is_stopped = pickle.loads(pickle.dumps(model)).diagnose(X)
    assert model.classes_.tolist() == ["healthy", "impact", "unknown"] == sorted(set(labels))
    np.testing.assert_array_equal(labels, model.predict(X))
    np.testing.assert_array_equal(labels, model.classes_[probabilities.argmax(1)])
    np.testing.assert_allclose(model.predict_proba(X).sum(1), 1)
    np.testing.assert_array_equal(probabilities[labels == "unknown", 0], 0)
    np.testing.assert_array_equal(severity_db, model.compute_severity(X))
    np.testing.assert_array_equal(is_stopped, model.detect_stopped(X))


def test_unbalance_is_detected_below_twice_the_rms():
    def generate_rotor(amplitude, seed):
        return amplitude * generate_tone(10, 100, seed) + generate_noise(100, LENGTH, seed=seed) / 4

    model = fit_baseline(generate_rotor(1, seed=0))
    assert compute_alarm_rate(model, generate_rotor(1, seed=1)) <= 0.03
    assert compute_alarm_rate(model, generate_rotor(1.8, seed=2)) == 1


def test_each_channel_has_its_own_baseline():
    scales = np.array([[1000], [1], [0]])
    model = fit_baseline(scales * generate_noise(100, 3, LENGTH))
    X = scales * generate_noise(50, 3, LENGTH, seed=1)
    assert compute_alarm_rate(model, X) <= 0.04
    assert compute_alarm_rate(model, X * [[1], [3], [1]]) == 1
    assert not model.detect_stopped(X * [[1], [0], [1]]).any()
    assert model.detect_stopped(X / 100).all()


def generate_machine(rpm, gain=1, seed=0):
    """Return a shaft tone and a resonance, whose amplitudes grow with the square of `rpm`."""
    noise = apply_resonance(generate_noise(len(rpm), LENGTH, seed=seed))
    signals = (noise + 20 * generate_tone(rpm / 50, len(rpm), seed)) * (rpm[:, None] / 1000) ** 2
    return with_speed(gain * signals, rpm)


def test_each_speed_has_its_own_baseline():
    model = fit_baseline(generate_machine(np.resize([600, 1800], 200)), speed_channel=-1)
    for rpm in (600, 1800, 1000, 2000):
        assert compute_alarm_rate(model, generate_machine(np.full(50, rpm), seed=1)) <= 0.04
    # This is less than half of the healthy amplitude at 1800 rpm.
    assert compute_alarm_rate(model, generate_machine(np.full(50, 600), gain=4, seed=1)) == 1


def test_continuously_varying_speed_has_a_baseline():
    training_rpm, test_rpm = np.random.default_rng(0).uniform(600, 1800, (2, 200))
    model = fit_baseline(generate_machine(training_rpm), speed_channel=-1)
    assert compute_alarm_rate(model, generate_machine(test_rpm, seed=1)) <= 0.03
    assert compute_alarm_rate(model, generate_machine(test_rpm, gain=3, seed=1)) == 1


@pytest.mark.parametrize("rate", [0.02, 0.2])
def test_false_alarm_rate_is_met_on_new_windows(rate):
    model = fit_baseline(generate_noise(1000, 128), false_alarm_rate=rate)
    assert 0.5 * rate < compute_alarm_rate(model, generate_noise(4000, 128, seed=1)) < 1.4 * rate


def test_false_alarm_rate_limits_faults_named_by_an_overfitted_estimator():
    X, X_test = generate_noise(400, 64), generate_noise(1000, 64, seed=1)
    y = np.resize(["healthy", "fault"], 400)
    model = OpenSetClassifier(KNeighborsClassifier(weights="distance"), false_alarm_rate=0.05)
    model.fit(X, y)
    assert model.estimator_.score(X, y) == 1
    assert np.mean(model.estimator_.predict(X_test) == "fault") > 0.3
    assert compute_alarm_rate(model, X_test) < 0.07


def test_overlapping_windows_do_not_raise_the_false_alarm_rate():
    starts = np.random.default_rng(0).integers(2 * LENGTH, size=(300, 1))
    model = fit_baseline(generate_noise(3 * LENGTH)[starts + np.arange(LENGTH)])
    assert model.n_independent_windows_ <= 3
    assert compute_alarm_rate(model, generate_noise(500, LENGTH, seed=1)) <= 0.02
    assert compute_alarm_rate(model, 3 * generate_noise(50, LENGTH, seed=1)) == 1


def test_drift_between_recordings_widens_the_thresholds():
    gains_db = np.repeat([-3, 3, 0, -2, 2], 40)[:, None]
    model = fit_baseline(10 ** (gains_db / 20) * generate_noise(200, LENGTH))
    X = generate_noise(100, LENGTH, seed=1)
    assert compute_alarm_rate(model, 10 ** (-6 / 20) * X) == 0
    assert compute_alarm_rate(model, 10 ** (4.5 / 20) * X) == 0
    assert compute_alarm_rate(model, 3 * X) == 1


def test_severity_is_the_rise_in_decibels():
    model, X = fit_baseline(generate_noise(100, LENGTH)), generate_noise(100, LENGTH, seed=1)
    assert abs(np.median(model.compute_severity(X))) < 1.5
    np.testing.assert_allclose(model.compute_severity(10 * X) - model.compute_severity(X), 20, 1e-4)


@pytest.mark.parametrize("gain", [0, 0.1])
def test_stopped_machine_gets_no_fault_name(gain):
    X, y = generate_labeled_impacts()
    model = OpenSetClassifier(make_impact_classifier()).fit(X, y)
    assert not model.detect_stopped(X).any()
    assert model.detect_stopped(gain * X).all()
    assert set(model.predict(gain * X)) == {"unknown"}


def test_stopped_training_windows_are_left_out_of_the_baseline():
    X = generate_noise(100, LENGTH)
    X[:10] *= 1e-3
    model = fit_baseline(X)
    assert model.detect_stopped(X).tolist() == [True] * 10 + [False] * 90
    assert compute_alarm_rate(model, 2 * X[10:]) == 1


@pytest.mark.parametrize(
    "convert",
    [lambda X: 1e-25 * X, lambda X: 1e25 * X, lambda X: X + 1e9, pd.DataFrame, np.ndarray.tolist],
    ids=["small_unit", "large_unit", "offset", "frame", "list"],
)
def test_severity_is_independent_of_unit_and_container(convert):
    X = generate_noise(20, LENGTH)
    expected = fit_baseline(X).compute_severity(3 * X)
    actual = fit_baseline(convert(X)).compute_severity(convert(3 * X))
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_full_range_integers_do_not_overflow():
    X = np.random.default_rng(0).integers(-(2**15), 2**15, (20, LENGTH), dtype=np.int16)
    expected = fit_baseline(X.astype(float)).compute_severity(X.astype(float))
    np.testing.assert_allclose(fit_baseline(X).compute_severity(X), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("labels", "params", "unknown", "kind"),
    [
        (("OK", "x"), {}, "unknown", "U"),
        ((7, 3), {"healthy": 7}, "unknown", "O"),
        ((7, 3), {"healthy": 7, "unknown_label": -1}, -1, "i"),
        ((False, True), {"healthy": False, "unknown_label": -1}, -1, "O"),
    ],
)
def test_labels_keep_their_type(labels, params, unknown, kind):
    X, y = generate_labeled_impacts(labels)
    model = OpenSetClassifier(make_impact_classifier(), **params).fit(X, y)
    X_test = [X[0], X[-1], 10 * X[0]]
    predicted = model.predict(X_test)
    assert repr(predicted.tolist()) == repr([*labels, unknown])
    assert predicted.dtype.kind == kind
    assert model.score(X_test, [*labels, labels[0]]) == pytest.approx(2 / 3)


def test_table_has_a_baseline_for_each_column():
    X = [1, 100, 5] * (1 + 0.05 * generate_noise(100, 3))
    assert fit_baseline(X).predict([[1, 100, 5], [2, 100, 5]]).tolist() == ["healthy", "unknown"]


@pytest.mark.parametrize(
    ("labels", "params", "message"),
    [
        ((0, 1), {}, "Pass healthy="),
        (("ok", "unknown"), {}, "unknown_label must"),
        (("impact", "ok"), {"false_alarm_rate": 0}, "false_alarm_rate"),
    ],
)
def test_invalid_labels_or_parameters_raise(labels, params, message):
    with pytest.raises(ValueError, match=message):
        OpenSetClassifier(LogisticRegression(), **params).fit(*generate_labeled_impacts(labels))


def test_too_few_windows_or_another_shape_raise():
    with pytest.raises(ValueError, match=r"at least 5 windows .* got 4 .* 100 or more"):
        fit_baseline(generate_noise(4, LENGTH))
    with pytest.raises(ValueError, match=r"windows of shape \(2, 512\)"):
        fit_baseline(generate_noise(5, 2, LENGTH)).predict(generate_noise(1, 2, 256))
