import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from signals import generate_noise

from sklearn_vibgan.dsp.envelope import compute_envelope_spectrum, compute_order_spectrum
from sklearn_vibgan.dsp.fourier import summarize_stft

BAND = (0.025, 0.5)


def generate_modulated_tone(length, cycles):
    """Return a (1, length) carrier that is modulated by 30 %, `cycles` times."""
    time = np.arange(length, dtype=np.float32)[None] / length
    return (1 + 0.3 * np.cos(2 * np.pi * cycles * time)) * np.sin(1900 * time)


@pytest.mark.parametrize("batch_size", [1, 20])  # one for each FFT backend
@pytest.mark.parametrize("length", [1000, 1001, 1002, 1003])
def test_envelope_peak_equals_modulation_depth(length, batch_size):
    x = generate_modulated_tone(length, 40).repeat(batch_size, 0)
    depths = compute_envelope_spectrum(x, BAND, [False])[-1, 0]
    assert depths.argmax() + 1 == 40
    assert depths.max() == pytest.approx(0.3, rel=0.01)


@pytest.mark.parametrize("length", [1009, 1022, 1500])
def test_order_peak_between_bins_equals_modulation_depth(length):
    x, orders = generate_modulated_tone(length, 40.4), np.arange(1, 100) / 10
    depths = compute_order_spectrum(x, np.full((1, 1), 10.1 / length), orders, BAND, [False])
    assert orders[depths.argmax()] == 4
    assert depths.max() == pytest.approx(0.3, rel=0.03)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_tensors_give_same_spectra_as_arrays(device):
    x = generate_noise(4, 1022).astype(np.float32)
    x[3] = 0
    shaft_frequency = np.linspace([1, 4, 9, 9], [1, 5, 9, 9], 1022, axis=1, dtype=np.float32) / 1000
    orders, band = np.arange(1, 40, dtype=np.float32), (10 * shaft_frequency[:, :1], 0.4)
    for compute in (
        lambda x: compute_envelope_spectrum(x, BAND, [False, True]),
        lambda x: compute_order_spectrum(x, shaft_frequency, orders, band, [False, True]),
        lambda x: summarize_stft(x, 32),
    ):
        assert_allclose(compute(torch.tensor(x, device=device)).cpu(), compute(x), atol=1e-5)
