"""The training step of each GAN."""

from typing import Any

import torch
from torch import Tensor

from ..nn import losses
from .batches import Batch
from .gan_net import ADAM_BETAS, RMSPROP_BETAS, GANNet, OptimizerSettings
from .seeded_net import LossTerms


class TACGANNet(GANNet):
    """TACGAN's Algorithm 1. Critic and classifier read the output of ``module_["view"]``."""

    @property
    def classifier_(self) -> Any:
        return self.module_["classifier"]

    def get_optimizer_settings(self) -> OptimizerSettings:
        return {
            "generator": (self.config.generator_lr, RMSPROP_BETAS),
            "critic": (self.config.critic_lr, RMSPROP_BETAS),
            "classifier": (self.config.classifier_lr, ADAM_BETAS),
        }

    def update_networks(self, batches: list[Batch]) -> LossTerms:
        config, representation = self.config, self.module_["view"]
        for batch, samples in self.generate_critic_batches(batches):  # lines 3 to 7
            real, synthetic = representation(batch.real), representation(samples)
            # Lazy regularization: the penalty's second derivative costs as much as the rest.
            penalty = losses.compute_lipschitz_penalty if batch is batches[0] else None
            critic_loss = self.update_wasserstein_critic(real, synthetic, batch.labels, penalty)

        # Lines 8 to 13. One pass, so that batch norm uses the same statistics for both halves.
        labels, logits = batch.labels, self.classifier_(torch.cat([real, synthetic]))
        real_loss, synthetic_loss = (
            losses.compute_class_loss(half, labels) for half in logits.chunk(2)
        )
        classifier_loss = losses.compute_tacgan_classifier_loss(
            real_loss, synthetic_loss, config.fake_weight
        )
        generator_loss = losses.compute_tacgan_generator_loss(
            self.critic_(synthetic, labels, self.rng), synthetic_loss, config.class_weight
        )
        terms = {"generator_loss": generator_loss} | self.compute_spectral_loss(
            "scalogram_loss", config.scalogram_weight, synthetic, real
        )
        terms = self.update_generator(terms, retain_graph=True)
        self.step_optimizer(self.classifier_, classifier_loss)
        other_terms = {"critic_loss": critic_loss, "classifier_loss": classifier_loss}
        return other_terms | terms | compute_accuracies(logits, labels)


class STFTGANNet(GANNet):
    """A conditional GAN whose generator also minimizes the multi-STFT loss."""

    def update_networks(self, batches: list[Batch]) -> LossTerms:
        (batch,) = batches
        real, synthetic, labels = batch.real, self.generate_samples(batch), batch.labels
        scores = self.compute_critic_scores(real, synthetic, labels)
        critic_loss = losses.compute_discriminator_loss(*scores)
        self.step_optimizer(self.critic_, critic_loss)

        logits = self.critic_(synthetic, labels, self.rng)
        terms = {"generator_loss": losses.compute_non_saturating_loss(logits)}
        terms |= self.compute_spectral_loss("stft_loss", self.config.stft_weight, synthetic, real)
        return {"critic_loss": critic_loss} | self.update_generator(terms)


class ACGANNet(GANNet):
    """One discriminator outputs both authenticity and class: the TACGAN paper's Eqs. 1 and 2."""

    def update_networks(self, batches: list[Batch]) -> LossTerms:
        (batch,) = batches
        synthetic, labels = self.generate_samples(batch), batch.labels
        scores, logits = self.critic_.compute_heads(torch.cat([batch.real, synthetic.detach()]))
        critic_loss = losses.compute_discriminator_loss(*scores.chunk(2))
        class_loss = losses.compute_class_loss(logits, labels.repeat(2))
        self.step_optimizer(self.critic_, critic_loss + 2 * class_loss)

        scores, synthetic_logits = self.critic_.compute_heads(synthetic)
        class_term = self.config.class_weight * losses.compute_class_loss(synthetic_logits, labels)
        generator_loss = losses.compute_non_saturating_loss(scores) + class_term
        terms = self.update_generator({"generator_loss": generator_loss})
        other_terms = {"critic_loss": critic_loss, "classifier_loss": class_loss}
        return other_terms | terms | compute_accuracies(logits, labels)


class WGANGPNet(GANNet):
    """A Wasserstein GAN whose critic has a two-sided gradient penalty."""

    def update_networks(self, batches: list[Batch]) -> LossTerms:
        for batch, synthetic in self.generate_critic_batches(batches):
            critic_loss = self.update_critic(batch, synthetic)

        terms = {"generator_loss": -self.critic_(synthetic, batch.labels, self.rng).mean()}
        terms |= self.compute_spectral_loss(
            "stft_loss", self.config.stft_weight, synthetic, batch.real
        )
        return {"critic_loss": critic_loss} | self.update_generator(terms)

    def update_critic(self, batch: Batch, synthetic: Tensor) -> Tensor:
        """Take one critic step, and return its loss."""
        return self.update_wasserstein_critic(
            batch.real, synthetic, batch.labels, losses.compute_gradient_penalty
        )


class WGANNet(WGANGPNet):
    """A Wasserstein GAN with RMSProp and weight clipping instead of the gradient penalty."""

    def get_optimizer_settings(self) -> OptimizerSettings:
        settings = super().get_optimizer_settings()
        return {name: (lr, RMSPROP_BETAS) for name, (lr, _) in settings.items()}

    def update_critic(self, batch: Batch, synthetic: Tensor) -> Tensor:
        loss = self.update_wasserstein_critic(batch.real, synthetic, batch.labels, penalty=None)
        with torch.no_grad():
            for parameter in self.critic_.parameters():
                if parameter.requires_grad:  # parameters frozen by a Freezer must not change
                    parameter.clamp_(-self.config.max_weight, self.config.max_weight)
        return loss


def compute_accuracies(logits: Tensor, labels: Tensor) -> LossTerms:
    """The accuracy on each half of `logits`: real samples first, then synthetic ones."""
    real, synthetic = (logits.argmax(1).view(2, -1) == labels).float().mean(1)
    return {"real_accuracy": real, "generated_accuracy": synthetic}
