import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats

from sklearn_vibgan.preprocessing.overlap import OverlapIndex


@pytest.mark.parametrize("transform", [np.asarray, lambda X: stats.zscore(X, axis=-1)])
@pytest.mark.parametrize("length", [96, 512])
def test_windows_overlap_exactly_their_neighbors_at_any_offset_and_gain(length, transform):
    recording = np.random.default_rng(0).normal(size=8 * length)
    X = transform(sliding_window_view(recording, length)[:: length // 2])
    index, indices = OverlapIndex(X), np.arange(len(X))
    expected = np.abs(indices[:, None] - indices) <= 1
    np.testing.assert_array_equal(index.find_overlaps(indices), expected)
    np.testing.assert_array_equal(index.find_overlaps_with_any([0, 7]), expected[[0, 7]].any(0))


def test_tones_and_coarse_counts_do_not_overlap():
    rng = np.random.default_rng(0)
    tones = np.sin(2 * np.pi * (np.arange(512) + np.arange(10)[:, None]) / 16)
    X = np.concatenate([tones, rng.poisson(0.1, (10, 512))])
    np.testing.assert_array_equal(OverlapIndex(X).find_overlaps(np.arange(20)), np.eye(20))


def test_memory_is_linear_when_all_samples_overlap():
    X = np.resize(np.random.default_rng(0).normal(size=37), (10_000, 128))
    tracemalloc.start()
    overlaps = OverlapIndex(X).find_overlaps_with_any(np.arange(5000))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert overlaps.all()
    assert peak_bytes < 2 * X.nbytes
