"""The residual of a window is its noise and its impacts, without its tones."""

import numpy as np
import pytest
import torch
from signals import generate_impacts, generate_noise, generate_tones

from sklearn_vibgan.dsp.residual import extend_signal, extrapolate_signal, remove_tones


def compute_residual(X):
    length = X.shape[-1]
    extended = extend_signal(torch.tensor(X[:, None]).float(), 32)
    return remove_tones(extended, length)[:, 0, :length].numpy()


def test_extrapolation_continues_a_tone():
    X = torch.tensor(generate_tones([23.7], [4], length=280, noise_std=1e-3)[0])
    torch.testing.assert_close(extrapolate_signal(X[:, :256], 24), X[:, 256:], atol=0.05, rtol=0)


@pytest.mark.parametrize("length", [2, 33, 1000])
def test_extension_keeps_the_window_and_has_the_requested_multiple(length):
    X = torch.tensor(generate_noise(3, 2, length)).float()
    extended = extend_signal(X, 32)
    assert extended.shape[-1] % 32 == 0
    assert extended[..., :length].equal(X)


@pytest.mark.parametrize(("period", "length"), [(7.3, 1024), (166.7, 8000), (61.1, 777)])
def test_residual_of_a_noisy_tone_is_its_noise_up_to_the_ends(period, length):
    noise = 0.02 * generate_noise(4, length, seed=1)
    residual = compute_residual(generate_tones([period], [4], length)[0] + noise)
    assert np.corrcoef(residual.ravel(), noise.ravel())[0, 1] > 0.85
    assert np.abs(residual).max() < 6 * 0.02


@pytest.mark.parametrize("interval", [90, 400])
def test_residual_keeps_periodic_impacts(interval):
    X = generate_impacts(interval, 4)
    assert np.corrcoef(compute_residual(X).ravel(), X.ravel())[0, 1] > 0.9
