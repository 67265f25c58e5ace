"""Euclidean nearest-neighbor search in bounded memory."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from .arrays import iterate_chunks
from .torch_state import use_torch_defaults

# Maps a slice of the queries to a boolean (n_queries, n_candidates) mask of forbidden matches.
type ExclusionMask = Callable[[slice], np.ndarray] | None

_DISTANCE_CHUNK_SIZE = 2**22  # elements of the distance matrix
_MAX_BLOCK_SAMPLE_COUNT = 2000  # larger classes are searched in blocks, to keep the time linear


@use_torch_defaults()
def find_nearest_neighbors(
    queries: np.ndarray, candidates: np.ndarray, excluded: ExclusionMask = None, k: int = 1
) -> np.ndarray:
    """Return the (n_queries, k) indices of the nearest candidates, or -1 if too few are allowed.

    `queries` and `candidates` are feature vectors of one float dtype.
    """
    return _search_neighbors(queries, candidates, excluded, k)


def find_class_neighbors(features: Tensor, class_sizes: list[int], count: int) -> Tensor:
    """Return the (n_samples, `count`) indices of each sample's nearest neighbors in its class.

    `features`, (n_samples, n_features), is sorted by class. A class with too few samples repeats
    its neighbors, and a single sample is its own neighbor.
    """
    neighbors, vectors = [], features.numpy()
    for indices in np.split(np.arange(len(vectors)), np.cumsum(class_sizes)[:-1]):
        block_count = math.ceil(len(indices) / _MAX_BLOCK_SAMPLE_COUNT)
        for block in np.array_split(indices, block_count) if block_count else ():
            centered = vectors[block] - vectors[block].mean(0)
            k = max(1, min(count, len(block) - 1))
            is_same_sample = np.eye(len(block), dtype=bool)
            nearest = _search_neighbors(centered, centered, is_same_sample.__getitem__, k)
            neighbors.append(block[nearest[:, np.arange(count) % k].clip(0)])
    return torch.from_numpy(np.concatenate(neighbors))


def _search_neighbors(
    queries: np.ndarray, candidates: np.ndarray, excluded: ExclusionMask, k: int
) -> np.ndarray:
    neighbors, vectors = [], torch.from_numpy(candidates)
    half_squared_norms = torch.from_numpy(np.vecdot(candidates, candidates) / 2)
    for chunk in iterate_chunks(len(queries), len(candidates), _DISTANCE_CHUNK_SIZE):
        # Half the squared distance, less the query's own norm, which does not affect the order.
        scores = torch.addmm(
            half_squared_norms, torch.from_numpy(queries[chunk]), vectors.T, alpha=-1
        ).numpy()
        if excluded is not None:
            np.copyto(scores, np.inf, where=excluded(chunk))
        if k == 1:
            indices = scores.argmin(1, keepdims=True)
        else:
            nearest = torch.from_numpy(scores).topk(min(k, len(candidates)), largest=False)
            indices = nearest.indices.numpy()
        neighbors.append(np.where(np.take_along_axis(scores, indices, 1) < np.inf, indices, -1))
    return np.concatenate(neighbors)
