"""A resumed fit equals an uninterrupted one, and resumes only on its own training data."""

import pickle
from functools import partial

import numpy as np
import pytest
import torch
from helpers import DRAFT_FREE_SAMPLERS, GANS
from signals import generate_labeled_noise, generate_tones
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from skorch.callbacks import Callback, Checkpoint, LoadInitState, LRScheduler, TrainEndCheckpoint

from sklearn_vibgan import CNNClassifier
from sklearn_vibgan.training.fingerprint import FINGERPRINT_KEY, compute_fingerprint

X, y = generate_tones([6, 25], (16, 6), length=128, noise_std=0.1)
FACTORIES = GANS | {name: DRAFT_FREE_SAMPLERS[name] for name in ("stft-noise", "acgan")}
make_cnn = partial(CNNClassifier, widths=(4,), max_steps=2, random_state=0)
parametrize_cnn_and_gan = pytest.mark.parametrize(
    "make_estimator", [make_cnn, DRAFT_FREE_SAMPLERS["acgan"]], ids=["cnn", "gan"]
)


def build_sampler(name="stft", **params):
    return FACTORIES[name](**{"input_type": "signal", "max_steps": 27} | params)


def generate_samples(sampler):
    return sampler.sample({0: 3, 1: 3}, random_state=0)[0]


def copy_by_pickle(sampler):
    return pickle.loads(pickle.dumps(sampler))


class InterruptAtStep(Callback):
    """Raise KeyboardInterrupt within a step, between the updates of two networks."""

    def __init__(self, step):
        self.step = step

    def on_train_begin(self, net, **_):
        self.update_count_ = 0

    def on_grad_computed(self, net, **_):
        self.update_count_ += net.current_step == self.step
        if self.update_count_ == 2:
            raise KeyboardInterrupt


@pytest.mark.parametrize("name", FACTORIES)
def test_warm_start_after_pickling_equals_uninterrupted_fit(name):
    sampler = copy_by_pickle(build_sampler(name, max_steps=13).fit(X, y))
    sampler.set_params(warm_start=True, max_steps=27).fit(X, y)
    assert sampler.history_[:, "step"] == [10, 13, 23, 27]
    expected = generate_samples(build_sampler(name).fit(X, y))
    np.testing.assert_array_equal(generate_samples(sampler), expected)


@pytest.mark.parametrize(("step", "expected_steps"), [(1, []), (14, [10])])
def test_interrupted_warm_start_can_resume(step, expected_steps):
    sampler = build_sampler(max_steps=15, warm_start=True, callbacks=[InterruptAtStep(step)])
    with pytest.raises(KeyboardInterrupt):
        sampler.fit_resample(X, y)
    assert [epoch["step"] for epoch in sampler.history_] == expected_steps
    resumed = copy_by_pickle(sampler).set_params(callbacks=None).fit_resample(X, y)[0]
    np.testing.assert_array_equal(resumed, build_sampler(max_steps=15).fit_resample(X, y)[0])


def test_interrupt_without_warm_start_leaves_sampler_unfitted():
    sampler = build_sampler(max_steps=1).fit(X, y).set_params(callbacks=[InterruptAtStep(1)])
    with pytest.raises(KeyboardInterrupt):
        sampler.fit(X, y)
    with pytest.raises(NotFittedError):
        generate_samples(sampler)
    assert not hasattr(sampler, "net_")


def test_interrupt_stops_grid_search_with_warm_start():
    sampler = build_sampler(warm_start=True, callbacks=[InterruptAtStep(1)])
    search = GridSearchCV(sampler, {"depth": [1, 2]}, scoring=lambda *_: 0, cv=2)
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, y)


def test_unseeded_fit_resumes_with_its_original_seed():
    original = build_sampler(max_steps=3, random_state=None, warm_start=True).fit(X, y)
    samplers = original, copy_by_pickle(original)
    np.testing.assert_array_equal(
        *(generate_samples(sampler.set_params(max_steps=6).fit(X, y)) for sampler in samplers)
    )


