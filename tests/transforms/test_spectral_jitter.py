import numpy as np
import pytest
import torch
from signals import build_signal_reference_set, create_generator, generate_noise

from sklearn_vibgan.transforms.spectral_jitter import SpeedAndGainJitter, compute_jitter_widths


def test_class_without_variance_gets_only_speed_jitter():
    jitter = SpeedAndGainJitter(build_signal_reference_set(generate_noise(1, 1024).repeat(3, 0)))
    tones = torch.sin(2 * torch.pi * torch.arange(jitter.input_length) / 16).expand(16, 1, -1)
    windows, repeat = (jitter(tones, torch.zeros(16).long(), create_generator()) for _ in range(2))
    assert windows.shape == (16, 1, 1024)
    assert torch.equal(windows, repeat)
    np.testing.assert_allclose(windows.std(-1), 0.5**0.5, rtol=0.005)
    frequencies = torch.fft.rfft(windows, 2**16).abs().argmax(-1) / 2**16
    assert 0.001 < (16 * frequencies).std() < 0.006


def test_rms_width_is_the_class_deviation_times_scotts_factor():
    log_gains = np.array([-0.2, 0.2, -0.2, 0.2])
    X = generate_noise(1, 1024) * np.exp(log_gains)[:, None]
    widths = compute_jitter_widths(build_signal_reference_set(X))[0, 0]
    assert widths[0] == pytest.approx(0.2 * 4**-0.2, rel=1e-4)
    assert widths[1:].max() < 1e-5
