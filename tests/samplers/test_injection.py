"""Faults that were never recorded, generated from healthy windows."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.pipeline import make_pipeline
from imblearn.utils.estimator_checks import parametrize_with_checks as imblearn_checks
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks as sklearn_checks

from sklearn_vibgan import (
    EnvelopeFeaturizer,
    Fault,
    InjectionSampler,
    RatioStrategy,
    bearing_faults,
    with_speed,
)
from sklearn_vibgan.datasets import make_bearing_faults

FS, LENGTH = 12_800, 2048
GEOMETRY = {"n_rollers": 9, "roller_diameter": 7.94, "pitch_diameter": 39.04, "contact_angle": 0}
FAULTS = {name: bearing_faults(**GEOMETRY)[name] for name in ("inner", "outer")}
NOISE = np.random.default_rng(0).standard_normal((8, LENGTH))
HEALTHY_LABELS = ["healthy"] * len(NOISE)


def make_injector(faults=FAULTS, **params):
    speed = {} if "speed_channel" in params else {"rpm": 1800}
    return InjectionSampler(faults, **{"fs": FS, "random_state": 0} | speed | params)


def simulate_bearings(counts, seed, **params):
    params = {"length": 4096, "speeds": (20, 30), "speed_channel": True} | GEOMETRY | params
    return make_bearing_faults(counts, random_state=seed, return_X_y=True, **params)


def make_model(**params):
    return make_pipeline(
        make_injector(speed_channel=-1, **params),
        EnvelopeFeaturizer(fs=FS, speed_channel=-1, faults=FAULTS),
        StandardScaler(),
        LogisticRegression(),
    )


@pytest.fixture
def accept_generic_data(monkeypatch):
    """The libraries' checks have no healthy label, and samples shorter than any impact period."""
    module = inspect.getmodule(InjectionSampler)
    monkeypatch.setattr(module, "check_impact_period", lambda *_: None)
    monkeypatch.setattr(module, "require_healthy_class", lambda *_: 0)


CHECKED_SAMPLERS = [make_injector({1: Fault(30)})]
INAPPLICABLE_CHECKS = {
    "check_fit2d_1sample": "its only sample is of the fault class",
    "check_fit2d_1feature": "a window needs two time points",
    "check_samplers_one_label": "this sampler accepts a single class",
}


@sklearn_checks(CHECKED_SAMPLERS, expected_failed_checks=lambda _: INAPPLICABLE_CHECKS)
def test_scikit_learn_check(estimator, check, accept_generic_data):
    check(estimator)


@imblearn_checks(CHECKED_SAMPLERS, expected_failed_checks=lambda _: INAPPLICABLE_CHECKS)
def test_imbalanced_learn_check(estimator, check, accept_generic_data):
    check(estimator)


def test_healthy_only_training_identifies_faults():
    model = make_model().fit(*simulate_bearings((40, 0, 0, 0), seed=0))
    assert model.score(*simulate_bearings((20, 20, 20, 0), seed=1)) > 0.93


@pytest.mark.parametrize("fault", [*FAULTS.values(), Fault(1)], ids=[*FAULTS, "tooth"])
@pytest.mark.parametrize("rpm", [1200, 2400])
def test_envelope_peak_is_at_the_fault_order_at_every_speed(fault, rpm):
    X = with_speed(NOISE.reshape(4, -1), [1200, 1200, 2400, 2400])
    sampler = make_injector({"fault": fault}, speed_channel=-1, strength=10).fit(
        X, HEALTHY_LABELS[:4]
    )
    synthetic = sampler.sample({"fault": 24})[0]
    assert set(np.unique(synthetic[:, 1])) == {1200, 2400}
    envelope = np.abs(signal.hilbert(synthetic[synthetic[:, 1, 0] == rpm, 0]))
    spectrum = np.abs(np.fft.rfft(envelope - envelope.mean(1, keepdims=True), 2**15)).mean(0)
    orders = np.fft.rfftfreq(2**15, 1 / FS) * 60 / rpm
    is_searched = orders > 0.7 * fault.order
    assert orders[is_searched][spectrum[is_searched].argmax()] == pytest.approx(
        fault.order, rel=0.02
    )
    if fault.modulation:
        assert spectrum[abs(orders - 1).argmin()] > 0.4 * spectrum[is_searched].max()


