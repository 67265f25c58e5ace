"""Behavior on a CUDA device. `./dev gpu` runs these; without such a device they are skipped."""

import os
import pickle
import subprocess
import sys
import warnings
from functools import partial

import numpy as np
import pytest
import torch
from helpers import DRAFT_FREE_SAMPLERS, GANS, configure_small_gan
from numpy.testing import assert_allclose, assert_array_equal
from signals import generate_tones
from skorch.callbacks import Checkpoint, LoadInitState

from sklearn_vibgan import (
    CNNClassifier,
    CWTTransformer,
    EnvelopeFeaturizer,
    IndicatorFeaturizer,
    MultiSTFTFeaturizer,
    TACGANSampler,
    TransformerSTFTGANSampler,
)

pytestmark = pytest.mark.gpu

X, y = generate_tones([6, 25], (16, 6), length=512, noise_std=0.1)
INPUTS = {"signal": X, "features": X[:, :6], "image": X.reshape(-1, 2, 16, 16)}
ALL_GANS = {
    **GANS,
    **DRAFT_FREE_SAMPLERS,
    "tacgan-paper": configure_small_gan(TACGANSampler.paper, depth=2),
    "stft-paper": configure_small_gan(TransformerSTFTGANSampler.paper, depth=2),
}
make_classifier = partial(CNNClassifier, max_steps=60, batch_size=16, random_state=0)


def fit_on_gpu(factory, input_type="signal", **params):
    params = {"device": "cuda", "max_steps": 6, "input_type": input_type} | params
    return factory(**params).fit(INPUTS[input_type], y)


def generate_samples(sampler):
    return sampler.sample({0: 3, 1: 3})[0]


@pytest.fixture
def enable_tf32():
    yield partial(torch.set_float32_matmul_precision, "high")
    torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("input_type", INPUTS)
@pytest.mark.parametrize("name", ALL_GANS)
def test_seed_fixes_samples_whatever_the_tf32_setting(name, input_type, enable_tf32):
    expected = generate_samples(fit_on_gpu(ALL_GANS[name], input_type))
    assert np.isfinite(expected).all()
    enable_tf32()
    assert_array_equal(generate_samples(fit_on_gpu(ALL_GANS[name], input_type)), expected)


def test_checkpoint_resumes_exactly_on_gpu_and_loads_on_cpu(tmp_path):
    checkpoint = Checkpoint(monitor=None, dirname=tmp_path)
    fit = partial(fit_on_gpu, GANS["stft"], callbacks=[checkpoint, LoadInitState(checkpoint)])
    fit(max_steps=10)
    expected = generate_samples(fit_on_gpu(GANS["stft"], max_steps=20))
    assert_array_equal(generate_samples(fit(max_steps=20)), expected)
    assert fit(max_steps=21, device="cpu").history_[:, "step"] == [10, 20, 21]


@pytest.mark.parametrize("input_type", ["signal", "image"])
def test_classifier_is_repeatable_and_learns(input_type, enable_tf32):
    classifier, samples = fit_on_gpu(make_classifier, input_type, max_steps=60), INPUTS[input_type]
    assert classifier.score(samples, y) > 0.9
    expected = classifier.predict_proba(samples)
    enable_tf32()
    assert_array_equal(classifier.fit(samples, y).predict_proba(samples), expected)
    assert_allclose(classifier.set_params(device="cpu").predict_proba(samples), expected, atol=1e-5)


@pytest.mark.parametrize("factory", [*GANS.values(), make_classifier], ids=[*GANS, "cnn"])
def test_training_step_synchronizes_once(factory):
    def count_synchronizations(max_steps):
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                fit_on_gpu(factory, max_steps=max_steps)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return sum("called a synchronizing" in str(warning.message) for warning in caught)

    assert 0 < count_synchronizations(35) - count_synchronizations(5) <= 30


def test_sampling_copies_generator_once_to_requested_device(monkeypatch):
    sampler, devices, move_module = fit_on_gpu(GANS["tacgan"]), [], torch.nn.Module.to

    def record_move(module, device):
        devices.append(torch.device(device).type)
        return move_module(module, device)

    monkeypatch.setattr(torch.nn.Module, "to", record_move)
    sampler.sample({1: 5000})  # several chunks
    assert devices == ["cuda"]
    sampler.set_params(device="cpu").sample({1: 3})
    assert devices == ["cuda"]


def test_pickles_load_and_run_without_cuda():
    samplers = [fit_on_gpu(factory) for factory in ALL_GANS.values()]
    script = """
import pickle, sys
samplers, classifier, X = pickle.load(sys.stdin.buffer)
print(sum(len(sampler.sample({1: 3})[0]) for sampler in samplers), len(classifier.predict(X)))
"""
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        input=pickle.dumps((samplers, fit_on_gpu(make_classifier), X)),
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    assert list(map(int, output.split())) == [3 * len(samplers), len(X)]


@pytest.mark.parametrize(
    "transformer_class",
    [CWTTransformer, MultiSTFTFeaturizer, IndicatorFeaturizer, EnvelopeFeaturizer],
)
def test_features_match_cpu_and_ignore_tf32(transformer_class, enable_tf32):
    windows = generate_tones([6, 25], (16, 6), length=4096, noise_std=1)[0].astype(np.float32)
    params = {"fs": 12_000} if transformer_class is EnvelopeFeaturizer else {}
    transformer = transformer_class(device="cpu", **params).fit(windows)
    expected = transformer.transform(windows)
    actual = transformer.set_params(device="cuda").transform(windows)
    assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())
    enable_tf32()
    assert_array_equal(transformer.transform(windows), actual)
