"""Sampling from a trained generator."""

from copy import replace

import torch
from torch import nn

from ..transforms.base import SampleBatch
from ..utils.arrays import iterate_chunks
from ..utils.torch_state import use_reproducible_cuda
from .gan_net import GANNet
from .seeded_net import get_inference_module

_CPU_CHUNK_SIZE = 2**16  # elements; the temporaries fit in the cache
_GPU_CHUNK_SIZE = 2**20


class GeneratorTransform(nn.Module):
    """Regenerate a batch of drafts, or generate its classes from noise alone.

    The moving average of the generator is copied to `device` once. `sample_size` is the number of
    elements in a sample.
    """

    def __init__(self, net: GANNet, device: str, sample_size: int) -> None:
        super().__init__()
        self.uses_drafts, self.sample_size = net.config.uses_drafts, sample_size
        self.network, self.device = get_inference_module(net, device, "average")

    def forward(self, batch: SampleBatch, generator: torch.Generator) -> SampleBatch:
        seed = int(torch.randint(2**62, (), generator=generator))
        rng = torch.Generator(self.device).manual_seed(seed)
        chunk_size = _CPU_CHUNK_SIZE if self.device == "cpu" else _GPU_CHUNK_SIZE
        labels, drafts = batch.labels.to(self.device), batch.data.to(self.device)
        with use_reproducible_cuda(self.device):
            chunks = [
                self.network(drafts[chunk] if self.uses_drafts else None, labels[chunk], rng)
                for chunk in iterate_chunks(len(batch), self.sample_size, chunk_size)
            ]
        return replace(batch, data=torch.cat(chunks).cpu())
