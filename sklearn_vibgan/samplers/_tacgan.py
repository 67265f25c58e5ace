"""The transformer and auxiliary classifier GAN."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from ..nn.classifiers import ImageCNN
from ..nn.tokenizers import PatchTokenizer, StandardizingTokenizer, TimeSliceTokenizer, Tokenizer
from ..nn.transformer import EncoderSpec, TransformerCritic
from ..preprocessing.input_type import InputType
from ..training.algorithms import TACGANNet
from ..training.config import TrainingConfig
from ..training.denoising_net import DenoisingTACGANNet
from ..training.seeded_net import Factory
from ..transforms.reference_set import ReferenceSet
from ..utils.parameters import check_flags, check_sizes
from ._network_factories import (
    build_generator_tokenizer,
    build_image_representation,
    build_image_statistics,
)
from ._training_pools import get_training_shape
from ._transformer_gan import BaseTransformerGANSampler, ModeDefaults

_DENOISING_DEFAULTS = ModeDefaults(DenoisingTACGANNet, 40, 64, 2e-3, 5.0)
_FROM_NOISE_DEFAULTS = ModeDefaults(TACGANNet, 400, 32, 2e-3, 100.0)
_FROM_NOISE_IMAGE_DEFAULTS = ModeDefaults(TACGANNet, 600, 64, 2e-3, 100.0)
_MIN_CRITIC_PATCH_SIZE = 16  # elements; a smaller token is dominated by its position encoding


@dataclass(kw_only=True, repr=False, eq=False)
class TACGANSampler(BaseTransformerGANSampler):
    """Oversample with a transformer and auxiliary classifier GAN (TACGAN).

    A transformer generator is trained against a transformer Wasserstein critic and an independent
    CNN classifier, both of which read the continuous wavelet transform.

    The default generator starts from a *draft*, a sample as :class:`SpliceSampler` returns it. It
    replaces part of the draft with noise, and has learned to remove that noise. Drafts are also the
    real samples in its losses. :meth:`paper` gives the published networks, which start from noise
    alone.

    Parameters
    ----------
    sampling_strategy, random_state, input_type, healthy, speed_channel, speeds
        As for :class:`SpliceSampler`.
    draft : bool, default=True
        True makes the drafts from real samples, which the fitted sampler stores. False stores
        none: a window's draft is synthesized from its class's tones, impacts and noise, and
        scalograms and tables come from noise alone.
    noise_level : float or (float, float), default=(0, 1)
        The fraction of a draft's variance that noise replaces, or a range from which each sample
        draws it. At 1 the generator gets the draft's short-time magnitudes and none of its
        waveform; at 0 the draft is returned, and nothing is trained. Tones get no noise.
    max_steps : int, default=None
        The number of training steps. None is 40 with drafts; from noise alone it is 600 for
        images, else 400. With 0 the noise is not removed, which is the control for training.
    denoising_steps : int, default=8
        With drafts, the number of updates on the denoising loss in each training step.
    critic_steps : int, default=1
        The number of critic updates in each training step.
    batch_size : int, default=32
        The number of samples in a batch, rounded up to an even number. Every class is equally
        probable. With drafts, the critic gets half as many.
    width : int, default=None
        The size of a token in the generator and the critic. None is 64, or 32 for windows and
        tables from noise alone.
    depth : int, default=1
        The number of transformer blocks in each.
    n_heads : int, default=2
        The number of attention heads, a divisor of `width`.
    n_tokens : int, default=16
        The maximum number of patches in a sample. A window's draft has instead a token for every
        16 time points, and this many adjacent tokens attend to each other.
    raw_patches : bool, default=False
        Use the published input and output layers: an image is cut into squares instead of time
        slices, and the classifier keeps every position. With ``draft=False``, windows then come
        from the published generator, from noise alone.
    class_heads : bool, default=True
        The critic scores the mean of its tokens, with a head for each class. False reads one
        token with one head, as published.
    label_all_tokens : bool, default=True
        From noise alone, add the label's embedding to each of the generator's tokens. False
        leaves it in the class token, as published.
    standardize_scales : bool, default=True
        Standardize each scale of an image for the critic, and for a generator from noise alone.
    classifier_widths : sequence of int, default=(8, 16)
        The number of filters in each of the classifier's convolutions.
    adversarial_weight : float, default=0.1
        With drafts, the weight of the paper's generator loss: the critic's score and the class
        loss. The denoising loss has the weight 1.
    class_weight : float, default=0.5
        The weight of the class loss in the paper's generator loss.
    fake_weight : float, default=0.1
        The weight of synthetic samples in the classifier's loss. Real ones have 1.
    penalty_weight : float, default=10
        The weight of the penalty on the critic's gradient norm where that exceeds 1.
    scalogram_weight : float, default=None
        The weight of an energy distance between real and synthetic scalograms, or rows of a
        table. None is 5 with drafts, else 100. The paper has no such term.
    generator_lr, critic_lr, classifier_lr : float
        The learning rates. The generator's is 2e-3 if None.
    ema_decay : float, default=0.97
        The maximum decay of the exponential moving average of the generator's weights, which
        generates the samples. 0 uses the last weights, as published.
    warm_start : bool, default=False
        Continue the previous fit, on the same data, up to `max_steps` in total. An interrupt then
        loses at most ten steps. See :doc:`/searching`.
    device : str, default="auto"
        Where to train and sample. "auto" is CUDA if available. Fitted state is on the CPU.
    verbose : int, default=0
        Show a progress bar.
    callbacks : list of skorch callbacks, default=None
        An epoch is ten steps, and there is no validation set: monitor ``"train_loss"``. A fit uses
        copies, which are in ``net_.callbacks_``.

    Attributes
    ----------
    net_ : skorch.NeuralNet
        The trained net, for callbacks and for saving weights; it has no ``predict``. Its
        ``module_`` holds "generator", "critic", "classifier" and "average", the moving average.
    history_ : skorch.history.History
        For every ten steps, ``step`` and the mean of each loss term. ``train_loss`` is the sum of
        the generator's terms. ``real_accuracy`` and ``generated_accuracy`` are the classifier's.
    classes_, input_type_, sampling_strategy_, source_indices_, n_features_in_, feature_names_in_
        As for :class:`SpliceSampler`.

    Examples
    --------
    >>> from sklearn_vibgan import TACGANSampler
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> X, y = make_bearing_faults((20, 6, 6, 6), random_state=0, return_X_y=True)
    >>> sampler = TACGANSampler(max_steps=2, random_state=0)
    >>> sampler.fit_resample(X, y)[0].shape
    (80, 1024)
    >>> sampler.history_[:, "step"]
    [2]
    """

    critic_steps: int = 1
    class_heads: bool = True
    label_all_tokens: bool = True
    standardize_scales: bool = True
    classifier_widths: Sequence[int] = (8, 16)
    class_weight: float = 0.5
    fake_weight: float = 0.1
    penalty_weight: float = 10.0
    scalogram_weight: float | None = None
    classifier_lr: float = 3e-3

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """The published configuration, for 256 x 256 scalograms. On a CPU it trains for days.

        Parameters
        ----------
        **overrides : dict
            Constructor values to use instead of the published ones, such as `max_steps`.

        Returns
        -------
        sampler : TACGANSampler
            An unfitted sampler. Feed it from
            ``CWTTransformer(wavelet="cmor2-2", n_scales=256, n_times=256, flatten=False)``.
        """
        published = {
            "draft": False,
            "max_steps": 10_000,
            "batch_size": 32,
            "critic_steps": 5,
            "width": 64,
            "depth": 5,
            "n_heads": 4,
            "n_tokens": 64,
            "raw_patches": True,
            "class_heads": False,
            "label_all_tokens": False,
            "standardize_scales": True,
            "ema_decay": 0.0,
            "classifier_widths": (32, 64, 128, 256),
            "class_weight": 0.5,
            "fake_weight": 0.1,
            "penalty_weight": 10.0,
            "scalogram_weight": 0.0,
            "generator_lr": 5e-4,
            "critic_lr": 5e-4,
            "classifier_lr": 5e-4,
        }
        return cls(**{**published, **overrides})

    def _resolve_config(self, input_type: InputType) -> TrainingConfig:
        check_sizes(self.classifier_widths, "classifier_widths", 1, allow_empty=False)
        check_flags(
            class_heads=self.class_heads,
            label_all_tokens=self.label_all_tokens,
            standardize_scales=self.standardize_scales,
        )
        if self._has_drafts(input_type):
            defaults = _DENOISING_DEFAULTS
        elif input_type == InputType.IMAGE:
            defaults = _FROM_NOISE_IMAGE_DEFAULTS
        else:
            defaults = _FROM_NOISE_DEFAULTS
        weight = self.scalogram_weight
        return self._build_config(
            input_type,
            defaults,
            critic_steps=self.critic_steps,
            classifier_lr=self.classifier_lr,
            class_weight=self.class_weight,
            fake_weight=self.fake_weight,
            penalty_weight=self.penalty_weight,
            scalogram_weight=defaults.spectral_weight if weight is None else weight,
        )

    def _build_factories(
        self, reference_set: ReferenceSet, config: TrainingConfig
    ) -> dict[str, Factory]:
        input_type, n_classes = reference_set.input_type, len(reference_set.class_sizes)
        shape = get_training_shape(reference_set, config.uses_drafts)
        representation, image_shape = build_image_representation(
            input_type, shape, coarse=config.uses_drafts
        )
        generator_tokenizer = build_generator_tokenizer(
            input_type, shape, self.n_tokens, self.raw_patches
        )
        n_patches = min(self.n_tokens, math.ceil(math.prod(image_shape) / _MIN_CRITIC_PATCH_SIZE))
        uses_slices = input_type == InputType.IMAGE and not self.raw_patches
        tokenizer_class = TimeSliceTokenizer if uses_slices else PatchTokenizer
        critic_tokenizer: Tokenizer = tokenizer_class(image_shape, n_patches)
        if self.standardize_scales and input_type == InputType.IMAGE:
            images = reference_set.samples.data
            generator_tokenizer = StandardizingTokenizer(generator_tokenizer, images, True)
            critic_tokenizer = StandardizingTokenizer(critic_tokenizer, images, False)

        spec = EncoderSpec(config.width, self.depth, self.n_heads, post_norm=True)
        critic_spec = replace(spec, twice_differentiable=True)
        average_time = not (self.raw_patches or input_type == InputType.FEATURES)
        factories: dict[str, Factory] = {
            "generator": self._build_generator_factory(
                reference_set,
                config,
                spec,
                generator_tokenizer,
                label_all_tokens=self.label_all_tokens,
            ),
            "view": partial(copy.deepcopy, representation),
            "critic": partial(
                TransformerCritic, critic_tokenizer, n_classes, critic_spec, self.class_heads
            ),
            "classifier": partial(
                ImageCNN, image_shape, n_classes, self.classifier_widths, average_time
            ),
        }
        if config.scalogram_weight:
            factories["statistics"] = partial(build_image_statistics, input_type)
        return factories