@pytest.mark.parametrize("step_every", ["epoch", "batch"])
def test_checkpoint_resumes_fit_with_scheduler(step_every, tmp_path):
    scheduler = LRScheduler("ExponentialLR", gamma=0.9, step_every=step_every)
    checkpoint = Checkpoint(monitor=None, dirname=tmp_path)
    callbacks = [scheduler, checkpoint, LoadInitState(checkpoint)]
    with pytest.raises(KeyboardInterrupt):
        build_sampler(callbacks=[*callbacks, InterruptAtStep(22)]).fit(X, y)
    resumed = build_sampler(callbacks=[*callbacks, InterruptAtStep(1)]).fit(X, y)  # skips step 1
    expected = generate_samples(build_sampler(callbacks=[scheduler]).fit(X, y))
    np.testing.assert_array_equal(generate_samples(resumed), expected)


def test_warm_start_respects_max_steps_and_new_learning_rate():
    sampler = build_sampler(max_steps=3, warm_start=True).fit(X, y)
    expected = generate_samples(sampler)
    sampler.set_params(max_steps=2).fit(X, y)
    np.testing.assert_array_equal(generate_samples(sampler), expected)
    sampler.set_params(max_steps=4, critic_lr=1e-5).fit(X, y)
    assert sampler.net_.optimizer_.param_groups[1]["lr"] == 1e-5


@pytest.mark.parametrize("change", ["width", "odd samples", "labels"])
def test_rejected_warm_start_keeps_previous_fit(change):
    X, y = generate_tones([6, 25], (312, 6), length=128, noise_std=0.1)
    sampler = build_sampler(max_steps=2, warm_start=True).fit(X, y)
    original_params, expected = sampler.get_params(), generate_samples(sampler)
    params, data, message = {
        "width": ({"width": 16}, (X, y), "another size"),
        "odd samples": ({}, (X * np.resize([1, 100], (len(X), 1)), y), "other data"),
        "labels": ({}, (X, 1 - y), "other data"),
    }[change]
    with pytest.raises(ValueError, match=f"{message}.*warm_start=False"):
        sampler.set_params(**params).fit(*data)
    np.testing.assert_array_equal(generate_samples(sampler), expected)
    sampler.set_params(**original_params | {"max_steps": 3}).fit(X, y)
    assert sampler.history_[:, "step"] == [2, 3]


def test_fingerprint_depends_on_every_value_but_not_on_dtype_or_memory_order():
    X, y = generate_labeled_noise(2, 512, class_sizes=(300, 300))
    X = X.astype(np.float32)
    expected = compute_fingerprint(X, y)
    assert compute_fingerprint(np.asfortranarray(X, float), y.astype(np.int8)) == expected
    assert compute_fingerprint(X.reshape(600, 4, 256), y) != expected
    for index in [(0, 0, 0), (301, 1, 77), (-1, -1, -1)]:
        modified = X.copy()
        modified[index] += 1e-3
        assert compute_fingerprint(modified, y) != expected


def test_checkpoint_cannot_leak_between_folds(tmp_path):
    checkpoint = Checkpoint(monitor=None, dirname=tmp_path)
    classifier = make_cnn(callbacks=[checkpoint, LoadInitState(checkpoint)])
    with pytest.raises(ValueError, match="X and y that it was trained on"):
        cross_val_score(classifier, *generate_labeled_noise(), cv=3, error_score="raise")


@parametrize_cnn_and_gan
def test_checkpoint_of_other_data_is_rejected_and_changes_nothing(make_estimator, tmp_path):
    checkpoint = TrainEndCheckpoint(dirname=tmp_path)
    make_estimator(callbacks=[checkpoint]).fit(X, y)
    with pytest.raises(ValueError, match="other data"):
        make_estimator(callbacks=[LoadInitState(checkpoint)]).fit(X[1:], y[1:])
    net = make_estimator(max_steps=1).fit(X, 1 - y).net_
    weights = net.copy_state()[0]
    with pytest.raises(ValueError, match="other data"):
        net.load_params(checkpoint=checkpoint.initialize().checkpoint_)
    torch.testing.assert_close(net.module_.state_dict(), weights, rtol=0, atol=0)
    assert net.completed_steps == 1


def test_checkpoint_without_fingerprint_is_rejected(tmp_path):
    net = make_cnn().fit(X, y).net_
    weights = net.module_.state_dict()
    del weights[FINGERPRINT_KEY]
    torch.save(weights, tmp_path / "params.pt")
    with pytest.raises(ValueError, match="not written by this version"):
        net.load_params(f_params=tmp_path / "params.pt")
