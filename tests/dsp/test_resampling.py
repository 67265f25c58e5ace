import numpy as np
import pytest
import torch
from signals import generate_noise

from sklearn_vibgan.dsp.resampling import (
    interpolate_signal,
    pad_reflect,
    resample_to_constant_speed,
)


def test_reflection_is_even_for_broadband_and_odd_for_smooth_signals():
    signals = torch.tensor([[3.0, -1, 2, -2, 1, -3], [0, 1, 2, 3, 4, 5]])
    assert pad_reflect(signals, 1, 1)[:, [0, -1]].tolist() == [[-1, 1], [-1, 6]]
    assert pad_reflect(signals, 1, 1, always_odd=True)[0, [0, -1]].tolist() == [7, -7]


@pytest.mark.parametrize("length", [2, 97, 128])
def test_interpolation_at_integer_times_is_the_identity(length):
    signals = torch.tensor(generate_noise(2, 3, length))
    actual = interpolate_signal(signals, torch.arange(length).double().expand(2, -1))
    torch.testing.assert_close(actual, signals)


def test_angular_resampling_turns_a_run_up_into_a_constant_tone():
    rpm = torch.linspace(1000, 1400, 2000).double()[None]
    phases = 2 * torch.pi * (rpm.cumsum(1) - (rpm + rpm[0, 0]) / 2) / 1200 / 25
    actual = resample_to_constant_speed(phases.sin()[None], rpm)[0, 0]
    np.testing.assert_allclose(actual, np.sin(2 * np.pi * np.arange(2000) / 25), atol=2e-3)
