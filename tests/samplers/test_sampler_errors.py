"""Invalid input raises an error that names the cause and the remedy."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from signals import generate_labeled_noise
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from sklearn_vibgan import RatioStrategy, SpliceSampler, TACGANSampler, TransformerSTFTGANSampler

X, y = generate_labeled_noise()
WITH_NAN = np.where(np.arange(40)[:, None] == 7, np.nan, X)


@pytest.mark.parametrize(
    ("samples", "labels", "message"),
    [
        (generate_labeled_noise(256, 3)[0], y, "swap axes"),
        (X.ravel(), y, "make_windows"),
        ([*X[:39], X[0, :100]], y, "make_windows"),
        (WITH_NAN, y, "sample 7"),
        (generate_labeled_noise(1, 2, 2, 2)[0], y, r"has shape \(40, 1, 2, 2, 2\)"),
        (X, y[:30], "inconsistent numbers"),
        (X, [*y[:39], None], "sample 39"),
        (X, [*map(str, y[:39]), np.nan], "sample 39"),
        (X, np.eye(3)[y][:, 1:], "Row 0 of the one-hot"),
    ],
)
def test_invalid_data_raises(input_type, samples, labels, message):
    with pytest.raises(ValueError, match=message):
        SpliceSampler(input_type=input_type).fit_resample(samples, labels)


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (SpliceSampler(input_type="audio"), "input_type must be one of"),
        (SpliceSampler(input_type="image"), "flatten=False"),
        (SpliceSampler(sampling_strategy=None), "sampling_strategy=None.*'auto'"),
        (SpliceSampler(sampling_strategy=[30, 30]), "sampling_strategy must be a str"),
        (SpliceSampler(healthy="ok"), r"healthy must be one of the classes \[0, 1\]"),
        (SpliceSampler(random_state="seven"), "random_state must be"),
        (TACGANSampler(device="cuda:99"), "device='cuda:99' is not available"),
        (TACGANSampler(max_steps=-1), "max_steps == -1, must be >= 0"),
        (TACGANSampler(width=30, n_heads=4), "multiple of n_heads"),
        (TACGANSampler(callbacks=print), "callbacks must be a list"),
        (TACGANSampler(draft="no"), "True or False"),
        (TACGANSampler(generator_lr=float("nan")), "generator_lr must be a finite number"),
        (TransformerSTFTGANSampler(stft_sizes=64), "stft_sizes must be a tuple"),
        (TransformerSTFTGANSampler(dropout=1), "must be < 1"),
    ],
)
def test_invalid_parameters_raise(sampler, message):
    with pytest.raises(ValueError, match=message):
        sampler.fit_resample(*generate_labeled_noise(20))


def test_negative_ratio_raises():
    with pytest.raises(ValueError, match="ratio == -1, must be >= 0"):
        RatioStrategy(-1)


@pytest.mark.parametrize(
    ("counts", "message"), [({5: 1}, r"not among .* \[0, 1\]"), ({1: -2}, ">= 0")]
)
def test_sample_rejects_unknown_labels_and_negative_counts(counts, message):
    with pytest.raises(ValueError, match=message):
        SpliceSampler(input_type="signal").fit(X, y).sample(counts)


@pytest.mark.parametrize("counts", [5, "inner", np.eye(2)])
def test_sample_rejects_counts_of_other_types(counts):
    with pytest.raises(TypeError, match="counts must be a dict"):
        SpliceSampler(input_type="signal").fit(X, y).sample(counts)


def test_smote_parameter_is_named_in_the_error():
    with pytest.raises(TypeError, match=r"SpliceSampler.*k_neighbors"):
        SpliceSampler(k_neighbors=3)
    with pytest.raises(ValueError, match="k_neighbors"):
        SpliceSampler().set_params(k_neighbors=3)


def test_rejected_input_keeps_the_previous_fit(make_draft_sampler):
    sampler = make_draft_sampler(input_type="signal")
    sampler.fit_resample(X, y)
    attributes, expected = set(vars(sampler)), sampler.sample({1: 2})[0]
    for samples, labels in ((WITH_NAN[:, :100], y), (X[:, :100], ["inner"] * 40)):
        with pytest.raises(ValueError, match=r"NaN|more than 1 class"):
            sampler.fit_resample(samples, labels)
        assert (set(vars(sampler)), sampler.n_features_in_) == (attributes, 256)
        assert sampler.classes_.tolist() == [0, 1]
        assert_array_equal(sampler.sample({1: 2})[0], expected)


def test_scikit_learn_pipeline_rejects_a_sampler(make_draft_sampler):
    with pytest.raises(TypeError, match="should be transformers"):
        Pipeline([("aug", make_draft_sampler()), ("clf", SVC())]).fit(X, y)


def test_output_exceeding_memory_raises_before_training(make_gan):
    sampler = make_gan(input_type="signal", sampling_strategy={1: 10**10})
    with pytest.raises(MemoryError, match=r"GiB.*sampling_strategy"):
        sampler.fit_resample(X, y)
    assert not hasattr(sampler, "net_")


MEMORY_LIMIT_SCRIPT = """
import resource, numpy as np, psutil, sklearn_vibgan as vibgan
X, y = np.random.default_rng(0).standard_normal((12, 1024)), np.repeat([0, 1], [8, 4])
def oversample_to(class_size, noise_level=1):
    strategy = {1: class_size}
    return vibgan.TACGANSampler(sampling_strategy=strategy, max_steps=1, input_type="signal",
        denoising_steps=1, batch_size=4, noise_level=noise_level).fit_resample(X, y)[0]
oversample_to(10)
limit = psutil.Process().memory_info().vms + 400 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
print(len(oversample_to(1500)), len(oversample_to(20_000, noise_level=0)))
oversample_to(100_000)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_memory_limit_rejects_only_outputs_that_exceed_it():
    environment = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    process = subprocess.run(
        [sys.executable, "-c", MEMORY_LIMIT_SCRIPT], env=environment, capture_output=True, text=True
    )
    assert process.stdout.split() == ["1508", "20008"]
    assert "needs 0.8 GiB" in process.stderr
    assert "sampling_strategy" in process.stderr.splitlines()[-1]