@pytest.mark.parametrize("strategy", ["auto", RatioStrategy(2)])
def test_negligible_strength_gives_chance_level(strategy):
    def extract_features(seed):
        X, y = simulate_bearings((150, 0, 0, 0), seed, length=LENGTH)
        faults = {"outer": FAULTS["outer"]}
        sampler = make_injector(faults, speed_channel=-1, strength=-200, sampling_strategy=strategy)
        X, y = sampler.set_params(random_state=seed).fit_resample(X, y)
        x = X[:, 0]
        moments = [x.mean(1), x.std(1), stats.skew(x, 1), stats.kurtosis(x, 1), X[:, 1].mean(1)]
        spectrum = EnvelopeFeaturizer(fs=FS, speed_channel=-1, faults=FAULTS).fit_transform(X)
        return np.c_[np.log(signal.welch(x, nperseg=64)[1]), spectrum, *moments], y == "outer"

    classifier = ExtraTreesClassifier(50, min_samples_leaf=5, random_state=0).fit(
        *extract_features(0)
    )
    features, injected = extract_features(1)
    assert roc_auc_score(injected, classifier.predict_proba(features)[:, 1]) == pytest.approx(
        0.5, abs=0.05
    )


def test_negligible_strength_returns_the_healthy_source():
    X, y = simulate_bearings((8, 0, 0, 0), seed=0)
    sampler = make_injector(speed_channel=-1, strength=-200)
    assert_allclose(sampler.fit_resample(X, y)[0], X[sampler.source_indices_], atol=1e-6)


def test_backgrounds_are_converted_to_the_target_speeds():
    X = with_speed(np.sin(2 * np.pi * 300 / FS * np.arange(LENGTH)) + 0.01 * NOISE, 1800)
    sampler = make_injector(speed_channel=-1, speeds=2400, strength=-20).fit(X, HEALTHY_LABELS)
    synthetic = sampler.sample({"outer": 8})[0]
    frequencies, power = signal.periodogram(synthetic[:, 0], FS)
    assert (synthetic[:, 1] == 2400).all()
    assert np.median(frequencies[power.argmax(1)]) == pytest.approx(400, rel=0.03)


def test_background_and_impacts_follow_the_speed_profile():
    rpm = np.linspace(1500, 2100, 4 * LENGTH)
    revolutions = np.cumsum(rpm) / 60 / FS
    X = with_speed(np.sin(2 * np.pi * 40 * revolutions) + 0.1 * NOISE.reshape(2, -1), rpm)
    sampler = make_injector(speed_channel=-1, strength=17, slip=0, resonance=(3000, 5000))
    synthetic = sampler.fit(X, HEALTHY_LABELS[:2]).sample({"outer": 6})[0]
    assert_allclose(synthetic[:, 1], [rpm] * 6, rtol=1e-5)
    frequencies, power = signal.periodogram(synthetic[:, 0, :1024], FS)
    assert_allclose(frequencies[power[:, :200].argmax(1)], 40 * rpm[512] / 60, rtol=0.04)
    orders = EnvelopeFeaturizer(fs=FS, speed_channel=-1, band=(2500, 6000), envelopes=["plain"])
    spectrum = orders.fit_transform(synthetic)
    assert_allclose(orders.orders_[spectrum.argmax(1)], FAULTS["outer"].order, rtol=0.01)
    assert spectrum.max(1).min() > 0.4


