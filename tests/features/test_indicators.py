import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

from sklearn_vibgan import IndicatorFeaturizer

FS = 12_000
TIME = np.arange(12_000) / FS


def compute_indicators(X, **options):
    return IndicatorFeaturizer(fs=FS, **options).set_output(transform="pandas").fit_transform(X)


def generate_skewed_noise(*shape):
    return np.random.default_rng(0).gamma(2, size=shape)


@pytest.mark.parametrize("length", [1024, 777])
def test_every_column_matches_scipy(length):
    X = generate_skewed_noise(5, length)
    x = X - X.mean(1, keepdims=True)
    rms, peak, mean = x.std(1), abs(x).max(1), abs(x).mean(1)
    frequencies, power = signal.periodogram(X, FS, scaling="spectrum")
    band = np.minimum(frequencies // 750, 7)
    stft_frequencies, _, frames = signal.spectrogram(
        x, FS, "hann", 64, 48, detrend=False, mode="magnitude"
    )
    kurtosis = ((frames**4).mean(-1) / (frames**2).mean(-1) ** 2 - 2)[:, 1:-1]
    expected = {
        "rms": rms,
        "peak": peak,
        "crest_factor": peak / rms,
        "impulse_factor": peak / mean,
        "shape_factor": rms / mean,
        "clearance_factor": peak / np.sqrt(abs(x)).mean(1) ** 2,
        "skewness": stats.skew(X, 1),
        "kurtosis": stats.kurtosis(X, 1, fisher=False),
        **{f"energy_{750 * k}_{750 * (k + 1)}": power[:, band == k].sum(1) for k in range(8)},
        "spectral_kurtosis_max": kurtosis.max(1),
        "spectral_kurtosis_mean": kurtosis.mean(1),
        "spectral_kurtosis_frequency": stft_frequencies[1 + kurtosis.argmax(1)],
    }
    table = compute_indicators(X)
    assert table.columns.tolist() == list(expected)
    assert_allclose(table, np.transpose(list(expected.values())), rtol=1e-4, atol=1e-6)
    assert_allclose(table.filter(like="energy").sum(axis=1), rms**2, rtol=1e-5)


def test_tone_square_wave_and_noise_match_closed_forms():
    tone = np.sin(2 * np.pi * 1001 * TIME)
    square = np.tile([1, 1, -1, -1], 3000)
    table = compute_indicators([3 * tone, square, np.random.default_rng(0).normal(size=FS)])
    assert_allclose(table.rms, [3 / np.sqrt(2), 1, 1], rtol=0.01)
    assert_allclose(table.crest_factor[:2], [np.sqrt(2), 1], rtol=1e-4)
    assert_allclose(table.impulse_factor[:2], [np.pi / 2, 1], rtol=1e-4)
    assert_allclose(table.clearance_factor[:2], [1.7189, 1], rtol=1e-3)
    assert_allclose(table.shape_factor, [np.pi / np.sqrt(8), 1, np.sqrt(np.pi / 2)], rtol=0.01)
    assert_allclose(table["kurtosis"], [1.5, 1, 3], rtol=0.03)
    assert table.energy_750_1500[0] == pytest.approx(4.5)
    assert table.spectral_kurtosis_mean[2] == pytest.approx(0, abs=0.03)


def test_spectral_kurtosis_locates_resonance_and_ignores_rounding():
    time_since_impact = TIME % 0.05
    impacts = 8 * np.exp(-1000 * time_since_impact) * np.sin(2 * np.pi * 3750 * time_since_impact)
    tone = np.sin(2 * np.pi * 750 * TIME)
    table = compute_indicators(
        [impacts + 5 * tone + np.random.default_rng(0).normal(size=FS), tone]
    )
    assert table.spectral_kurtosis_frequency[0] == pytest.approx(3750, abs=200)
    assert table.spectral_kurtosis_max[0] > 5
    assert table.spectral_kurtosis_max[1] == pytest.approx(0, abs=0.01)


def test_bands_may_overlap_and_include_only_lower_edge():
    table = compute_indicators(
        [np.sin(2 * np.pi * 1000 * TIME)], bands=[(10, 1000), (1000, 2000), (0, 6e3)]
    )
    assert_allclose(table.filter(like="energy"), [[0, 0.5, 0.5]], atol=1e-6)


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e15, 0), (1e18, 0), (1e-3, 1e6)])
def test_only_amplitude_features_scale_with_unit(scale, offset):
    X = generate_skewed_noise(5, 1024)
    powers = np.repeat([1, 0, 2, 0], [2, 6, 8, 3])
    assert_allclose(
        compute_indicators(X * scale + offset) / scale**powers, compute_indicators(X), 1e-4, 1e-5
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"bands": [(10, 1000)]}, "sampling rate as fs"),
        ({"bands": (0.1, 0.2)}, "pairs of edges"),
        ({"bands": [(0.1, 0.2)] * 2}, "distinct pairs"),
        ({"bands": [(0.1, 0.1001)]}, "longer windows"),
        ({"bands": 0}, "bands"),
        ({"stft_size": 512}, "stft_size"),
    ],
)
def test_fit_rejects_invalid_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        IndicatorFeaturizer(**parameters).fit(np.eye(4, 256))
