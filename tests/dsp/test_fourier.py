import pytest
import torch
from numpy.testing import assert_allclose
from scipy import signal
from signals import generate_noise

from sklearn_vibgan.dsp.fourier import (
    compute_stft,
    compute_welch_power,
    count_stft_frames,
    select_stft_sizes,
)


def generate_tensor(*shape, dtype=torch.float32):
    return torch.from_numpy(generate_noise(*shape)).to(dtype)


@pytest.mark.parametrize(
    ("length", "size", "hop"),
    [(2, 2, 1), (20, 8, 4), (200, 7, 1), (1000, 128, 32), (1001, 33, 8), (1024, 64, 32)],
)
def test_stft_matches_scipy(length, size, hop):
    x = generate_tensor(2, 3, length, dtype=torch.float64)
    spectrum = compute_stft(x, size, hop)
    expected = signal.stft(x.numpy(), nperseg=size, noverlap=size - hop)[2]
    assert_allclose(spectrum.mT, expected, atol=1e-12)
    assert count_stft_frames(length, size) == compute_stft(x, size).shape[-2]


@pytest.mark.parametrize(
    ("length", "sizes"),
    [(2, (2,)), (20, (8,)), (200, (4, 16, 64)), (1024, (32, 128, 512)), (4096, (128, 512, 2048))],
)
def test_default_stft_sizes_depend_on_length(length, sizes):
    assert select_stft_sizes(length) == sizes


def test_cached_window_from_inference_mode_supports_autograd():
    x = generate_tensor(64).requires_grad_()
    with torch.inference_mode():
        compute_stft(x.detach(), 22)
    (gradient,) = torch.autograd.grad(compute_stft(x, 22).abs().sum(), x, create_graph=True)
    gradient.square().sum().backward()
    assert x.grad.any()


def test_welch_power_matches_scipy():
    X = generate_noise(5, 2, 500)
    X -= X.mean(-1, keepdims=True)
    _, power = signal.welch(X, nperseg=64, noverlap=48, detrend=False, scaling="spectrum")
    assert_allclose(2 * compute_welch_power(X, 64)[:, 1:-1], power.mean(0)[:, 1:-1])
