"""`ApplyToResidual` changes a window's noise and leaves its tones."""

from copy import replace

import torch
from signals import generate_noise, generate_tones

from sklearn_vibgan.transforms.base import Compose, SampleBatch
from sklearn_vibgan.transforms.residual import ApplyToResidual


class ZeroData(torch.nn.Module):
    def forward(self, batch, generator):
        return replace(batch, data=torch.zeros_like(batch.data))


TONES = torch.tensor(generate_tones([37.3], [4], length=1000)[0]).float()[:, None]
NOISY_TONES = TONES + 0.1 * torch.tensor(generate_noise(4, 1, 1000, seed=1)).float()
BATCH = SampleBatch(NOISY_TONES, torch.zeros(4, dtype=torch.long), torch.arange(4))


def test_identity_transform_returns_the_windows():
    assert ApplyToResidual(Compose(), 32)(BATCH, torch.Generator()).data.equal(NOISY_TONES)


def test_zeroing_the_residual_leaves_the_tones():
    denoised = ApplyToResidual(ZeroData(), 32)(BATCH, torch.Generator()).data
    assert (denoised - TONES).std() < 0.04
