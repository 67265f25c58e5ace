"""The network generates the samples: it removes the noise that was added to the drafts."""

import numpy as np
import pytest
from helpers import GANS, generate_synthetic_samples
from numpy.testing import assert_array_equal
from scipy.signal import hilbert
from scipy.spatial.distance import cdist
from signals import generate_impacts, generate_labeled_noise, generate_noise

from sklearn_vibgan import CWTTransformer, SpliceSampler

IMPACTS = generate_impacts(97, 12, length=256)


def sample_one_class(sampler, X, count=100):
    return sampler.fit(X, np.zeros(len(X), int)).sample({0: count})[0]


def correlate_samples(first, second):
    """Return each pair's correlation coefficient."""
    first, second = ((X - X.mean(-1, keepdims=True)).reshape(len(X), -1) for X in (first, second))
    return np.vecdot(first, second) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)


@pytest.mark.parametrize("draft", [True, False])
def test_training_restores_the_envelope_that_noise_destroyed(make_gan, draft):
    params = {"input_type": "signal", "draft": draft, "noise_level": 1, "denoising_steps": 12}
    drafts, untrained, trained = (
        sample_one_class(make_gan(**params | extra_params), IMPACTS)
        for extra_params in ({"noise_level": 0}, {"max_steps": 0}, {"max_steps": 4})
    )
    before, after = (
        1 - correlate_samples(np.abs(hilbert(X)), np.abs(hilbert(drafts))).mean()
        for X in (untrained, trained)
    )
    assert after < 0.6 * before
    assert correlate_samples(trained, untrained).mean() < 0.97


def test_trained_generator_does_not_copy_the_noise_of_a_draft(make_gan):
    X = generate_noise(6, 256)
    drafts = sample_one_class(SpliceSampler(random_state=0), X)
    trained = sample_one_class(make_gan(noise_level=1, denoising_steps=12), X)
    assert np.abs(correlate_samples(trained, drafts)).mean() < 0.2


def test_training_moves_noisy_rows_back_to_the_drafts(make_gan):
    rows = generate_noise(4, 6)
    drafts = sample_one_class(SpliceSampler(random_state=0), rows, count=2000)
    params = {"noise_level": 1, "denoising_steps": 25, "batch_size": 64}
    untrained, trained = (
        cdist(sample_one_class(make_gan(max_steps=steps, **params), rows), drafts).min(1).mean()
        for steps in (0, 6)
    )
    assert trained < 0.9 * untrained


def test_table_noise_does_not_blend_the_clusters_of_a_class(make_gan):
    rows = generate_noise(40, 3) + np.repeat([-20, 20], 20)[:, None]
    synthetic = sample_one_class(make_gan(noise_level=1), rows)
    assert np.abs(synthetic).min() > 15


def test_training_brings_noisy_scalograms_closer_to_their_drafts(make_gan):
    images = CWTTransformer(n_scales=8, n_times=32, flatten=False).fit_transform(IMPACTS)
    drafts = sample_one_class(SpliceSampler(random_state=0), images)
    params = {"noise_level": 0.5, "denoising_steps": 40}
    untrained, trained = (
        sample_one_class(make_gan(max_steps=steps, **params), images) for steps in (0, 4)
    )
    before, after = (1 - correlate_samples(X, drafts).mean() for X in (untrained, trained))
    assert after < 0.85 * before
    assert trained.min() >= 0


@pytest.mark.parametrize("shape", [(256,), (6,), (1, 8, 8)], ids=["signal", "features", "image"])
def test_noise_level_zero_returns_the_drafts_without_training(make_gan, shape):
    X, y = generate_labeled_noise(*shape)
    sampler = make_gan(noise_level=0)
    expected = generate_synthetic_samples(SpliceSampler(random_state=0), X, y)[0]
    assert_array_equal(generate_synthetic_samples(sampler, X, y)[0], expected)
    assert len(sampler.history_) == 0


@pytest.mark.parametrize("noise_level", [0.2, 0.6, 1.0, (0.2, 0.6)])
def test_noise_level_is_the_fraction_of_the_variance_that_is_replaced(noise_level):
    X = generate_noise(12, 2048)
    drafts = sample_one_class(SpliceSampler(random_state=0), X)
    noisy = sample_one_class(GANS["stft"](noise_level=noise_level, max_steps=0), X)
    replaced_fractions = 1 - correlate_samples(noisy, drafts) ** 2
    expected = np.broadcast_to(noise_level, 2)
    np.testing.assert_allclose(np.quantile(replaced_fractions, [0.05, 0.95]), expected, atol=0.1)


@pytest.mark.parametrize("name", ["adversarial_weight", "spectral_weight"])
def test_each_published_loss_changes_the_generator(make_gan, name):
    if name == "spectral_weight":
        name = "stft_weight" if "stft_weight" in make_gan().get_params() else "scalogram_weight"
    with_loss, without_loss = (
        sample_one_class(make_gan(input_type="signal", **params), IMPACTS)
        for params in ({}, {name: 0})
    )
    assert np.abs(with_loss - without_loss).max() > 1e-4


@pytest.mark.parametrize("noise_level", [-0.1, 1.5, (0.8, 0.2), (0, 0.5, 1), "high", None])
def test_invalid_noise_level_raises(make_gan, noise_level):
    with pytest.raises(ValueError, match=r"noise_level must be .* within \[0, 1\]"):
        make_gan(noise_level=noise_level).fit(*generate_labeled_noise())