@pytest.mark.parametrize("strength_db", [-6, 20])
def test_strength_is_relative_to_the_rms_of_each_channel(strength_db):
    X = np.stack([9.81 + 0.01 * NOISE, 500 * NOISE[::-1], np.full_like(NOISE, 3)], 1)
    synthetic = make_injector(strength=strength_db).fit(X, HEALTHY_LABELS).sample({"outer": 16})[0]
    expected = np.sqrt(1 + 10 ** (strength_db / 10)) * np.array([0.01, 500])
    assert_allclose(synthetic.std(2).mean(0)[:2], expected, rtol=0.06)
    assert_allclose(synthetic[:, 0].mean(1), 9.81, atol=0.002)
    assert (synthetic[:, 2] == 3).all()


@pytest.mark.parametrize("n_healthy", [1, 8])
def test_faults_share_backgrounds_and_severities_without_duplicates(n_healthy):
    sampler = make_injector().fit(NOISE[:n_healthy], HEALTHY_LABELS[:n_healthy])
    synthetic, _ = sampler.sample({"outer": 350, "inner": 300})  # more than one chunk
    outer, inner = np.split(np.log(synthetic.std(1)), [350])
    assert np.mean(np.abs(outer[:300] - inner) < 0.05) > 0.95
    assert inner.std() > 0.5
    assert len(np.unique(synthetic, axis=0)) == len(synthetic)


def test_groups_are_matched_when_one_window_fills_a_chunk():
    X = NOISE.reshape(-1)[np.random.default_rng(0).integers(NOISE.size, size=(2, 3, 65_536))]
    sampler = make_injector(strength=(0, 30)).fit(X, HEALTHY_LABELS[:2])
    outer, inner = np.split(sampler.sample({"outer": 4, "inner": 4})[0].std(-1), 2)
    assert_allclose(outer, inner, rtol=0.01)
    assert np.ptp(np.log(outer)) > 0.5


def test_dc_offset_does_not_clip_the_impacts():
    centered, offset = (
        make_injector(strength=20)
        .fit(gravity + 0.1 * NOISE, HEALTHY_LABELS)
        .sample({"outer": 8})[0]
        for gravity in (0, 1)
    )
    assert offset.min() < -1
    assert_allclose(offset - 1, centered, atol=1e-4)


@pytest.mark.parametrize("tone_hz", [5, 50, 1234])
def test_strength_is_independent_of_a_dominant_tone(tone_hz):
    def compute_injected_rms(X):
        sampler = make_injector(strength=0)
        X_resampled, _ = sampler.fit_resample(X, HEALTHY_LABELS[:4])
        return (X_resampled - X[sampler.source_indices_])[4:].std(1)

    X = NOISE.reshape(4, -1)
    tone = 10 * np.sqrt(2) * np.sin(2 * np.pi * tone_hz / FS * np.arange(X.shape[1]))
    assert_allclose(compute_injected_rms(X + tone), compute_injected_rms(X), rtol=0.1)


@pytest.mark.parametrize("logger_noise_std", [0, 0.3])
def test_oversampled_recording_gets_resonances_within_its_bandwidth(logger_noise_std):
    X = signal.resample_poly(NOISE[:4], 16, 1, axis=1)
    X += logger_noise_std * np.random.default_rng(1).standard_normal(X.shape)
    sampler = make_injector(fs=16 * FS, strength=40).fit(X, HEALTHY_LABELS[:4])
    frequencies, power = signal.welch(sampler.sample({"outer": 12})[0], 16 * FS, nperseg=2048)
    assert power[:, frequencies > 0.7 * FS].sum() < 1e-4 * power.sum()
    assert np.ptp(frequencies[power.argmax(1)]) > 0.2 * FS


