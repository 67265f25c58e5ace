"""Each GAN's training step learns, records its terms, and stays on its device."""

from copy import replace

import numpy as np
import pytest
import torch
from helpers import DRAFT_FREE_SAMPLERS, GANS
from scipy.signal import welch
from scipy.spatial.distance import cdist
from signals import generate_labeled_noise, generate_tones
from skorch import NeuralNet
from skorch.callbacks import Callback

from sklearn_vibgan import with_speed
from sklearn_vibgan.plotting import TrainingCurveDisplay

X, y = generate_tones([6, 25], (16, 6), length=128, noise_std=0.1)
ALL_GANS = GANS | DRAFT_FREE_SAMPLERS
parametrize_gans = pytest.mark.parametrize("make_sampler", ALL_GANS.values(), ids=ALL_GANS)


def compute_class_spectra(windows, labels):
    spectra = np.log(welch(windows, nperseg=32)[1])
    return np.stack([spectra[labels == label].mean(0) for label in (0, 1)])


def test_training_from_noise_approaches_each_real_class(make_gan):
    real = compute_class_spectra(X, y)
    samplers = [make_gan(draft=False, raw_patches=True, max_steps=steps) for steps in (0, 120)]
    before, after = (
        cdist(compute_class_spectra(*sampler.fit(X, y).sample({0: 40, 1: 40})), real)
        for sampler in samplers
    )
    assert (after.diagonal() < 0.4 * before.diagonal()).all()
    assert (after.diagonal() < 0.5 * after[::-1].diagonal()).all()


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("tacgan-noise", {"scalogram_weight": 0}),
        ("stft-noise", {"stft_sizes": ()}),
        ("acgan", {"width": 16}),
        ("wgan", {"width": 16}),
        ("wgan-gp", {"width": 16, "critic_lr": 5e-3, "generator_lr": 3e-4}),
    ],
)
def test_adversarial_loss_alone_learns_each_class(name, params):
    rows, labels = generate_labeled_noise(4, class_sizes=(30, 30))
    centers = np.array([[4, -4, 4, 4], [-4, 4, 4, -4]])
    sampler = DRAFT_FREE_SAMPLERS[name](max_steps=200, batch_size=32, **params)
    synthetic, _ = sampler.fit(rows + centers[labels], labels).sample({0: 50, 1: 50})
    assert np.abs(synthetic.reshape(2, 50, 4).mean(1) - centers).mean() < 2


@parametrize_gans
def test_every_network_is_trained(make_sampler):
    untrained, trained = (
        make_sampler(max_steps=steps, input_type="signal").fit(X, y).net_ for steps in (0, 3)
    )
    assert isinstance(trained, NeuralNet)
    for before, after in zip(untrained.module_.values(), trained.module_.values(), strict=True):
        pairs = list(zip(before.parameters(), after.parameters(), strict=True))
        assert sum(not torch.equal(*pair) for pair in pairs) >= 0.8 * len(pairs)


def test_history_has_every_term_and_progress_bar_requires_verbose(capsys):
    sampler = GANS["tacgan"](max_steps=12, denoising_steps=1, input_type="signal").fit(X, y)
    assert sampler.history_[:, "step"] == [10, 12]
    epoch = sampler.history_[0]
    assert {"critic_loss", "classifier_loss"} < set(epoch)
    generator_terms = [epoch[f"{name}_loss"] for name in ("generator", "scalogram", "denoising")]
    assert epoch["train_loss"] == pytest.approx(sum(generator_terms))
    assert capsys.readouterr() == ("", "")
    sampler.set_params(verbose=1, max_steps=2).fit(X, y)
    assert "2/2" in capsys.readouterr().err


@pytest.mark.parametrize(("sizes", "has_loss"), [(None, True), ((16,), True), ((), False)])
def test_stft_sizes_select_the_loss(sizes, has_loss):
    sampler = GANS["stft"](max_steps=1, stft_sizes=sizes, input_type="signal")
    assert ("stft_loss" in sampler.fit(X, y).history_[0]) == has_loss


def test_history_and_display_have_the_classifier_accuracy():
    sampler = GANS["tacgan"](max_steps=30, denoising_steps=1, input_type="signal").fit(X, y)
    assert sampler.history_[-1, "real_accuracy"] == sampler.history_[-1, "generated_accuracy"] == 1
    sampler.set_params(draft=False, raw_patches=True, generator_lr=0, fake_weight=0).fit(X, y)
    assert sampler.history_[-1, "real_accuracy"] > 0.9 > sampler.history_[-1, "generated_accuracy"]
    lines = TrainingCurveDisplay.from_estimator(sampler).ax_[-1].lines
    for line, key in zip(lines, ("real_accuracy", "generated_accuracy"), strict=True):
        assert line.get_ydata().tolist() == sampler.history_[:, key]


@pytest.mark.parametrize("decay", [0, 0.15])
def test_samples_come_from_the_moving_average(decay):
    samplers = [
        DRAFT_FREE_SAMPLERS["acgan"](max_steps=steps, ema_decay=decay).fit(X, y) for steps in (2, 3)
    ]
    before, after = (sampler.net_.module_ for sampler in samplers)
    for name, average in after["average"].named_parameters():
        latest = after["generator"].get_parameter(name)
        expected = latest.lerp(before["average"].get_parameter(name), decay)
        torch.testing.assert_close(average, expected)
    expected = samplers[1].sample({0: 2})[0]
    after["generator"].label.weight.data.fill_(torch.nan)
    np.testing.assert_array_equal(samplers[1].sample({0: 2})[0], expected)


def test_generator_from_noise_requires_a_single_speed():
    sampler = DRAFT_FREE_SAMPLERS["acgan"](speed_channel=-1, input_type="signal")
    assert (sampler.fit(with_speed(X, 900), y).sample({1: 2})[0][:, -1] == 900).all()
    with pytest.raises(ValueError, match="from 900 to 1800 rpm"):
        sampler.fit(with_speed(X, 900 * (1 + y)), y)


class CorruptCritic(Callback):
    def on_batch_end(self, net, **_):
        net.critic_.authenticity.data.fill_(torch.nan)


def test_non_finite_loss_error_names_step_and_term(make_gan, input_type):
    with pytest.raises(FloatingPointError, match="critic_loss became nan at step 2"):
        make_gan(input_type=input_type, callbacks=[CorruptCritic()]).fit(X, y)


@parametrize_gans
@pytest.mark.parametrize("shape", [(2, 128), (6,), (1, 8, 8)], ids=["signal", "features", "image"])
def test_training_step_creates_no_cpu_tensor_and_reads_no_value(make_sampler, shape):
    """Meta tensors have no values: reading one, or mixing it with a CPU tensor, raises."""
    batches = []

    class RecordBatches(Callback):
        def on_batch_begin(self, net, batch, **_):
            batches.extend(batch)

    sampler = make_sampler(max_steps=1, callbacks=[RecordBatches()])
    net = sampler.fit(*generate_labeled_noise(*shape)).net_
    net.module_.to("meta").train()
    net.rng = torch.Generator()
    # The fused optimizer has no meta kernel, so stop at the gradients.
    net.step_optimizer = lambda network, loss, *_, **__: loss.backward(
        inputs=list(network.parameters()), retain_graph=True
    )
    net.config = replace(net.config, denoising_steps=1)
    meta_batches = [batch.apply_function(lambda x: x.to("meta")) for batch in batches[-2:]]
    assert all(loss.is_meta for loss in net.update_networks(meta_batches).values())
