"""What fault injection estimates from the real windows: bandwidth, level and transfer paths.

All three use the broadband spectrum, from which tones are removed. A tone, such as mains hum or
gear mesh, neither masks impacts nor shows a resonance.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ..dsp.spectral_envelope import compute_periodogram
from .reference_set import ReferenceSet

_BINS_PER_BAND = 32
_MAX_TONE_PROMINENCE = 20  # a bin's power is limited to this multiple of the median of its band
_MIN_OCCUPIED_POWER_RATIO = 1e-3  # relative to the power-weighted mean of the bands
_MAX_OVERSAMPLED_BANDWIDTH = 0.75  # of the Nyquist frequency; anti-aliasing filters cut higher
_NOISE_FLOOR_BAND_COUNT = 64
_MIN_NOISE_FLOOR_RATIO = 1.5  # of power, for a band to contain vibration
_MAX_NOISY_BANDWIDTH = 1 / 3  # of the Nyquist frequency; a shorter plateau may be the machine's
_MIN_MACHINE_BANDWIDTH_HZ = 5000  # a defect may excite resonances that lie below the noise floor
_TRANSFER_PATH_BAND_COUNT = 65
_MIN_POWER = 1e-12  # of a window that is normalized to unit variance


@dataclass(frozen=True, eq=False)
class BroadbandSpectra:
    """The power spectra of a reference set without their tones.

    Attributes
    ----------
    powers : Tensor of shape (n_samples, n_channels, n_bands)
        Equal bands from 0 to the Nyquist frequency, divided by the mean square of the window.
    """

    powers: Tensor

    @classmethod
    def from_reference_set(cls, reference_set: ReferenceSet) -> BroadbandSpectra:
        data = reference_set.samples.data
        return cls(torch.cat([_limit_tones(data[chunk]) for chunk in reference_set.chunks]))

    def estimate_bandwidth(self, class_sizes: list[int], min_frequency: float, fs: float) -> float:
        """Return the fraction of the Nyquist frequency up to which any class has vibration.

        It is 1 unless the recording is oversampled: its upper bands are empty, or have only the
        logger's flat noise floor. Power below `min_frequency`, in cycles per sample, is ignored,
        so that drift does not dominate. `fs` is in Hz.
        """
        classes = [powers.mean(0) for powers in self.powers.split(class_sizes) if len(powers)]
        powers = torch.cat(classes).double()
        relevant = powers[:, self._find_band(min_frequency) :]
        typical_power = relevant.square().sum(1, True) / relevant.sum(1, True)
        bandwidth = _find_upper_edge(powers > _MIN_OCCUPIED_POWER_RATIO * typical_power)
        if bandwidth < _MAX_OVERSAMPLED_BANDWIDTH:
            return bandwidth
        smoothed = F.adaptive_avg_pool1d(powers, _NOISE_FLOOR_BAND_COUNT)
        noise_floor = smoothed[:, _NOISE_FLOOR_BAND_COUNT // 2 :].median(1, keepdim=True).values
        bandwidth = _find_upper_edge(smoothed > _MIN_NOISE_FLOOR_RATIO * noise_floor)
        bandwidth = max(bandwidth, 2 * _MIN_MACHINE_BANDWIDTH_HZ / fs)
        return bandwidth if bandwidth <= _MAX_NOISY_BANDWIDTH else 1.0

    def compute_rms_fractions(self, min_frequency: float, bandwidth: float) -> Tensor:
        """Return broadband RMS over total RMS, of shape (n_samples, n_channels, 1).

        The mean power above `min_frequency`, in cycles per sample, is extrapolated down to 0.
        """
        powers = self._crop_bands(bandwidth)
        start = min(self._find_band(min_frequency), powers.shape[-1] - 1)
        return (bandwidth * powers[..., start:].mean(-1, keepdim=True)).sqrt()

    def compute_amplitudes(self, bandwidth: float) -> Tensor:
        """Return amplitude spectra, (n_samples, n_channels, n_bands), from 0 to `bandwidth`."""
        powers = F.adaptive_avg_pool1d(self._crop_bands(bandwidth), _TRANSFER_PATH_BAND_COUNT)
        return (powers + _MIN_POWER).sqrt()

    def _crop_bands(self, bandwidth: float) -> Tensor:
        return self.powers[..., : max(1, round(bandwidth * self.powers.shape[-1]))]

    def _find_band(self, frequency: float) -> int:
        """Return the index of the first band above `frequency`, or of the last band."""
        n_bands = self.powers.shape[-1]
        return min(math.ceil(2 * frequency * n_bands), n_bands - 1)


def _find_upper_edge(is_occupied: Tensor) -> float:
    """Return the end of the last band that is True in (n_spectra, n_bands), as a fraction, or 1."""
    indices = is_occupied.any(0).nonzero()
    return (int(indices.max()) + 1) / is_occupied.shape[1] if len(indices) else 1.0


def _limit_tones(signals: Tensor) -> Tensor:
    """(n_samples, n_channels, n_timepoints) -> `BroadbandSpectra.powers`."""
    power = compute_periodogram(signals)
    band_size = min(_BINS_PER_BAND, power.shape[-1])
    bands = power.unfold(-1, band_size, band_size)
    limited = bands.minimum(_MAX_TONE_PROMINENCE * bands.median(-1, keepdim=True).values)
    return limited.mean(-1) / signals.square().mean(-1, keepdim=True).clamp_min(_MIN_POWER)
