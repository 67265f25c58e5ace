"""The transformer GAN with a multi-STFT loss."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from ..dsp.fourier import select_stft_sizes
from ..nn.transformer import EncoderSpec, TransformerCritic
from ..preprocessing.input_type import InputType
from ..training.algorithms import STFTGANNet
from ..training.config import TrainingConfig
from ..training.denoising_net import DenoisingSTFTGANNet
from ..training.seeded_net import Factory
from ..transforms.reference_set import ReferenceSet
from ..utils.parameters import check_counts, check_flags, check_real, check_sizes
from ._network_factories import (
    build_discriminator_tokenizer,
    build_generator_tokenizer,
    build_stft_statistics,
)
from ._training_pools import get_training_shape
from ._transformer_gan import BaseTransformerGANSampler, ModeDefaults

_DENOISING_DEFAULTS = ModeDefaults(DenoisingSTFTGANNet, 40, 64, 2e-3, 5.0)
_FROM_NOISE_DEFAULTS = ModeDefaults(STFTGANNet, 400, 32, 2e-3, 20.0)


@dataclass(kw_only=True, repr=False, eq=False)
class TransformerSTFTGANSampler(BaseTransformerGANSampler):
    """Oversample with a conditional transformer GAN and a multi-resolution STFT loss.

    A transformer generator is trained against a transformer patch discriminator, and also matches
    the short-time spectra of real windows at several frame sizes, on any number of channels.

    The default generator is that of :class:`TACGANSampler`: it replaces part of a draft with noise
    and removes the noise. :meth:`paper` gives the published networks, which start from noise alone.

    Parameters
    ----------
    sampling_strategy, random_state, input_type, healthy, speed_channel, speeds
        As for :class:`SpliceSampler`.
    draft, noise_level, denoising_steps, batch_size, n_tokens
        As for :class:`TACGANSampler`.
    max_steps : int, default=None
        The number of training steps. None is 40 with drafts, else 400.
    stft_sizes : sequence of int, default=None
        The frame sizes of the multi-STFT loss. None follows the window length, and is
        (32, 128, 512) at 1024 time points. With drafts, training uses segments of up to 512 time
        points, which limits the sizes. ``()`` disables the loss. Tables never get it.
    stft_weight : float, default=None
        The weight of that loss. None is 5 with drafts, else 20.
    stft_extras : bool, default=False
        Add terms that the paper's loss lacks: the sums of adjacent channels, more weight on
        spectral peaks, and statistics of the envelope.
    adversarial_weight : float, default=0.1
        With drafts, the weight of the adversarial loss. The denoising loss has the weight 1.
    latent_size : int, default=16
        From noise alone, the length of the generator's noise vector.
    width : int, default=None
        The size of a token in the generator. None is 64 with drafts, else 32.
    critic_width : int, default=32
        The size of a token in the discriminator.
    depth : int, default=1
        The number of transformer blocks in each.
    n_heads : int, default=2
        The number of attention heads, a divisor of both widths.
    critic_tokens : int, default=16
        The maximum number of patches into which the discriminator cuts a sample.
    raw_patches : bool, default=False
        Use the published input and output layers. The discriminator then reads patches of the
        waveform instead of their spectra. With ``draft=False``, windows come from the published
        generator, from noise alone.
    dropout : float, default=0
        The dropout probability after attention and after the MLP, in both networks.
    generator_lr, critic_lr : float
        Adam's learning rates. The generator's is 2e-3 if None.
    ema_decay, warm_start, device, verbose, callbacks
        As for :class:`TACGANSampler`.

    Attributes
    ----------
    net_ : skorch.NeuralNet
        The trained net. ``generator_`` is the generator and ``critic_`` the discriminator.
    history_ : skorch.history.History
        As for :class:`TACGANSampler`.
    classes_, input_type_, sampling_strategy_, source_indices_, n_features_in_, feature_names_in_
        As for :class:`SpliceSampler`.

    Examples
    --------
    >>> from sklearn_vibgan import TransformerSTFTGANSampler
    >>> from sklearn_vibgan.datasets import make_rotor_faults
    >>> X, y = make_rotor_faults((10, 6, 6, 6), random_state=0, return_X_y=True)
    >>> TransformerSTFTGANSampler(max_steps=2, batch_size=8).fit_resample(X, y)[0].shape
    (40, 4, 1024)
    """

    stft_sizes: Sequence[int] | None = None
    stft_weight: float | None = None
    stft_extras: bool = False
    latent_size: int = 16
    critic_width: int = 32
    critic_tokens: int = 16
    dropout: float = 0.0

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """The published configuration, for windows of 1024 points. On a CPU it trains for hours.

        Parameters
        ----------
        **overrides : dict
            Constructor values to use instead of the published ones, such as `max_steps`. The
            paper trains for 50 epochs, which is ``50 * len(X) // 32`` steps.

        Returns
        -------
        sampler : TransformerSTFTGANSampler
            An unfitted sampler.
        """
        published = {
            "draft": False,
            "max_steps": 5000,
            "batch_size": 32,
            "stft_sizes": (32, 128, 512),
            "stft_weight": 20.0,
            "latent_size": 100,
            "width": 10,
            "critic_width": 50,
            "depth": 3,
            "n_heads": 5,
            "n_tokens": 1024,
            "critic_tokens": 64,
            "raw_patches": True,
            "dropout": 0.5,
            "ema_decay": 0.0,
            "generator_lr": 5e-3,
            "critic_lr": 6e-3,
        }
        return cls(**{**published, **overrides})

    def _resolve_config(self, input_type: InputType) -> TrainingConfig:
        check_real(self.dropout, "dropout", min_val=0, max_val=1, include_boundaries="left")
        check_counts(latent_size=self.latent_size, critic_tokens=self.critic_tokens)
        check_flags(stft_extras=self.stft_extras)
        if self.stft_sizes is not None:
            check_sizes(self.stft_sizes, "stft_sizes", 2, allow_empty=True)
        defaults = _DENOISING_DEFAULTS if self._has_drafts(input_type) else _FROM_NOISE_DEFAULTS
        weight = defaults.spectral_weight if self.stft_weight is None else self.stft_weight
        config = self._build_config(input_type, defaults, stft_weight=weight)
        self._check_width("critic_width", self.critic_width)
        return config

    def _build_factories(
        self, reference_set: ReferenceSet, config: TrainingConfig
    ) -> dict[str, Factory]:
        input_type = reference_set.input_type
        shape = get_training_shape(reference_set, config.uses_drafts)
        spec = EncoderSpec(
            config.width, self.depth, self.n_heads, self.dropout, learned_positions=True
        )
        tokenizer = build_generator_tokenizer(input_type, shape, self.n_tokens, self.raw_patches)
        factories: dict[str, Factory] = {
            "generator": self._build_generator_factory(
                reference_set, config, spec, tokenizer, latent_size=self.latent_size
            ),
            "critic": partial(
                TransformerCritic,
                build_discriminator_tokenizer(
                    input_type, shape, self.critic_tokens, self.raw_patches
                ),
                len(reference_set.class_sizes),
                replace(spec, width=self.critic_width),
            ),
        }
        sizes = self.stft_sizes
        if sizes is None:  # the largest is at most half a window, and at most a training segment
            sizes = select_stft_sizes(min(reference_set.sample_shape[-1], 2 * shape[-1]))
        statistics = build_stft_statistics(input_type, shape[-1], sizes, self.stft_extras)
        if statistics is not None:
            factories["statistics"] = partial(copy.deepcopy, statistics)
        return factories
