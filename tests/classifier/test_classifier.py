import pickle
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
import torch
from imblearn.over_sampling import SMOTE
from numpy.testing import assert_allclose, assert_array_equal
from signals import generate_labeled_noise, generate_tones
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from skorch.callbacks import Callback

from sklearn_vibgan import CNNClassifier, CWTTransformer, MultiSTFTFeaturizer, with_speed

X, y = generate_tones([10, 14, 27], (20, 20, 20), length=300, noise_std=0.5)
REPRESENTATIONS = {
    "windows": lambda X: X,
    "channels": lambda X: np.stack([1e-6 * X + 9.81, np.ones_like(X)], 1),
    "images": CWTTransformer(n_scales=16, n_times=8, flatten=False).fit_transform,
    "flat images": CWTTransformer(n_scales=32, n_times=32).fit_transform,
    "stft features": MultiSTFTFeaturizer().fit_transform,
}
make_classifier = partial(CNNClassifier, max_steps=60, batch_size=16, random_state=0)


def compute_holdout_accuracy(samples, labels):
    return make_classifier().fit(samples[::2], labels[::2]).score(samples[1::2], labels[1::2])


@pytest.mark.parametrize("name", REPRESENTATIONS)
def test_learns_from_every_representation(name):
    labels = np.array(["inner", "normal", "outer"])[y]
    assert compute_holdout_accuracy(REPRESENTATIONS[name](X), labels) > 0.9


def test_learns_table_with_mixed_units():
    assert compute_holdout_accuracy(*load_wine(return_X_y=True)) > 0.9


def test_separates_classes_by_rms_alone():
    samples, labels = generate_labeled_noise(2, 256, class_sizes=(20, 20))
    samples[labels == 1] *= 2
    assert compute_holdout_accuracy(samples, labels) > 0.9


def test_windows_from_smote_are_inferred_as_signals():
    samples, labels = SMOTE(random_state=0).fit_resample(X[:26], y[:26])
    classifier = CNNClassifier(max_steps=1)
    assert classifier.fit(samples, labels).input_type_ == "signal"
    assert classifier.fit(np.abs(np.fft.rfft(samples)), labels).input_type_ == "features"


def test_one_hot_labels_give_one_hot_predictions():
    assert compute_holdout_accuracy(X, np.eye(3)[y]) > 0.9


def test_probabilities_are_independent_of_units():
    classifier = make_classifier(max_steps=10)
    expected, actual = (classifier.fit(k * X, y).predict_proba(k * X) for k in (1, 2.0**-500))
    assert_allclose(actual, expected)


def test_predict_rejects_other_sample_shape():
    classifier = CNNClassifier(max_steps=1).fit(*generate_labeled_noise(2, 64))
    with pytest.raises(ValueError, match=r"shape \(2, 64\), as in fit; got \(2, 80\)"):
        classifier.predict(generate_labeled_noise(2, 80)[0])


@pytest.mark.parametrize("name", ["windows", "images", "stft features"])
def test_outlier_does_not_lower_accuracy(name):
    samples = REPRESENTATIONS[name](X).copy()
    samples[4].flat[:3] = 9999
    assert compute_holdout_accuracy(samples, y) > 0.9


def test_probabilities_are_independent_of_sensor_bias():
    classifier = make_classifier(max_steps=20).fit(X, y)
    assert_allclose(classifier.predict_proba(X + 3), classifier.predict_proba(X), atol=1e-5)


def test_channel_that_is_constant_per_window_is_a_feature():
    samples, labels = generate_labeled_noise(2, 128, class_sizes=(20, 20))
    samples[:, 1] = 1 + labels[:, None]
    assert compute_holdout_accuracy(samples, labels) > 0.9
    assert make_classifier(max_steps=1).fit(samples, labels).input_summary_.constant_channels == {1}


@pytest.mark.parametrize("name", ["windows", "images", "flat images"])
def test_separates_classes_over_wide_amplitude_range(name):
    samples, labels = generate_tones([10, 14, 27, 27], (20,) * 4, length=300, noise_std=0.5)
    samples = REPRESENTATIONS[name](samples * np.array([1, 1, 1000, 3000])[labels, None])
    assert compute_holdout_accuracy(samples, labels) > 0.9


def test_learns_rare_classes_among_many_healthy_samples():
    generate_data = partial(generate_tones, [10, 14, 27], length=128, noise_std=0.3)
    classifier = make_classifier(max_steps=100).fit(*generate_data((20_000, 6, 6)))
    assert classifier.score(*generate_data((10, 10, 10), seed=1)) > 0.9


def test_interrupted_refit_leaves_classifier_unfitted():
    class Interrupt(Callback):
        def on_epoch_end(self, net, **_):
            raise KeyboardInterrupt

    classifier = CNNClassifier(max_steps=1).fit(X, y)
    with pytest.raises(KeyboardInterrupt):
        classifier.set_params(callbacks=[Interrupt()]).fit(100 * X, y + 10)
    with pytest.raises(NotFittedError):
        classifier.predict(X)


@contextmanager
def use_float64_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "use_state",
    [
        use_float64_default,
        partial(torch.autocast, "cpu"),
        torch.inference_mode,
        torch.no_grad,
        partial(torch.device, "meta"),
    ],
)
def test_result_is_independent_of_global_torch_state(use_state):
    classifier = CNNClassifier(max_steps=3, random_state=0)
    expected = classifier.fit(X, y).predict_proba(X)
    with use_state():
        assert_array_equal(classifier.fit(X, y).predict_proba(X), expected)


def test_speed_channel_must_be_declared_and_is_not_read():
    classifier = CNNClassifier(max_steps=3, random_state=0)
    expected = classifier.fit(X, y).predict_proba(X)
    with pytest.raises(ValueError, match="speed_channel"):
        classifier.fit(with_speed(X, 900 + 100 * y), y)
    classifier.set_params(speed_channel=-1).fit(with_speed(X, 900 + 100 * y), y)
    assert_allclose(classifier.predict_proba(with_speed(X, 1500)), expected, atol=1e-6)
    assert classifier.input_summary_.rpm_range == (900, 1100)


@pytest.mark.parametrize("name", ["speed", "images", "stft features"])
def test_exported_module_and_net_match_predict_proba(name):
    samples = with_speed(50 * X + 9.81, 900) if name == "speed" else REPRESENTATIONS[name](50 * X)
    classifier = CNNClassifier(max_steps=10, speed_channel=-1 if name == "speed" else None)
    expected = classifier.fit(samples, y).predict_proba(samples)
    assert_allclose(classifier.net_.predict(samples), expected, atol=1e-6)
    batch, dynamic_shapes = torch.from_numpy(samples).float(), [{0: torch.export.Dim.DYNAMIC}]
    program = torch.export.export(
        classifier.to_module(), (batch[:4],), dynamic_shapes=dynamic_shapes
    )
    for module in (program.module(), classifier.to_module().float()):
        assert_allclose(module(batch).detach(), expected, atol=1e-4)
    classifier.to_module().train()(batch)  # must not update the estimator's batch norm statistics
    assert_array_equal(pickle.loads(pickle.dumps(classifier)).predict_proba(samples), expected)


def test_pickle_size_is_independent_of_training_set_size():
    classifier = CNNClassifier(max_steps=10)
    small, large = (
        len(pickle.dumps(classifier.fit(*generate_labeled_noise(class_sizes=(n, n)))))
        for n in (10, 100)
    )
    assert large == pytest.approx(small, abs=1000)
