import pickle

import numpy as np
import pytest
import pywt
import torch
from numpy.testing import assert_allclose
from scipy import signal
from signals import generate_noise
from torch.nn.functional import adaptive_avg_pool1d

from sklearn_vibgan.dsp.cwt.transform import CWT, select_cwt_frequencies
from sklearn_vibgan.dsp.cwt.wavelets import load_wavelet

LENGTHS = [2, 3, 20, 200, 1009, 1024]
WAVELETS = ["cmor2-2", "cmor1.5-1", "cmor10-1", "cgau1", "cgau8", "gaus1", "mexh", "morl"]
WAVELETS += ["shan1-1.5", "fbsp2-1-1.5"]


def generate_tensor(*shape, dtype=torch.float32):
    return torch.from_numpy(generate_noise(*shape)).to(dtype)


def convolve_directly(x, frequencies, evaluate_wavelet):
    """Compute CWT magnitudes by direct convolution; `evaluate_wavelet` takes time in cycles."""
    lags = np.arange(1 - len(x), len(x))
    return np.abs(
        [np.convolve(x - x.mean(), f * evaluate_wavelet(f * lags), "valid") for f in frequencies]
    )


def compute_relative_error(actual, expected, axis=None):
    actual, expected = np.asarray(actual), np.asarray(expected)
    return np.max(
        np.linalg.norm(actual - expected, axis=axis) / np.linalg.norm(expected, axis=axis)
    )


def write_scalograms(cwt, x):
    out = torch.empty_like(cwt(x))
    cwt.write_scalograms(x, out)
    return out


@pytest.mark.parametrize("compute", [CWT.forward, write_scalograms])
@pytest.mark.parametrize("length", LENGTHS)
def test_every_scale_matches_direct_morlet_convolution(length, compute):
    def evaluate_morlet(cycles):
        return 2 * np.exp(-(cycles**2) / 8 + 2j * np.pi * cycles) / np.sqrt(8 * np.pi)

    x = generate_tensor(3, length) + 5
    frequencies = np.geomspace(0.3 / length, 0.5, 40)
    rows = compute(CWT(length, frequencies), x)
    assert (
        compute_relative_error(
            rows[2], convolve_directly(x[2].double().numpy(), frequencies, evaluate_morlet), -1
        )
        < 1e-4
    )


@pytest.mark.parametrize("name", WAVELETS)
def test_every_wavelet_family_matches_direct_convolution(name):
    wavelet, x, frequencies = (
        load_wavelet(name),
        generate_tensor(1024),
        select_cwt_frequencies(1024, 16),
    )
    expected = convolve_directly(
        x.double().numpy(),
        frequencies,
        lambda cycles: np.interp(cycles, wavelet.cycles, wavelet.values, 0, 0),
    )
    assert compute_relative_error(CWT(1024, frequencies, name)(x), expected, -1) < 1e-4
    pooled = expected.reshape(16, 32, -1).mean(-1)
    assert compute_relative_error(CWT(1024, frequencies, name, 32)(x), pooled) < 0.05


@pytest.mark.parametrize("name", WAVELETS)
def test_unit_tone_gives_one_at_its_frequency(name):
    frequency = 0.0203
    tone = torch.sin(2 * torch.pi * frequency * torch.arange(4096))
    amplitudes = CWT(4096, frequency * np.array([0.95, 1, 1.05]), name)(tone)[:, 1500:-1500]
    assert amplitudes[1].max() == pytest.approx(1, abs=0.01)
    if not name.startswith("shan"):  # its band is flat
        assert amplitudes.amax(-1).argmax() == 1


def test_chirp_matches_pywavelets():
    x = torch.from_numpy(signal.chirp(np.arange(1024), 0.02, 1024, 0.04))
    frequency = 0.03
    expected = np.abs(pywt.cwt((x - x.mean()).numpy(), [2 / frequency], "cmor2-2")[0][0])
    actual = CWT(1024, np.array([frequency]))(x)[0]
    assert compute_relative_error(actual, expected * 2 * np.sqrt(frequency / 2)) < 0.05


@pytest.mark.parametrize(
    ("length", "n_times"),
    [
        (1024, 64),
        (1024, 1),
        (1024, 256),
        (4096, 128),
        (1000, 64),
        (1009, 30),
        (2059, 465),
        (20, 64),
    ],
)
def test_short_output_matches_pooled_full_output(length, n_times):
    x = 0.1 * generate_tensor(4, length)
    x[:, 7::97] += 3
    frequencies = select_cwt_frequencies(length, 32)
    pooled = adaptive_avg_pool1d(CWT(length, frequencies)(x), n_times)
    cwt = CWT(length, frequencies, n_times=n_times)
    assert compute_relative_error(cwt(x), pooled) < 0.05
    assert_allclose(write_scalograms(cwt, x), cwt(x), atol=1e-6)


def test_real_wavelet_ripple_does_not_alias():
    x, frequencies = generate_tensor(8, 1024), np.geomspace(8, 32, 30) / 1024
    pooled = adaptive_avg_pool1d(CWT(1024, frequencies, "morl")(x), 64)
    assert compute_relative_error(CWT(1024, frequencies, "morl", 64)(x), pooled, (0, 2)) < 0.05


def test_pooled_impact_is_shift_invariant():
    impacts = torch.eye(1024)[480:544]
    totals = CWT(1024, np.array([0.45]), n_times=16)(impacts).sum((1, 2))
    assert_allclose(totals, 2 / 64, rtol=0.02)  # the wavelet's magnitude sums to 2


def test_rows_follow_order_of_frequencies():
    x, frequencies = generate_tensor(2, 512), select_cwt_frequencies(512, 12)
    order = np.random.default_rng(0).permutation(12)
    shuffled = CWT(512, frequencies[order])(x)
    assert_allclose(shuffled, CWT(512, frequencies)(x)[:, order], atol=1e-4)


def test_other_length_raises():
    with pytest.raises(ValueError, match="64 time points; got 65"):
        CWT(64, np.array([0.1]))(generate_tensor(65))


def test_pickling_and_dtype_conversion_preserve_output():
    cwt, x = CWT(256, select_cwt_frequencies(256, 8)), generate_tensor(256)
    copy = pickle.loads(pickle.dumps(cwt)).to(torch.float64)
    assert_allclose(copy(x.double()), cwt(x), atol=1e-5)


@pytest.mark.parametrize("length", LENGTHS)
def test_default_frequencies_ascend_below_nyquist(length):
    assert np.all(np.diff([0, *select_cwt_frequencies(length, 8), 0.5]) > 0)
