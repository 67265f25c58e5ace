"""The parameters and the generator that both transformer GANs share."""

from copy import replace
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from ..nn.denoising import DenoisingGenerator
from ..nn.tokenizers import Tokenizer
from ..nn.transformer import EncoderSpec, TransformerGenerator
from ..preprocessing.input_type import InputType
from ..training.config import TrainingConfig
from ..training.gan_net import GANNet
from ..training.seeded_net import Factory
from ..transforms.reference_set import ReferenceSet
from ..utils.parameters import check_counts, check_flags, check_range
from ._gan import BaseGANSampler
from ._network_factories import build_domain


class ModeDefaults(NamedTuple):
    """The defaults of the parameters that depend on the generator and the input type."""

    net_class: type[GANNet]
    max_steps: int
    width: int
    generator_lr: float
    spectral_weight: float


@dataclass(kw_only=True, repr=False, eq=False)
class BaseTransformerGANSampler(BaseGANSampler):
    """A GAN sampler whose generator is a transformer: the denoising one, or a published one."""

    draft: bool = True
    noise_level: float | tuple[float, float] = (0.0, 1.0)
    denoising_steps: int = 8
    adversarial_weight: float = 0.1
    width: int | None = None
    depth: int = 1
    n_heads: int = 2
    n_tokens: int = 16
    raw_patches: bool = False
    generator_lr: float | None = None
    critic_lr: float = 1e-3

    def _has_drafts(self, input_type: InputType) -> bool:
        """Whether the generator regenerates drafts, instead of starting from noise alone."""
        check_flags(draft=self.draft, raw_patches=self.raw_patches)
        return self.draft or (input_type == InputType.SIGNAL and not self.raw_patches)

    def _build_config(
        self, input_type: InputType, defaults: ModeDefaults, **fields: Any
    ) -> TrainingConfig:
        """Resolve the shared parameters. `fields` are those of the subclass."""
        check_counts(depth=self.depth, n_heads=self.n_heads, n_tokens=self.n_tokens)
        check_counts(denoising_steps=self.denoising_steps)
        noise_level = check_range(self.noise_level, "noise_level", 0, 1)
        config = TrainingConfig(
            net_class=defaults.net_class,
            max_steps=defaults.max_steps if self.max_steps is None else self.max_steps,
            width=self._check_width("width", defaults.width if self.width is None else self.width),
            generator_lr=defaults.generator_lr if self.generator_lr is None else self.generator_lr,
            critic_lr=self.critic_lr,
            ema_decay=self.ema_decay,
            adversarial_weight=self.adversarial_weight,
            **fields,
        )
        if not self._has_drafts(input_type):
            return config
        return replace(
            config,
            stores_samples=bool(self.draft),
            noise_level=noise_level,
            denoising_steps=self.denoising_steps,
            max_steps=config.max_steps if noise_level[1] else 0,  # without noise it has no task
        )

    def _check_width(self, name: str, width: int) -> int:
        check_counts(**{name: width})
        if width % self.n_heads:
            raise ValueError(
                f"{name} must be a multiple of n_heads={self.n_heads}; got {name}={width}."
            )
        return width

    def _build_generator_factory(
        self,
        reference_set: ReferenceSet,
        config: TrainingConfig,
        spec: EncoderSpec,
        tokenizer: Tokenizer,
        **options: Any,
    ) -> Factory:
        """`tokenizer` and `options` apply to the published generator only."""
        n_classes = len(reference_set.class_sizes)
        if config.noise_level is None:
            return partial(TransformerGenerator, tokenizer, n_classes, spec, **options)
        return partial(
            DenoisingGenerator,
            build_domain(reference_set, self.n_tokens),
            n_classes,
            replace(spec, post_norm=False),
            noise_level=config.noise_level,
            attention_span=self.n_tokens,
        )
