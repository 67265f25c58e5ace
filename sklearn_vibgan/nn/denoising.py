"""The transformer generator that mixes a draft with noise and then removes the noise."""

import math
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..utils.random import sample_uniform
from .domains import Condition, Domain
from .transformer import Block, EncoderSpec

N_SAMPLING_STEPS = 4
_MIN_SINE = 0.15
_MAX_OUTPUT = 8  # outputs multiply across the sampling steps, and overflow at high learning rates
_KERNEL_SIZE = 9  # tokens


class DenoisingGenerator(nn.Module):
    """Regenerate drafts from noisy copies of them.

    A noisy draft is ``cos(angle) * clean + sin(angle) * noise``, so the noise level, the fraction
    of the variance that is noise, is ``sin(angle) ** 2``. The network predicts the velocity
    ``sin(angle) * clean - cos(angle) * noise``, and `forward` integrates it down to angle 0. The
    output layer starts at zero, so an untrained network leaves the noisy draft uncorrected.

    Parameters
    ----------
    domain : Domain
        Defines the noise, the tokens and the conditioning for one input type.
    n_classes : int
    spec : EncoderSpec
    noise_level : (float, float)
        The range of noise levels. Each sample's angle is uniform between the two limits.
    attention_span : int
        The maximum number of adjacent tokens that attend to each other.
    """

    def __init__(
        self,
        domain: Domain,
        n_classes: int,
        spec: EncoderSpec,
        *,
        noise_level: tuple[float, float],
        attention_span: int,
    ) -> None:
        super().__init__()
        self.domain = domain
        self.min_angle, self.max_angle = (math.asin(level**0.5) for level in noise_level)
        self.label = nn.Embedding(n_classes, spec.width)
        self.embed_condition = nn.Linear(2 + domain.n_statistics, spec.width)
        self.embed = nn.Linear(domain.n_inputs, spec.width)
        self.positions = nn.Parameter(0.02 * torch.randn(domain.n_positions, spec.width))
        self.encoder = nn.ModuleList(
            ConditionalLayer(spec, attention_span) for _ in range(spec.depth)
        )
        self.head = nn.Linear(spec.width, domain.n_outputs)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, draft: Tensor, labels: Tensor, rng: torch.Generator) -> Tensor:
        """(n_samples, ...) drafts and (n_samples,) class indices -> samples of the same shape."""
        condition = self.domain.compute_condition(draft, labels)
        angle = self._sample_angles(condition.clean, self.min_angle, rng)
        x = angle.cos() * condition.clean + angle.sin() * self.domain.sample_noise(condition, rng)
        step_size = angle / N_SAMPLING_STEPS
        for step in range(N_SAMPLING_STEPS):
            velocity = self.predict_velocity(x, angle - step * step_size, condition, rng)
            x = x + step_size * velocity
        return self.domain.restore_sample(x, condition)

    def compute_denoising_loss(self, draft: Tensor, labels: Tensor, rng: torch.Generator) -> Tensor:
        """Return the mean squared error of the velocity, at random angles that `forward` visits."""
        condition = self.domain.compute_condition(draft, labels)
        clean, noise = condition.clean, self.domain.sample_noise(condition, rng)
        angle = self._sample_angles(clean, 0, rng)
        cos, sin = angle.cos(), angle.sin()
        velocity = self.predict_velocity(cos * clean + sin * noise, angle, condition, rng)
        return self.domain.compute_squared_error(velocity - (sin * clean - cos * noise), condition)

    def predict_velocity(
        self, noisy: Tensor, angle: Tensor, condition: Condition, rng: torch.Generator
    ) -> Tensor:
        """Return the velocity at `noisy`, in its shape. `angle` is in radians, one a sample."""
        cos, sin = angle.cos().flatten(1), angle.sin().flatten(1)
        inputs = torch.cat([3 * cos, 3 * sin, condition.statistics], 1)
        embedding = F.gelu(self.label(condition.labels) + self.embed_condition(inputs))
        network = partial(self._transform_tokens, embedding=embedding, rng=rng)
        # The less noise there is, the faster a given deviation from the data must be corrected.
        return self.domain.apply_network(network, noisy, condition) / (angle.sin() + _MIN_SINE)

    def _transform_tokens(self, inputs: Tensor, embedding: Tensor, rng: torch.Generator) -> Tensor:
        """(n_samples, n_tokens, n_inputs) -> (n_samples, n_tokens, n_outputs)."""
        tokens = self.embed(inputs) + self.positions
        for layer in self.encoder:
            tokens = layer(tokens, embedding, rng)
        return self.head(tokens).clamp(-_MAX_OUTPUT, _MAX_OUTPUT)

    def _sample_angles(self, clean: Tensor, min_angle: float, rng: torch.Generator) -> Tensor:
        fraction = sample_uniform(clean, rng, len(clean), *[1] * (clean.ndim - 1))
        return min_angle + (self.max_angle - min_angle) * fraction


class ConditionalLayer(nn.Module):
    """A depthwise convolution over tokens with an MLP, then a transformer block.

    The conditioning scales and shifts the input of each. Attention is local, so that time and
    memory are linear in the number of tokens.
    """

    def __init__(self, spec: EncoderSpec, attention_span: int) -> None:
        super().__init__()
        width, self.attention_span = spec.width, attention_span
        self.modulation = nn.Linear(width, 4 * width)
        self.convolution = nn.Conv2d(width, width, (1, _KERNEL_SIZE), padding="same", groups=width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.block = Block(spec)

    def forward(self, tokens: Tensor, embedding: Tensor, rng: torch.Generator) -> Tensor:
        """(n_samples, n_tokens, width) and (n_samples, width) -> the shape of `tokens`."""
        _, n_tokens, width = tokens.shape
        scale, shift, block_scale, block_shift = self.modulation(embedding)[:, None].chunk(4, -1)
        # As a channels-last image, the tokens need no copy and get the fastest CPU kernel.
        context = self.convolution(tokens[:, None].permute(0, 3, 1, 2))[:, :, 0].mT
        hidden = F.layer_norm(tokens + context, (width,))
        tokens = tokens + self.mlp(shift.addcmul(hidden, 1 + scale))
        tokens = block_shift.addcmul(tokens, 1 + block_scale)

        span = math.ceil(n_tokens / math.ceil(n_tokens / self.attention_span))
        padded = torch.cat([tokens, tokens[:, : -n_tokens % span]], 1)
        return self.block(padded.view(-1, span, width), rng).view_as(padded)[:, :n_tokens]
