"""Detection of samples that are equal or share a segment of signal."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from ..utils.arrays import iterate_chunks

# The number of consecutive first differences that must be equal. Both are powers of two.
_SEGMENT_LENGTH, _SHORT_SEGMENT_LENGTH = 32, 8
_QUANTIZATION_LEVELS = 2**11  # between zero and a segment's largest absolute difference
_MIN_SHORT_SEGMENT_RESIDUAL = 0.1  # sum of squares, with the largest difference scaled to 1
_HASH_COEFFICIENTS = np.random.default_rng(0).integers(2**63, size=_SEGMENT_LENGTH)
_CHUNK_SIZE = 2**17  # elements


class OverlapIndex:
    """An index of the samples that are equal, or contain one segment at any offset and gain.

    Samples overlap if they share a content hash. Pairs are never enumerated, so time and memory
    are linear in n_samples even if all samples are equal.
    """

    def __init__(self, X: np.ndarray) -> None:
        sample_indices = [np.arange(len(X))]
        hashes = [np.array([hash(sample.tobytes()) for sample in X])]
        length = X.shape[-1]
        if length > 2 * _SHORT_SEGMENT_LENGTH:
            for chunk in iterate_chunks(len(X), X[0].size, _CHUNK_SIZE):
                signal_indices, segment_hashes = _hash_segments(X[chunk].reshape(-1, length))
                sample_indices.append(chunk.start + signal_indices // (X[0].size // length))
                hashes.append(segment_hashes)
        hash_indices = pd.factorize(np.concatenate(hashes))[0]
        incidence = sparse.csr_array(
            (np.ones(len(hash_indices), bool), (np.concatenate(sample_indices), hash_indices))
        )
        self._hashes_by_sample = incidence[:, np.flatnonzero(np.bincount(incidence.indices) > 1)]
        self._samples_by_hash = self._hashes_by_sample.T.tocsr()

    def find_overlaps(self, indices: np.ndarray) -> np.ndarray:
        """Return a (len(indices), n_samples) mask of overlaps. A sample overlaps itself."""
        overlaps = (self._hashes_by_sample[indices] @ self._samples_by_hash).toarray()
        overlaps[np.arange(len(indices)), indices] = True
        return overlaps

    def find_overlaps_with_any(self, indices: np.ndarray) -> np.ndarray:
        """Return an (n_samples,) mask of the samples that share a repeated hash with `indices`."""
        return self._hashes_by_sample @ (self._hashes_by_sample[indices].sum(0) > 0)


def _hash_segments(signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the signal index and the hash of each segment centered on its largest difference.

    `signals` has shape (n_signals, n_timepoints). The content determines the segments' positions,
    so two overlapping windows select the same segments wherever they start.
    """
    is_short = signals.shape[-1] <= 3 * _SEGMENT_LENGTH
    length = _SHORT_SEGMENT_LENGTH if is_short else _SEGMENT_LENGTH
    differences = np.diff(signals.astype(np.result_type(signals, np.float32), copy=False))
    running_max = magnitudes = np.abs(differences)
    for width in 2 ** np.arange(length.bit_length() - 1):
        running_max = np.maximum(running_max[:, :-width], running_max[:, width:])
    n_starts = running_max.shape[1]
    is_centered = (magnitudes[:, length // 2 :][:, :n_starts] == running_max) & (running_max > 0)
    signal_indices, starts = np.divmod(np.flatnonzero(is_centered), n_starts)
    segments = sliding_window_view(differences, length, axis=1)[signal_indices, starts]
    segments /= segments[:, length // 2, None]
    quantized = np.rint(segments * _QUANTIZATION_LEVELS).astype(np.int64)
    # Ramps and pure tones recur in unrelated samples. They satisfy x[n - 1] + x[n + 1] = c x[n].
    centers, neighbor_sums = segments[:, 1:-1], segments[:, :-2] + segments[:, 2:]
    coefficients = np.vecdot(centers, neighbor_sums) / np.vecdot(centers, centers)
    residuals = neighbor_sums - centers * coefficients[:, None]
    min_residual = _MIN_SHORT_SEGMENT_RESIDUAL if is_short else _QUANTIZATION_LEVELS**-2
    is_distinctive = np.vecdot(residuals, residuals) > min_residual
    # So do counts and flags, whose differences are mostly zero or repeated.
    if is_short:
        is_distinctive &= np.diff(np.sort(np.abs(quantized))).all(1)
    else:
        is_distinctive &= np.count_nonzero(quantized, axis=1) >= length // 2
    return signal_indices[is_distinctive], quantized[is_distinctive] @ _HASH_COEFFICIENTS[:length]
