import numpy as np
import pytest
from scipy.spatial.distance import pdist
from signals import generate_noise

from sklearn_vibgan.metrics import js_divergence, mmd


def test_mmd_of_two_gaussians_matches_closed_form():
    X, Y = generate_noise(2, 3000, 2)
    expected = 2 * (1 / 3) * (1 - np.exp(-2 / 6))
    assert mmd(X, Y + 1, bandwidth=1) == pytest.approx(expected, abs=0.02)


def test_blockwise_mmd_is_unbiased_on_sorted_sets_of_unequal_size():
    rng = np.random.default_rng(0)
    X, Y = (np.sort(rng.normal(size=(n_samples, 1)), axis=0) for n_samples in (5200, 2100))
    assert abs(mmd(X, Y, bandwidth=1)) < 0.003
    expected = 2 * (1 - np.exp(-1 / 6)) / 3**0.5
    assert mmd(X, Y + 1, bandwidth=1) == pytest.approx(expected, abs=0.02)


def test_mmd_excludes_kernel_diagonal():
    cross_term = (1 + np.exp(-2) + 2 * np.exp(-0.5)) / 4
    expected = np.exp(-0.5) + np.exp(-2) - 2 * cross_term
    assert mmd([[0], [1]], [[0], [2]], bandwidth=1) == pytest.approx(expected)


def test_default_bandwidth_is_median_distance():
    X, Y = generate_noise(30, 5), 2 * generate_noise(20, 5, seed=1)
    assert mmd(X, Y) == pytest.approx(mmd(X, Y, bandwidth=np.median(pdist(np.vstack([X, Y])))))


def test_js_divergence_of_half_overlapping_uniform_amplitudes_is_half_a_bit():
    X = np.linspace(0, 1, 10000).reshape(10, -1)
    assert js_divergence(X, X + 0.5) == pytest.approx(0.5, abs=0.02)


def test_js_divergence_of_spectra_with_one_common_tone_is_half_a_bit():
    low, common, high = np.sin(np.outer([0.5, 1.5, 2.5], np.arange(8192)))[:, None]
    assert js_divergence(low + common, common + high, on="spectrum") == pytest.approx(0.5, abs=0.01)


def test_js_divergence_of_proportional_spectra_is_zero():
    X = generate_noise(4, 256)
    assert {js_divergence(X, gain * X, on="spectrum") for gain in np.linspace(0.1, 7, 12)} == {0}


def test_js_divergence_is_robust_to_an_outlier():
    X, Y = generate_noise(20, 500), 3 * generate_noise(20, 500, seed=1)
    expected = js_divergence(X, Y)
    Y[0, 0] = 1e6
    assert js_divergence(X, Y) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    "metric", [mmd, js_divergence, lambda X, Y: js_divergence(X, Y, on="spectrum")]
)
def test_metric_is_invariant_to_channel_units_and_dtype(metric):
    X = np.rint(8 * generate_noise(20, 3, 256))
    Y = np.rint(8 * generate_noise(20, 3, 256, seed=1).cumsum(-1))
    X[:, 2] = Y[:, 2] = 7
    gain, offset = np.array([[1e-9], [1e6], [0.1]]), np.array([[0], [-1e9], [0]])
    assert metric(X * gain + offset, Y * gain + offset) == pytest.approx(metric(X, Y))
    assert metric(X.astype(np.int16), Y.tolist()) == pytest.approx(metric(X, Y))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: mmd(X, X[:1]), "at least 2 samples each.*got 4 and 1"),
        (lambda X: mmd(X, X[:, 1:]), r"\(256,\).*\(255,\)"),
        (lambda X: mmd(X, X, bandwidth=0), "bandwidth"),
        (lambda X: js_divergence(X, X * np.nan), "Y .*NaN"),
        (lambda X: js_divergence(X, X, on="phase"), "'amplitude' or 'spectrum'; got 'phase'"),
        (lambda X: js_divergence(*[X.reshape(4, 1, 16, 16)] * 2, on="spectrum"), "waveforms"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call(generate_noise(4, 256))
