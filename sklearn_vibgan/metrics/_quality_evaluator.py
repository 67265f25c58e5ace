"""Nearest-neighbor distances and correlations of one class's samples to the real samples."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..preprocessing.input_type import MIN_SIGNAL_LENGTH, InputType
from ..preprocessing.overlap import OverlapIndex
from ..utils.nearest_neighbors import find_nearest_neighbors
from ._descriptors import DescriptorExtractor
from ._duplicates import DuplicateDetector

_REFERENCE_QUANTILE = 0.9
_RADIUS_FACTOR = 1.3  # times the reference quantile of the real nearest-neighbor distances
_MIN_RADIUS_DB = 2.0  # windows of a very stationary machine differ by less than is relevant
_MAX_DUPLICATE_DISTANCE_STDS = 1e-3
_MAX_REFERENCE_CORRELATION_COUNT = 200


class ClassMeasurements(NamedTuple):
    """Measurements of the real or the synthetic samples of one class."""

    distances: np.ndarray  # RMS descriptor difference to the class's nearest real sample, or inf
    diversity: float  # RMS descriptor difference between two of these samples
    correlations: np.ndarray  # with the most similar real sample
    chance_levels: np.ndarray  # the correlation that an unrelated sample may reach
    has_matching_neighbor: np.ndarray  # whether the nearest real sample has the same label

    def compute_scores(self, radius: float) -> dict[str, float]:
        """Return the report's scores; fidelity is the fraction of `distances` within `radius`."""
        is_scored = np.isfinite(self.distances)
        has_fidelity = is_scored.any() and not np.isnan(radius)
        return {
            "fidelity": np.mean(self.distances[is_scored] <= radius) if has_fidelity else np.nan,
            "diversity": self.diversity,
            "copying": self.correlations.mean(),
            "label": self.has_matching_neighbor[is_scored].mean() if is_scored.any() else np.nan,
        }


class QualityEvaluator:
    """Indexes the real samples of all classes, and measures other samples against them."""

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        groups: np.ndarray | None,
        extractor: DescriptorExtractor,
    ) -> None:
        self.y, self.extractor = y, extractor
        self.group_indices = None if groups is None else pd.factorize(groups)[0]
        self.descriptors, self.overlap_index = extractor.compute_descriptors(X), OverlapIndex(X)
        # Short table rows correlate by chance, so they are duplicates only if they are equal.
        is_short_row = extractor.input_type == InputType.FEATURES and X[0].size < MIN_SIGNAL_LENGTH
        self.detector = (
            None if is_short_row else DuplicateDetector(X, extractor.standardize_samples)
        )

    def measure_samples(
        self, X: np.ndarray, label: Hashable, real_indices: np.ndarray | None = None
    ) -> ClassMeasurements:
        """Measure the samples X of class `label`.

        If they are real, `real_indices` gives their indices. Each is then compared only with
        samples that it does not overlap and that belong to another group.
        """
        descriptors, is_in_class = self.extractor.compute_descriptors(X), self.y == label
        excluded = None if real_indices is None else partial(self._find_related, real_indices)
        neighbors = find_nearest_neighbors(descriptors, self.descriptors, excluded)[:, 0]
        has_matching_neighbor = is_in_class[neighbors] & (neighbors >= 0)
        distances = self._compute_distances(descriptors, neighbors)
        correlations, chance_levels = self._compute_correlations(X, distances, real_indices)
        if (mismatched := np.flatnonzero(~has_matching_neighbor)).size:

            def find_excluded(chunk: slice) -> np.ndarray:
                if real_indices is None:
                    return ~is_in_class
                return ~is_in_class | self._find_related(real_indices[mismatched], chunk)

            queries = descriptors[mismatched]
            class_neighbors = find_nearest_neighbors(queries, self.descriptors, find_excluded)
            distances[mismatched] = self._compute_distances(queries, class_neighbors[:, 0])
        diversity = np.sqrt(2 * descriptors.var(0, ddof=1).mean()) if len(X) > 1 else np.nan
        return ClassMeasurements(
            distances, float(diversity), correlations, chance_levels, has_matching_neighbor
        )

    def compute_radius(self, real: ClassMeasurements) -> float:
        """Return the distance within which a sample is near the real ones; NaN if unknown."""
        distances = real.distances[np.isfinite(real.distances)]
        if not distances.size:
            return np.nan
        min_radius = _MIN_RADIUS_DB if self.extractor.input_type == InputType.SIGNAL else 0
        return max(min_radius, _RADIUS_FACTOR * compute_reference_quantile(distances))

    def _compute_correlations(
        self, X: np.ndarray, distances: np.ndarray, real_indices: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each sample's highest correlation with a real sample, and its chance level."""
        if self.detector is None:
            return (distances < _MAX_DUPLICATE_DISTANCE_STDS).astype(float), np.zeros(len(X))
        excluded = None
        if real_indices is not None:  # a subsample is enough for the reference value
            step = 1 + len(X) // _MAX_REFERENCE_CORRELATION_COUNT
            X, excluded = X[::step], partial(self._find_related, real_indices[::step])
        correlations = self.detector.compute_max_correlations(X, excluded)
        return correlations, self.detector.compute_chance_levels(X)

    def _find_related(self, indices: np.ndarray, chunk: slice) -> np.ndarray:
        """Return the mask, (n_chunk_samples, n_real), of overlapping or same-group samples."""
        is_related = self.overlap_index.find_overlaps(indices[chunk])
        if self.group_indices is not None:
            is_related |= self.group_indices[indices[chunk], None] == self.group_indices
        return is_related

    def _compute_distances(self, descriptors: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
        distances = np.sqrt(np.square(descriptors - self.descriptors[neighbors]).mean(1))
        return np.where(neighbors >= 0, distances, np.inf)


def compute_reference_quantile(real_values: np.ndarray) -> float:
    """Return the value that a further real sample exceeds with a probability of about 10 %.

    Weibull's plotting positions give that probability; NumPy's default ones give 21 % for 6 values.
    """
    return float(np.quantile(real_values, _REFERENCE_QUANTILE, method="weibull"))
