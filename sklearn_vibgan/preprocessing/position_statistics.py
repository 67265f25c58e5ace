"""Statistics of how strongly the values of a set of samples depend on the column index."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

EPSILON = 1e-12


class Threshold(NamedTuple):
    """Lower bounds on the two fields of a `ProfileSimilarity`."""

    similarity: float
    z_score: float = 5


# Profiles
_MIN_MAJOR_CLASS_FRACTION = 0.8  # of the largest class's sample count
_MIN_MAJOR_CLASS_THRESHOLD_FRACTION = 0.5
_SEGMENT_COUNTS = (3, 4)  # two divisions, so that no impact period fits both
_MAX_BAND_COUNT = 64

# Autocorrelation
_OSCILLATION_MARGIN_STDS = 2.5
_WHITENESS_LAG_COUNT = 4
_MAX_WHITE_AUTOCORRELATION_ENERGY = 0.02
_WHITENESS_MARGIN_VARIANCES = 18

# Differences between the standard deviations of adjacent columns
_MIN_SPIKE_SKEWNESS = 3
_MAX_SPIKE_SIMILARITY = 0.1
_CHANCE_LOG_STD_VARIANCE = 3  # times the degrees of freedom

# Phase locking
_LOCKED_CLASS = Threshold(0.05, z_score=4)
_MIN_LOCKED_SIMILARITY = 0.2
_MIN_PERIODICITY_TO_SIMILARITY = 0.75

# Outlier columns
_MIN_OUTLIER_DEGREES_OF_FREEDOM = 5
_MAX_OUTLIER_COLUMN_COUNT = 8
_MAX_OUTLIER_SCORE_RATIO = 3  # between the highest score and that of another outlier
_OUTLIER_STD_FLOOR = 1 / 20  # fraction of the columns' mean standard deviation
_OUTLIER_SCORE_FLOOR = 0.5


class ProfileSimilarity(NamedTuple):
    """The mean inner product of two samples' profiles, which is 0 under shift invariance."""

    similarity: np.ndarray
    z_score: np.ndarray  # against samples that were each shifted at random

    def exceeds(self, threshold: Threshold) -> np.ndarray:
        return (self.similarity > threshold.similarity) & (self.z_score > threshold.z_score)


class PositionProfile:
    """The similarity between samples of one quantity as a function of the column index.

    Parameters
    ----------
    coefficients : ndarray of shape (n_samples, n_coefficients)
        The Fourier coefficients of each sample's profile.
    class_membership : ndarray of shape (n_classes, n_samples)
        1 where the sample belongs to the class, else 0.

    Attributes
    ----------
    by_class, within_classes, overall : ProfileSimilarity
        Over the pairs of each class, the pairs of all classes, and all pairs.
    min_major_similarity : float
        The lowest similarity of any of the largest classes.
    """

    def __init__(self, coefficients: np.ndarray, class_membership: np.ndarray) -> None:
        groups = np.vstack([class_membership, class_membership.sum(0)])
        power = np.abs(coefficients) ** 2
        total_power, sample_counts = groups @ power, groups.sum(1)
        products = (np.abs(groups @ coefficients) ** 2 - total_power).sum(1)
        variances = (total_power**2 - groups @ power**2).sum(1).clip(0)
        sums = np.stack([products, sample_counts * (sample_counts - 1), variances])
        self.by_class = _compute_similarity(*sums[:, :-1])
        self.within_classes = _compute_similarity(*sums[:, :-1].sum(1))
        self.overall = _compute_similarity(*sums[:, -1])
        is_major = sample_counts[:-1] >= _MIN_MAJOR_CLASS_FRACTION * sample_counts[:-1].max()
        self.min_major_similarity = self.by_class.similarity[is_major].min()

    def is_shared(self, threshold: Threshold) -> bool:
        """Return whether all samples have one profile, including each of the largest classes.

        The impact period of one class may divide the hop, but those of the others then do not.
        """
        min_similarity = _MIN_MAJOR_CLASS_THRESHOLD_FRACTION * threshold.similarity
        return bool(self.overall.exceeds(threshold) and self.min_major_similarity > min_similarity)


