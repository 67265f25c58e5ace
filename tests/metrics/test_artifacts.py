"""The quality report detects artifacts in single windows, and passes further real windows."""

import re

import numpy as np
import pytest

from sklearn_vibgan import with_speed
from sklearn_vibgan.metrics import quality_report


def generate_motor_current(rng, n_samples, sideband_amplitude=0.0):
    times = np.arange(20_000) / 5000
    cycles = (60 + rng.uniform(-0.02, 0.02, (n_samples, 1))) * times + rng.random((n_samples, 1))
    envelope = 1 + 2 * sideband_amplitude * np.sin(2 * np.pi * 2 * times)
    return envelope * np.sin(2 * np.pi * cycles) + 0.01 * rng.normal(size=cycles.shape)


def generate_damped_impacts(rng, n_samples, interval, amplitude=1.0):
    delays = (np.arange(1024) + rng.integers(interval, size=(n_samples, 1))) % interval
    responses = amplitude * np.exp(-delays / 12) * np.sin(1.3 * delays)
    return responses + 0.05 * rng.normal(size=delays.shape)


def generate_switching_tones(rng, n_samples, switch_time=1024):
    frequency_indices = (np.arange(n_samples)[:, None] + (np.arange(1024) >= switch_time)) % 3
    cycles = np.array([20, 30, 45])[frequency_indices].cumsum(1) / 2000 + rng.random((n_samples, 1))
    return np.sin(2 * np.pi * cycles) + 0.02 * rng.normal(size=cycles.shape)


def generate_burst_noise(rng, n_samples, outlier_gain=1.0, burst_gain=1.0):
    X = rng.normal(size=(n_samples, 1024))
    X[::6] *= outlier_gain
    X[:, :300] *= burst_gain
    return X


def generate_envelopes(rng, n_samples, offset=0.0):
    return np.hypot(*rng.normal(size=(2, n_samples, 1024))) + offset


def generate_clipped_noise(rng, n_samples, upper_limit=1.0, is_centered=False):
    X = rng.normal(size=(n_samples, 1024)).clip(-1, upper_limit)
    return X - is_centered * X.mean(1, keepdims=True)


# Case name -> expected problem, generator, parameters of the real windows, those of the artifact.
CASES = {
    "sidebands": ("lines", generate_motor_current, {}, {"sideband_amplitude": 10 ** (-45 / 20)}),
    "short interval": ("gaps", generate_damped_impacts, {"interval": 400}, {"interval": 330}),
    "long interval": ("gaps", generate_damped_impacts, {"interval": 100}, {"interval": 130}),
    "sparse impacts": ("gaps", generate_damped_impacts, {"interval": 700}, {"interval": 500}),
    "missing impacts": ("kurtosis", generate_damped_impacts, {"interval": 1000}, {"amplitude": 0}),
    "speed step": ("steadiness", generate_switching_tones, {}, {"switch_time": 400}),
    "high-RMS outlier": (
        "kurtosis",
        generate_burst_noise,
        {"outlier_gain": 10},
        {"burst_gain": 2.5},
    ),
    "constant outlier": (
        "kurtosis",
        generate_burst_noise,
        {"outlier_gain": 0},
        {"burst_gain": 2.5},
    ),
    "negative envelope": ("bounds", generate_envelopes, {}, {"offset": -0.2}),
    "clipped": ("bounds", generate_clipped_noise, {}, {"upper_limit": 1.2}),
    "clipped and centered": (
        "bounds",
        generate_clipped_noise,
        {"is_centered": True},
        {"upper_limit": 1.5},
    ),
}


def find_problems(X, X_synthetic, **options):
    y, y_synthetic = [0] * len(X), [0] * len(X_synthetic)
    report = quality_report(X, y, X_synthetic, y_synthetic, input_type="signal", **options)
    return report.problems.get(0, {})


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("case", CASES)
def test_artifact_in_one_fifth_of_windows_is_detected_and_real_windows_pass(case, seed):
    expected_problem, generate, real_params, artifact_params = CASES[case]
    rng = np.random.default_rng(seed)
    X, X_synthetic = generate(rng, 6, **real_params), generate(rng, 30, **real_params)
    assert find_problems(X, X_synthetic) == {}
    X_synthetic[:6] = generate(rng, 6, **real_params | artifact_params)
    assert expected_problem in find_problems(X, X_synthetic)


def test_message_gives_statistic_channel_limit_and_remedy():
    rng = np.random.default_rng(0)
    X, X_synthetic = (
        np.stack([rng.normal(size=(20, 1024)), generate_damped_impacts(rng, 20, interval)], axis=1)
        for interval in (100, 150)
    )
    message = find_problems(X, X_synthetic)["gaps"]
    pattern = r"interval in vibration channel 1 has a median of (\S+) time points.* at most (\S+) "
    value, limit = map(float, re.search(pattern, message).groups())
    assert (value, limit) == pytest.approx((150, 112), abs=4)
    assert message.startswith("gaps: 20 of 20 samples fail")
    assert "speed_channel" in message


@pytest.mark.parametrize(("real_count", "is_problem"), [(6, False), (60, True)])
def test_tolerated_failure_rate_decreases_with_real_sample_count(real_count, is_problem):
    rng = np.random.default_rng(0)
    X, X_synthetic = generate_burst_noise(rng, real_count), generate_burst_noise(rng, 100)
    X_synthetic[:12] = generate_burst_noise(rng, 12, burst_gain=2.5)
    assert ("kurtosis" in find_problems(X, X_synthetic)) == is_problem


@pytest.mark.parametrize(("leakage_db", "expected"), [(-60, set()), (-20, {"fidelity", "lines"})])
def test_only_negligible_stopband_leakage_is_ignored(leakage_db, expected):
    rng = np.random.default_rng(0)
    spectra = np.fft.rfft(rng.normal(size=(50, 1024))) * (np.arange(513) < 256)
    X, X_synthetic = np.split(np.fft.irfft(spectra), [20])
    X_synthetic += 10 ** (leakage_db / 20) * X.std() * rng.normal(size=X_synthetic.shape)
    assert set(find_problems(X, X_synthetic)) == expected


def test_coarse_quantization_sets_no_amplitude_limit():
    rng = np.random.default_rng(0)
    X, X_synthetic = np.split(np.rint(rng.normal(size=(106, 1024))).astype(np.int16), [6])
    assert find_problems(X, X_synthetic) == {}


def test_impact_intervals_scale_with_speed_and_other_speeds_skip_fidelity():
    rng = np.random.default_rng(0)

    def generate_windows(n_samples, interval, rpm):
        return with_speed(generate_damped_impacts(rng, n_samples, interval), rpm)

    X, same_speed = generate_windows(6, 300, 600), generate_windows(10, 300, 600)
    converted, unconverted = generate_windows(20, 100, 1800), generate_windows(20, 300, 1800)
    assert find_problems(X, np.vstack([same_speed, converted]), speed_channel=-1) == {}
    assert set(find_problems(X, np.vstack([same_speed, unconverted]), speed_channel=-1)) == {"gaps"}
    problems = find_problems(X, converted, speed_channel=-1)
    assert set(problems) == {"rows"}
    assert "sampler's speeds" in problems["rows"]
