"""Differentiable representations of a sample, for critics, classifiers and energy distances."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..dsp.cwt.transform import CWT, select_cwt_frequencies
from ..dsp.fourier import compute_stft
from ..dsp.magnitude import compute_magnitude

# n_scales, n_times, and a wavelet whose passbands overlap at n_scales, so that no tone is missed.
_COARSE_RESOLUTION = (24, 16, "cmor1.5-1")
_FINE_RESOLUTION = (64, 32, "cmor2-2")


class AdjacentChannelSums(nn.Module):
    """Append the sums of adjacent channels, whose magnitudes depend on their relative phase."""

    def forward(self, x: Tensor) -> Tensor:
        """(n_samples, n_channels, n_timepoints) -> the same with 2 * n_channels - 1 channels."""
        return torch.cat([x, 0.5**0.5 * (x[:, 1:] + x[:, :-1])], 1)


class LogScalogram(nn.Module):
    """A small scalogram in log magnitude. `shape` is that of one output sample."""

    def __init__(self, shape: Sequence[int], coarse: bool) -> None:
        super().__init__()
        n_channels, length = shape
        n_scales, n_times, wavelet = _COARSE_RESOLUTION if coarse else _FINE_RESOLUTION
        self.channel_sums = nn.Identity() if coarse else AdjacentChannelSums()
        self.shape = (n_channels if coarse else 2 * n_channels - 1, n_scales, min(n_times, length))
        self.cwt = CWT(length, select_cwt_frequencies(length, n_scales), wavelet, self.shape[-1])

    def forward(self, x: Tensor) -> Tensor:
        """(n_samples, n_channels, n_timepoints) -> (n_samples, *shape)."""
        magnitudes = self.cwt(self.channel_sums(x))
        return (magnitudes + 0.01).log() + 2


def compute_envelope_statistics(envelope: Tensor) -> Tensor:
    """The sorted log values of an envelope, and its magnitude spectrum.

    Maps (n_samples, n_channels, n_times) to (n_samples, n_statistics).
    """
    spectrum = compute_magnitude(torch.fft.rfft(envelope, norm="ortho"))[..., 1:]
    return torch.cat([envelope.sort().values.log() * 2, spectrum], -1).flatten(1)


class MultiSTFT(nn.Module):
    """The multi-STFT paper's Eq. 3, reduced to shift-invariant statistics.

    These are the logarithms of each frequency bin's mean magnitude and RMS over time, which differ
    where the magnitude varies, as it does under impacts. `extras` adds what the paper lacks: sums
    of channels, the linear magnitudes, which emphasize spectral peaks, and envelope statistics.
    """

    def __init__(self, sizes: Sequence[int], extras: bool) -> None:
        super().__init__()
        self.sizes, self.extras = tuple(sizes), extras
        self.channel_sums = AdjacentChannelSums() if extras else nn.Identity()

    def forward(self, x: Tensor) -> list[Tensor]:
        """(n_samples, n_channels, n_timepoints) -> a list of (n_samples, n_statistics)."""
        x, statistics = self.channel_sums(x), []
        for size in self.sizes:
            spectrum = torch.view_as_real(compute_stft(x, size, max(1, size // 2)))
            power = spectrum[..., 0].square() + spectrum[..., 1].square() + 1e-4 / size
            magnitudes = torch.cat([power.sqrt().mean(-2), power.mean(-2).sqrt()], -1)
            linear_term = 1.5 * size**0.5 * magnitudes if self.extras else 0
            statistics.append((magnitudes.log() + linear_term).flatten(1))
            if self.extras and size == min(self.sizes):
                statistics.append(compute_envelope_statistics(power.sum(-1).sqrt()))
        return statistics


class ScalogramStatistics(nn.Module):
    """Shift-invariant statistics: each scale's mean and standard deviation, and the envelope's."""

    def forward(self, x: Tensor) -> list[Tensor]:
        """(n_samples, n_channels, n_scales, n_times) -> a list of (n_samples, n_statistics)."""
        mean = x.mean(-1, keepdim=True)
        std = ((x - mean).square().mean(-1, keepdim=True) + 1e-6).sqrt()
        envelope_statistics = compute_envelope_statistics((0.5 * x).exp().mean(-2))
        return [torch.cat([mean, std], -1).flatten(1), envelope_statistics]


class FlattenedValues(nn.Module):
    """The values themselves as statistics, for inputs that are not shift-invariant."""

    def forward(self, x: Tensor) -> list[Tensor]:
        """(n_samples, ...) -> a list of one (n_samples, sample_size)."""
        return [x.flatten(1)]
