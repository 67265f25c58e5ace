import pickle

import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose, assert_array_equal
from signals import generate_noise
from sklearn import config_context
from sklearn.base import clone

from sklearn_vibgan import (
    CWTTransformer,
)


def generate_windows(*shape):
    return generate_noise(*(shape or (40, 256)))


def generate_tone(frequency, fs=12_000, length=2048):
    return np.sin(2 * np.pi * frequency * np.arange(length) / fs)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"fs": 12_000, "fmax": 6001}, "Nyquist.*fmax=6001"),
        ({"fmin": 100}, "sampling rate as fs"),
        ({"fmin": 0}, "above 0"),
        ({"fmin": 0.3, "fmax": 0.1}, "Swap them"),
        ({"fs": np.nan}, "fs must be.* finite"),
        ({"wavelet": "db4"}, "must be a continuous wavelet"),
        ({"wavelet": "cmor0-0"}, "must be a continuous wavelet"),
        ({"wavelet": "cmor0.001-0.02"}, "one cycle under its envelope"),
        ({"wavelet": "shan3-1"}, "one cycle under its envelope"),
        ({"wavelet": "cmor1-2000"}, "one cycle under its envelope"),
        ({"n_scales": 0}, "n_scales"),
        ({"n_times": 0}, "n_times"),
        ({"device": "cuda:99"}, "device='cpu'"),
    ],
)
def test_fit_rejects_invalid_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        CWTTransformer(**parameters).fit(np.eye(4, 256))


def test_frame_output_requires_flatten():
    X = generate_windows(2, 64)
    with pytest.raises(ValueError, match="flatten=True"):
        CWTTransformer(flatten=False).set_output(transform="pandas")
    cwt = CWTTransformer(n_scales=4).set_output(transform="pandas")
    with pytest.raises(ValueError, match="flatten=True"):
        cwt.set_params(flatten=False).fit_transform(X)
    cwt = CWTTransformer(n_scales=4, flatten=False)
    with config_context(transform_output="polars"):
        with pytest.raises(ValueError, match="flatten=True"):
            cwt.fit_transform(X)
        assert cwt.set_output(transform="default").fit_transform(X).shape == (2, 1, 4, 64)


def test_tones_peak_at_their_frequency_with_their_amplitude():
    cwt = CWTTransformer(n_scales=256, fs=12_000, flatten=False)
    center_column = cwt.fit_transform([generate_tone(146), generate_tone(3885)])[:, 0, :, 32]
    assert_allclose(cwt.frequencies_[center_column.argmax(1)], [146, 3885], rtol=0.011)
    assert_allclose(center_column.max(1), 1, atol=0.01)


@pytest.mark.parametrize("wavelet", ["cmor2-2", "cmor1-0.5", "cgau1", "gaus1", "mexh", "shan1.5-1"])
def test_every_wavelet_preserves_tone_amplitude(wavelet):
    cwt = CWTTransformer(wavelet=wavelet, n_scales=9, n_times=None, fmin=0.03, flatten=False)
    tones = np.sin(
        2 * np.pi * cwt.fit(generate_windows(1, 2048)).frequencies_[:, None] * np.arange(2048)
    )
    amplitudes = cwt.transform(tones)[:, 0, :, 700:-700].max(-1).diagonal()
    assert_allclose(amplitudes, 1, atol=0.06)


def compute_features(transformer, X):
    return clone(transformer).fit_transform(X)


def test_wavelet_object_equals_its_name_unless_modified():
    wavelet = pywt.ContinuousWavelet("cmor1.5-1")
    by_object, by_name = (CWTTransformer(wavelet=value) for value in (wavelet, "cmor1.5-1"))
    assert_array_equal(
        compute_features(by_object, generate_windows()),
        compute_features(by_name, generate_windows()),
    )
    wavelet.center_frequency = 3
    with pytest.raises(ValueError, match="in the name"):
        by_object.fit(generate_windows())


def test_decibels_have_a_floor_per_scalogram():
    cwt = CWTTransformer(n_scales=6, fs=12_000, fmin=100, fmax=3200, decibels=True, flatten=False)
    images = cwt.fit_transform(
        [10 * generate_tone(800), generate_tone(800) / 100, 0 * generate_tone(800)]
    )[:, 0, :, 32]
    assert_allclose(images[:2, 3], [20, -40], atol=0.05)
    assert_allclose(images[:2, 0], [-30, -90], atol=0.1)
    assert np.isfinite(images).all()


def test_offset_adds_no_edge_artifact():
    image = CWTTransformer(n_scales=128, n_times=None).fit_transform(
        [1 + 0.01 * generate_tone(500)]
    )
    assert 0.009 < image.max() < 0.0101


def test_images_equal_reshaped_flat_output():
    cwt, X = CWTTransformer(wavelet="cmor2-2", n_scales=256, n_times=256), generate_windows(2, 1024)
    images = clone(cwt).set_params(flatten=False).fit_transform(X)
    assert images.shape == (2, 1, 256, 256)
    assert_array_equal(images.reshape(2, -1), cwt.fit_transform(X))


def test_pickle_omits_filter_bank():
    cwt, X = CWTTransformer(), generate_windows()
    expected = cwt.fit_transform(X)
    assert len(pickle.dumps(cwt)) < 5000
    assert_array_equal(pickle.loads(pickle.dumps(cwt)).transform(X), expected)
