"""A speed-converted window has the impact rate of its target speed, and unchanged resonances."""

from collections import Counter

import numpy as np
import pytest
from helpers import DRAFT_SAMPLERS, generate_synthetic_samples
from imblearn.pipeline import make_pipeline
from scipy.signal import csd, hilbert, welch
from signals import (
    DEFECT_ORDER,
    FS,
    RESONANCE_HZ,
    ROTOR_ORDER,
    WINDOW_LENGTH,
    compute_revolutions,
    generate_bearing_windows,
    generate_noise,
    generate_rotor_windows,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.preprocessing import StandardScaler

from sklearn_vibgan import (
    EnvelopeFeaturizer,
    Fault,
    InjectionSampler,
    MultiSTFTFeaturizer,
    SpliceSampler,
    with_speed,
)

FREQUENCIES = np.fft.rfftfreq(8 * WINDOW_LENGTH, 1 / FS)
FAULTS = {"outer": Fault(DEFECT_ORDER)}


def build_sampler(**parameters):
    return SpliceSampler(speed_channel=-1, random_state=0, **parameters)


def build_injection_sampler(**parameters):
    return InjectionSampler(FAULTS, fs=FS, speed_channel=-1, random_state=0, **parameters)


def build_dataset(
    generate_windows, fault_rpm, healthy_rpm=(900, 1500, 2100) * 20, healthy_amplitude=0, **options
):
    healthy = generate_windows(healthy_rpm, healthy_amplitude, **options)
    faulty = generate_windows(fault_rpm, 1, seed=1, **options)
    labels = np.repeat(["healthy", "fault"], [len(healthy), len(faulty)])
    return np.concatenate([healthy, faulty]), labels


def build_small_dataset():
    return build_dataset(generate_bearing_windows, [900] * 2, (900, 2100) * 3)


def compute_spectra(signals):
    """Return amplitude spectra at `FREQUENCIES`, in which a unit tone has a height of 1."""
    centered, window = signals - signals.mean(-1, keepdims=True), np.hanning(WINDOW_LENGTH)
    return np.abs(np.fft.rfft(centered * window, 8 * WINDOW_LENGTH)) * 2 / window.sum()


def compute_tone_amplitudes(X, frequency_hz, radius_hz):
    return compute_spectra(X[:, 0])[:, np.abs(FREQUENCIES - frequency_hz) < radius_hz].max(1)


def estimate_envelope_orders(X):
    """Return the order of the highest envelope peak below the defect's second harmonic."""
    orders = FREQUENCIES / X[:, -1, :1] * 60
    spectra = compute_spectra(np.abs(hilbert(X[:, 0])))
    peaks = (spectra * (orders > 1) * (orders < 1.8 * DEFECT_ORDER)).argmax(1)
    return np.take_along_axis(orders, peaks[:, None], 1)[:, 0]


def generate_speed_changed_tones(target_rpm):
    rng = np.random.default_rng(0)
    X = np.sin(2 * np.pi * 108 * compute_revolutions([1500] * 6, rng))
    X += rng.normal(0, 0.02, X.shape)
    sampler = build_sampler(speeds=target_rpm).fit(with_speed(X, 1500), [0] * 6)
    return sampler.sample({0: 100})[0][:, 0]


@pytest.mark.parametrize("sampler_name", DRAFT_SAMPLERS)
@pytest.mark.parametrize("recorded_rpm", [900, 2100])
def test_envelope_peak_scales_and_resonance_does_not(sampler_name, recorded_rpm):
    X, y = build_dataset(generate_bearing_windows, [recorded_rpm] * 4)
    synthetic, _ = generate_synthetic_samples(DRAFT_SAMPLERS[sampler_name](speed_channel=-1), X, y)
    assert set(synthetic[:, -1].ravel()) == {900, 1500, 2100}
    np.testing.assert_allclose(estimate_envelope_orders(synthetic), DEFECT_ORDER, rtol=0.035)
    for rpm in (900, 1500, 2100):
        frequencies, power = welch(synthetic[synthetic[:, -1, 0] == rpm, 0], FS)
        assert np.median(frequencies[power.argmax(1)]) == pytest.approx(RESONANCE_HZ, rel=0.05)


@pytest.mark.parametrize("sampler_name", DRAFT_SAMPLERS)
def test_shaft_tone_scales_and_keeps_its_phase_between_channels(sampler_name):
    X, y = build_dataset(generate_rotor_windows, [1500] * 4, healthy_amplitude=0.1)
    synthetic, _ = generate_synthetic_samples(DRAFT_SAMPLERS[sampler_name](speed_channel=-1), X, y)
    power = compute_spectra(synthetic[:, 0]) ** 2
    expected_hz = ROTOR_ORDER * synthetic[:, -1, :1] / 60
    is_near = np.abs(FREQUENCIES - expected_hz) < 0.03 * expected_hz + 6
    assert np.quantile((power * is_near).sum(1) / power.sum(1), 0.1) > 0.9
    leftover_power = (power * (np.abs(FREQUENCIES - 300) < 10))[expected_hz[:, 0] != 300]
    assert leftover_power.max() < 1e-2 * power.max()
    cross_spectra = csd(synthetic[:, 0], synthetic[:, 1])[1]
    peaks = np.take_along_axis(cross_spectra, np.abs(cross_spectra).argmax(1)[:, None], 1)
    np.testing.assert_allclose(np.angle(peaks), -np.pi / 2, atol=0.05)


def test_speed_change_adds_no_edge_transients():
    synthetic = generate_speed_changed_tones([600, 1000, 2400])
    assert (np.abs(synthetic).max(1) / synthetic.std(1)).max() < 2.5


def test_tone_above_nyquist_is_removed():
    assert np.median(generate_speed_changed_tones(4000).std(1)) < 0.05


@pytest.mark.parametrize("healthy_label", ["a", "z"])
def test_healthy_class_sets_default_speeds(healthy_label):
    X, y = build_dataset(generate_bearing_windows, [1500] * 4, (900, 2100) * 2)
    sampler = build_sampler(healthy=healthy_label)
    sampler.fit(X, np.where(y == "fault", "fault", healthy_label))
    assert set(sampler.sample({"fault": 4})[0][:, -1, 0]) == {900, 2100}


@pytest.mark.parametrize(
    ("healthy_rpm", "labels"),
    [
        ((900, 1500, 2100) * 20, ["fault", "healthy"]),
        ((900, 1500, 2100) * 20, [1, 0]),
        ((2100,) * 20, ["fault", "healthy"]),
    ],
)
def test_mains_hum_keeps_its_frequency(healthy_rpm, labels):
    X, y = build_dataset(generate_rotor_windows, [1500] * 4, healthy_rpm, 0.1, hum_amplitude=0.3)
    y = np.where(y == "fault", *labels)
    synthetic, _ = generate_synthetic_samples(build_sampler(speeds=[2100]), X, y)
    unmoved, moved = (compute_tone_amplitudes(synthetic, hz, 25) for hz in (700, 700 * 2100 / 1500))
    assert np.median(moved / unmoved) < 0.3


def test_rms_follows_the_healthy_windows():
    X, y = build_dataset(generate_bearing_windows, [900] * 4)
    X[y == "healthy", 0] *= (X[y == "healthy", 1] / 900) ** 2
    X[y == "fault", 0] *= 10
    synthetic, _ = generate_synthetic_samples(build_sampler(speeds=1500), X, y)
    gain = np.median(synthetic[:, 0].std(1)) / X[y == "fault", 0].std()
    assert gain == pytest.approx((1500 / 900) ** 2, rel=0.2)


@pytest.mark.parametrize("other_class_size", [6, 40])
def test_no_class_affects_another_if_the_healthy_class_is_unknown(other_class_size):
    other = generate_rotor_windows([900, 2100] * (other_class_size // 2), 1)
    other[:, :2] *= (other[:, 2:] / 900) ** 2
    X = np.concatenate([other, generate_bearing_windows([900] * 5, 1)[:, [0, 0, 1]]])
    sampler = build_sampler(speeds=2100).fit(X, [0] * other_class_size + [1] * 5)
    synthetic, _ = sampler.sample({1: 30})
    peak_heights = compute_spectra(synthetic[:, 0]).max(1)
    assert (compute_tone_amplitudes(synthetic, 420, 5) < 0.5 * peak_heights).all()
    assert np.median(synthetic[:, 0].std(1)) == pytest.approx(X[-5:, 0].std(), rel=0.1)


@pytest.mark.parametrize("build", [build_sampler, build_injection_sampler])
@pytest.mark.parametrize(("label", "healthy"), [("Normal", None), ("reference", "reference")])
def test_small_healthy_class_gets_no_fault_content(build, label, healthy):
    X, y = build_dataset(generate_rotor_windows, [1500, 2100] * 10, [1500] * 6)
    sampler = build(healthy=healthy, speeds=2100).fit(X, np.where(y == "fault", y, label))
    synthetic, _ = sampler.sample({label: 40})
    assert compute_tone_amplitudes(synthetic, 420, 15).max() < 0.01
    assert np.median(synthetic[:, 0].std(1)) == pytest.approx(0.02, rel=0.1)


def test_requested_speeds_raise_no_false_alarms_if_healthy_windows_lack_them():
    """The fault only doubles a shaft tone, so an unseen speed differs more than the fault does."""
    speeds = [900, 1500, 2100]
    X, y = build_dataset(generate_rotor_windows, [1500] * 4, [1500] * 24, healthy_amplitude=0.3)
    steps = MultiSTFTFeaturizer(speed_channel=-1), LogisticRegression(C=100)
    model = make_pipeline(build_sampler(speeds=speeds), *steps).fit(X, y)
    predictions = model.predict(generate_rotor_windows([900, 2100] * 10, 0.3, seed=2))
    assert set(predictions) == {"healthy"}


@pytest.mark.parametrize(
    ("build", "speeds", "strategy", "expected"),
    [
        (build_sampler, [900, 1500], "auto", {"healthy": 8, "outer": 8}),
        (build_sampler, [1510], "auto", {"outer": 8}),
        (build_sampler, [900, 1500], {"outer": 5}, {"outer": 3}),
        (build_injection_sampler, [900, 1500], "auto", {"healthy": 8, "outer": 8}),
    ],
)
def test_auto_strategy_generates_every_class_at_the_requested_speeds(
    build, speeds, strategy, expected
):
    X, y = build_dataset(generate_bearing_windows, [1500] * 2, [1500] * 10)
    sampler = build(speeds=speeds, sampling_strategy=strategy)
    synthetic, labels = generate_synthetic_samples(sampler, X, np.where(y == "fault", "outer", y))
    assert Counter(labels.tolist()) == sampler.sampling_strategy_ == expected
    for label in expected:
        assert set(synthetic[labels == label, -1, 0]) == set(speeds)


@pytest.mark.parametrize("build", [build_sampler, build_injection_sampler])
def test_tachometer_jitter_does_not_smear_a_constant_tone(build):
    rng = np.random.default_rng(0)
    cycles = 2000 * np.arange(WINDOW_LENGTH) / FS + rng.random((8, 1))
    signals = np.sin(2 * np.pi * cycles) + rng.normal(0, 0.01, cycles.shape)
    rpm = 1500 * rng.normal(1, 0.005, (8, 9)).repeat(FS // 25, 1)[:, :WINDOW_LENGTH]
    X = with_speed(signals, rpm)

    def compute_off_peak_power_db(X):
        power = compute_spectra(X[:, 0]) ** 2
        is_off_peak = np.abs(FREQUENCIES - FREQUENCIES[power.argmax(1), None]) > 10
        return 10 * np.log10(np.median((power * is_off_peak).sum(1) / power.sum(1)))

    synthetic, _ = build().fit(X, ["healthy"] * 8).sample({"healthy": 30})
    assert compute_off_peak_power_db(synthetic) < compute_off_peak_power_db(X) + 6


def test_sources_are_recorded_at_the_target_speed_if_possible():
    X, y = build_dataset(generate_bearing_windows, [900, 900, 1500, 2100])
    sampler = build_sampler()
    resampled, _ = sampler.fit_resample(X, y)
    np.testing.assert_array_equal(resampled[:, -1], X[sampler.source_indices_, -1])


def test_measured_and_varying_speeds_give_constant_speed_windows():
    measured_rpm = np.random.default_rng(0).uniform(900, 2000, 40)
    run_up_rpm = np.tile(np.linspace(1200, 1600, WINDOW_LENGTH), (4, 1))
    X, y = build_dataset(generate_bearing_windows, run_up_rpm, measured_rpm)
    synthetic, _ = generate_synthetic_samples(build_sampler(), X, y)
    assert np.isin(synthetic[:, -1].round(6), measured_rpm.round(6)).all()
    assert not np.ptp(synthetic[:, -1], axis=1).any()
    np.testing.assert_allclose(estimate_envelope_orders(synthetic), DEFECT_ORDER, rtol=0.035)


def test_speed_channel_may_have_any_index():
    X, y = build_dataset(generate_rotor_windows, [1500] * 2, (900, 2100) * 3, 0.1)
    expected, _ = build_sampler().fit_resample(X, y)
    actual, _ = SpliceSampler(speed_channel=1, random_state=0).fit_resample(X[:, [0, 2, 1]], y)
    np.testing.assert_array_equal(actual[:, [0, 2, 1]], expected)


@pytest.mark.parametrize("length", [2, 3, 20, 201])
@pytest.mark.parametrize("speed_slope", [0, 5])
def test_short_windows_are_converted(length, speed_slope):
    X, y = build_small_dataset()
    X = X[..., :length] + np.outer([0, speed_slope], np.arange(length))
    synthetic, _ = generate_synthetic_samples(build_sampler(input_type="signal"), X, y)
    assert synthetic.shape == (4, 2, length)
    assert np.isfinite(synthetic).all()


def test_speed_channel_works_in_cross_validation_without_metadata_routing():
    X, y = build_dataset(generate_bearing_windows, [900] * 6, (900, 2100) * 9)
    model = make_pipeline(
        build_sampler(),
        EnvelopeFeaturizer(fs=FS, speed_channel=-1, faults=FAULTS),
        StandardScaler(),
        LogisticRegression(),
    )
    assert (cross_val_predict(model, X, y, cv=2) == y).all()
    search = GridSearchCV(model, {"splicesampler__speeds": [None, [900, 2100]]}, cv=2).fit(X, y)
    assert set(search.predict(generate_bearing_windows([2100] * 5, 1, seed=2))) == {"fault"}


@pytest.mark.parametrize("invalid_rpm", [0, -900, np.nan])
def test_invalid_speed_error_names_the_sample(invalid_rpm):
    X, y = build_small_dataset()
    X[7, -1, 100] = invalid_rpm
    with pytest.raises(ValueError, match="sample 7"):
        build_sampler().fit(X, y)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"speed_channel": -1, "speeds": 20_000}, r"factor of 8.*900 rpm \(sample [67] of X"),
        ({"speed_channel": -1, "speeds": [900, 0]}, "above zero"),
        ({"speed_channel": -1, "input_type": "features"}, "drop the speed channel"),
        ({"speed_channel": True}, "pass -1"),
        ({"speed_channel": 2}, "speed_channel"),
        ({"speed_channel": False, "speeds": 900}, "with_speed"),
        ({}, "looks like a shaft speed"),
    ],
)
def test_invalid_speed_parameters_raise(parameters, message):
    with pytest.raises(ValueError, match=message):
        SpliceSampler(**parameters).fit(*build_small_dataset())


@pytest.mark.parametrize("jitter_rpm", [0, 15])
def test_undeclared_constant_speed_channel_warns(jitter_rpm):
    X, y = build_dataset(generate_bearing_windows, [1500] * 2, [1500] * 4)
    X[:, 1] += jitter_rpm * generate_noise(WINDOW_LENGTH)
    with pytest.warns(UserWarning, match="looks like a shaft speed"):
        SpliceSampler(input_type="signal").fit(X, y)


def test_with_speed_accepts_a_scalar_one_speed_per_window_or_one_per_time_point():
    X, traces = np.zeros((3, 8)), np.arange(1, 25).reshape(3, 8)
    for rpm, expected in ((900, 900), (traces[:, 0], traces[:, :1]), (traces, traces)):
        np.testing.assert_array_equal(with_speed(X, rpm)[:, 1], np.broadcast_to(expected, X.shape))
    with pytest.raises(ValueError, match="3 windows of 8 points"):
        with_speed(X, [900, 1200])