def _compute_similarity(
    products: np.ndarray, pair_counts: np.ndarray, variances: np.ndarray
) -> ProfileSimilarity:
    return ProfileSimilarity(
        products / pair_counts.clip(1), products / np.sqrt(variances + EPSILON)
    )


class ChannelStatistics:
    """Statistics of one channel, (n_samples, n_timepoints), in which no sample is constant.

    Attributes
    ----------
    offset, offset_variation : float
        The median magnitude of the samples' means, and of their deviations from the median mean,
        in standard deviations of the sample.
    skewness : float
        The median magnitude of the samples' skewness.
    """

    def __init__(self, signals: np.ndarray, class_indices: np.ndarray) -> None:
        self.signals, self.length = signals, signals.shape[1]
        self.class_membership = (np.unique(class_indices)[:, None] == class_indices).astype(float)
        self.class_sizes = self.class_membership.sum(1)
        self.degrees_of_freedom = len(signals) - len(self.class_sizes)
        means, stds = signals.mean(1, keepdims=True), signals.std(1, keepdims=True)
        self.standardized = (signals - means) / stds
        self.spectra = fft.rfft(self.standardized)[:, 1:] * np.sqrt(2) / self.length
        self.offset = np.median(np.abs(means) / stds)
        self.offset_variation = np.median(np.abs(means - np.median(means)) / stds)
        self.skewness = np.median(np.abs((self.standardized**2 * self.standardized).mean(1)))

    @cached_property
    def autocorrelations(self) -> np.ndarray:
        """(n_classes, n_lags), for lags from 1 to half the length."""
        fft_size = fft.next_fast_len(self.length * 3 // 2 + 2)
        power = self.class_membership @ np.abs(fft.rfft(self.standardized, fft_size)) ** 2
        power /= self.class_sizes[:, None]
        return fft.irfft(power, fft_size)[:, 1 : self.length // 2 + 2] / self.length

    @cached_property
    def oscillation(self) -> float:
        """The depth of the autocorrelation's minimum beyond chance level: near 1 for a tone."""
        depths = -self.autocorrelations[:, : self.length // 4].min(1)
        margins = _OSCILLATION_MARGIN_STDS * np.sqrt(self._chance_variances)
        return float(np.average(depths - margins, weights=self.class_sizes))

    @cached_property
    def is_white(self) -> bool:
        """Whether neighboring columns are uncorrelated in every class."""
        energies = (self.autocorrelations[:, :_WHITENESS_LAG_COUNT] ** 2).sum(1)
        margins = _WHITENESS_MARGIN_VARIANCES * self._chance_variances
        return bool((energies < _MAX_WHITE_AUTOCORRELATION_ENERGY + margins).all())

    @cached_property
    def value_profile(self) -> PositionProfile:
        """The profile of the standardized values."""
        return PositionProfile(self.spectra, self.class_membership)

    @cached_property
    def trend_profile(self) -> PositionProfile:
        """The values' lowest frequency, which a signal that repeats within a sample lacks."""
        return PositionProfile(self.spectra[:, :1], self.class_membership)

    @cached_property
    def power_profile(self) -> PositionProfile:
        """The lowest frequency of the instantaneous power."""
        phasor = np.exp(2j * np.pi * np.arange(self.length) / self.length) / self.length
        return PositionProfile(self.standardized**2 @ phasor[:, None], self.class_membership)

    @cached_property
    def spectrum_profile(self) -> PositionProfile:
        """The change of the spectral envelope between the segments of a sample."""
        changes = []
        for segment_count in _SEGMENT_COUNTS:
            size = self.length // segment_count
            segments = sliding_window_view(self.standardized, size, axis=1)[:, ::size]
            power = np.abs(fft.rfft(segments[:, :segment_count] * np.hanning(size))) ** 2
            edges = np.geomspace(1, power.shape[-1], _MAX_BAND_COUNT, endpoint=False)
            bands = np.add.reduceat(power, np.unique(edges.astype(int)), axis=-1) + EPSILON
            totals = bands.sum(-1, keepdims=True)
            # A segment between two impacts differs in power too, which `power_profile` measures.
            rms_ratios = np.sqrt(totals.min(1) / totals.max(1))
            coefficients = fft.rfft(np.sqrt(bands / totals), axis=1)[:, 1:].reshape(len(bands), -1)
            changes.append(rms_ratios * coefficients / segment_count)
        return PositionProfile(np.hstack(changes), self.class_membership)

    @cached_property
    def residuals(self) -> np.ndarray:
        """Each sample minus the mean of its class."""
        class_means = self.class_membership @ self.signals / self.class_sizes[:, None]
        return self.signals - self.class_membership.T @ class_means

    @cached_property
    def adjacent_log_std_ratio(self) -> float:
        """The RMS natural-log ratio of adjacent columns' standard deviations, beyond chance."""
        if (
            self.skewness > _MIN_SPIKE_SKEWNESS
            and self.value_profile.min_major_similarity < _MAX_SPIKE_SIMILARITY
            and np.ptp(self.signals.min(1)) > 0
        ):
            return 0.0  # rare spikes in noise raise the variance of whichever columns they fall in
        squares = self.residuals**2
        squares /= squares.mean(1, keepdims=True) + EPSILON**2
        log_stds = np.log(squares.mean(0) + EPSILON) / 2
        chance_level = _CHANCE_LOG_STD_VARIANCE / max(1, self.degrees_of_freedom)
        return float(np.sqrt(max(0, np.mean(np.diff(log_stds) ** 2) - chance_level)))

    @cached_property
    def is_phase_locked(self) -> bool:
        """Whether some class has a common waveform, and every such waveform is periodic."""
        lag_indices = np.arange(self.length // 4, self.autocorrelations.shape[1])
        unbiased = self.autocorrelations[:, lag_indices] / (1 - (lag_indices + 1) / self.length)
        similarities = self.value_profile.by_class.similarity
        is_periodic = unbiased.max(1) > _MIN_PERIODICITY_TO_SIMILARITY * similarities
        has_waveform = self.value_profile.by_class.exceeds(_LOCKED_CLASS)
        return bool(
            has_waveform.any()
            and is_periodic[has_waveform].all()
            and similarities.max() > _MIN_LOCKED_SIMILARITY
        )

    @cached_property
    def outlier_column_ratio(self) -> float:
        """The highest standard score of a column's mean, over the highest in the other half."""
        if self.degrees_of_freedom < _MIN_OUTLIER_DEGREES_OF_FREEDOM:
            return 0.0
        stds = np.sqrt((self.residuals**2).sum(0) / self.degrees_of_freedom)
        means = self.signals.mean(0)
        floor = _OUTLIER_STD_FLOOR * stds.mean() + EPSILON
        scores = np.abs(means - np.median(means)) / (stds + floor)
        if (scores > scores.max() / _MAX_OUTLIER_SCORE_RATIO).sum() > _MAX_OUTLIER_COLUMN_COUNT:
            return 0.0
        quarter_maxima = np.array([quarter.max() for quarter in np.array_split(scores, 4)])
        half_maxima = np.maximum(quarter_maxima, np.roll(quarter_maxima, 1))
        return float(scores.max() / (half_maxima.min() + _OUTLIER_SCORE_FLOOR))

    @cached_property
    def _chance_variances(self) -> np.ndarray:
        """The variance of each class's autocorrelation if the columns are independent."""
        return (1 / self.class_sizes + self.value_profile.by_class.similarity**2) / self.length
