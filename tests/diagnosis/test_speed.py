"""SpeedEstimator on signals whose true speed is known."""

import numpy as np
import pytest
from signals import FS, compute_revolutions, generate_bearing_windows, generate_noise
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_vibgan import SpeedEstimator, with_speed


def generate_shaft_tones(rpm, orders=(1, 2, 3), seed=0):
    rng = np.random.default_rng(seed)
    angle = 2 * np.pi * compute_revolutions(np.asarray(rpm, float), rng)
    return sum(np.sin(order * angle) for order in orders) + rng.normal(0, 0.5, angle.shape)


@parametrize_with_checks([SpeedEstimator(fs=10, rpm=1500)])
def test_scikit_learn_check(estimator, check):
    check(estimator)


def test_speed_is_found_although_the_training_speed_is_nominal():
    rng = np.random.default_rng(0)
    training_rpm, test_rpm = rng.uniform(1850, 1930, 20), np.linspace(1660, 1950, 20)
    estimator = SpeedEstimator(fs=FS, rpm=1800).fit(generate_shaft_tones(training_rpm))
    X = generate_shaft_tones(test_rpm, seed=1)
    output = estimator.transform(X)
    np.testing.assert_array_equal(output[:, 0], X)
    np.testing.assert_allclose(output[:, 1, 0], test_rpm, rtol=0.01)


def test_speed_channel_is_scaled_in_a_copy():
    rpm = np.repeat([1500, 3000], 10)
    nominal = rpm * np.random.default_rng(0).uniform(0.93, 1.07, 20)
    X = with_speed(1e-20 * generate_shaft_tones(rpm), nominal)[:, ::-1]
    X.flags.writeable = False
    output = SpeedEstimator(fs=FS, speed_channel=0).fit_transform(X)
    np.testing.assert_array_equal(output[:, 1], X[:, 1])
    np.testing.assert_allclose(output[:, 0, 0], rpm, rtol=0.01)


def test_median_speed_is_nominal_without_shaft_harmonics():
    rpm = np.linspace(1750, 1850, 21)
    output = SpeedEstimator(fs=FS, rpm=1800).fit_transform(generate_shaft_tones(rpm, [4.3, 17.6]))
    np.testing.assert_allclose(output[:, 1, 0], rpm, rtol=0.005)


def test_nominal_speed_is_kept_where_the_vibration_does_not_show_it():
    noise = generate_noise(30, 4096)
    assert (SpeedEstimator(fs=FS, rpm=1800).fit_transform(noise)[:, 1] == 1800).all()
    estimator = SpeedEstimator(fs=FS, rpm=1800).fit(generate_shaft_tones([1750] * 10))
    assert (estimator.transform(np.vstack([noise, np.zeros(4096)]))[:, 1] == 1800).all()


def test_defect_harmonics_do_not_move_the_estimate():
    rpm = np.full(10, 1750)
    estimator = SpeedEstimator(fs=FS, rpm=1800).fit(generate_shaft_tones(rpm, [1, 2, 3, 4]))
    X = generate_shaft_tones(rpm, [1, 2, 3, 4], 1) + generate_bearing_windows(rpm, 20)[:, 0]
    np.testing.assert_allclose(estimator.transform(X)[:, 1, 0], rpm, rtol=0.01)


def test_estimate_stays_within_tolerance():
    estimator = SpeedEstimator(fs=FS, rpm=1800, tolerance=0.03)
    estimator.fit(generate_shaft_tones([1800] * 10))
    estimates = estimator.transform(generate_shaft_tones([1730, 1870]))[:, 1, 0]
    assert np.abs(estimates / 1800 - 1).max() <= 0.03


@pytest.mark.parametrize(
    ("params", "message"),
    [({}, "rpm=None"), ({"rpm": 25}, "multiply it by 60"), ({"rpm": 1800, "tolerance": 10}, "tol")],
)
def test_invalid_parameters_raise(params, message):
    with pytest.raises(ValueError, match=message):
        SpeedEstimator(fs=FS, **params).fit(generate_noise(5, 4096))
