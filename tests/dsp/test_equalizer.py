import pytest
import torch
from signals import generate_noise

from sklearn_vibgan.dsp.equalizer import Equalizer


@pytest.mark.parametrize("length", [2, 21, 1024])
def test_equal_gains_only_scale(length):
    x = torch.from_numpy(generate_noise(3, length)).float()
    torch.testing.assert_close(Equalizer(length, 17)(x, torch.full((3, 17), 2.0)), 2 * x)


def test_tone_gets_its_band_gain_with_zero_phase_and_no_wraparound():
    equalize, gains = Equalizer(1024, 17), torch.ones(17)
    gains[4] = 2
    tone = torch.sin(2 * torch.pi * torch.arange(1024) / 8)
    torch.testing.assert_close(equalize(tone, gains)[32:-32], 2 * tone[32:-32], atol=0.12, rtol=0)
    assert equalize(torch.eye(1024)[-2], gains)[:-34].abs().max() < 1e-6
