"""Device selection and CUDA settings, as far as they can be tested without a CUDA device."""

import pytest
import torch
from helpers import GANS
from signals import generate_labeled_noise

from sklearn_vibgan import CNNClassifier, TACGANSampler, TransformerSTFTGANSampler
from sklearn_vibgan.training import seeded_net
from sklearn_vibgan.utils.torch_state import use_reproducible_cuda


class DeviceSelected(Exception):
    """Ends a fit before its first step. Its argument is the net's device."""


@pytest.mark.parametrize(
    ("estimator", "sample_shape", "expected"),
    [
        (CNNClassifier(), (1024,), "cpu"),
        (CNNClassifier(max_steps=5000), (1024,), "meta"),
        (TACGANSampler(), (1024,), "cpu"),
        (TransformerSTFTGANSampler(), (4, 1024), "cpu"),
        (TACGANSampler.paper(max_steps=10), (1, 32, 32), "meta"),
        (TransformerSTFTGANSampler.paper(max_steps=10), (1024,), "meta"),
    ],
)
def test_auto_selects_accelerator_only_for_large_fits(
    estimator, sample_shape, expected, monkeypatch
):
    def report_device(net):
        raise DeviceSelected(net.device)

    monkeypatch.setattr(seeded_net, "resolve_device", lambda _: torch.device("meta"))
    monkeypatch.setattr(seeded_net.SeededNet, "initialize_criterion", report_device)
    with pytest.raises(DeviceSelected, match=expected):
        estimator.fit(*generate_labeled_noise(*sample_shape, class_sizes=(6, 6)))


@pytest.mark.parametrize(
    ("estimator", "run_inference"),
    [
        (CNNClassifier(max_steps=1), lambda classifier, X: classifier.predict_proba(X)),
        (GANS["stft"](), lambda sampler, X: sampler.sample({1: 2})[0]),
    ],
    ids=["cnn", "gan"],
)
def test_device_set_after_fit_overrides_training_device(estimator, run_inference):
    X, y = generate_labeled_noise()
    expected = run_inference(estimator.fit(X, y), X)
    estimator.net_.trained_on_ = "missing:0"
    with pytest.raises(ValueError, match="missing:0"):
        run_inference(estimator, X)
    assert (run_inference(estimator.set_params(device="cpu"), X) == expected).all()


def test_cuda_settings_are_restored_after_an_exception():
    def get_settings():
        return (
            torch.are_deterministic_algorithms_enabled(),
            torch.backends.cuda.matmul.fp32_precision,
            torch.backends.cudnn.conv.fp32_precision,
        )

    expected = get_settings()
    with use_reproducible_cuda("cpu"):
        assert get_settings() == expected
    with pytest.raises(KeyboardInterrupt), use_reproducible_cuda("cuda:0"):
        with use_reproducible_cuda("cuda"):
            pass
        assert get_settings() == (True, "ieee", "ieee")
        raise KeyboardInterrupt
    assert get_settings() == expected
