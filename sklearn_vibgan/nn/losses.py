"""The papers' losses, one function for each equation. Scores and labels have shape (n_samples,)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from ..utils.random import sample_uniform


def compute_class_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy: TACGAN's Eq. 14 on real samples and Eq. 15 on synthetic ones."""
    return F.cross_entropy(logits, labels)


def compute_wasserstein_distance(real_scores: Tensor, synthetic_scores: Tensor) -> Tensor:
    """TACGAN's Eq. 16, the critic's estimate of Eq. 13. The critic maximizes it."""
    return real_scores.mean() - synthetic_scores.mean()


def compute_tacgan_generator_loss(
    synthetic_scores: Tensor, synthetic_class_loss: Tensor, class_weight: float
) -> Tensor:
    """TACGAN's Eq. 17, without its term on real samples, which has no generator gradient."""
    return -synthetic_scores.mean() + class_weight * synthetic_class_loss


def compute_tacgan_classifier_loss(
    real_loss: Tensor, synthetic_loss: Tensor, fake_weight: float
) -> Tensor:
    """TACGAN's Eq. 18, with the first lambda equal to 1 and the second to `fake_weight`."""
    return real_loss + fake_weight * synthetic_loss


def compute_discriminator_loss(real_logits: Tensor, synthetic_logits: Tensor) -> Tensor:
    """Binary cross-entropy of a sigmoid discriminator: TACGAN's Eq. 1, negated."""
    return F.softplus(-real_logits).mean() + F.softplus(synthetic_logits).mean()


def compute_non_saturating_loss(synthetic_logits: Tensor) -> Tensor:
    """The generator's loss against a sigmoid discriminator D: the mean of -log D(synthetic)."""
    return F.softplus(-synthetic_logits).mean()


def compute_gradient_norms(
    critic: Callable[[Tensor], Tensor], real: Tensor, synthetic: Tensor, rng: torch.Generator
) -> Tensor:
    """The norm of the critic's input gradient at a random interpolate of each pair of samples."""
    weights = sample_uniform(real, rng, len(real), *[1] * (real.ndim - 1))
    interpolates = real.lerp(synthetic, weights).detach().requires_grad_()
    (gradients,) = torch.autograd.grad(critic(interpolates).sum(), interpolates, create_graph=True)
    return gradients.flatten(1).norm(dim=1)


def compute_gradient_penalty(gradient_norms: Tensor) -> Tensor:
    """WGAN-GP's penalty: the mean squared difference of the gradient norms from 1."""
    return (gradient_norms - 1).square().mean()


def compute_lipschitz_penalty(gradient_norms: Tensor) -> Tensor:
    """The one-sided gradient penalty, which lets a gradient of the wrong sign pass through zero."""
    return compute_gradient_penalty(gradient_norms.clamp(min=1))


def compute_energy_distance(synthetic: Tensor, real: Tensor) -> Tensor:
    """2 d(synthetic, real) - d(synthetic, synthetic'), where d is the mean absolute difference.

    Both have shape (n_samples, n_statistics), and sample i is paired with i + n_samples / 2.
    Without the second term, the minimum would be at the center of each class, with no variance.
    """
    first_half, second_half = synthetic.chunk(2)
    return 2 * (synthetic - real).abs().mean() - (first_half - second_half).abs().mean()


def compute_multi_stft_loss(synthetic: list[Tensor], real: list[Tensor]) -> Tensor:
    """The energy distance between the outputs of `MultiSTFT`, averaged over its frame sizes."""
    distances = [compute_energy_distance(*pair) for pair in zip(synthetic, real, strict=True)]
    return torch.stack(distances).mean()
