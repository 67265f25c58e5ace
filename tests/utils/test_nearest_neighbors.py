import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from sklearn_vibgan.utils import nearest_neighbors
from sklearn_vibgan.utils.nearest_neighbors import find_class_neighbors, find_nearest_neighbors

VECTORS = np.random.default_rng(0).standard_normal((40, 5))


@pytest.mark.parametrize("k", [1, 3])
def test_chunked_search_equals_brute_force(k, monkeypatch):
    monkeypatch.setattr(nearest_neighbors, "_DISTANCE_CHUNK_SIZE", 100)
    queries, candidates = VECTORS[:10], VECTORS[10:]
    is_excluded = np.eye(10, 30, dtype=bool)
    is_excluded[7] = True
    expected = np.where(is_excluded, np.inf, cdist(queries, candidates)).argsort(1)[:, :k]
    expected[7] = -1
    actual = find_nearest_neighbors(queries, candidates, lambda chunk: is_excluded[chunk], k)
    np.testing.assert_array_equal(actual, expected)


def test_class_neighbors_stay_in_their_class_and_repeat_if_it_is_small():
    neighbors = find_class_neighbors(torch.from_numpy(VECTORS), [37, 0, 2, 1], 3).numpy()
    expected = cdist(VECTORS[:37], VECTORS[:37]).argsort(1)[:, 1:4]
    np.testing.assert_array_equal(neighbors, [*expected, [38] * 3, [37] * 3, [39] * 3])
