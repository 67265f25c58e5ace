"""skorch's callbacks apply to every network, or raise an error that names them."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest
import torch
from helpers import DRAFT_FREE_SAMPLERS, GANS
from signals import generate_tones
from sklearn.base import clone
from skorch.callbacks import (
    BatchScoring,
    Callback,
    Checkpoint,
    EarlyStopping,
    EpochScoring,
    Freezer,
    GradientNormClipping,
    InputShapeSetter,
    LoadInitState,
    LRScheduler,
    PrintLog,
    ProgressBar,
    TrainEndCheckpoint,
    Unfreezer,
)

from sklearn_vibgan import CNNClassifier

X, y = generate_tones([6, 25], (16, 6), length=128, noise_std=0.1)
make_cnn = partial(CNNClassifier, widths=(4,), batch_size=8, random_state=0)
FACTORIES = {**GANS, "wgan": DRAFT_FREE_SAMPLERS["wgan"], "cnn": make_cnn}
parametrize_estimators = pytest.mark.parametrize("factory", FACTORIES.values(), ids=FACTORIES)
parametrize_gan_and_cnn = pytest.mark.parametrize(
    "factory", [GANS["stft"], make_cnn], ids=["gan", "cnn"]
)


def fit_estimator(factory, max_steps, *callbacks):
    return factory(max_steps=max_steps, input_type="signal", callbacks=list(callbacks)).fit(X, y)


def get_weights(estimator):
    return estimator.net_.module_.state_dict()


def build_early_stopping(**params):
    """Return an EarlyStopping whose threshold no epoch after the first can meet."""
    return EarlyStopping("train_loss", threshold=1e6, threshold_mode="abs", **params)


class RecordWeights(Callback):
    def initialize(self):
        self.weights_ = []
        return self

    def on_epoch_end(self, net, **_):
        self.weights_.append(copy.deepcopy(net.module_.state_dict()))


def get_recorded_weights(estimator):
    return dict(estimator.net_.callbacks_)["RecordWeights"].weights_


@parametrize_estimators
def test_scheduler_sets_learning_rate_of_every_network(factory):
    net = fit_estimator(factory, 11, LRScheduler("ExponentialLR", gamma=0.5)).net_
    groups = net.optimizer_.param_groups
    assert [group["lr"] / group["initial_lr"] for group in groups] == [0.25] * len(groups)
    scheduled = {id(parameter) for group in groups for parameter in group["params"]}
    parameters = net.module_.named_parameters()
    assert scheduled == {id(p) for name, p in parameters if not name.startswith("average.")}


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("tacgan", "generator."),
        ("tacgan", "critic."),
        ("tacgan", "classifier."),
        ("stft", "generator.encoder."),
        ("wgan", "critic."),
        ("cnn", "0."),
    ],
)
def test_freezer_freezes_only_matching_parameters(name, prefix):
    first, last = (fit_estimator(FACTORIES[name], n, Freezer(prefix + "*")) for n in (1, 3))
    keys = [key for key, _ in first.net_.module_.named_parameters() if "average." not in key]
    unchanged = {k for k in keys if torch.equal(get_weights(first)[k], get_weights(last)[k])}
    assert {key for key in keys if key.startswith(prefix)} <= unchanged
    assert any(key.startswith(prefix) for key in unchanged)
    assert sum(not key.startswith(prefix) for key in unchanged) <= 0.1 * len(keys)


def test_unfreezer_resumes_training_of_network():
    callbacks = Freezer("critic.*"), Unfreezer("critic.*", at=2), RecordWeights()
    untrained, trained = fit_estimator(GANS["stft"], 0), fit_estimator(GANS["stft"], 11, *callbacks)
    first, second = (weights["critic.embed.weight"] for weights in get_recorded_weights(trained))
    assert torch.equal(first, get_weights(untrained)["critic.embed.weight"])
    assert not torch.equal(first, second)


@pytest.mark.parametrize("callback_name", ["checkpoint", "early stopping"])
def test_load_best_restores_every_network(callback_name, tmp_path):
    class RecordScore(Callback):
        def on_epoch_end(self, net, **_):
            net.history.record("score_best", len(net.history) == 1)

    callback = {
        "checkpoint": Checkpoint("score_best", dirname=tmp_path, load_best=True),
        "early stopping": build_early_stopping(patience=1, load_best=True),
    }[callback_name]
    sampler = fit_estimator(GANS["stft"], 12, RecordWeights(), RecordScore(), callback)
    best_weights, _ = get_recorded_weights(sampler)
    torch.testing.assert_close(get_weights(sampler), best_weights, rtol=0, atol=0)


def test_history_flags_epochs_with_lowest_loss_so_far():
    history = fit_estimator(partial(make_cnn, learning_rate=0), 60).history_
    losses = history[:, "train_loss"]
    assert history[:, "train_loss_best"] == (losses == np.minimum.accumulate(losses)).tolist()
    assert not all(history[:, "train_loss_best"])


@parametrize_estimators
def test_load_init_state_restores_every_network(factory, tmp_path):
    checkpoint = TrainEndCheckpoint(dirname=tmp_path)
    first = fit_estimator(factory, 3, LoadInitState(checkpoint), checkpoint)
    second = fit_estimator(partial(factory, random_state=1), 3, LoadInitState(checkpoint))
    torch.testing.assert_close(get_weights(second), get_weights(first), rtol=0, atol=0)
    assert second.history_[:, "step"] == [3]


@parametrize_gan_and_cnn
def test_fit_does_not_modify_callbacks(factory):
    callbacks = [build_early_stopping(patience=1), Freezer("none"), ("lr", LRScheduler())]
    expected = pickle.dumps(callbacks)
    estimator = factory(max_steps=100, input_type="signal", callbacks=callbacks).fit(X, y)
    assert estimator.history_[-1, "step"] == 20
    assert pickle.dumps(estimator.callbacks) == expected
    assert pickle.loads(pickle.dumps(estimator)).history_[-1, "step"] == 20


@parametrize_gan_and_cnn
def test_set_params_reaches_callback_by_name(factory):
    early_stopping = build_early_stopping(patience=5)
    callbacks = [("stop", early_stopping), GradientNormClipping(1.0)]
    estimator = factory(callbacks=callbacks, input_type="signal").set_params(
        max_steps=50,
        callbacks__stop__patience=1,
        callbacks__GradientNormClipping__gradient_clip_value=2.0,
    )
    net = clone(estimator).fit(X, y).net_
    assert net.history[-1, "step"] == 20
    assert dict(net.callbacks_)["GradientNormClipping"].gradient_clip_value == 2
    assert early_stopping.patience == 5
    with pytest.raises(ValueError, match=r"named 'halt'.*'stop'"):
        estimator.set_params(callbacks__halt__patience=1)
    with pytest.raises(ValueError, match="patients"):
        estimator.set_params(callbacks__stop__patients=1)


@pytest.mark.parametrize(
    "callback",
    [
        EpochScoring("accuracy"),
        BatchScoring("accuracy"),
        InputShapeSetter(),
        EarlyStopping(),
        Checkpoint(),
        print,
    ],
    ids=lambda callback: type(callback).__name__,
)
@parametrize_gan_and_cnn
def test_unsupported_callback_raises_with_its_name(factory, callback):
    with pytest.raises(ValueError, match=f"^{type(callback).__name__} "):
        fit_estimator(factory, 1, callback)


def test_custom_validation_score_can_be_monitored():
    class RecordValidationLoss(Callback):
        def on_epoch_end(self, net, **_):
            net.history.record("valid_loss", net.predict_proba(X).sum(1).mean())  # always 1

    classifier = fit_estimator(make_cnn, 50, RecordValidationLoss(), EarlyStopping(patience=1))
    assert classifier.history_[-1, "step"] == 20


@parametrize_gan_and_cnn
def test_on_grad_computed_receives_batch_of_current_step(factory):
    matches = []

    class CompareBatches(Callback):
        def on_batch_begin(self, net, batch, **_):
            self.batch_ = batch

        def on_grad_computed(self, net, named_parameters, batch, training):
            matches.append(batch is self.batch_)

    fit_estimator(factory, 2, CompareBatches())
    assert set(matches) == {True}


@parametrize_gan_and_cnn
def test_net_can_be_cloned_and_pickled_during_fit(factory, tmp_path):
    checkpoint = Checkpoint(monitor=None, dirname=tmp_path, f_pickle="net.pkl")
    net = fit_estimator(factory, 2, checkpoint).net_
    for fitted_net in (net, pickle.loads((tmp_path / "net.pkl").read_bytes())):
        cloned_net = clone(fitted_net)
        assert not hasattr(cloned_net, "module_")
        assert cloned_net.initialize().module_.state_dict().keys() == net.copy_state()[0].keys()


def test_predict_on_gan_net_points_to_sample():
    with pytest.raises(NotImplementedError, match="sampler's sample"):
        fit_estimator(GANS["stft"], 0).net_.predict(X)


def test_skorch_log_and_progress_bar_show_terms_and_steps(capsys):
    fit_estimator(partial(GANS["tacgan"], verbose=1), 10, PrintLog(), ProgressBar())
    out, err = capsys.readouterr()
    assert "critic_loss" in out
    assert "0/10" in err
