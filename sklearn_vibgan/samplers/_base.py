"""The public methods and the input validation that all samplers share."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
import torch
from imblearn.over_sampling.base import BaseOverSampler
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_consistent_length, check_scalar
from torch import Tensor

from ..base import VersionedEstimator
from ..preprocessing.healthy_class import find_healthy_class
from ..preprocessing.input_type import InputType, resolve_input_type
from ..preprocessing.speed_channel import split_speed_channel
from ..utils.containers import ContainerAdapter
from ..utils.parameters import check_real
from ..utils.random import draw_seed
from ..utils.torch_state import use_torch_defaults
from ..utils.validation import check_samples, convert_to_class_labels
from ._generation import ResampledData, SampleGenerator
from ._speeds import check_target_speeds
from ._strategy import resolve_sampling_strategy
from ._stream import BatchStream
from ._training_data import ClassEncoder, TrainingData

_MIN_RUN_UP_SPEED_CHANGE = 0.02  # relative, from the first time point of a window to the last


def _replace_previous_fit[Method: Callable](fit_method: Method) -> Method:
    """Decorate a method that fits: it starts unfitted, and rejected input restores the last fit.

    Any other exception, such as KeyboardInterrupt, leaves the sampler unfitted.
    """

    @functools.wraps(fit_method)
    def run_fit(self: Any, X: Any, y: Any) -> Any:
        previous_state = vars(self).copy()
        for name in ("_sample_generator", "source_indices_"):
            vars(self).pop(name, None)
        try:
            with use_torch_defaults():
                return fit_method(self, X, y)
        except ValueError, TypeError, MemoryError:
            self.__dict__ = previous_state
            raise

    return cast("Method", run_fit)


@dataclass(kw_only=True, repr=False, eq=False)
class BaseVibrationSampler(BaseOverSampler, VersionedEstimator):
    """An oversampler for windows, images and tables.

    A subclass implements `_fit_sample_generator`. It may extend `_validate_input`, to check its
    own parameters, and `_count_synthetic_samples`.
    """

    sampling_strategy: Any = "auto"
    random_state: Any = None
    input_type: str = "auto"
    healthy: Any = None
    speed_channel: int | None = None
    speeds: Any = None

    @_replace_previous_fit
    def fit(self, X: Any, y: Any) -> Self:
        """Fit every class, so that :meth:`sample` and :meth:`stream` can generate any of them.

        Parameters
        ----------
        X : array-like
            Of shape (n_samples, n_timepoints), (n_samples, n_channels, n_timepoints),
            (n_samples, n_channels, n_scales, n_times) or (n_samples, n_features).
        y : array-like of shape (n_samples,) or (n_samples, n_classes)
            Class labels, plain or one-hot.

        Returns
        -------
        self : object
            The fitted sampler.
        """
        data = self._validate_input(X, y)
        # A single class can be fitted, but not balanced.
        counts = self._count_synthetic_samples(data) if len(self.classes_) > 1 else {}
        self.sampling_strategy_ = counts
        self._sample_generator = self._fit_sample_generator(data, counts)
        return self

    @_replace_previous_fit
    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Fit, and append the synthetic samples that ``sampling_strategy`` requests.

        Parameters
        ----------
        X : array-like
            Of shape (n_samples, n_timepoints), (n_samples, n_channels, n_timepoints),
            (n_samples, n_channels, n_scales, n_times) or (n_samples, n_features).
        y : array-like of shape (n_samples,) or (n_samples, n_classes)
            Class labels, plain or one-hot.

        Returns
        -------
        X_resampled, y_resampled : array-like
            The real samples, unchanged and in order, followed by the synthetic ones, in the
            containers of the input. Integer X is returned as floats.
        """
        data = self._validate_input(X, y)
        self.sampling_strategy_ = counts = self._count_synthetic_samples(data)
        resampled = ResampledData(data, counts)
        if any(counts.values()):
            self._sample_generator = self._fit_sample_generator(data, counts)
            resampled.append_synthetic_samples(self._sample_generator, self._create_generator())
        self.source_indices_ = resampled.source_indices
        return resampled.restore_containers()

    _fit_resample = fit_resample  # abstract in imbalanced-learn, and called by none of our methods

    @use_torch_defaults()
    def sample(self, counts: Any, *, random_state: Any = None) -> tuple[Any, Any]:
        """Generate synthetic samples only.

        Parameters
        ----------
        counts : dict, or array-like of labels
            The number of samples to generate for each label, or the label of each sample, as a
            list, an array or a tensor.
        random_state : int, RandomState or Generator, default=None
            The seed of this call; by default the sampler's. As in scikit-learn, the same integer
            gives the same samples at every call.

        Returns
        -------
        X_synthetic, y_synthetic : array-like
            The samples in the order of `counts`, in the containers of the training data.
        """
        sample_generator = self._get_sample_generator()
        encoder, generator = sample_generator.encoder, self._create_generator(random_state)
        if isinstance(counts, Mapping):
            class_counts = encoder.encode_counts(counts)
            samples = sample_generator.allocate_samples(sum(class_counts.values()))
            labels = sample_generator.generate_samples(class_counts, generator, samples).labels
        elif isinstance(counts, list | tuple | np.ndarray | Tensor) and np.ndim(counts) == 1:
            labels = torch.tensor([encoder.encode_label(label) for label in counts]).long()
            samples = sample_generator.mix_real_and_synthetic(labels, generator)
        else:
            raise TypeError(
                "counts must be a dict of label to number of samples, or a 1-D list, array or "
                f"tensor of labels; got counts={counts!r:.80}."
            )
        return sample_generator.restore_containers(samples, labels)

    @use_torch_defaults()
    def stream(
        self,
        batch_size: int = 32,
        n_batches: int = 100,
        *,
        real_share: float = 0.5,
        random_state: Any = None,
    ) -> BatchStream:
        """Return class-balanced batches of real and synthetic samples, to train a torch model.

        Iterate over the result, or pass it to ``DataLoader(stream, batch_size=None,
        num_workers=2)``. Each epoch and worker gets different samples. One seed reproduces them
        all, for a given number of workers.

        Parameters
        ----------
        batch_size : int, default=32
            The number of samples in a batch.
        n_batches : int, default=100
            The number of batches in an epoch, over all workers.
        real_share : float, default=0.5
            The probability that a sample is an unaltered real one. Of a large class the sampler
            stores a random subset: 1,000 samples (fewer if they exceed 128 MiB), or more if
            ``sampling_strategy`` or training requires more. A class of which it stores none is
            always synthetic.
        random_state : int, RandomState or Generator, default=None
            The seed of this stream; by default the sampler's. In distributed training, give each
            process its own.

        Returns
        -------
        stream : torch.utils.data.IterableDataset
            It yields ``(X, y)``: float32 samples in the shape and units of the training data, and
            the indices of their labels in `classes_`.
        """
        sample_generator = self._get_sample_generator()
        return BatchStream(
            sample_generator,
            batch_size=check_scalar(batch_size, "batch_size", Integral, min_val=1),
            n_batches=check_scalar(n_batches, "n_batches", Integral, min_val=1),
            real_probability=check_real(real_share, "real_share", min_val=0, max_val=1),
            seed=self._create_generator(random_state).initial_seed(),
        )

    def _validate_input(self, X: Any, y: Any) -> TrainingData:
        """Validate the input, and set `classes_`, `input_type_` and the feature attributes."""
        container = ContainerAdapter(X)
        X = check_samples(container.convert_to_array(X), estimator=self, max_ndim=4)
        labels = convert_to_class_labels(y)
        check_consistent_length(X, labels)
        encoder = ClassEncoder(y, labels)
        class_indices = encoder.encode_labels(labels)
        vibration, rpm = split_speed_channel(X, self.speed_channel)
        requested_rpm = check_target_speeds(self.speeds, has_speed_channel=rpm is not None)
        input_type = self._resolve_input_type(vibration, rpm, class_indices, container.is_sparse)
        self.classes_, self.input_type_ = encoder.classes, str(input_type)
        return TrainingData(
            X=X,
            y=y,
            vibration=vibration,
            rpm=rpm,
            speed_channel=None if rpm is None else cast("int", self.speed_channel) % X.shape[1],
            requested_rpm=requested_rpm,
            encoder=encoder,
            class_indices=class_indices,
            healthy_class_index=find_healthy_class(encoder.classes, self.healthy),
            input_type=input_type,
            container=container,
            rng=np.random.default_rng([draw_seed(self.random_state), 0]),
        )

    def _count_synthetic_samples(self, data: TrainingData) -> dict[Any, int]:
        """Return {label: number of synthetic samples}, which becomes `sampling_strategy_`."""
        labels = data.encoder.classes[data.class_indices]
        counts = resolve_sampling_strategy(self.sampling_strategy, labels)
        return data.cover_requested_speeds(counts) if self.sampling_strategy == "auto" else counts

    @abstractmethod
    def _fit_sample_generator(
        self, data: TrainingData, counts: Mapping[Any, int]
    ) -> SampleGenerator:
        """Build the reference set, fit a transform to it, and return both as a generator."""

    def _resolve_input_type(
        self, X: np.ndarray, rpm: np.ndarray | None, class_indices: np.ndarray, is_sparse: bool
    ) -> InputType:
        requested = self.input_type
        speed_change = 0 if rpm is None else np.abs(rpm[:, -1] / rpm[:, 0] - 1).max()
        if requested == "auto" and is_sparse:
            requested = InputType.FEATURES
        elif requested == "auto" and speed_change > _MIN_RUN_UP_SPEED_CHANGE:
            requested = InputType.SIGNAL  # the speed explains why a run-up is not stationary
        feature_names = getattr(self, "feature_names_in_", ())
        input_type = InputType(resolve_input_type(requested, X, class_indices, feature_names))
        if rpm is not None and input_type != InputType.SIGNAL:
            raise ValueError(
                f"speed_channel={self.speed_channel} requires input_type='signal', but the input "
                f"type is '{input_type}'. Pass input_type='signal' if the windows are not "
                "trigger-aligned, or drop the speed channel."
            )
        return input_type

    def _create_generator(self, random_state: Any = None) -> torch.Generator:
        seed = draw_seed(self.random_state if random_state is None else random_state)
        return torch.Generator().manual_seed(seed)

    def _get_sample_generator(self) -> SampleGenerator:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted. Call fit(X, y) before sample or "
                "stream: fit_resample does not fit when it has no sample to add."
            )
        return self._sample_generator

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_sample_generator")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
