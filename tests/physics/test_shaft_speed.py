"""Mistakes of unit raise an error that names the unit, and real machines pass."""

import numpy as np
import pytest

from sklearn_vibgan import with_speed
from sklearn_vibgan.physics.shaft_speed import (
    check_revolution_count,
    check_speed_list,
    check_speed_unit,
    detect_speed_unit_mismatch,
)

X = np.zeros((2, 2048))
TIME = np.arange(2048)
NOISE = np.random.default_rng(0).standard_normal(2048)


@pytest.mark.parametrize(
    "pulses",
    [
        np.where(TIME % 400 < 20, 5, 0),
        np.where(TIME % 400 < 20, 4.8, 0.2) + 0.02 * NOISE,
        np.where(abs(TIME - 1000) < 20, 200, 4000),
        2.6 + 2.5 * np.sin(TIME / 50),
    ],
    ids=["from zero", "with offset", "single inverted", "sinusoidal"],
)
def test_tachometer_pulse_train_raises(pulses):
    with pytest.raises(ValueError, match=r"^rpm must be .*pulse train"):
        with_speed(X, pulses)


@pytest.mark.parametrize(
    "rpm",
    [
        np.linspace(100, 3000, 2048) + 15 * NOISE,
        1500 * (1 + 0.1 * NOISE),
        np.where(TIME % 800 < 400, 1500, 750),
        np.where(TIME < 1000, 600, 2400),
        200 + 2000 * np.sin(np.pi * TIME / 2048),
    ],
    ids=["run-up", "noisy", "missed pulses", "step", "up and down"],
)
def test_real_speed_trace_passes(rpm):
    np.testing.assert_array_equal(with_speed(X, rpm)[1, 1], rpm)


@pytest.mark.parametrize("speeds", [[], [[900]], [900, 0], np.nan, -900, np.inf])
def test_invalid_speed_list_names_the_parameter(speeds):
    with pytest.raises(ValueError, match=r"^speeds must be positive"):
        check_speed_list(speeds, "speeds")


def test_low_speed_needs_half_a_revolution_per_window():
    check_revolution_count(np.array([20.0]), 65_536, 25_600, "rpm")
    check_revolution_count(np.array([600.0]), 256, 25_600, "rpm")
    with pytest.raises(ValueError, match=r"^rpm must be in rpm.*29\.95.*Hz"):
        check_revolution_count(np.array([29.95]), 4096, 12_000, "rpm")


def test_speed_in_another_unit_differs_from_the_fitted_speeds():
    rpm, fitted_rpm = np.array([300, 25, 6000, 90_000, 125.7]), np.array([1200, 1800])
    assert np.flatnonzero(detect_speed_unit_mismatch(rpm, fitted_rpm)).tolist() == [1, 3, 4]
    with pytest.raises(ValueError, match=r"1200 to 1800 rpm; got 25\. .*Hz"):
        check_speed_unit(rpm, fitted_rpm, "rpm")
