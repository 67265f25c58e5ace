"""Groups of adjacent CWT scales that share one short inverse FFT.

A wavelet is a narrow band-pass filter, so the inverse FFT of its band alone gives its coefficients
on a coarse grid. A short output is pooled from that grid, and a full-length one is interpolated.
"""

import math
from functools import reduce

import numpy as np
import torch
from scipy import fft
from torch import Tensor

from ...utils.arrays import iterate_chunks
from ..magnitude import write_magnitude

SPLINE_TAPS = 6
_BUFFER_SIZE = 2**16  # complex elements, so that the interpolated values stay in the cache


class Band(torch.nn.Module):
    """Scales that are evaluated at the centers of `n_outputs` equal intervals of the window.

    `gains`, of shape (n_scales, size), are the wavelets' DFTs of length `period` at `bins`, which
    are ordered around a center as by `make_signed_bins`. `bins` has one row per scale, or one row.
    """

    bins: Tensor
    filters: Tensor

    def __init__(self, gains: np.ndarray, bins: np.ndarray, period: int, n_outputs: int) -> None:
        super().__init__()
        self.n_scales, self.size = gains.shape
        self.period, self.n_outputs = period, n_outputs
        filters = gains * self._compute_correction(make_signed_bins(self.size)) / period
        # Stored as floats, since Module.to(dtype) would drop a complex buffer's imaginary part.
        pairs = torch.view_as_real(torch.from_numpy(filters.astype(np.complex64, order="C")))
        self.register_buffer("filters", pairs, persistent=False)
        self.register_buffer("bins", torch.from_numpy(bins.ravel()), persistent=False)

    def forward(self, spectrum: Tensor) -> Tensor:
        """(n_signals, period) -> complex (n_signals, n_scales, n_outputs), of arbitrary phase."""
        return self._compute_coarse_grid(spectrum)[..., : self.n_outputs]

    def write_magnitudes(self, spectrum: Tensor, out: Tensor) -> None:
        """Write the magnitudes of `forward` to `out`, without gradients."""
        write_magnitude(self.forward(spectrum), out)

    def _compute_correction(self, offsets: np.ndarray) -> np.ndarray:
        """Return the phase shift that moves each output to the center of its interval."""
        return np.exp(1j * np.pi * offsets * (1 / self.size - 1 / self.period))

    def _compute_coarse_grid(self, spectrum: Tensor) -> Tensor:
        """(n_signals, period) -> complex (n_signals, n_scales, size)."""
        n_signals, filters = len(spectrum), torch.view_as_complex(self.filters)
        if spectrum.is_cpu and not spectrum.requires_grad:
            # Twice as fast as gather; mode="clip" skips the bounds check.
            selected = torch.from_numpy(spectrum.numpy().take(self.bins.numpy(), 1, mode="clip"))
        elif spectrum.is_cpu:
            selected = spectrum.gather(1, self.bins.expand(n_signals, -1))
        else:  # Apple's MPS cannot gather complex values
            pairs = torch.view_as_real(spectrum).index_select(1, self.bins)
            selected = torch.view_as_complex(pairs)
        selected = selected.view(n_signals, -1, self.size)
        has_shared_bins = selected.shape[1] < self.n_scales
        filtered = selected * filters if has_shared_bins else selected.mul_(filters)
        return torch.fft.ifft(filtered, norm="forward")


class SplineBand(Band):
    """A band whose coarse grid holds B-spline coefficients, interpolated to every time point."""

    spline: Tensor

    def __init__(self, gains: np.ndarray, bins: np.ndarray, period: int, n_outputs: int) -> None:
        super().__init__(gains, bins, period, n_outputs)
        stride = period // self.size
        self.block_size = select_block_size(stride)
        self.knots_per_block = self.block_size // stride
        knots = stride * np.arange(self.knots_per_block + SPLINE_TAPS - 1)
        weights = stride * self._build_kernel()[np.arange(self.block_size) - knots[:, None]]
        spline = torch.from_numpy(np.kron(weights, np.eye(2))).float()
        self.register_buffer("spline", spline, persistent=False)

    def forward(self, spectrum: Tensor) -> Tensor:
        """(n_signals, period) -> complex (n_signals, n_scales, n_outputs), of arbitrary phase."""
        blocks = self._compute_knots(spectrum).contiguous() @ self.spline.to(
            spectrum.dtype.to_real()
        )
        return torch.view_as_complex(blocks.reshape(*blocks.shape[:2], -1, 2))[
            ..., : self.n_outputs
        ]

    def write_magnitudes(self, spectrum: Tensor, out: Tensor) -> None:
        """Write the magnitudes of `forward` to `out`, without gradients."""
        if not spectrum.is_cpu:
            return super().write_magnitudes(spectrum, out)
        # Each block's overlapping knots are copied as one opaque item, which is several times
        # faster than value by value. All else goes through buffers that stay in the cache.
        width, item = self.spline.shape[0], f"V{self.spline[:, 0].nbytes}"
        knots, magnitudes = self._compute_knots(spectrum).numpy().view(item), out.numpy()
        chunks = list(iterate_chunks(len(magnitudes), magnitudes[0].size, _BUFFER_SIZE))
        packed = out.new_empty(chunks[0].stop, *knots.shape[1:3], width)
        blocks = out.new_empty(*packed.shape[:3], 2 * self.block_size)
        items = packed.numpy().view(item)
        coefficients = blocks.flatten(2).numpy().view(np.complex64)[..., : self.n_outputs]
        packed_rows, product, spline = packed.flatten(0, 2), blocks.flatten(0, 2), self.spline
        for chunk in chunks:
            n_signals = chunk.stop - chunk.start
            items[:n_signals] = knots[chunk]
            torch.mm(packed_rows, spline, out=product)
            np.abs(coefficients[:n_signals], out=magnitudes[chunk])

    def _compute_correction(self, offsets: np.ndarray) -> np.ndarray:
        """Return the inverse of the spline's frequency response."""
        return 1 / fft.fft(self._build_kernel())[offsets]

    def _build_kernel(self) -> np.ndarray:
        """Build the periodic B-spline, shifted so that no output depends on an earlier knot."""
        stride = self.period // self.size
        taps = reduce(np.convolve, [np.full(stride, 1 / stride)] * SPLINE_TAPS)
        return np.roll(np.pad(taps, (0, self.period - len(taps))), (1 - SPLINE_TAPS) * stride)

    def _compute_knots(self, spectrum: Tensor) -> Tensor:
        """(n_signals, period) -> (n_signals, n_scales, n_blocks, n_knots * 2), real and imag."""
        pairs = torch.view_as_real(self._compute_coarse_grid(spectrum)).flatten(2)
        knots = pairs.unfold(-1, self.spline.shape[0], 2 * self.knots_per_block)
        return knots[:, :, : math.ceil(self.n_outputs / self.block_size)]


def make_signed_bins(size: int) -> np.ndarray:
    """Return 0, 1, 2, ..., -2, -1: the bin offsets from a band's center, in FFT order."""
    return fft.ifftshift(np.arange(size) - size // 2)


def select_block_size(stride: int) -> int:
    """Return the number of outputs per block of knots. Fewer would slow the matrix product."""
    return max(stride, 16)
