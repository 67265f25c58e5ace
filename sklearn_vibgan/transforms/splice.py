"""Synthetic signals spliced from segments of real windows."""

import torch
from torch import Tensor, nn

from ..dsp.resampling import pad_reflect
from ..utils.nearest_neighbors import find_class_neighbors
from .band_power import compute_band_powers
from .reference_set import ReferenceSet
from .splice_candidates import SpliceCandidates, find_splice_candidates
from .splice_path import render_splice_paths, sample_splice_paths
from .splice_phase import align_splice_phases

_MIN_CROSSFADE_LENGTH = 24  # time points
_MAX_CROSSFADE_ESTIMATION_SAMPLES = 64  # of each class
_NEIGHBOR_FRAME_LENGTH = 64  # time points
_MAX_PARTNER_SPEED_DIFFERENCE = 0.01  # relative
_N_RETRIES = 3
_MAX_PADDED_LENGTH_RATIO = 1.03**2  # a longer output cannot be filled by padding one window
# Bounds on each of `_compute_statistics`, relative to the range of the two source windows.
_MIN_STATISTIC_RATIOS, _MAX_STATISTIC_RATIOS = (0.6, 0.6, 0, 0), (1.6, 1.8, 1.5, 1.7)
_N_PEAK_BLOCKS = 16
_MIN_SECOND_PEAK_RATIO = 0.4  # of the highest peak; anything lower is background


