import tracemalloc

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sklearn_vibgan import CNNClassifier, MultiSTFTFeaturizer, with_speed
from sklearn_vibgan.evaluation import predict_recording

LENGTH = 128
CHUNK_SIZE_PATH = "sklearn_vibgan.evaluation._recording._CHUNK_SIZE"
y = np.array(["normal", "fault"] * 10)
X = np.random.default_rng(0).normal(size=(20, LENGTH)) * np.where(y == "fault", 300, 100)[:, None]


def fit_pipeline(*final_steps, X=X, y=y, **featurizer_parameters):
    steps = final_steps or [LogisticRegression()]
    return make_pipeline(MultiSTFTFeaturizer(**featurizer_parameters), *steps).fit(X, y)


def get_problems(timeline):
    return timeline.problem.dropna().to_dict()


def concatenate_windows(windows):
    return np.concatenate(windows, axis=-1)


@pytest.fixture(scope="module")
def model():
    return fit_pipeline(RandomOverSampler(), StandardScaler(), LogisticRegression())


@pytest.mark.parametrize("hop", [None, 50, 300])
def test_timeline_matches_the_model_on_each_window(model, hop, monkeypatch):
    monkeypatch.setattr(CHUNK_SIZE_PATH, 1000)
    windows = np.lib.stride_tricks.sliding_window_view(X.ravel(), LENGTH)[:: hop or LENGTH]
    timeline = predict_recording(model, X.ravel(), length=LENGTH, hop=hop, fs=1000)
    assert list(timeline) == ["start", "label", "fault", "normal", "problem"]
    np.testing.assert_allclose(timeline.start, np.arange(len(windows)) * (hop or LENGTH) / 1000)
    assert timeline.label.tolist() == model.predict(windows).tolist()
    np.testing.assert_allclose(timeline[model.classes_], model.predict_proba(windows), atol=1e-5)
    assert get_problems(timeline) == {}


def test_invalid_windows_get_a_problem_and_only_clipped_ones_a_label(model):
    windows = np.ma.array(X.copy())
    windows[1, 5], windows[2, -1], windows[3, 9] = np.nan, -np.inf, np.ma.masked
    windows[4], windows[5, 60:], windows[7] = 0, 3.3, X[7].clip(None, 350)
    timeline = predict_recording(model, windows.ravel(), length=LENGTH)
    unlabeled = dict.fromkeys([1, 2, 3], "missing") | {4: "dead", 5: "dead"}
    assert get_problems(timeline) == unlabeled | {7: "clipped"}
    assert timeline.label.dropna().to_dict() == {i: y[i] for i in range(20) if i not in unlabeled}
    assert timeline.fault.isna().equals(timeline.label.isna())
    assert predict_recording(model, np.zeros(3 * LENGTH), length=LENGTH).label.isna().all()


@pytest.mark.parametrize("rejected_indices", [[0], [3, 4, 19], list(range(20))])
def test_windows_that_the_model_rejects_do_not_affect_the_others(rejected_indices, monkeypatch):
    monkeypatch.setattr(CHUNK_SIZE_PATH, 8 * LENGTH)
    rms = FunctionTransformer(lambda X: np.where(X.max(1) < 1e6, X.std(1), np.nan)[:, None])
    model, windows = make_pipeline(rms, LogisticRegression()).fit(X, y), X.copy()
    windows[rejected_indices, 5] = 1e9
    timeline = predict_recording(model, windows.ravel(), length=LENGTH)
    assert get_problems(timeline) == dict.fromkeys(rejected_indices, "rejected")
    assert timeline.label.dropna().tolist() == np.delete(y, rejected_indices).tolist()


@pytest.mark.parametrize(
    "signal", [np.rint(X.ravel() / 100), np.tile(np.sin(np.arange(16) * np.pi / 8 + 0.1), 80)]
)
def test_coarsely_quantized_and_periodic_signals_are_not_clipped(model, signal):
    assert get_problems(predict_recording(model, signal, length=LENGTH)) == {}


@pytest.mark.parametrize(
    "convert",
    [
        list,
        np.int16,
        pd.DataFrame,
        lambda values: pd.Series(values, dtype="Int64"),
        lambda values: values.astype(">i2"),
    ],
)
def test_containers_and_integers_give_the_same_timeline(model, convert):
    counts = np.rint(X.ravel())
    pd.testing.assert_frame_equal(
        predict_recording(model, convert(counts), length=LENGTH),
        predict_recording(model, counts, length=LENGTH),
    )


TWO_CHANNEL_MODELS = {
    "featurizer": lambda: make_pipeline(MultiSTFTFeaturizer(), LogisticRegression()),
    "cnn": lambda: CNNClassifier(max_steps=2, input_type="signal", random_state=0),
    "scikit-learn only": lambda: make_pipeline(
        FunctionTransformer(lambda X: X.std(-1)), StandardScaler(), RidgeClassifier()
    ),
}


