"""Conversions from samples to tokens, and from a generator's outputs to samples."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..dsp.fourier import compute_stft

_MAX_FRAME_LENGTH = 64
_OVERLAP_FACTOR = 4


class Tokenizer(nn.Module):
    """Encode a sample as `n_tokens` tokens of `n_inputs` elements; decode `n_outputs` per token."""

    shape: tuple[int, ...]
    n_tokens: int
    n_inputs: int
    n_outputs: int

    def encode(self, x: Tensor) -> Tensor:
        """(n_samples, *shape) -> (n_samples, n_tokens, n_inputs)."""
        raise NotImplementedError

    def decode(self, outputs: Tensor) -> Tensor:
        """(n_samples, n_tokens, n_outputs) -> (n_samples, *shape)."""
        raise NotImplementedError


class PatchTokenizer(Tokenizer):
    """A grid of at most `n_tokens` patches over a window or an image.

    `shape` is (n_channels, n_timepoints) or (n_channels, n_scales, n_times). Larger samples get
    larger patches, not more tokens.
    """

    def __init__(self, shape: Sequence[int], n_tokens: int) -> None:
        super().__init__()
        self.shape = tuple(shape)
        n_channels, *sizes = shape
        height, width = self.image_shape = (1, *sizes)[-2:]
        n_grid_rows = min(height, math.isqrt(n_tokens))
        self.patch_shape = (-(-height // n_grid_rows), -(-width // (n_tokens // n_grid_rows)))
        self.grid_shape = (-(-height // self.patch_shape[0]), -(-width // self.patch_shape[1]))
        self.n_tokens = math.prod(self.grid_shape)
        self.n_inputs = self.n_outputs = n_channels * math.prod(self.patch_shape)

    def encode(self, x: Tensor) -> Tensor:
        (height, width), (patch_height, patch_width) = self.image_shape, self.patch_shape
        padding = (0, -width % patch_width, 0, -height % patch_height)
        x = F.pad(x.reshape(len(x), -1, height, width), padding)
        n_grid_rows, n_grid_columns = self.grid_shape
        patches = x.view(len(x), -1, n_grid_rows, patch_height, n_grid_columns, patch_width)
        return patches.permute(0, 2, 4, 1, 3, 5).reshape(len(x), self.n_tokens, -1)

    def decode(self, outputs: Tensor) -> Tensor:
        patches = outputs.view(len(outputs), *self.grid_shape, -1, *self.patch_shape)
        padded = patches.permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)
        return padded[..., : self.image_shape[0], : self.image_shape[1]].reshape(-1, *self.shape)


class OverlapAddTokenizer(PatchTokenizer):
    """Decode a waveform by overlap-add of Hann-windowed segments, each four patches long.

    Together with the generator's head this is a transposed convolution. Patches without overlap
    leave a discontinuity at every boundary. A patch of one time point needs no overlap.
    """

    window: Tensor

    def __init__(self, shape: Sequence[int], n_tokens: int) -> None:
        super().__init__(shape, n_tokens)
        overlap_factor = _OVERLAP_FACTOR if self.patch_shape[1] > 1 else 1
        self.n_outputs *= overlap_factor
        window = torch.hann_window(overlap_factor * self.patch_shape[1]).view(overlap_factor, -1)
        self.register_buffer("window", window / window.norm(dim=0))

    def decode(self, outputs: Tensor) -> Tensor:
        parts = (outputs.unflatten(2, (-1, *self.window.shape)) * self.window).unbind(3)
        patches = torch.stack([part.roll(shift, 1) for shift, part in enumerate(parts)]).sum(0)
        return super().decode(patches)


class SpectrumTokenizer(Tokenizer):
    """Each token is the log magnitude spectrum of one segment of a window."""

    pooling: Tensor

    def __init__(self, shape: Sequence[int], n_tokens: int) -> None:
        super().__init__()
        self.shape = tuple(shape)
        n_channels, length = shape
        self.frame_length = frame_length = min(_MAX_FRAME_LENGTH, length)
        self.n_tokens = min(n_tokens, length // frame_length + 1)
        self.n_inputs = n_channels * (frame_length // 2 + 1)
        n_frames = compute_stft(torch.zeros(length), frame_length, frame_length).shape[0]
        mask = F.one_hot(torch.arange(n_frames) * self.n_tokens // n_frames).T
        self.register_buffer("pooling", frame_length * mask / mask.sum(1, keepdim=True))

    def encode(self, x: Tensor) -> Tensor:
        spectra = compute_stft(x, self.frame_length, self.frame_length)
        power = (spectra.real.square() + spectra.imag.square()).transpose(1, 2).flatten(2)
        return 0.5 * (self.pooling @ power + 1e-3).log()


class TimeSliceTokenizer(PatchTokenizer):
    """Each token is a time interval at all scales, for (n_channels, n_scales, n_times).

    A scalogram is stationary in time but not in scale. One output layer therefore suits every time
    slice, whereas square patches must each infer their content from their position.
    """

    def __init__(self, shape: Sequence[int], n_tokens: int) -> None:
        super().__init__((shape[0] * shape[1], shape[2]), n_tokens)
        self.shape = tuple(shape)


class StandardizingTokenizer(Tokenizer):
    """Wrap `tokenizer`, with each scale standardized by its mean and deviation in `images`.

    Classes differ by a few dB and scales by tens of dB. With `reads_noise`, as in a generator,
    `encode` leaves its input unscaled.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, tokenizer: Tokenizer, images: Tensor, reads_noise: bool) -> None:
        super().__init__()
        self.tokenizer, self.reads_noise = tokenizer, reads_noise
        self.shape, self.n_tokens = tokenizer.shape, tokenizer.n_tokens
        self.n_inputs, self.n_outputs = tokenizer.n_inputs, tokenizer.n_outputs
        std, mean = torch.std_mean(images, (0, 3), correction=0, keepdim=True)
        self.register_buffer("mean", mean)
        self.register_buffer("std", std + 1e-3)

    def encode(self, x: Tensor) -> Tensor:
        return self.tokenizer.encode(x if self.reads_noise else (x - self.mean) / self.std)

    def decode(self, outputs: Tensor) -> Tensor:
        return self.mean + self.std * self.tokenizer.decode(outputs)
