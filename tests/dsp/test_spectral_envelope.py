import numpy as np
import pytest
import torch
from scipy import signal
from signals import generate_noise, generate_tones

from sklearn_vibgan.dsp.spectral_envelope import (
    compute_hann_periodogram,
    compute_minimum_phase,
    estimate_smooth_spectra,
    scale_frequency_axis,
)


@pytest.mark.parametrize("fft_size", [None, 800])
def test_periodogram_matches_scipy(fft_size):
    x = generate_noise(200)
    expected = signal.periodogram(x, window="hann", nfft=fft_size, detrend=False)[1] / 2
    actual = compute_hann_periodogram(torch.tensor(x), fft_size)
    np.testing.assert_allclose(actual[1:-1], expected[1:-1])


def test_minimum_phase_is_that_of_a_stable_all_pole_filter():
    response = signal.freqz([1], [1, -1.2, 0.7], 257, include_nyquist=True)[1]
    actual = compute_minimum_phase(torch.tensor(np.log(abs(response))))
    np.testing.assert_allclose(actual, np.angle(response), atol=1e-6)


def test_toneless_spectrum_is_the_noise_floor():
    X, _ = generate_tones([8], [4], 4096, noise_std=0.1)
    total, toneless = estimate_smooth_spectra(torch.tensor(X).float()[:, None], 17)
    assert (total.argmax(-1) == 4).all()
    np.testing.assert_allclose(toneless.mean(0), 0.01, rtol=0.25)


def test_frequency_axis_is_scaled_and_the_last_bin_repeated():
    scaled = scale_frequency_axis(torch.arange(5.0).expand(2, 1, -1), torch.tensor([2, 0.5]))
    assert scaled[:, 0].tolist() == [[0, 0.5, 1, 1.5, 2], [0, 2, 4, 4, 4]]
