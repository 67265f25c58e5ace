"""The training step of a GAN whose generator regenerates drafts."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from .algorithms import STFTGANNet, TACGANNet
from .batches import Batch
from .gan_net import GANNet, OptimizerSettings
from .seeded_net import LossTerms

_GENERATOR_BETAS = (0.9, 0.99)  # regression needs momentum
_MAX_GRADIENT_NORM = 1.0


class DenoisingNet(GANNet):
    """Precede each step of a paper's algorithm with `denoising_steps` regression updates.

    The paper's losses are computed on fully denoised samples, and their gradient passes through all
    the generator's sampling steps. That costs several times as much, so they get half a batch.
    """

    def get_optimizer_settings(self) -> OptimizerSettings:
        settings = super().get_optimizer_settings()
        return settings | {"generator": (self.config.generator_lr, _GENERATOR_BETAS)}

    def update_networks(self, batches: list[Batch]) -> LossTerms:
        n_updates = self.config.denoising_steps
        loss = torch.stack([self.update_denoiser(batch) for batch in batches[:n_updates]]).mean()
        halves = [batch.select_pairs(max(1, len(batch) // 4)) for batch in batches[n_updates:]]
        terms = super().update_networks(halves)
        return terms | {"denoising_loss": loss, "train_loss": terms["train_loss"] + loss}

    def update_denoiser(self, batch: Batch) -> Tensor:
        """Take one generator step on the denoising loss, and return that loss."""
        loss = self.generator_.compute_denoising_loss(batch.draft, batch.labels, self.rng)
        self.step_optimizer(self.generator_, loss)
        return loss.detach()

    def generate_samples(self, batch: Batch) -> Tensor:
        """``batch.draft`` is the part of ``batch.real`` that is regenerated: all but its tones."""
        assert batch.draft is not None
        return batch.real - batch.draft + super().generate_samples(batch)

    def update_generator(self, terms: LossTerms, retain_graph: bool = False) -> LossTerms:
        weighted = {"generator_loss": self.config.adversarial_weight * terms["generator_loss"]}
        return super().update_generator(terms | weighted, retain_graph)

    def on_grad_computed(  # type: ignore[override]
        self, net: GANNet, named_parameters: Iterable[tuple[str, Tensor]], **_: Any
    ) -> None:
        """Clip the gradient, so that no single loss dominates Adam's moments."""
        parameters = [parameter for _, parameter in named_parameters]
        nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM, foreach=True)


class DenoisingTACGANNet(DenoisingNet, TACGANNet):
    """TACGAN's critic and classifier against the denoising generator."""


class DenoisingSTFTGANNet(DenoisingNet, STFTGANNet):
    """The patch discriminator and the multi-STFT loss against the denoising generator."""
