"""The convolutional GANs that the two papers use as baselines."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..dsp.fourier import select_stft_sizes
from ..nn.convolutional import ConvCritic, ConvGenerator
from ..preprocessing.input_type import InputType
from ..training.algorithms import ACGANNet, WGANGPNet, WGANNet
from ..training.config import TrainingConfig
from ..training.gan_net import GANNet
from ..training.seeded_net import Factory
from ..transforms.reference_set import ReferenceSet
from ..utils.parameters import check_counts, check_sizes
from ._gan import BaseGANSampler
from ._network_factories import build_stft_statistics

_DEFAULT_MAX_STEPS = 400


@dataclass(kw_only=True, repr=False, eq=False)
class BaseConvolutionalSampler(BaseGANSampler):
    """A GAN sampler with a convolutional generator that starts from noise and the label."""

    width: int = 16
    latent_size: int = 100
    generator_lr: float = 1e-3
    critic_lr: float = 1e-3

    def _build_config(self, net_class: type[GANNet], **fields: Any) -> TrainingConfig:
        """Resolve the shared parameters. `fields` are those of the subclass."""
        check_counts(width=self.width, latent_size=self.latent_size)
        return TrainingConfig(
            net_class=net_class,
            max_steps=_DEFAULT_MAX_STEPS if self.max_steps is None else self.max_steps,
            width=self.width,
            generator_lr=self.generator_lr,
            critic_lr=self.critic_lr,
            ema_decay=self.ema_decay,
            **fields,
        )

    def _build_factories(
        self, reference_set: ReferenceSet, config: TrainingConfig
    ) -> dict[str, Factory]:
        sizes = (reference_set.sample_shape, len(reference_set.class_sizes), config.width)
        average_time = reference_set.input_type != InputType.FEATURES
        return {
            "generator": partial(ConvGenerator, *sizes, self.latent_size),
            "critic": partial(ConvCritic, *sizes, average_time=average_time),
        }


@dataclass(kw_only=True, repr=False, eq=False)
class ACGANSampler(BaseConvolutionalSampler):
    """Oversample with a convolutional auxiliary classifier GAN (ACGAN).

    One discriminator outputs both authenticity and class. The generator starts from noise and the
    label alone. The attributes are those of :class:`~sklearn_vibgan.TACGANSampler`.

    Parameters
    ----------
    sampling_strategy, random_state, input_type, healthy, speed_channel, speeds
        As for :class:`~sklearn_vibgan.SpliceSampler`, but all windows must have one speed.
    batch_size, ema_decay, warm_start, device, verbose, callbacks
        As for :class:`~sklearn_vibgan.TACGANSampler`.
    max_steps : int, default=None
        The number of training steps. None is 400.
    width : int, default=16
        The number of filters in the outermost convolution of both networks. It doubles at each
        stage.
    latent_size : int, default=100
        The length of the generator's noise vector.
    generator_lr, critic_lr : float
        The learning rates.
    class_weight : float, default=1
        The weight of the class loss in the generator's loss.

    Examples
    --------
    >>> from sklearn_vibgan.baselines import ACGANSampler
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> X, y = make_bearing_faults((20, 4, 4, 4), random_state=0, return_X_y=True)
    >>> ACGANSampler(max_steps=2).fit_resample(X, y)[0].shape
    (80, 1024)
    """

    class_weight: float = 1.0
    critic_lr: float = 3e-3

    def _resolve_config(self, input_type: InputType) -> TrainingConfig:
        return self._build_config(ACGANNet, class_weight=self.class_weight)


@dataclass(kw_only=True, repr=False, eq=False)
class WGANSampler(BaseConvolutionalSampler):
    """Oversample with a convolutional conditional Wasserstein GAN with weight clipping.

    It has an optional STFT loss, and generates from noise and the label alone.

    Parameters
    ----------
    sampling_strategy, random_state, input_type, healthy, speed_channel, speeds
        As for :class:`ACGANSampler`.
    max_steps, batch_size, width, latent_size, generator_lr, critic_lr
        As for :class:`ACGANSampler`.
    ema_decay, warm_start, device, verbose, callbacks
        As for :class:`ACGANSampler`.
    critic_steps : int, default=3
        The number of critic updates in each training step.
    max_weight : float, default=0.05
        The critic's weights are clipped to this magnitude after each update.
    stft_sizes : sequence of int or None, default=()
        The frame sizes of the STFT loss: none, one or several. None follows the window length.
    stft_weight : float, default=20
        The weight of that loss.

    Examples
    --------
    >>> from sklearn_vibgan.baselines import WGANSampler
    >>> from sklearn_vibgan.datasets import make_rotor_faults
    >>> X, y = make_rotor_faults((20, 4, 4, 4), random_state=0, return_X_y=True)
    >>> sampler = WGANSampler(stft_sizes=(32, 128, 512), max_steps=2).fit(X, y)
    >>> "stft_loss" in sampler.history_[-1]
    True
    """

    critic_steps: int = 3
    max_weight: float = 0.05
    stft_sizes: Sequence[int] | None = ()
    stft_weight: float = 20.0

    def _resolve_config(self, input_type: InputType) -> TrainingConfig:
        if self.stft_sizes is not None:
            check_sizes(self.stft_sizes, "stft_sizes", 2, allow_empty=True)
        return self._build_config(
            WGANNet,
            critic_steps=self.critic_steps,
            max_weight=self.max_weight,
            stft_weight=self.stft_weight,
        )

    def _build_factories(
        self, reference_set: ReferenceSet, config: TrainingConfig
    ) -> dict[str, Factory]:
        factories = super()._build_factories(reference_set, config)
        length = reference_set.sample_shape[-1]
        sizes = select_stft_sizes(length) if self.stft_sizes is None else self.stft_sizes
        statistics = build_stft_statistics(reference_set.input_type, length, sizes, extras=False)
        if statistics is not None:
            factories["statistics"] = partial(copy.deepcopy, statistics)
        return factories


@dataclass(kw_only=True, repr=False, eq=False)
class WGANGPSampler(BaseConvolutionalSampler):
    """Oversample with a convolutional conditional Wasserstein GAN with a gradient penalty.

    It generates from noise and the label alone.

    Parameters
    ----------
    sampling_strategy, random_state, input_type, healthy, speed_channel, speeds
        As for :class:`ACGANSampler`.
    max_steps, batch_size, width, latent_size, generator_lr, critic_lr
        As for :class:`ACGANSampler`.
    ema_decay, warm_start, device, verbose, callbacks
        As for :class:`ACGANSampler`.
    critic_steps : int, default=3
        The number of critic updates in each training step.
    penalty_weight : float, default=10
        The weight of the gradient penalty in the critic's loss.

    Examples
    --------
    >>> from sklearn_vibgan.baselines import WGANGPSampler
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> X, y = make_bearing_faults(4, random_state=0, return_X_y=True)
    >>> WGANGPSampler(max_steps=2).fit(X, y).sample({"inner": 3})[0].shape
    (3, 1024)
    """

    critic_steps: int = 3
    penalty_weight: float = 10.0
    generator_lr: float = 3e-4

    def _resolve_config(self, input_type: InputType) -> TrainingConfig:
        return self._build_config(
            WGANGPNet, critic_steps=self.critic_steps, penalty_weight=self.penalty_weight
        )
