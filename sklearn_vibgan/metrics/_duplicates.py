"""Near-duplicate search by circular cross-correlation of partly whitened spectra."""

from collections.abc import Callable

import numpy as np
from scipy import fft

from ..utils.arrays import apply_in_chunks, iterate_chunks
from ..utils.nearest_neighbors import ExclusionMask, find_nearest_neighbors

_CANDIDATE_COUNT = 8
_MIN_FINGERPRINT_BIN_COUNT = 256  # enough to identify a sample among any number of others
_CHANCE_PEAK_STDS = 5  # about the maximum of many unrelated correlations, in standard deviations


class DuplicateDetector:
    """Correlates samples with the reference samples whose magnitude spectra are nearest.

    The magnitude spectrum is shift-invariant, so it selects the candidates. `standardize` maps
    (n_samples, ...) to dimensionless (n_samples, n_channels, ...).
    """

    def __init__(
        self, reference_samples: np.ndarray, standardize: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        self.reference_samples, self.standardize = reference_samples, standardize
        self.fingerprints = apply_in_chunks(self._compute_fingerprints, reference_samples)

    def compute_max_correlations(self, X: np.ndarray, excluded: ExclusionMask = None) -> np.ndarray:
        """Return each sample's highest absolute correlation with a reference sample, at any lag."""
        fingerprints = apply_in_chunks(self._compute_fingerprints, X)
        candidates = find_nearest_neighbors(
            fingerprints, self.fingerprints, excluded, _CANDIDATE_COUNT
        )
        peaks = np.empty(candidates.shape)
        for chunk in iterate_chunks(len(X), _CANDIDATE_COUNT * X[0].size, 2**17):
            spectra = self._compute_spectra(self.reference_samples[candidates[chunk].ravel()])
            spectra = spectra.reshape(*candidates[chunk].shape, *spectra.shape[1:])
            cross_spectra = (self._compute_spectra(X[chunk]).conj()[:, None] * spectra).sum(2)
            # irfft counts every bin twice, except that of the Nyquist frequency.
            cross_spectra[..., : (X.shape[-1] + 1) // 2] *= 0.5
            peaks[chunk] = np.abs(fft.irfft(cross_spectra, X.shape[-1], norm="forward")).max(-1)
        return np.where(candidates >= 0, peaks, 0).max(1).clip(max=1)

    def compute_chance_levels(self, X: np.ndarray) -> np.ndarray:
        """Return the correlation that an unrelated sample may reach, which is high for tones."""
        variances = apply_in_chunks(
            lambda chunk: (np.abs(self._compute_spectra(chunk)) ** 4).sum((1, 2)), X
        )
        return (_CHANCE_PEAK_STDS * np.sqrt(variances)).clip(max=1)

    def _compute_spectra(self, X: np.ndarray) -> np.ndarray:
        """Return unit-norm spectra, (n_samples, n_signals, n_bins), of square-root magnitude.

        Any two windows of a stationary tone correlate. Partial whitening gives more weight to the
        noise around the tone, which only a duplicate repeats.
        """
        signals = self.standardize(X).reshape(len(X), -1, X.shape[-1])
        spectra = fft.rfft(signals - signals[..., :1])
        spectra[..., 0] = 0
        magnitudes = np.abs(spectra)
        norms = np.sqrt(magnitudes.sum((1, 2), keepdims=True))
        spectra *= 1 / (np.sqrt(magnitudes) * norms + 1e-30)
        return spectra

    def _compute_fingerprints(self, X: np.ndarray) -> np.ndarray:
        magnitudes = np.abs(self._compute_spectra(X)).reshape(len(X), -1)
        if magnitudes.shape[1] < 2 * _MIN_FINGERPRINT_BIN_COUNT:
            return magnitudes
        return magnitudes[:, :-1:2] + magnitudes[:, 1::2]  # halves the search time
