"""`paper()` builds the published networks, and they train at their published size."""

import numpy as np
import pytest
import torch
from signals import generate_labeled_noise, generate_tones
from sklearn.base import clone
from skorch.callbacks import Callback
from torch import nn

from sklearn_vibgan import CWTTransformer, TACGANSampler, TransformerSTFTGANSampler
from sklearn_vibgan.datasets import make_bearing_faults, make_rotor_faults


class CountUpdates(Callback):
    def on_train_begin(self, net, **_):
        self.update_count_ = 0

    def on_grad_computed(self, net, named_parameters, **_):
        self.update_count_ += 1


@pytest.fixture(scope="module")
def tacgan():
    X, y = make_bearing_faults(2, random_state=0, return_X_y=True)
    cwt = CWTTransformer(wavelet="cmor2-2", n_scales=256, n_times=256, flatten=False)
    sampler = TACGANSampler.paper(max_steps=1, batch_size=2, callbacks=[CountUpdates()])
    return sampler.fit(cwt.fit_transform(X), y)


@pytest.fixture(scope="module")
def stft_gan():
    X, y = make_rotor_faults(2, random_state=0, return_X_y=True)
    return TransformerSTFTGANSampler.paper(max_steps=1, batch_size=2).fit(X, y)


@pytest.mark.parametrize("sampler_class", [TACGANSampler, TransformerSTFTGANSampler])
def test_paper_sets_only_constructor_parameters(sampler_class):
    published = sampler_class.paper().get_params()
    assert (published["draft"], published["batch_size"]) == (False, 32)
    assert vars(sampler_class.paper()) == published
    assert clone(sampler_class.paper()).set_params(verbose=1).get_params() == published | {
        "verbose": 1
    }


def test_tacgan_encoders_match_table_1(tacgan):
    for network, n_tokens in ((tacgan.net_.generator_, 65), (tacgan.net_.critic_, 66)):
        assert network.encoder.positions.shape == (n_tokens, 64)
        assert network.tokenizer.tokenizer.patch_shape == (32, 32)
        assert len(network.encoder.blocks) == 5
        for block in network.encoder.blocks:
            assert (block.spec.n_heads, block.mlp_input.out_features) == (4, 256)
            normalized = block(5 * torch.ones(1, 3, 64).cumsum(-1), torch.Generator())
            assert torch.allclose(normalized.std(-1), torch.tensor(1.0), atol=0.05)  # post-norm


def test_tacgan_classifier_matches_table_2(tacgan):
    layers = list(tacgan.net_.classifier_)
    assert [type(layer) for layer in layers[:16]] == 4 * [
        nn.Conv2d, nn.BatchNorm2d, nn.MaxPool2d, nn.ReLU
    ]  # fmt: skip
    assert [tuple(conv.weight.shape) for conv in layers[:16:4]] == [
        (32, 1, 3, 3), (64, 32, 3, 3), (128, 64, 3, 3), (256, 128, 3, 3)
    ]  # fmt: skip
    dense = [tuple(layer.weight.shape) for layer in layers if isinstance(layer, nn.Linear)]
    assert dense == [(256, 256 * 16 * 16), (128, 256), (4, 128)]


def test_tacgan_step_matches_algorithm_1(tacgan):
    net = tacgan.net_
    assert net.callbacks_[-1][1].update_count_ == 5 + 1 + 1
    groups = net.optimizer_.param_groups
    assert [group["betas"][0] for group in groups] == [0, 0, 0.5]  # RMSProp twice, then Adam
    assert [group["lr"] for group in groups] == [5e-4, 5e-4, 5e-4]
    assert (net.config.class_weight, net.config.fake_weight) == (0.5, 0.1)
    assert tacgan.history_[0]["train_loss"] == tacgan.history_[0]["generator_loss"]
    assert tacgan.sample({"inner": 2})[0].shape == (2, 1, 256, 256)


def test_multi_stft_networks_match_table_1(stft_gan):
    generator, discriminator = stft_gan.net_.generator_, stft_gan.net_.critic_
    assert generator.latent_size == 100
    assert generator.expand.out_features == 1024 * 10
    assert generator.encoder.positions.shape == (1024, 10)
    assert generator.head.weight.shape == (4, 10)  # a 1 x 1 convolution to the four sensors
    for network, width in ((generator, 10), (discriminator, 50)):
        assert len(network.encoder.blocks) == 3
        assert network.label.num_embeddings == 4
        for block in network.encoder.blocks:
            assert (block.spec.n_heads, block.spec.dropout) == (5, 0.5)
            assert block.mlp_input.weight.shape == (4 * width, width)


def test_multi_stft_gan_trains_and_samples_at_published_size(stft_gan):
    net = stft_gan.net_
    assert net.module_["statistics"].sizes == (32, 128, 512)
    assert type(net.optimizer_) is torch.optim.Adam
    assert [group["lr"] for group in net.optimizer_.param_groups] == [5e-3, 6e-3]
    assert stft_gan.history_[0]["stft_loss"] > 0
    assert stft_gan.sample({"both": 2})[0].shape == (2, 4, 1024)


def generate_band_images():
    """Return noise images in which the class determines one scale with a higher mean."""
    X, y = generate_labeled_noise(1, 8, 8, class_sizes=(20, 20, 20))
    X[np.arange(len(y)), 0, 1 + 2 * y] += 6
    return X, y


def classify_by_peak_scale(X):
    return (X.mean((1, 3)).argmax(1) - 1) / 2


def classify_by_peak_frequency(X):
    return np.abs(np.fft.rfft(X))[:, 1:].argmax(1) // 4


@pytest.mark.parametrize(
    ("sampler", "data", "classify_samples"),
    [
        (
            TACGANSampler.paper(
                max_steps=100,
                critic_steps=1,
                width=32,
                depth=2,
                n_tokens=4,
                classifier_widths=(8, 8),
                generator_lr=5e-3,
                critic_lr=3e-3,
                classifier_lr=3e-3,
            ),
            generate_band_images(),
            classify_by_peak_scale,
        ),
        (
            TransformerSTFTGANSampler.paper(
                max_steps=300,
                stft_sizes=(8, 16, 32),
                critic_width=10,
                depth=1,
                critic_tokens=4,
                generator_lr=1e-2,
                critic_lr=3e-3,
                input_type="signal",
            ),
            generate_tones([16, 32 / 6, 3.2], (20, 20, 20), length=32, noise_std=0.1),
            classify_by_peak_frequency,
        ),
    ],
    ids=["tacgan", "multi-stft"],
)
def test_reduced_published_architecture_learns_labels(sampler, data, classify_samples):
    assert (classify_samples(data[0]) == data[1]).all()
    X, y = sampler.set_params(random_state=0).fit(*data).sample({0: 30, 1: 30, 2: 30})
    assert (classify_samples(X) == y).mean() > 0.9


def test_small_tacgan_learns_classes_that_differ_far_less_than_scales():
    X, y = generate_band_images()
    scale_offsets = 100 * np.arange(8)[:, None]
    sampler = TACGANSampler(draft=False, max_steps=60, n_tokens=4, random_state=0)
    X_synthetic, y_synthetic = sampler.fit(X + scale_offsets, y).sample({0: 30, 1: 30, 2: 30})
    assert (classify_by_peak_scale(X_synthetic - scale_offsets) == y_synthetic).mean() > 0.9
    assert 0.5 < X_synthetic[y_synthetic == 0].std(0).mean() < 2
