"""The samplers inside scikit-learn's and imbalanced-learn's meta-estimators."""

import pickle
import random
from typing import ClassVar

import joblib
import numpy as np
import pytest
import torch
from helpers import SAMPLERS
from imblearn.combine import SMOTEENN, SMOTETomek
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline, make_pipeline
from imblearn.tensorflow import balanced_batch_generator
from numpy.testing import assert_array_equal
from signals import generate_labeled_noise, generate_tones
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.svm import SVC
from skorch.callbacks import Callback

from sklearn_vibgan import (
    CNNClassifier,
    CWTTransformer,
    MultiSTFTFeaturizer,
    RatioStrategy,
    SpliceSampler,
)

pytestmark = pytest.mark.filterwarnings("ignore:X is taken as features")
X, y = generate_tones([10, 27], (24, 8), length=256, noise_std=0.3)


class FitRecorder(Callback):
    fits: ClassVar[list] = []

    def on_train_begin(self, net, **_):
        self.fits.append(net)


class KeyboardInterrupter(Callback):
    def on_batch_end(self, net, **_):
        raise KeyboardInterrupt


def test_parallel_search_swaps_samplers_and_strategies(make_gan):
    pipeline = Pipeline([("aug", make_gan()), ("stft", MultiSTFTFeaturizer()), ("clf", SVC())])
    grid = {
        "aug": [SMOTE(k_neighbors=2), make_gan()],
        "aug__sampling_strategy": [RatioStrategy(0.5), RatioStrategy(2.0)],
    }
    search = GridSearchCV(pipeline, grid, scoring="balanced_accuracy", cv=2, n_jobs=2).fit(X, y)
    assert search.cv_results_["mean_test_score"][2:].min() > 0.9


@pytest.mark.parametrize("transformer", [MultiSTFTFeaturizer(), CWTTransformer(n_scales=16)])
@pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
def test_sampler_works_before_and_after_a_transformer(make_draft_sampler, transformer, order):
    pipeline = make_pipeline(*[make_draft_sampler(), transformer][::order], SVC())
    assert cross_val_score(pipeline, X, y, cv=2, scoring="balanced_accuracy").min() > 0.9


@pytest.mark.parametrize("name", ["splice", "tacgan-noise", "stft-noise"])
def test_scalograms_pass_through_a_sampler_to_the_cnn(name):
    scalograms = CWTTransformer(n_scales=16, n_times=16, flatten=False)
    sampler = SAMPLERS[name]() if name == "splice" else SAMPLERS[name](max_steps=20)
    pipeline = make_pipeline(scalograms, sampler, CNNClassifier(max_steps=40, random_state=0))
    assert pipeline.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    assert sampler.input_type_ == "image"
    assert name == "splice" or sampler.history_[-1, "step"] == 20


def test_balanced_batch_generator_rejects_a_sampler_as_it_rejects_smote():
    for sampler in (SMOTE(), SpliceSampler()):
        with pytest.raises(ValueError, match="sample_indices_"):
            balanced_batch_generator(X, y, sampler=sampler)


@pytest.mark.parametrize("combined_class", [SMOTEENN, SMOTETomek])
def test_combined_samplers_accept_only_smote(combined_class):
    with pytest.raises(ValueError, match="smote"):
        combined_class(smote=SpliceSampler()).fit_resample(X, y)


def test_balanced_bagging_accepts_a_sampler(make_draft_sampler):
    estimator = make_pipeline(MultiSTFTFeaturizer(), SVC())
    ensemble = BalancedBaggingClassifier(
        estimator, n_estimators=2, sampler=make_draft_sampler(), random_state=0
    )
    assert ensemble.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9


def test_class_may_be_missing_from_a_fold(make_draft_sampler, input_type):
    sampler = make_draft_sampler(input_type=input_type, sampling_strategy=RatioStrategy(1))
    folds = [(np.arange(30), np.arange(30, 32))]
    pipeline = make_pipeline(sampler, MultiSTFTFeaturizer(), SVC())
    assert cross_val_score(pipeline, X, [*y[:-1], 2], cv=folds, error_score="raise") == [0.5]


def test_cached_pipeline_trains_one_gan_per_fold(make_gan, tmp_path):
    FitRecorder.fits.clear()
    sampler = make_gan(callbacks=[FitRecorder()])
    pipeline = Pipeline([("aug", sampler), ("clf", SVC())], memory=str(tmp_path))
    GridSearchCV(pipeline, {"clf__C": [1, 2, 3]}, cv=2, refit=False).fit(X, y)
    assert len(FitRecorder.fits) == 2


def test_keyboard_interrupt_stops_a_search(make_gan):
    pipeline = make_pipeline(make_gan(callbacks=[KeyboardInterrupter()]), SVC())
    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(pipeline, {"svc__C": [1, 2]}, cv=2).fit(X, y)


def test_pickles_and_clones_generate_the_same_samples(make_sampler, input_type):
    sampler = make_sampler(input_type=input_type).fit(X, y)
    expected, _ = sampler.sample({1: 4})
    assert_array_equal(pickle.loads(pickle.dumps(sampler)).sample({1: 4})[0], expected)
    assert_array_equal(clone(sampler).fit(X, y).sample({1: 4})[0], expected)


def hash_global_state():
    numpy_state = np.random.get_state()  # noqa: NPY002
    states = (torch.get_rng_state().numpy(), numpy_state, random.getstate())
    return joblib.hash(states), torch.get_num_threads(), torch.is_grad_enabled()


@pytest.mark.parametrize(("input_type", "seed"), [("signal", 0), ("features", 0), ("signal", None)])
def test_only_the_seed_determines_the_result(make_sampler, input_type, seed):
    sampler = make_sampler(input_type=input_type, random_state=seed)
    np.random.seed(0)  # noqa: NPY002
    before = hash_global_state()
    first, _ = sampler.fit_resample(X, y)
    if seed is None:  # as in scikit-learn, None draws from NumPy's global state, and no other
        np.random.seed(0)  # noqa: NPY002
    assert hash_global_state() == before
    torch.rand(5)
    assert_array_equal(sampler.fit_resample(X, y)[0], first)
    assert np.array_equal(sampler.fit_resample(X, y)[0], first) == (seed is not None)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_parallel_fits_equal_a_serial_fit(make_gan, backend):
    expected, _ = make_gan().fit_resample(X, y)
    fits = (joblib.delayed(make_gan().fit_resample)(X, y) for _ in range(4))
    threads = {"inner_max_num_threads": 1} if backend == "loky" else {}
    with joblib.parallel_config(backend, n_jobs=2, **threads):
        for X_resampled, _ in joblib.Parallel()(fits):
            assert_array_equal(X_resampled, expected)


def test_number_of_stored_samples_is_bounded():
    sizes = [
        len(
            pickle.dumps(
                SpliceSampler(input_type="signal").fit(
                    *generate_labeled_noise(64, class_sizes=(n, 5))
                )
            )
        )
        for n in (2000, 20_000)
    ]
    assert sizes[1] < 1.1 * sizes[0]
