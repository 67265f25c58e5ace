"""The transformer encoder, and the generator and critic that are built on it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..utils.random import sample_normal, sample_uniform
from .attention import PlanarAttention
from .tokenizers import Tokenizer

POSITION_BASE = 1000
_MIN_PLANAR_ATTENTION_TOKENS = 512  # torch's kernel is faster on shorter sequences


@dataclass(frozen=True)
class EncoderSpec:
    """An encoder's sizes, and the conventions in which the two papers differ."""

    width: int
    depth: int
    n_heads: int
    dropout: float = 0.0
    post_norm: bool = False
    learned_positions: bool = False
    twice_differentiable: bool = False  # a gradient penalty requires it; fused attention is not


def compute_sinusoidal_positions(n_tokens: int, width: int) -> Tensor:
    """The position encoding of TACGAN's Eqs. 9 and 10, of shape (n_tokens, width)."""
    k = torch.arange(1, width // 2 + 2)
    angles = torch.arange(n_tokens)[:, None] / POSITION_BASE ** (2 * k / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width].contiguous()


def _build_label_embedding(n_classes: int, spec: EncoderSpec, n_readers: int) -> nn.Embedding:
    """Return the embedding of a class token that `n_readers` tokens can read only by attention.

    Initially each gives it a weight of 1 / `n_readers`. In a post-norm encoder, a standard
    deviation of sqrt(`n_readers`) makes it as large as the sum of the other tokens.
    """
    embedding = nn.Embedding(n_classes, spec.width)
    if spec.post_norm:
        with torch.no_grad():
            embedding.weight *= n_readers**0.5
    return embedding


class Block(nn.Module):
    """Self-attention and an MLP of hidden size 4 * width, each with a residual connection."""

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        self.spec = spec
        self.query_key_value = nn.Linear(spec.width, 3 * spec.width)
        self.attention_output = nn.Linear(spec.width, spec.width)
        self.mlp_input = nn.Linear(spec.width, 4 * spec.width)
        self.mlp_output = nn.Linear(4 * spec.width, spec.width)
        self.norms = nn.ModuleList(nn.LayerNorm(spec.width) for _ in range(2))
        if spec.post_norm:  # otherwise a deep stack maps every token to the same vector
            with torch.no_grad():
                for layer in (self.attention_output, self.mlp_output):
                    layer.weight.div_(spec.depth)
                    layer.bias.div_(spec.depth)

    def apply_attention(self, x: Tensor, n_queries: int | None = None) -> Tensor:
        """Multi-head self-attention: TACGAN's Eqs. 5 to 7 and the multi-STFT paper's Eq. 1."""
        heads = self.query_key_value(x).unflatten(-1, (3, self.spec.n_heads, -1))
        query, key, value = (part.transpose(1, 2) for part in heads.unbind(2))
        query = query[:, :, :n_queries] if n_queries else query
        if self.spec.twice_differentiable:  # torch's backend switch would affect every thread
            attended = (query.shape[-1] ** -0.5 * query @ key.mT).softmax(-1) @ value
        elif query.shape[-1] == 2 and query.shape[-2] >= _MIN_PLANAR_ATTENTION_TOKENS:
            attended = PlanarAttention.apply(*(t.mT.flatten(0, 1) for t in (query, key, value)))
            attended = attended.unflatten(0, query.shape[:2]).mT
        else:
            attended = F.scaled_dot_product_attention(query, key, value)
        return self.attention_output(attended.transpose(1, 2).flatten(2))

    def apply_mlp(self, x: Tensor) -> Tensor:
        """The feed-forward network of TACGAN's Eq. 8."""
        return self.mlp_output(F.gelu(self.mlp_input(x)))

    def forward(self, x: Tensor, rng: torch.Generator, n_outputs: int | None = None) -> Tensor:
        """(n_samples, n_tokens, width) -> the same. With `post_norm`, TACGAN's Eqs. 3 and 4.

        With `n_outputs`, only the first `n_outputs` tokens are computed.
        """
        attention: Callable = partial(self.apply_attention, n_queries=n_outputs)
        for layer, norm in zip((attention, self.apply_mlp), self.norms, strict=True):
            residual = x[:, :n_outputs] if n_outputs else x
            if self.spec.post_norm:
                x = norm(residual + self._apply_dropout(layer(x), rng))
            else:
                x = residual + self._apply_dropout(layer(norm(x)), rng)
        return x

    def _apply_dropout(self, x: Tensor, rng: torch.Generator) -> Tensor:
        """As ``F.dropout``, which accepts no random generator."""
        probability = self.spec.dropout
        if not (probability and self.training):
            return x
        return x * (sample_uniform(x, rng) >= probability) / (1 - probability)


class Encoder(nn.Module):
    """A position encoding, then a stack of blocks."""

    positions: Tensor

    def __init__(self, spec: EncoderSpec, n_tokens: int) -> None:
        super().__init__()
        if spec.learned_positions:
            self.positions = nn.Parameter(0.02 * torch.randn(n_tokens, spec.width))
        else:
            self.register_buffer("positions", compute_sinusoidal_positions(n_tokens, spec.width))
        self.blocks = nn.ModuleList(Block(spec) for _ in range(spec.depth))

    def forward(self, tokens: Tensor, rng: torch.Generator, n_outputs: int | None = None) -> Tensor:
        """(n_samples, n_tokens, width) -> the same, or only the first `n_outputs` tokens."""
        x = tokens + self.positions
        for index, block in enumerate(self.blocks, 1):
            x = block(x, rng, n_outputs if index == len(self.blocks) else None)
        return x


class TransformerGenerator(nn.Module):
    """The published generators, which map noise to a sample of the given class.

    Without `latent_size` this is TACGAN's Eq. 11: a class token, then the embedded patches. With
    it, this is the multi-STFT paper's generator: one dense layer computes every token from the
    label and a latent vector. `label_all_tokens` adds
    the label's embedding to every token, so that attention need not learn to distribute it.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        n_classes: int,
        spec: EncoderSpec,
        *,
        latent_size: int | None = None,
        label_all_tokens: bool = False,
    ) -> None:
        super().__init__()
        self.tokenizer, self.latent_size = tokenizer, latent_size
        self.label_all_tokens = label_all_tokens
        n_readers = 1 if label_all_tokens else tokenizer.n_tokens
        self.label = _build_label_embedding(n_classes, spec, n_readers)
        self.embed = None if latent_size else nn.Linear(tokenizer.n_inputs, spec.width)
        if latent_size:
            self.expand = nn.Linear(latent_size + spec.width, tokenizer.n_tokens * spec.width)
        self.encoder = Encoder(spec, tokenizer.n_tokens + (not latent_size))
        self.head = nn.Linear(spec.width, tokenizer.n_outputs)

    def forward(self, draft: None, labels: Tensor, rng: torch.Generator) -> Tensor:
        """(n_samples,) class indices -> (n_samples, *shape)."""
        tokenizer = self.tokenizer
        x = sample_normal(labels, rng, len(labels), *tokenizer.shape)
        label = self.label(labels)
        patches = 0 if self.embed is None else self.embed(tokenizer.encode(x))
        if self.label_all_tokens:
            patches = patches + label[:, None]
        if self.latent_size:
            latent = torch.cat([sample_normal(x, rng, len(x), self.latent_size), label], 1)
            tokens = self.expand(latent).view(len(x), tokenizer.n_tokens, -1) + patches
        else:
            tokens = torch.cat([label[:, None], torch.as_tensor(patches)], 1)
        outputs = self.head(self.encoder(tokens, rng)[:, -tokenizer.n_tokens :])
        return tokenizer.decode(outputs)


class TransformerCritic(nn.Module):
    """TACGAN's Eq. 12: an authenticity token, a class token and the embedded patches.

    The score is computed from the authenticity token. It is a Wasserstein critic's value or, in
    the multi-STFT GAN, the discriminator's logit. With `class_heads` it is computed from the mean
    of the tokens instead, as the sum of a shared head and the label's head.
    """

    def __init__(
        self, tokenizer: Tokenizer, n_classes: int, spec: EncoderSpec, class_heads: bool = False
    ) -> None:
        super().__init__()
        self.tokenizer, self.class_heads = tokenizer, class_heads
        self.authenticity = nn.Parameter(0.02 * torch.randn(spec.width))
        n_readers = 1 if class_heads else tokenizer.n_tokens
        self.label = _build_label_embedding(n_classes, spec, n_readers)
        self.embed = nn.Linear(tokenizer.n_inputs, spec.width)
        self.encoder = Encoder(spec, tokenizer.n_tokens + 2)
        self.head = nn.Sequential(
            nn.LayerNorm(spec.width), nn.Linear(spec.width, 1 + class_heads * n_classes)
        )

    def forward(self, x: Tensor, labels: Tensor, rng: torch.Generator) -> Tensor:
        """(n_samples, *shape) and (n_samples,) -> scores of shape (n_samples,)."""
        prefix = torch.stack([self.authenticity.expand(len(x), -1), self.label(labels)], 1)
        tokens = torch.cat([prefix, self.embed(self.tokenizer.encode(x))], 1)
        if not self.class_heads:
            return self.head(self.encoder(tokens, rng, n_outputs=1))[:, 0, 0]
        scores = self.head(self.encoder(tokens, rng).mean(1))
        return scores[:, 0] + scores.gather(1, 1 + labels[:, None])[:, 0]
