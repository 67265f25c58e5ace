"""The base class of the GAN samplers: it builds the skorch net, and trains or resumes it."""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import torch
from sklearn.utils import check_scalar
from skorch.history import History
from torch import nn

from ..nn.waveform_domain import LENGTH_MULTIPLE
from ..preprocessing.input_type import InputType
from ..preprocessing.speed_channel import SPEED_TOLERANCE
from ..training.batches import PairedBatchLoader, Pool
from ..training.callbacks import CallbackParams
from ..training.config import TrainingConfig
from ..training.fingerprint import compute_fingerprint
from ..training.gan_net import GANNet
from ..training.inference import GeneratorTransform
from ..training.seeded_net import Factory
from ..transforms.base import Compose
from ..transforms.presets import build_draft_transform
from ..transforms.reference_set import ReferenceSet
from ..transforms.residual import ApplyToResidual
from ..transforms.synthesis import ParametricSynthesis
from ..utils.parameters import check_flags
from ..utils.random import draw_seed
from ..utils.torch_state import resolve_device
from ._base import BaseVibrationSampler
from ._generation import SampleGenerator
from ._training_data import TrainingData
from ._training_pools import sample_draft_pool, sample_real_pool

_MIN_STORED_ELEMENTS = 2**21  # of each class that has as many
_WARM_START_HINT = "Pass warm_start=False to train from the start."


class GANSampleGenerator(SampleGenerator):
    """Passes the drafts of `transform`, which may be empty, through the generator of `net`."""

    device = "auto"  # the training device

    def __init__(
        self, data: TrainingData, reference_set: ReferenceSet, transform: nn.Module, net: GANNet
    ) -> None:
        super().__init__(data, reference_set, transform)
        self.net = net

    def prepare_transform(self) -> nn.Module:
        config = self.net.config
        if config.noise_level == (0, 0):
            return self.transform
        sample_size = math.prod(self.reference_set.sample_shape)
        generate: nn.Module = GeneratorTransform(self.net, self.device, sample_size)
        if config.uses_drafts and self.reference_set.input_type == InputType.SIGNAL:
            generate = ApplyToResidual(generate, LENGTH_MULTIPLE)
        return Compose(self.transform, generate)


@dataclass(kw_only=True, repr=False, eq=False)
class BaseGANSampler(CallbackParams, BaseVibrationSampler):
    """A sampler that trains a skorch net. A subclass defines its configuration and networks."""

    max_steps: int | None = None
    batch_size: int = 32
    ema_decay: float = 0.97
    warm_start: bool = False
    device: str = "auto"
    verbose: int = 0
    callbacks: list | None = None

    @property
    def history_(self) -> History:
        """The mean losses of every ten training steps."""
        return self.net_.history

    @abstractmethod
    def _resolve_config(self, input_type: InputType) -> TrainingConfig:
        """Validate the parameters, and replace each None by its default for `input_type`."""

    @abstractmethod
    def _build_factories(
        self, reference_set: ReferenceSet, config: TrainingConfig
    ) -> dict[str, Factory]:
        """Return the functions that build "generator", "critic" and the net's other modules."""

    def _validate_input(self, X: Any, y: Any) -> TrainingData:
        resolve_device(self.device)
        check_scalar(self.batch_size, "batch_size", Integral, min_val=2)
        check_flags(warm_start=self.warm_start)
        if not self.warm_start:
            self.__dict__.pop("net_", None)
        return super()._validate_input(X, y)

    def _fit_sample_generator(
        self, data: TrainingData, counts: Mapping[Any, int]
    ) -> SampleGenerator:
        config = self._resolve_config(data.input_type)
        min_class_size = _MIN_STORED_ELEMENTS // data.X[0].size
        reference_set = data.build_reference_set(counts, min_class_size=min_class_size)
        net = self._initialize_net(data, reference_set, config)
        draft_transform: nn.Module = Compose()
        if config.uses_drafts:
            draft_transform = build_draft_transform(reference_set)
            self._train_net(net, partial(sample_draft_pool, reference_set, draft_transform))
        else:
            self._check_single_speed(reference_set)
            self._train_net(net, partial(sample_real_pool, reference_set))
        if not config.stores_samples:
            if config.uses_drafts:  # trained on spliced drafts; sampling uses synthesized ones
                draft_transform = ParametricSynthesis(reference_set)
            reference_set.discard_data()
        return GANSampleGenerator(data, reference_set, draft_transform, net)

    def _get_sample_generator(self) -> SampleGenerator:
        sample_generator: Any = copy.copy(super()._get_sample_generator())
        sample_generator.device = self.device  # set_params may have changed it since the fit
        return sample_generator

    def _initialize_net(
        self, data: TrainingData, reference_set: ReferenceSet, config: TrainingConfig
    ) -> GANNet:
        """Return a new net, with the state of the previous one under `warm_start`."""
        previous_net: GANNet | None = vars(self).get("net_")
        fingerprint = compute_fingerprint(data.X, data.class_indices)
        if previous_net is not None and previous_net.fingerprint != fingerprint:
            raise ValueError(
                "warm_start=True requires the X and y of the previous fit; got other data. "
                f"{_WARM_START_HINT}"
            )
        net = config.net_class(
            self._build_factories(reference_set, config),
            config,
            seed=draw_seed(data.rng) if previous_net is None else previous_net.seed,
            fingerprint=fingerprint,
            max_steps=config.max_steps,
            batch_size=self.batch_size,
            warm_start=self.warm_start,
            sample_size=data.X[0].size,
            device=self.device,
            callbacks=self.callbacks,
            verbose=self.verbose,
        ).initialize()
        if previous_net is not None:
            try:
                net.resume_training(previous_net)
            except RuntimeError as error:
                raise ValueError(
                    "warm_start=True requires the network sizes of the previous fit; got networks "
                    f"of another size. {_WARM_START_HINT}"
                ) from error
        return net

    def _check_single_speed(self, reference_set: ReferenceSet) -> None:
        """Raise if the speeds differ: a generator from noise alone has no speed input."""
        if reference_set.samples.rpm is not None and reference_set.target_rpm is not None:
            rpm = torch.cat([reference_set.samples.rpm, reference_set.target_rpm])
            if rpm.max() > (1 + 2 * SPEED_TOLERANCE) * rpm.min():
                raise ValueError(
                    f"{type(self).__name__} generates from noise alone here, which requires a "
                    f"single speed; got speeds from {rpm.min():g} to {rpm.max():g} rpm. Use "
                    "TACGANSampler() or SpliceSampler(), or fit each speed separately."
                )

    def _train_net(self, net: GANNet, sample_pool: Callable[[int, torch.Generator], Pool]) -> None:
        if self.warm_start:
            self.net_: GANNet = net  # before training, so that it survives an interrupt
        batches_per_step = net.config.denoising_steps + net.config.critic_steps
        loader = PairedBatchLoader(
            partial(sample_pool, self.batch_size), self.batch_size, batches_per_step, net.seed + 1
        )
        self.net_ = net.partial_fit(loader)
