"""The fitted state of a sampler, and the loop that generates synthetic samples from it."""

import math
import warnings
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor, nn

from ..transforms.base import SampleBatch
from ..transforms.reference_set import ReferenceSet
from ..utils.containers import take_labels
from ..utils.memory import allocate_array
from ..utils.validation import get_float_dtype
from ._source_selection import SourceSelector
from ._training_data import TrainingData

_CHUNK_SIZE = 2**20  # elements that pass through the transform at once
_MEMORY_HINT = (
    "Request fewer samples through sampling_strategy or sample, or pass float32 or shorter windows."
)


class SampleGenerator:
    """Generates samples: selects real sources, transforms them and restores the units of X.

    It is never modified after construction, so a stream is unaffected by a later fit.

    Parameters
    ----------
    data : TrainingData
    reference_set : ReferenceSet
        If the sampler must store no real sample, call its `discard_data` first.
    transform : torch.nn.Module
        With ``forward(batch, generator) -> batch``, from real sources to synthetic samples.
    source_selector : SourceSelector, optional
        By default each sample is derived from a real sample of its own class.
    """

    def __init__(
        self,
        data: TrainingData,
        reference_set: ReferenceSet,
        transform: nn.Module,
        source_selector: SourceSelector | None = None,
    ) -> None:
        self.reference_set, self.transform = reference_set, transform
        self.source_selector = source_selector or SourceSelector(reference_set)
        self.encoder, self.container = data.encoder, data.container
        self.speed_channel = data.speed_channel
        self.sample_shape, self.dtype = data.X.shape[1:], get_float_dtype(data.X)
        # The reference set is normalized and resampled, so streams need the original samples.
        stored_count = len(reference_set.samples) if reference_set.has_data else 0
        self.real_samples = np.empty((stored_count, *self.sample_shape), np.float32)
        self.max_magnitude = 0.0
        for chunk in reference_set.chunks:
            samples = data.X[reference_set.input_indices[chunk]]
            self.max_magnitude = max(
                self.max_magnitude, float(samples.max()), -float(samples.min())
            )
            if stored_count:
                with np.errstate(over="ignore"):  # a stream checks max_magnitude
                    self.real_samples[chunk] = samples

    def allocate_samples(self, count: int, dtype: DTypeLike | None = None) -> np.ndarray:
        """Return an uninitialized array for `count` samples, by default of the dtype of X."""
        return allocate_array((count, *self.sample_shape), dtype or self.dtype, _MEMORY_HINT)

    def prepare_transform(self) -> nn.Module:
        """Return the transform for one call of `generate_samples`."""
        return self.transform

    @torch.no_grad()
    def generate_samples(
        self, counts: Mapping[int, int], generator: torch.Generator, out: np.ndarray
    ) -> SampleBatch:
        """Write `counts[class_index]` synthetic samples of each class to `out`, in that order.

        Returns their labels and source indices, as a batch without data.
        """
        sources = self.source_selector.select_sources(counts, generator)
        transform, max_value = self.prepare_transform(), np.finfo(out.dtype).max
        for chunk in sources.iterate_chunks(math.prod(self.sample_shape), _CHUNK_SIZE):
            batch = transform(self.reference_set.attach_data(sources[chunk]), generator)
            if not batch.data.sum().isfinite():
                raise FloatingPointError(
                    "The generator diverged: its output contains NaN or infinity. Lower the "
                    "learning rates, such as generator_lr."
                )
            samples = self.denormalize_batch(batch)
            out[chunk] = samples.clip(-max_value, max_value, out=samples)
            sources.source_indices[chunk] = batch.source_indices
        return sources

    def denormalize_batch(self, batch: SampleBatch) -> np.ndarray:
        """Return the data of `batch` in the shape and units of X, with the speed channel."""
        samples = self.reference_set.scaling.denormalize(batch.data, batch.source_indices.numpy())
        if self.speed_channel is not None and batch.rpm is not None:
            rpm = batch.rpm[:, None] * (1 if batch.speed_profiles is None else batch.speed_profiles)
            samples = np.insert(samples, self.speed_channel, rpm.numpy(), axis=1)
        return samples.reshape(-1, *self.sample_shape)

    def mix_real_and_synthetic(
        self,
        labels: Tensor,
        generator: torch.Generator,
        real_probability: float = 0,
        dtype: DTypeLike | None = None,
    ) -> np.ndarray:
        """Return one sample for each class index in `labels`, in that order.

        Each is an unaltered real sample with probability `real_probability`, if any of its class
        is stored, and otherwise synthetic.
        """
        has_real = torch.tensor(self.reference_set.class_sizes)[labels] * len(self.real_samples) > 0
        is_real = has_real & (torch.rand(len(labels), generator=generator) < real_probability)
        out = self.allocate_samples(len(labels), dtype)
        for mask in (is_real, ~is_real):
            if not mask.any():
                continue
            counts = Counter(labels[mask].sort().values.tolist())
            if mask is is_real:
                sources = self.reference_set.select_sources(counts, generator)
                samples = self.real_samples[sources.source_indices.numpy()]
            else:
                samples = self.allocate_samples(counts.total(), dtype)
                self.generate_samples(counts, generator, samples)
            # Samples of one source are adjacent, so shuffle them within each class.
            sort_keys = labels + torch.rand(len(labels), generator=generator, dtype=torch.double)
            out[mask.nonzero()[:, 0][sort_keys[mask].argsort()].numpy()] = samples
        return out

    def restore_containers(self, samples: np.ndarray, labels: Tensor) -> tuple[Any, Any]:
        """Return samples and class indices as X and y, in the containers of the training data."""
        X = self.container.restore_container(samples, self.reference_set.discrete_columns)
        return X, self.encoder.decode_labels(labels.numpy())


class ResampledData:
    """The output of `fit_resample`: the real samples, followed by the synthetic ones.

    It is allocated before training, so that an output that exceeds the memory fails at once.
    """

    def __init__(self, data: TrainingData, counts: Mapping[Any, int]) -> None:
        self.data, self.counts = data, data.encoder.encode_counts(counts)
        shape = (len(data.X) + sum(self.counts.values()), *data.X.shape[1:])
        self.samples = allocate_array(shape, get_float_dtype(data.X), _MEMORY_HINT)
        self.samples[: len(data.X)] = data.X
        self.source_indices = self.label_indices = np.arange(len(data.X))
        self.discrete_columns: dict[int, np.ndarray] = {}
        if len(self.samples) == len(data.X):
            warnings.warn(
                "sampling_strategy requests no synthetic sample, so nothing was trained or added. "
                "To oversample every class, pass sampling_strategy=RatioStrategy(2).",
                stacklevel=4,
            )

    def append_synthetic_samples(
        self, sample_generator: SampleGenerator, generator: torch.Generator
    ) -> None:
        """Generate the synthetic samples, and record the label and the source of each."""
        out, reference_set = self.samples[len(self.data.X) :], sample_generator.reference_set
        synthetic = sample_generator.generate_samples(self.counts, generator, out)
        source_indices = reference_set.input_indices[synthetic.source_indices.numpy()]
        label_indices = self.data.encoder.first_indices[synthetic.labels.numpy()]
        self.source_indices = np.concatenate([self.source_indices, source_indices])
        self.label_indices = np.concatenate([self.label_indices, label_indices])
        self.discrete_columns = reference_set.discrete_columns

    def restore_containers(self) -> tuple[Any, Any]:
        """Return X and y in the containers of the input."""
        X = self.data.container.restore_container(self.samples, self.discrete_columns)
        return X, take_labels(self.data.y, self.label_indices)
