"""The severity and the stopped state of an OpenSetClassifier reach the timeline."""

from unittest.mock import patch

import numpy as np
import pytest
from imblearn.pipeline import make_pipeline
from signals import DEFECT_ORDER, FS, WINDOW_LENGTH, generate_bearing_windows
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import FunctionTransformer

from sklearn_vibgan import EnvelopeFeaturizer, Fault, OpenSetClassifier, make_diagnosis_pipeline
from sklearn_vibgan.evaluation import predict_recording

RPM = 1680
FAULTS = {"outer": Fault(DEFECT_ORDER)}
y = np.repeat(["normal", "outer"], [24, 6])
X = generate_bearing_windows(np.full(30, RPM), (y == "outer")[:, None])[:, 0]
# Healthy, outer race fault, broadband damage at +20 dB, and a stopped machine.
TEST_WINDOWS = np.stack([X[0], X[-1], 10 * X[1], X[2] / 100])


@pytest.fixture(scope="module")
def classifier():
    featurizer = EnvelopeFeaturizer(fs=FS, rpm=RPM, faults=FAULTS)
    return OpenSetClassifier(make_pipeline(featurizer, LogisticRegression(C=100))).fit(X, y)


def predict(model, **options):
    return predict_recording(model, TEST_WINDOWS.ravel(), length=WINDOW_LENGTH, **options)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda classifier: classifier,
        lambda classifier: make_pipeline("passthrough", FrozenEstimator(classifier)).fit(X, y),
        lambda classifier: GridSearchCV(classifier, {"false_alarm_rate": [0.01]}, cv=2).fit(X, y),
    ],
)
def test_timeline_has_severity_and_a_stopped_machine_has_no_label(classifier, wrap):
    timeline = predict(wrap(classifier), fs=FS)
    assert list(timeline)[2:] == ["normal", "outer", "unknown", "severity_db", "problem"]
    assert timeline.label.dropna().tolist() == ["normal", "outer", "unknown"]
    assert timeline.problem.dropna().to_dict() == {3: "stopped"}
    assert timeline.loc[3, ["normal", "outer", "unknown"]].isna().all()
    np.testing.assert_allclose(timeline.severity_db, classifier.compute_severity(TEST_WINDOWS))


class OpaqueWrapper(ClassifierMixin, BaseEstimator):
    """A third-party meta-estimator, which exposes none of its estimator's other methods."""

    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, X, y):
        self.members_ = {"only": clone(self.estimator).fit(X, y)}
        self.classes_ = self.members_["only"].classes_
        return self

    def predict(self, X):
        return self.members_["only"].predict(X)


def test_severity_inside_another_wrapper_is_computed_on_the_input_of_its_step(classifier):
    pipeline = make_pipeline(FunctionTransformer(lambda X: 1000 * X), classifier)
    timeline = predict(OpaqueWrapper(pipeline).fit(X, y))
    expected = classifier.compute_severity(TEST_WINDOWS)
    np.testing.assert_allclose(timeline.severity_db, expected, atol=0.01)
    assert timeline.label.dropna().tolist() == ["normal", "outer", "unknown"]
    assert timeline.problem.dropna().to_dict() == {3: "stopped"}


def test_features_are_computed_once_per_chunk(classifier):
    featurizer = classifier.estimator_[0]
    with patch.object(featurizer, "transform", wraps=featurizer.transform) as transform:
        predict(classifier)
    assert transform.call_count == 1


def test_model_that_estimates_the_speed_takes_no_rpm():
    model = make_diagnosis_pipeline(FAULTS, fs=FS, rpm=RPM, speed_tolerance=0.05, random_state=0)
    model.fit(X[:24], y[:24])
    assert predict(model, fs=FS).label.dropna().tolist() == ["normal", "outer", "unknown"]
    with pytest.raises(ValueError, match=r"rpm must be None.*SpeedEstimator.*rpm=1680"):
        predict(model, rpm=RPM)
    with pytest.raises(ValueError, match="fitted with fs=12000; got fs=25600"):
        predict(model, fs=25_600)