def test_resonances_of_a_slow_machine_extend_to_low_frequencies():
    X = np.random.default_rng(0).standard_normal((1, 32_768))
    sampler = make_injector({"outer": Fault(10)}, fs=25_600, rpm=20, strength=20)
    synthetic, _ = sampler.fit(X, ["healthy"]).sample({"outer": 24})
    frequencies, power = signal.welch(synthetic, 25_600, nperseg=1024)
    lower_quartile, upper_quartile = np.quantile(frequencies[power.argmax(1)], [0.25, 0.75])
    assert lower_quartile < 600 < 1200 < upper_quartile


def test_balanced_bagging_error_names_the_remedy():
    ensemble = BalancedBaggingClassifier(n_estimators=2, sampler=make_injector(), random_state=0)
    with pytest.raises(ValueError, match=r"faults.*BalancedBaggingClassifier.*Pipeline"):
        ensemble.fit(NOISE, HEALTHY_LABELS)
    pipeline = make_pipeline(make_injector(), ensemble.set_params(sampler=None))
    assert pipeline.fit(NOISE, HEALTHY_LABELS).classes_.tolist() == ["healthy", "inner", "outer"]


def test_impacts_are_simultaneous_in_all_channels():
    sampler = make_injector(strength=20).fit(np.stack([NOISE, NOISE[::-1]], 1), HEALTHY_LABELS)
    envelopes = np.abs(signal.hilbert(sampler.sample({"inner": 100})[0]))
    first, second = envelopes.swapaxes(0, 1)
    matched, unmatched = (stats.pearsonr(first, np.roll(second, k, 0), axis=1)[0] for k in (0, 1))
    assert np.quantile(matched, 0.1) > 0.45 > np.quantile(unmatched, 0.9)


def test_spectral_peak_is_within_the_resonance_range():
    sampler = make_injector(strength=20, resonance=(4000, 4500), damping=0.02).fit(
        NOISE, HEALTHY_LABELS
    )
    frequencies, power = signal.welch(sampler.sample({"outer": 16})[0], FS)
    assert (abs(frequencies[power.argmax(1)] - 4250) < 450).all()


def test_resonances_of_every_class_follow_a_recorded_fault():
    low_pass = signal.sosfilt(signal.butter(8, 1500, fs=FS, output="sos"), NOISE[:2])
    sampler = make_injector(strength=20).fit(np.r_[NOISE, low_pass], HEALTHY_LABELS + ["inner"] * 2)
    frequencies, power = signal.welch(sampler.sample({"outer": 32})[0], FS)
    assert np.mean(frequencies[power.argmax(1)] < 1800) > 0.85


def test_slip_is_the_relative_standard_deviation_of_the_rate():
    def measure_rate_std(slip):
        sampler = make_injector({"f": Fault(5)}, slip=slip, strength=20)
        synthetic = sampler.fit(NOISE.reshape(2, -1), HEALTHY_LABELS[:2]).sample({"f": 24})[0]
        spectrum = np.abs(np.fft.rfft(np.abs(signal.hilbert(synthetic)), 10 * FS))[:, 1200:1800]
        return np.std((1200 + spectrum.argmax(1)) / 1500)

    assert measure_rate_std(0) < 0.001
    assert measure_rate_std(0.03) == pytest.approx(0.03, rel=0.4)


def test_classes_outside_faults_are_oversampled_from_their_own_windows():
    X = np.r_[NOISE, 5 * NOISE[:2], np.sin(0.3 * np.arange(LENGTH)) + 0.01 * NOISE[:3]]
    y = np.array(["ok"] * 8 + ["inner"] * 2 + ["imbalance"] * 3)
    sampler = make_injector()
    X_resampled, y_resampled = sampler.fit_resample(X, y)
    assert_array_equal(X_resampled[:13], X)
    assert pd.Series(y_resampled).value_counts().to_dict() == dict.fromkeys(sampler.classes_, 8)
    label_pairs = set(zip(y_resampled[13:], y[sampler.source_indices_[13:]], strict=True))
    assert label_pairs == {("inner", "ok"), ("outer", "ok"), ("imbalance", "imbalance")}
    assert stats.kurtosis(X_resampled[y_resampled == "imbalance"], 1).max() < -1.3


