"""Coarse power spectra of the reference samples."""

import torch
from torch import Tensor

from ..dsp.fourier import compute_stft
from .reference_set import ReferenceSet

EQUALIZER_FRAME_LENGTH = 32  # time points, for 17 bands; more bands train no better classifiers


def compute_band_powers(reference_set: ReferenceSet, frame_length: int) -> Tensor:
    """Return the mean STFT power, (n_samples, n_channels, frame_length // 2 + 1).

    Windows shorter than `frame_length` have fewer bands.
    """
    frame_length = min(frame_length, reference_set.sample_shape[-1])
    spectra = (
        compute_stft(reference_set.samples.data[chunk], frame_length, frame_length // 2)
        for chunk in reference_set.chunks
    )
    return torch.cat([torch.view_as_real(x).square().mean(-3).sum(-1) for x in spectra]) + 1e-12
