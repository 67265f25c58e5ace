"""The continuous wavelet transform."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import cast

import numpy as np
import torch
from torch import Tensor

from ...utils.arrays import iterate_chunks
from ..magnitude import compute_magnitude
from .bands import Band
from .plan import plan_bands
from .wavelets import DEFAULT_MAX_FREQUENCY, DEFAULT_WAVELET, load_wavelet

_CPU_CHUNK_SIZE = 2**18  # complex elements: amortizes Python's overhead, and fits the cache
_GPU_CHUNK_SIZE = 2**24


def select_cwt_frequencies(
    length: int,
    n_scales: int,
    fmin: float | None = None,
    fmax: float | None = None,
    max_frequency: float = DEFAULT_MAX_FREQUENCY,
) -> np.ndarray:
    """Return ascending, log-spaced frequencies in cycles per sample.

    By default they run from 4 cycles per window, where the default wavelet is as long as the
    window, to `max_frequency`. The default `fmin` is at least two octaves below `fmax`.
    """
    if fmax is None:
        fmax = max_frequency if fmin is None or fmin < max_frequency else 0.5
    if fmin is None:
        fmin = min(4 / length, fmax / 4)
    return np.geomspace(fmin, fmax, n_scales)


class CWT(torch.nn.Module):
    """Differentiable magnitudes of the continuous wavelet transform.

    Each row is the centered, zero-padded window, convolved with the sampled wavelet. A tone of
    amplitude 1 gives 1 in the row of its frequency.

    Parameters
    ----------
    length : int
        The window length.
    frequencies : ndarray of shape (n_scales,)
        The frequency of each row, in cycles per sample.
    wavelet : str, default="cmor2-2"
        A continuous wavelet of PyWavelets.
    n_times : int, optional
        The number of columns, each the mean magnitude over its time interval. By default `length`.

    Examples
    --------
    >>> import numpy as np, torch
    >>> from sklearn_vibgan.dsp.cwt.transform import CWT
    >>> tone = torch.sin(2 * torch.pi * 0.1 * torch.arange(1024))
    >>> CWT(1024, np.array([0.05, 0.1, 0.2]), n_times=16)(tone)[:, 8].round(decimals=2)
    tensor([0., 1., 0.])
    """

    interval_indices: Tensor
    interval_weights: Tensor

    def __init__(
        self,
        length: int,
        frequencies: np.ndarray,
        wavelet: str = DEFAULT_WAVELET,
        n_times: int | None = None,
    ) -> None:
        super().__init__()
        self.length = int(length)
        self.n_times = int(n_times or length)
        bands = plan_bands(load_wavelet(wavelet), frequencies, self.length, self.n_times)
        self.bands = torch.nn.ModuleList(bands)
        if self.length % self.n_times:  # adaptive average pooling, which Apple's MPS lacks
            borders = torch.arange(self.n_times + 1)[:, None] * self.length
            starts, stops = borders[:-1] // self.n_times, -(-borders[1:] // self.n_times)
            indices = starts + torch.arange(int((stops - starts).max()))
            self.register_buffer(
                "interval_indices", indices.minimum(stops - 1).ravel(), persistent=False
            )
            self.register_buffer(
                "interval_weights", (indices < stops) / (stops - starts).float(), persistent=False
            )

    def forward(self, x: Tensor) -> Tensor:
        """(..., length) -> (..., n_scales, n_times)."""
        parts = [
            self._pool_columns(compute_magnitude(band(spectrum)))
            for band, spectrum in self._iterate_band_spectra(x)
        ]
        return torch.cat(parts, 1).reshape(*x.shape[:-1], -1, self.n_times)

    @torch.inference_mode()
    def write_scalograms(self, x: Tensor, out: Tensor) -> None:
        """Write `forward` of float32 (n_signals, length) to `out`, faster and without gradients."""
        parts = out.split([band.n_scales for band in cast(Iterable[Band], self.bands)], 1)
        with np.errstate():  # restores the buffer size
            np.setbufsize(16)  # otherwise NumPy copies short strided rows before np.abs
            for (band, spectrum), part in zip(self._iterate_band_spectra(x), parts, strict=True):
                is_direct = band.n_outputs == self.n_times
                sample_size = band.n_scales * (
                    band.size if is_direct else max(band.size, band.n_outputs)
                )
                for chunk in iterate_chunks(
                    len(x), sample_size, _CPU_CHUNK_SIZE if x.is_cpu else _GPU_CHUNK_SIZE
                ):
                    if is_direct:
                        band.write_magnitudes(spectrum[chunk], part[chunk])
                    else:
                        part[chunk] = self._pool_columns(
                            compute_magnitude(band.forward(spectrum[chunk]))
                        )

    def _iterate_band_spectra(self, x: Tensor) -> Iterator[tuple[Band, Tensor]]:
        """Yield each band with the (n_signals, period) spectrum of x, padded to its period."""
        if x.shape[-1] != self.length:
            raise ValueError(f"x must have {self.length} time points; got {x.shape[-1]}.")
        x = (x - x.mean(-1, keepdim=True)).reshape(-1, self.length)
        bands = cast(Iterable[Band], self.bands)
        for period, adjacent_bands in groupby(bands, lambda band: band.period):
            spectrum = torch.fft.fft(x, period)
            yield from ((band, spectrum) for band in adjacent_bands)

    def _pool_columns(self, magnitudes: Tensor) -> Tensor:
        """Average (n_signals, n_scales, n_outputs) over `n_times` intervals of the last axis."""
        width, remainder = divmod(magnitudes.shape[-1], self.n_times)
        if remainder:
            indices = self.interval_indices.expand(*magnitudes.shape[:2], -1)
            magnitudes = magnitudes.gather(2, indices) * self.interval_weights.ravel()
            width, weight = self.interval_weights.shape[1], 1.0
        elif width == 1:
            return magnitudes
        else:
            weight = 1 / width
        # A matrix product is several times as fast as a mean over a short last axis.
        intervals = magnitudes.unflatten(-1, (self.n_times, width))
        return intervals @ magnitudes.new_full((width,), weight)