@pytest.mark.parametrize(
    ("strategy", "n_healthy", "expected"),
    [
        ("auto", 1, {"healthy": 1, "inner": 1, "outer": 1}),
        (RatioStrategy(2), 8, {"healthy": 16, "inner": 16, "outer": 16}),
        (RatioStrategy(0.5), 8, {"healthy": 8, "inner": 4, "outer": 4}),
        ({"inner": 3, "outer": 0}, 8, {"healthy": 8, "inner": 3}),
    ],
)
def test_strategies_count_classes_absent_from_y(strategy, n_healthy, expected):
    sampler = make_injector(sampling_strategy=strategy)
    y = sampler.fit_resample(NOISE[:n_healthy], HEALTHY_LABELS[:n_healthy])[1]
    assert pd.Series(y).value_counts().to_dict() == expected


@pytest.mark.parametrize(
    ("convert", "healthy", "fault"),
    [
        (list, "ok", "outer race"),
        (np.array, "ok", "outer race"),
        (lambda y: np.array(y, object), "ok", "outer"),
        (lambda y: np.array(y, np.int8), 0, 7),
        (lambda y: np.array(y)[:, None], 0, 1),
        (np.array, False, True),
        (lambda y: pd.Series(y, name="state"), "ok", "outer"),
        (lambda y: pd.Series(y, dtype="category"), "ok", "outer"),
        (lambda y: pd.Series(y, dtype="Int64"), 0, 1),
        (lambda y: pd.DataFrame({"state": y}), "ok", "outer"),
        (lambda y: pd.DataFrame(np.eye(2, dtype=bool)[y], columns=["ok", "bad"]), 0, 1),
        (lambda y: np.eye(2, dtype=int)[y], 0, 1),
        (lambda y: pl.Series("state", y), "ok", "outer"),
        (lambda y: pl.DataFrame({"state": y}), "ok", "outer"),
        (lambda y: pl.Series(y, dtype=pl.Enum(list(dict.fromkeys(y)))), "ok", "outer"),
        (lambda y: pl.Series(y, dtype=pl.Enum(["outer", "ok"])), "ok", "outer"),
        (lambda y: pl.DataFrame({"y": y}, {"y": pl.Enum(list(dict.fromkeys(y)))}), "ok", "outer"),
        (lambda y: pl.Series(y, dtype=pl.Categorical), "ok", "outer"),
        (pd.Categorical, "ok", "outer"),
        (torch.tensor, 0, 3),
    ],
)
def test_labels_keep_container_and_dtype(convert, healthy, fault):
    y = make_injector({fault: Fault(4)}).fit_resample(NOISE[:2], convert([healthy] * 2))[1]
    expected = convert([healthy] * 2 + [fault] * 2)
    assert type(y) is type(expected)
    assert str(getattr(y, "dtype", "")) == str(getattr(expected, "dtype", ""))
    assert_array_equal(np.asarray(y), np.asarray(expected))


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, torch.tensor, np.float32, lambda X: (3000 * X).astype(np.int16)]
)
def test_windows_keep_their_container_and_become_floats(convert):
    X = convert(NOISE)
    X_resampled = make_injector().fit_resample(X, HEALTHY_LABELS)[0]
    assert type(X_resampled) is type(X) and X_resampled.shape == (24, LENGTH)
    assert np.asarray(X_resampled).dtype.kind == "f" and np.isfinite(np.asarray(X_resampled)).all()
    assert_array_equal(np.asarray(X_resampled)[:8], np.asarray(X))


