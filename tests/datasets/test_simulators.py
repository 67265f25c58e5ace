import joblib
import numpy as np
import pytest
from scipy import signal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sklearn_vibgan import SpliceSampler
from sklearn_vibgan.datasets import make_bearing_faults, make_rotor_faults

for_each_simulator = pytest.mark.parametrize("simulate", [make_bearing_faults, make_rotor_faults])
SKF_6205 = {"n_rollers": 9, "roller_diameter": 0.3126, "pitch_diameter": 1.537, "contact_angle": 0}


def compute_envelope_spectrum(X):
    envelope = np.abs(signal.hilbert(X))
    return np.abs(np.fft.rfft(envelope - envelope.mean(-1, keepdims=True))).mean(0)


@pytest.mark.parametrize("geometry", [{}, SKF_6205])
@pytest.mark.parametrize("fault", ["inner", "outer", "roller"])
def test_envelope_spectrum_peaks_at_the_defect_frequency(fault, geometry):
    bunch = make_bearing_faults(8, length=12800, speeds=20, random_state=0, **geometry)
    spectrum = compute_envelope_spectrum(bunch.data[bunch.target == fault])  # a bin is 1 Hz
    expected = bunch.defect_frequencies[fault].mean()
    assert 50 + spectrum[50:].argmax() == pytest.approx(expected, rel=0.02)


def test_only_a_moving_defect_is_modulated_by_the_load_zone():
    X, y = make_bearing_faults(8, length=12800, speeds=20, random_state=0, return_X_y=True)
    inner, outer, roller = (
        compute_envelope_spectrum(X[y == fault]) for fault in ("inner", "outer", "roller")
    )
    assert inner[20] > 3 * outer[20]
    assert roller[8:10].max() > 3 * outer[8:10].max()


def test_vertical_sensors_lag_by_90_degrees_at_the_shaft_frequency():
    bunch = make_rotor_faults((0, 10, 0, 0), random_state=0)
    phasors = np.exp(-2j * np.pi * bunch.speed[:, None] * np.arange(1024) / bunch.fs)
    amplitudes = np.einsum("nct,nt->nc", bunch.data, phasors)
    np.testing.assert_allclose(
        np.angle(amplitudes[:, ::2] / amplitudes[:, 1::2], deg=True), 90, atol=10
    )


@for_each_simulator
def test_faults_are_learnable_from_many_windows_but_not_from_six(simulate):
    spectra = FunctionTransformer(lambda X: np.abs(np.fft.rfft(X)).reshape(len(X), -1))
    model = make_pipeline(spectra, StandardScaler(), LogisticRegression())
    test = simulate(50, random_state=1, return_X_y=True)
    few_shot_score, many_shot_score = (
        model.fit(*simulate(count, random_state=0, return_X_y=True)).score(*test)
        for count in ((100, 6, 6, 6), 100)
    )
    assert few_shot_score < 0.85 < many_shot_score


@for_each_simulator
def test_seed_fixes_the_data_and_preserves_the_global_random_state(simulate):
    state = joblib.hash(np.random.get_state())  # noqa: NPY002
    np.testing.assert_array_equal(*(simulate(2, random_state=3).data for _ in range(2)))
    assert joblib.hash(np.random.get_state()) == state  # noqa: NPY002
    assert not np.array_equal(simulate(2).data, simulate(2).data)


@for_each_simulator
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_samples": (5, 5)}, "a count for each"),
        ({"n_samples": 0}, "positive integer"),
        ({"speeds": 1500}, "divide rpm by 60"),
        ({"speeds": []}, "speeds must be positive"),
        ({"noise": np.nan}, "noise"),
        ({"length": 0}, "length"),
        ({"speed_channel": 7}, "speed_channel"),
    ],
)
def test_invalid_parameter_raises(simulate, options, message):
    with pytest.raises(ValueError, match=message):
        simulate(**options)


@for_each_simulator
def test_speed_channel_is_appended_to_the_same_vibration(simulate):
    plain, with_rpm = (simulate(2, speed_channel=flag, random_state=0) for flag in (False, True))
    np.testing.assert_array_equal(with_rpm.data[:, :-1].squeeze(), plain.data)
    np.testing.assert_allclose(with_rpm.data[:, -1].T, [60 * plain.speed] * 1024, rtol=1e-6)


@pytest.mark.parametrize(
    ("simulate", "channel"),
    [
        (make_bearing_faults, 0),
        (make_bearing_faults, 1),
        (make_rotor_faults, 2),
        (make_rotor_faults, -2),
    ],
)
def test_speed_channel_is_inserted_at_the_given_index(simulate, channel):
    plain, with_rpm = (
        simulate(2, speed_channel=index, random_state=0) for index in (False, channel)
    )
    np.testing.assert_array_equal(np.delete(with_rpm.data, channel, 1).squeeze(), plain.data)
    np.testing.assert_allclose(with_rpm.data[:, channel, 0], plain.rpm, rtol=1e-6)


@for_each_simulator
def test_oversized_output_raises_memory_error(simulate):
    with pytest.raises(MemoryError, match="Lower n_samples"):
        simulate(10**10)


@for_each_simulator
@pytest.mark.parametrize("length", [256, 1024])
def test_simulated_windows_are_inferred_to_be_signals(simulate, length):
    X, y = simulate(length=length, random_state=0, return_X_y=True)
    assert SpliceSampler().fit(X, y).input_type_ == "signal"
