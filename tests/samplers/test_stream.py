"""Class-balanced batches for a DataLoader."""

import copy

import numpy as np
import pytest
import torch
from helpers import SAMPLERS
from signals import generate_labeled_noise, generate_noise, generate_tones
from sklearn.exceptions import NotFittedError
from torch.utils.data import DataLoader

from sklearn_vibgan import SpliceSampler, with_speed

TONES, CLASS_INDICES = generate_tones([8, 16, 32], (20, 3, 1), length=256, noise_std=0.1)
X, y = 50 * TONES + 7, np.array(["healthy", "b", "a"])[CLASS_INDICES]


@pytest.fixture(scope="module")
def sampler():
    return SpliceSampler(random_state=0).fit(X, y)


def collect_samples(batches):
    return torch.cat([samples for samples, _ in batches])


def count_synthetic_samples(samples):
    """Return the number of samples that are not in X, and the number of distinct ones of those."""
    synthetic = samples[torch.cdist(samples.double(), torch.tensor(X)).amin(1) > 1e-2]
    return len(synthetic), len(synthetic.unique(dim=0))


def test_batches_are_balanced_and_in_the_input_units(make_draft_sampler):
    stream = make_draft_sampler().fit(X, y).stream(batch_size=10, n_batches=30)
    batches = list(stream)
    assert len(batches) == len(stream) == 30
    for samples, labels in batches:
        assert samples.shape == (10, 256)
        assert (samples.dtype, labels.dtype) == (torch.float32, torch.int64)
        assert sorted(labels.bincount().tolist()) == [3, 3, 4]
        assert torch.fft.rfft(samples - 7).abs().argmax(1).tolist() == (8 * 2**labels).tolist()
    assert torch.cat([labels for _, labels in batches]).bincount().min() >= 94
    assert collect_samples(batches).std() == pytest.approx(X.std(), rel=0.1)


@pytest.mark.parametrize("real_share", [0, 0.5, 1])
def test_real_share_is_the_fraction_of_real_samples(sampler, real_share):
    samples = collect_samples(sampler.stream(32, 16, real_share=real_share))
    count, distinct_count = count_synthetic_samples(samples)
    assert count / 512 == pytest.approx(1 - real_share, abs=0.06)
    assert distinct_count == count


def test_real_windows_are_unaltered_when_the_speed_varies():
    windows = with_speed(X, np.linspace(1400, 1600, 256) + 8 * generate_noise(24, 256))
    sampler = SpliceSampler(speed_channel=-1, speeds=1800, random_state=0).fit(windows, y)
    samples, labels = next(iter(sampler.stream(30, 1, real_share=1)))
    is_equal = (samples.numpy()[:, None] == windows.astype(np.float32)).all((2, 3))
    assert is_equal.any(1).all()
    np.testing.assert_array_equal(y[is_equal.argmax(1)], sampler.classes_[labels])


def test_sampler_without_stored_samples_streams_synthetic_ones():
    stream = SAMPLERS["acgan"]().fit(X, y).stream(8, 2)
    assert count_synthetic_samples(collect_samples(stream)) == (16, 16)


@pytest.mark.filterwarnings("ignore:.*fork|.*worker processes")
@pytest.mark.parametrize(("start_method", "n_workers"), [(None, 0), ("fork", 2), ("spawn", 1)])
def test_epochs_and_workers_differ_and_are_reproducible(sampler, start_method, n_workers):
    def collect_two_epochs(start_method, n_workers):
        stream = sampler.stream(8, 5, real_share=0)
        loader = DataLoader(
            stream, None, num_workers=n_workers, multiprocessing_context=start_method
        )
        return torch.cat([collect_samples(loader), collect_samples(loader)])

    samples = collect_two_epochs(start_method, n_workers)
    assert count_synthetic_samples(samples) == (80, 80)
    expected = collect_two_epochs(*(("fork", 2) if start_method == "fork" else (None, 0)))
    torch.testing.assert_close(samples, expected, atol=1e-3, rtol=0)


def test_stream_is_independent_of_global_state_later_fits_and_other_streams():
    sampler = SpliceSampler(random_state=0).fit(X, y)
    first, second = sampler.stream(8, 2), copy.deepcopy(sampler.stream(8, 2))
    expected = collect_samples(first)
    assert not collect_samples(sampler.stream(8, 2, random_state=1)).equal(expected)
    sampler.fit(*generate_labeled_noise())
    state = torch.get_rng_state()
    assert collect_samples(second).equal(expected)
    assert torch.get_rng_state().equal(state)


def test_stream_includes_the_speed_channel():
    windows = with_speed(X, np.resize([900, 1200], 24))
    samples = collect_samples(SpliceSampler(speed_channel=-1).fit(windows, y).stream(12, 4))
    assert set(samples[:, 1].flatten().tolist()) == {900, 1200}


def test_invalid_stream_parameters_raise(sampler):
    with pytest.raises(NotFittedError):
        SpliceSampler().stream()
    for name in ("batch_size", "n_batches", "real_share"):
        with pytest.raises(ValueError, match=name):
            sampler.stream(**{name: -1})


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_values_outside_the_float32_range_raise(unit):
    with pytest.raises(ValueError, match=r"float32.*Rescale X"):
        SpliceSampler().fit(X * unit, y).stream()
