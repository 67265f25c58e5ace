import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from signals import generate_noise
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sklearn_vibgan import MultiSTFTFeaturizer


def generate_tone(frequency, fs=12_000, length=2048):
    return np.sin(2 * np.pi * frequency * np.arange(length) / fs)


def test_named_features_match_scipy():
    X = generate_noise(3, 1000)
    spectrum = signal.stft(X - X.mean(1, keepdims=True), nperseg=64, noverlap=48)[2]
    magnitudes = np.abs(spectrum[:, 5])
    featurizer = MultiSTFTFeaturizer().set_output(transform="pandas")
    table = featurizer.fit_transform(X)
    assert_allclose(table["stft64_level_bin5"], magnitudes.mean(1) ** 0.5, rtol=1e-5)
    assert_allclose(table["stft64_variation_bin5"], magnitudes.std(1) ** 0.5, rtol=1e-5)
    table = featurizer.set_params(summarize=False, power=1).fit_transform(X)
    assert_allclose(table["stft64_frame9_bin5"], magnitudes[:, 9], rtol=1e-4)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e6])
def test_unscaled_svm_detects_weak_tone_and_impacts_in_any_unit(unit):
    X, y = generate_noise(60, 1024), np.arange(60) % 3
    X[y == 1] += 0.7 * generate_tone(1000, length=1024)
    for index in np.flatnonzero(y == 2):
        X[index, index::200] += 8
    model = make_pipeline(MultiSTFTFeaturizer(), SVC())
    assert cross_val_score(model, unit * X, y, cv=3).mean() > 0.95


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"stft_sizes": (32, 512)}, "window length of 256"),
        ({"stft_sizes": (32, 32)}, "distinct"),
        ({"stft_sizes": 32}, "must list"),
        ({"stft_sizes": ()}, "must list"),
        ({"power": 0}, "power=0"),
    ],
)
def test_fit_rejects_invalid_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        MultiSTFTFeaturizer(**parameters).fit(np.eye(4, 256))
