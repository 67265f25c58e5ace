import numpy as np
import pytest
import torch
from signals import build_signal_reference_set, create_generator, generate_tones

from sklearn_vibgan import with_speed
from sklearn_vibgan.transforms.speed_change import SpeedChange


def convert_tones(ratios, seed=0):
    """Return tones with a period of 20 time points, before and after the speed change."""
    X, _ = generate_tones([20], [len(ratios)], 4096, noise_std=0.01)
    reference_set = build_signal_reference_set(with_speed(X[:, :1024], 1500), has_speed=True)
    speed_change, ratios = SpeedChange(reference_set, 1200), torch.tensor(ratios)
    signals = torch.tensor(X).float()[:, None, : speed_change.compute_input_lengths(ratios).max()]
    return signals, speed_change(signals, torch.arange(len(X)), ratios, create_generator(seed))


def test_unit_ratio_only_crops():
    signals, converted = convert_tones([1.0, 2.0])
    assert converted.shape == (2, 1, 1200)
    assert torch.equal(converted[0], signals[0, :, :1200])


def test_tone_frequency_scales_and_rms_is_kept():
    ratios = [0.5, 0.8, 1.5, 3.0]
    _, converted = convert_tones(ratios)
    frequencies = torch.fft.rfft(converted[:, 0], 2**15).abs().argmax(-1) / 2**15
    np.testing.assert_allclose(20 * frequencies, ratios, rtol=0.035)
    assert converted[..., 88:-88].std().item() == pytest.approx(0.5**0.5, rel=0.05)


def test_generator_determines_the_output():
    first, repeat, other = (convert_tones([0.5, 2.0], seed)[1] for seed in (0, 0, 1))
    assert torch.equal(first, repeat)
    assert not torch.allclose(first, other)
