"""The sampling rate and the speeds of a model are checked however its steps are nested."""

import numpy as np
import pytest
from imblearn.pipeline import make_pipeline
from signals import DEFECT_ORDER, FS, WINDOW_LENGTH, generate_bearing_windows
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sklearn_vibgan import (
    EnvelopeFeaturizer,
    Fault,
    IndicatorFeaturizer,
    InjectionSampler,
    MultiSTFTFeaturizer,
)
from sklearn_vibgan.evaluation import predict_recording

RPM = 1680
FAULTS = {"outer": Fault(DEFECT_ORDER)}
y = np.repeat(["normal", "outer"], 6)
X_WITH_SPEED = generate_bearing_windows(np.full(12, RPM), (y == "outer")[:, None])
X = X_WITH_SPEED[:, 0]


def append_classifier(*steps):
    return make_pipeline(*steps, LogisticRegression(C=100))


WRAPPERS = {
    "pipeline": append_classifier,
    "union": lambda step: append_classifier(make_union(make_pipeline(step))),
    "preprocessed": lambda step: append_classifier(FunctionTransformer(np.copy), step),
    "search": lambda step: GridSearchCV(append_classifier(step), {"memory": [None]}, cv=2),
    "calibration": lambda step: CalibratedClassifierCV(append_classifier(step), cv=2),
    "voting": lambda step: VotingClassifier([("a", append_classifier(step))], voting="soft"),
    "stacking": lambda step: StackingClassifier([("a", append_classifier(step))], cv=2),
    "one-vs-rest": lambda step: OneVsRestClassifier(append_classifier(step)),
    "threshold": lambda step: FixedThresholdClassifier(append_classifier(step)),
}
WRAPPERS_FOR_2D = WRAPPERS | {
    "columns": lambda step: append_classifier(make_column_transformer((step, slice(0, 2048)))),
    "frozen": lambda step: FrozenEstimator(append_classifier(step).fit(X, y)),
}


def predict(model, recording, **options):
    return predict_recording(model, recording, length=WINDOW_LENGTH, **options)


@pytest.mark.parametrize("name", WRAPPERS_FOR_2D)
def test_fixed_speed_model_rejects_another_fs_and_any_rpm(name):
    model = WRAPPERS_FOR_2D[name](EnvelopeFeaturizer(fs=FS, rpm=RPM, faults=FAULTS)).fit(X, y)
    assert predict(model, X.ravel(), fs=FS).label.tolist() == y.tolist()
    with pytest.raises(ValueError, match="fitted with fs=12000; got fs=25600"):
        predict(model, X.ravel(), fs=25_600)
    with pytest.raises(ValueError, match=r"rpm must be None.*fixed speed rpm=1680"):
        predict(model, X.ravel(), rpm=900)


@pytest.mark.parametrize("name", WRAPPERS)
def test_speed_channel_is_found_and_invalid_speeds_affect_only_their_windows(name):
    featurizer = EnvelopeFeaturizer(fs=FS, speed_channel=0, faults=FAULTS)
    windows = X_WITH_SPEED[:, ::-1].copy()
    model = WRAPPERS[name](featurizer).fit(windows, y)
    windows[0, 0], windows[1, 0] = RPM / 60, 100  # in Hz; under 3 impact periods per window
    windows[2, 0] = np.where(np.arange(WINDOW_LENGTH) % 400 < 100, 3000, 1000)  # a pulse train
    recording = np.concatenate(windows, axis=-1)
    for timeline in (predict(model, recording), predict(model, recording[1], rpm=recording[0])):
        problems = ["speed out of range", "speed out of range", "no speed"]
        assert timeline.problem.dropna().tolist() == problems
        assert timeline.label[3:].tolist() == y[3:].tolist()


@pytest.mark.parametrize("faults", [FAULTS, None])
def test_coast_down_is_scored_until_the_speed_is_too_low(faults):
    model = append_classifier(EnvelopeFeaturizer(fs=FS, speed_channel=-1, faults=faults))
    rpm = np.linspace(RPM, 0, X.size)
    timeline = predict(model.fit(X_WITH_SPEED, y), X.ravel(), rpm=rpm)
    assert timeline.label[:6].tolist() == ["normal"] * 6
    assert timeline.problem.iloc[-1] == "no speed"
    assert timeline.label.isna().equals(timeline.problem.notna())


def test_speed_channel_is_found_behind_a_channel_selection():
    windows = X_WITH_SPEED[:, [0, 0, 1]]
    select_second_sensor = FunctionTransformer(lambda X: X[:, 1:])
    featurizer = EnvelopeFeaturizer(fs=FS, speed_channel=1, faults=FAULTS)
    model = append_classifier(select_second_sensor, featurizer).fit(windows, y)
    assert predict(model, np.concatenate(windows, axis=-1)).label.tolist() == y.tolist()


def test_fs_of_a_sampler_is_checked():
    sampler = InjectionSampler(FAULTS, fs=FS, rpm=RPM, random_state=0)
    model = append_classifier(FunctionTransformer(), sampler, MultiSTFTFeaturizer())
    with pytest.raises(ValueError, match="InjectionSampler was fitted with fs=12000"):
        predict(model.fit(X[:6], y[:6]), X.ravel(), fs=48_000)


@pytest.mark.parametrize(
    "steps",
    [
        [IndicatorFeaturizer()],
        [FunctionTransformer(lambda X: X[:, ::2]), IndicatorFeaturizer(fs=FS / 2)],
    ],
)
def test_default_fs_and_fs_after_decimation_are_not_compared(steps):
    timeline = predict(append_classifier(*steps, StandardScaler()).fit(X, y), X.ravel(), fs=FS)
    assert timeline.label.tolist() == y.tolist()


def test_only_the_selected_candidate_of_a_search_is_checked():
    template = append_classifier(IndicatorFeaturizer(fs=500), StandardScaler()).fit(X, y)
    search = GridSearchCV(template, {"indicatorfeaturizer__fs": [FS]}, cv=2).fit(X, y)
    assert predict(search, X.ravel(), fs=FS).label.tolist() == y.tolist()
