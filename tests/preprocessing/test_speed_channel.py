"""An undeclared speed channel is detected, and a sensor that measures gravity is not one."""

import warnings

import numpy as np
import pytest

from sklearn_vibgan import with_speed
from sklearn_vibgan.preprocessing.speed_channel import split_speed_channel

NOISE = np.random.default_rng(0).standard_normal((8, 3, 1024))


@pytest.mark.parametrize("channel", [0, 1, -1])
def test_split_returns_the_other_channels_in_order(channel):
    X = np.insert(NOISE, channel % 4, 900, axis=1)
    vibration, speeds = split_speed_channel(X, channel)
    np.testing.assert_array_equal(vibration, NOISE)
    np.testing.assert_array_equal(speeds, np.full((8, 1024), 900))


@pytest.mark.parametrize("rms", [0.5, 5, 20])
@pytest.mark.parametrize("offsets", [(1000, 930), (1000,), (981, 750), (16384, 15000)])
def test_gravity_axis_is_not_a_speed(offsets, rms):
    X = rms * NOISE * [[1], [3], [0.7]]
    X[:, 2] += np.resize(offsets, 8)[:, None]
    with warnings.catch_warnings(action="error"):
        assert split_speed_channel(X, None)[1] is None


@pytest.mark.parametrize(
    "rpm",
    [
        np.linspace(1700, 1800, 8),
        np.linspace(1700, 1800, 8)[:, None] + 3 * np.sin(np.linspace(0, 9, 1024)),
        np.resize([900, 2100], 8)[:, None] + 20 * NOISE[:, 2],
    ],
    ids=["constant", "drifting", "noisy"],
)
def test_undeclared_varying_speed_raises(rpm):
    with pytest.raises(ValueError, match=r"Channel 1 .* speed_channel=1"):
        split_speed_channel(with_speed(NOISE[:, 0], rpm), None)


def test_pulse_train_in_the_speed_channel_raises():
    X = NOISE.copy()
    X[:, -1] = np.where(np.arange(1024) % 400 < 20, 4.8, 0.2)
    with pytest.raises(ValueError, match=r"speed_channel=-1.*rpm.*pulse train"):
        split_speed_channel(X, -1)