def test_result_is_independent_of_units_and_torch_state():
    state = torch.get_rng_state()
    sampler = make_injector().fit(NOISE, HEALTHY_LABELS)
    expected = sampler.sample({"inner": 4})[0]
    assert torch.equal(torch.get_rng_state(), state)
    assert_array_equal(pickle.loads(pickle.dumps(sampler)).sample({"inner": 4})[0], expected)
    with torch.inference_mode(), torch.autocast("cpu"):
        scaled = make_injector().fit(1e-30 * NOISE, HEALTHY_LABELS).sample({"inner": 4})[0]
    assert_allclose(1e30 * scaled, expected, atol=1e-3)
    assert not np.allclose(sampler.sample({"inner": 4}, random_state=1)[0], expected)


def test_sample_accepts_labels_and_empty_requests():
    sampler = make_injector().fit(NOISE, HEALTHY_LABELS)
    assert sampler.sample(["outer", "healthy", "inner"])[1] == ["outer", "healthy", "inner"]
    for counts in ({}, {"inner": 0}, []):
        assert sampler.sample(counts)[0].shape == (0, LENGTH)


def test_stream_has_every_class_and_impacts_in_every_fault_window():
    sampler = make_injector(speed_channel=-1, strength=20).fit(
        with_speed(NOISE, 1800), HEALTHY_LABELS
    )
    for X, y in sampler.stream(batch_size=12, n_batches=3):
        assert y.bincount().tolist() == [4, 4, 4] and (X[:, 1] == 1800).all()
        assert_array_equal(X[:, 0].std(1) > 5, sampler.classes_[y] != "healthy")


def test_constant_windows_are_not_used_as_backgrounds():
    synthetic = (
        make_injector()
        .fit(np.r_[NOISE[:1], 0 * NOISE[:1]], HEALTHY_LABELS[:2])
        .sample({"outer": 8})[0]
    )
    assert synthetic.std(1).min() > 1
    with pytest.raises(ValueError, match="is constant"):
        make_injector().fit(0 * NOISE, HEALTHY_LABELS)


def test_grid_search_selects_higher_strength_range():
    grid = {"injectionsampler__strength": [(-60, -50), (-6, 20)]}
    X, y = simulate_bearings((24, 4, 4, 0), seed=0)
    model = make_model(sampling_strategy=RatioStrategy(3))
    search = GridSearchCV(model, grid, cv=2, scoring="neg_log_loss", refit=False).fit(X, y)
    assert search.best_params_ == {"injectionsampler__strength": (-6, 20)}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"rpm": 30}, "length of at least 21424 points"),
        ({"faults": bearing_faults(**GEOMETRY)}, "'cage'.*length of at least 3214 points"),
        ({"fs": 300}, "Nyquist.*fs of 325 Hz"),
        ({"rpm": 30}, "speed is in Hz"),
        ({"faults": {"outer": Fault(107.55)}}, "frequency in Hz"),
        ({"sampling_strategy": None}, "sampling_strategy=None"),
        ({"rpm": None}, "speed is needed"),
        ({"faults": {}}, "label to Fault"),
        ({"faults": {1: Fault(3)}}, "one type of label"),
        ({"faults": {"healthy": Fault(3)}}, "not in faults"),
        ({"healthy": "fine"}, "healthy must be one of"),
        ({"strength": (10, 0)}, "minimum, maximum"),
        ({"slip": 2}, r"slip.*\[0, 0.2\]"),
        ({"resonance": (2000, 9000)}, "resonance.*6400"),
        ({"damping": np.nan}, "damping"),
    ],
)
def test_invalid_parameters_raise(params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make_injector(**params).fit_resample(NOISE, HEALTHY_LABELS)


def test_duplicate_or_undeclared_speed_raises():
    X = with_speed(NOISE, np.linspace(1700, 1800, 8))
    with pytest.raises(ValueError, match="only one"):
        make_injector(speed_channel=-1, rpm=1800).fit(X, HEALTHY_LABELS)
    with pytest.raises(ValueError, match="looks like a shaft speed"):
        make_injector().fit(X, HEALTHY_LABELS)