@pytest.mark.parametrize("name", TWO_CHANNEL_MODELS)
@pytest.mark.parametrize("n_dead_windows", [1, 20])
def test_constant_channel_is_dead_if_it_varied_in_training(name, n_dead_windows):
    windows = np.stack([X, X[:, ::-1]], axis=1)
    model = TWO_CHANNEL_MODELS[name]().fit(windows, y)
    expected_labels = model.predict(windows)[n_dead_windows:].tolist()
    windows[:n_dead_windows, 1] = 0
    timeline = predict_recording(model, concatenate_windows(windows), length=LENGTH)
    assert get_problems(timeline) == dict.fromkeys(range(n_dead_windows), "dead")
    assert timeline.label.dropna().tolist() == expected_labels


@pytest.mark.parametrize("name", TWO_CHANNEL_MODELS)
def test_channel_that_was_constant_in_training_is_no_problem(name):
    windows = np.stack([np.full_like(X, 2.5), X], axis=1)
    model = TWO_CHANNEL_MODELS[name]().fit(windows, y)
    expected_labels = model.predict(windows)[1:].tolist()
    windows[0, 1] = 0
    timeline = predict_recording(model, concatenate_windows(windows), length=LENGTH)
    assert get_problems(timeline) == {0: "dead"}
    assert timeline.label[1:].tolist() == expected_labels


@pytest.mark.parametrize("channel", [0, -1])
def test_rpm_is_inserted_at_the_speed_channel_and_zero_speed_is_not_scored(channel):
    model = fit_pipeline(X=np.roll(with_speed(X, 900), channel + 1, axis=1), speed_channel=channel)
    rpm = np.repeat([0, np.nan, *[900] * 18], LENGTH)
    timeline = predict_recording(model, X.ravel(), length=LENGTH, rpm=rpm)
    assert get_problems(timeline) == {0: "no speed", 1: "no speed"}
    recording = np.roll([X.ravel(), rpm], channel + 1, axis=0)
    pd.testing.assert_frame_equal(predict_recording(model, recording, length=LENGTH), timeline)
    assert predict_recording(model, X.ravel(), length=LENGTH, rpm=900).label.tolist() == y.tolist()
    with pytest.raises(ValueError, match="Pass the shaft speed as rpm"):
        predict_recording(model, X.ravel(), length=LENGTH)


@pytest.mark.parametrize(
    "fit_model",
    [
        lambda: fit_pipeline(RidgeClassifier()),
        lambda: fit_pipeline(FixedThresholdClassifier(LogisticRegression(), threshold=0.0)),
        lambda: GridSearchCV(fit_pipeline(), {"logisticregression__C": [1]}, cv=2).fit(X, y),
        lambda: make_pipeline(StandardScaler(copy=False), LogisticRegression()).fit(X.copy(), y),
        lambda: CNNClassifier(max_steps=2, random_state=0).fit(X, y),
        lambda: fit_pipeline(y=np.where(y == "fault", "problem", "severity_db")),
        lambda: fit_pipeline(y=y == "fault"),
    ],
)
def test_any_model_gives_its_own_labels_and_does_not_modify_the_recording(fit_model):
    model, recording = fit_model(), X.flatten()
    timeline = predict_recording(model, recording, length=LENGTH)
    np.testing.assert_array_equal(recording, X.ravel())
    assert timeline.label.tolist() == model.predict(X.copy()).tolist()
    probabilities = timeline.drop(columns=["start", "label", "problem"])
    assert probabilities.shape[1] == 2 * hasattr(model, "predict_proba")
    assert "severity_db" not in timeline


def test_memory_map_is_read_in_chunks(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(CHUNK_SIZE_PATH, 2**16)
    np.save(tmp_path / "recording.npy", np.resize(X, 2**23).astype(np.int16))
    recording = np.load(tmp_path / "recording.npy", mmap_mode="r")
    rms = FunctionTransformer(lambda X: X.std(1, keepdims=True))
    model = make_pipeline(rms, LogisticRegression()).fit(X, y)
    tracemalloc.start()
    timeline = predict_recording(model, recording, length=2048, progress=True)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < recording.nbytes / 4
    assert timeline.label.notna().sum() == 4096
    assert "4096/4096" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recording": X.ravel()[:100]}, "at least length=128"),
        ({"recording": X.reshape(-1, 2)}, "time last"),
        ({"recording": ["a"] * 200}, "only real numbers"),
        ({"recording": X.ravel() * 1j}, "only real numbers"),
        ({"length": 64}, "as in its training windows"),
        ({"rpm": 900}, "rpm must be None.*without a speed channel"),
        ({"hop": 0}, "hop"),
        ({"fs": np.nan}, "fs"),
        ({"model": LogisticRegression()}, "not fitted"),
    ],
)
def test_invalid_input_raises_descriptive_error(model, options, message):
    with pytest.raises((NotFittedError, ValueError), match=message):
        predict_recording(**{"model": model, "recording": X.ravel(), "length": LENGTH} | options)


@pytest.mark.parametrize(
    ("rpm", "message"),
    [([900, 901], "one per time point"), (0, "rpm == 0"), (15, "rpm must be in rpm.*in Hz")],
)
def test_invalid_rpm_raises_descriptive_error(rpm, message):
    model = fit_pipeline(X=with_speed(X, 900), speed_channel=-1)
    with pytest.raises(ValueError, match=message):
        predict_recording(model, X.ravel(), length=LENGTH, rpm=rpm)