class WaveformSplice(nn.Module):
    """Concatenate random segments of a source window and its nearest neighbor in the class.

    All channels share the splice points, whose lags come from `find_splice_candidates`. A signal
    that needed an inadmissible lag, or whose statistics differ from both windows', is sampled
    again. If every retry fails, the output is the source window, padded by reflection. An
    output that is too long for padding (`_MAX_PADDED_LENGTH_RATIO`) is a rejected retry instead.

    Parameters
    ----------
    reference_set : ReferenceSet
    padded_length : int
        The shortest output, in time points: a window with a margin on each side. The margins
        absorb the edge effects of later filters, and are not checked.
    """

    windows: Tensor
    log_band_powers: Tensor
    partner_indices: Tensor

    def __init__(self, reference_set: ReferenceSet, padded_length: int) -> None:
        super().__init__()
        self.padded_length, self.window_length = padded_length, reference_set.sample_shape[-1]
        self.margin = (padded_length - self.window_length) // 2
        band_powers = compute_band_powers(reference_set, _NEIGHBOR_FRAME_LENGTH)
        self.register_buffer("windows", reference_set.samples.data)
        self.register_buffer("log_band_powers", band_powers.log().flatten(1))
        self.register_buffer("partner_indices", _find_partners(reference_set, self.log_band_powers))
        self.crossfade_length = max(
            _select_crossfade_length(class_windows[:_MAX_CROSSFADE_ESTIMATION_SAMPLES])
            for class_windows in self.windows.split(reference_set.class_sizes)
            if len(class_windows)
        )

    def forward(
        self, source_indices: Tensor, lengths: Tensor, generator: torch.Generator
    ) -> Tensor:
        """Return one signal for each source, of shape (n_samples, n_channels, lengths.max()).

        `lengths`, (n_samples,), are at least `padded_length`. A signal is valid up to its own.
        """
        unique_sources, pair_indices = source_indices.unique(return_inverse=True)
        pairs, candidates = self._build_pairs(unique_sources)
        concatenated_windows = pairs.permute(2, 0, 1, 3).flatten(1)
        pair_statistics = self._compute_statistics(pairs)
        lower_bounds = torch.tensor(_MIN_STATISTIC_RATIOS) * pair_statistics.amin(1)
        upper_bounds = torch.tensor(_MAX_STATISTIC_RATIOS) * pair_statistics.amax(1) + 1e-6
        is_periodic = candidates.is_periodic.any(1)
        max_length, fade = int(lengths.max()), self.crossfade_length

        def sample_signals(indices: Tensor) -> tuple[Tensor, Tensor]:
            """Return a signal for each of these outputs, and a mask of the accepted ones."""
            pair = pair_indices[indices]
            paths = sample_splice_paths(
                candidates, pair, lengths[indices], self.window_length, fade, generator
            )
            signals = render_splice_paths(concatenated_windows, paths, max_length, fade)
            splice_points = paths.splice_points[:, is_periodic[pair[paths.splice_points[0]]]]
            if splice_points.numel():
                periodic_paths, splice_points[0] = splice_points[0].unique(return_inverse=True)
                signals[periodic_paths] = align_splice_phases(
                    signals[periodic_paths], pairs.flatten(0, 1), splice_points, fade
                )
            actual = self._compute_statistics(signals.narrow(-1, self.margin, self.window_length))
            is_in_range = (lower_bounds[pair] <= actual) & (actual <= upper_bounds[pair])
            is_valid = paths.valid_lengths >= lengths[indices] - self.margin
            return signals, is_in_range.flatten(1).all(1) & is_valid

        signals, is_accepted = sample_signals(torch.arange(len(source_indices)))
        if len(rejected := (~is_accepted).nonzero()[:, 0]):
            retries, is_accepted = sample_signals(rejected.repeat_interleave(_N_RETRIES))
            is_accepted, best_retry = is_accepted.view(-1, _N_RETRIES).max(1)
            signals[rejected] = retries[best_retry + _N_RETRIES * torch.arange(len(rejected))]
            can_pad = lengths[rejected] < _MAX_PADDED_LENGTH_RATIO * self.padded_length
            unspliced = rejected[~is_accepted & can_pad]
            signals[unspliced] = pad_reflect(
                self.windows[source_indices[unspliced]],
                self.margin,
                max_length - self.window_length - self.margin,
            )
        return signals

    def _build_pairs(self, source_indices: Tensor) -> tuple[Tensor, SpliceCandidates]:
        """Return sources and partners, (n_pairs, 2, n_channels, n_timepoints), and their lags."""
        window_indices = torch.stack([source_indices, self.partner_indices[source_indices, 0]], 1)
        candidates = self._find_candidates(window_indices)
        if len(overlapping := candidates.is_overlapping.nonzero()[:, 0]):
            window_indices[overlapping, 1] = self.partner_indices[source_indices[overlapping], 1]
            replacements = self._find_candidates(window_indices[overlapping])
            for table, replacement in zip(candidates, replacements, strict=True):
                table[overlapping] = replacement
        return self.windows[window_indices], candidates

    def _find_candidates(self, window_indices: Tensor) -> SpliceCandidates:
        log_power_ratios = self.log_band_powers[window_indices].diff(dim=1)[:, 0]
        distances = (log_power_ratios / 2).cosh().log().mean(1)
        return find_splice_candidates(
            self.windows[window_indices], distances, self.crossfade_length
        )

    def _compute_statistics(self, signals: Tensor) -> Tensor:
        """Return the norm, the two highest peaks and the largest second difference: (..., 4).

        The second difference exposes discontinuities in smooth signals, and is 0 for others.
        """
        norm, magnitudes = torch.linalg.vector_norm(signals, dim=-1), signals.abs()
        block_length = max(1, signals.shape[-1] // _N_PEAK_BLOCKS)
        block_peaks = magnitudes.unfold(-1, block_length, block_length).amax(-1)
        peak = magnitudes.amax(-1)
        # A single impact has no known period, so a second one would come at an arbitrary time.
        block_offsets = torch.arange(block_peaks.shape[-1]) - block_peaks.argmax(-1, keepdim=True)
        second_peak = (block_peaks * (block_offsets.abs() > 1)).amax(-1)
        second_peak = second_peak.maximum(_MIN_SECOND_PEAK_RATIO * peak)
        is_smooth = self.crossfade_length > _MIN_CROSSFADE_LENGTH
        second_difference = signals.diff(2).abs().amax(-1) if is_smooth else 0 * norm
        return torch.stack([norm, peak, second_peak, second_difference], -1)


def _find_partners(reference_set: ReferenceSet, log_band_powers: Tensor) -> Tensor:
    """Return each sample's nearest neighbor and a distant sample of its class: (n_samples, 2).

    The distant sample replaces a neighbor that overlaps the sample in the recording. A partner
    at another speed is replaced by the sample itself.
    """
    samples, class_sizes = reference_set.samples, reference_set.class_sizes
    nearest = find_class_neighbors(log_band_powers, class_sizes, 1)[:, 0]
    classes = samples.source_indices.split(class_sizes)
    distant = torch.cat([indices.roll(len(indices) // 2) for indices in classes])
    partners = torch.stack([nearest, distant], 1)
    if samples.rpm is None:
        return partners
    speed_differences = (samples.rpm[partners] / samples.rpm[:, None] - 1).abs()
    is_same_speed = speed_differences < _MAX_PARTNER_SPEED_DIFFERENCE
    return partners.where(is_same_speed, samples.source_indices[:, None])


def _select_crossfade_length(windows: Tensor) -> int:
    """Return a length whose second difference does not exceed that of the smoothest windows."""
    length = windows.shape[-1]
    rms = windows.diff(2).square().mean(-1).sqrt() if length > 2 else windows.new_zeros(1)
    # Radians per time point of a unit tone with the same second difference.
    frequencies = rms[rms > 0].sqrt()
    low_frequency = float(frequencies.quantile(0.1)) if len(frequencies) else torch.inf
    return int(min(max(_MIN_CROSSFADE_LENGTH, 4 / low_frequency), max(1, length // 5)))
