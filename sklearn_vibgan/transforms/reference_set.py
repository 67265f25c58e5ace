"""The real samples that a sampler stores, and the selection of sources among them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from copy import replace

import numpy as np
import torch
from torch import Tensor

from ..dsp.resampling import resample_to_constant_speed
from ..dsp.speed_profile import select_speed_models, smooth_speed_profiles
from ..preprocessing.input_type import InputType
from ..preprocessing.scaling import RangeScaling, WindowScaling, find_discrete_columns
from ..preprocessing.speed_channel import SPEED_TOLERANCE
from ..utils.arrays import iterate_chunks
from .base import SampleBatch

_CHUNK_SIZE = 2**17  # elements; a float64 chunk fits in the CPU cache


class ReferenceSet:
    """Real samples, normalized and sorted by class, from which synthetic samples are derived.

    Parameters
    ----------
    X : ndarray of shape (n_input_samples, ...)
        Validated samples, without the speed channel.
    class_indices : ndarray of shape (n_input_samples,)
        The class index of each.
    input_type : InputType
    input_indices : ndarray of shape (n_samples,), optional
        The indices in `X` of the samples to store, sorted by class. By default all are stored.
    n_classes : int, optional
        The number of classes, if some have no sample.
    healthy_class_index : int, optional
        None if the healthy class is unknown.
    rpm : ndarray of shape (n_input_samples, n_timepoints), optional
        The speed channel.
    target_rpm : Tensor of shape (n_speeds,), optional
        The speeds at which to generate samples. By default those of the healthy class if it spans
        the speeds of all classes, and otherwise those of all stored samples.
    categorical_columns : sequence of int
        The columns of a table that have a categorical dtype.

    Attributes
    ----------
    samples : SampleBatch
        A window whose speed varies is resampled to its mean speed.
    speed_models : Tensor of shape (n_samples,)
        The `SpeedModel` with which each window was resampled. Empty without a speed channel.
    sample_shape : tuple of int
        (n_channels, n_timepoints) for signals, (1, n_features) for features, unchanged for images.
    class_sizes : list of int
        The number of stored samples of each class.
    chunks : list of slice
        Slices of `samples` that are small enough for spectral analysis.
    discrete_columns : dict of int to ndarray
        The sorted values of each discrete feature column.
    scaling : WindowScaling or RangeScaling
        The mapping between the units of `X` and `samples.data`.
    input_type, input_indices, healthy_class_index, target_rpm
        As passed, with defaults resolved. `target_rpm` is None without a speed channel.
    """

    def __init__(
        self,
        X: np.ndarray,
        class_indices: np.ndarray,
        input_type: InputType,
        *,
        input_indices: np.ndarray | None = None,
        n_classes: int = 0,
        healthy_class_index: int | None = None,
        rpm: np.ndarray | None = None,
        target_rpm: Tensor | None = None,
        categorical_columns: Sequence[int] = (),
    ) -> None:
        if input_indices is None:
            input_indices = np.argsort(class_indices, stable=True)
        self.input_type, self.input_indices = input_type, input_indices
        self.healthy_class_index = healthy_class_index
        self.categorical_columns = categorical_columns
        labels = class_indices[input_indices]
        self.class_sizes: list[int] = np.bincount(labels, minlength=n_classes).tolist()
        self.sample_shape: tuple[int, ...] = {
            InputType.SIGNAL: (1, *X.shape[1:])[-2:],
            InputType.FEATURES: (1, X[0].size),
            InputType.IMAGE: X.shape[1:],
        }[input_type]
        self.chunks = list(iterate_chunks(len(labels), math.prod(self.sample_shape), _CHUNK_SIZE))

        def read_chunks() -> Iterator[np.ndarray]:
            for chunk in self.chunks:
                yield X[input_indices[chunk]].reshape(-1, *self.sample_shape).astype(float)

        self.discrete_columns = {}
        self.scaling: WindowScaling | RangeScaling
        if input_type == InputType.SIGNAL:
            self.scaling = WindowScaling(read_chunks, labels)
        elif input_type == InputType.IMAGE:
            self.scaling = RangeScaling(read_chunks, (0, 2, 3), {})
        else:
            self.discrete_columns = find_discrete_columns(X, input_indices, categorical_columns)
            self.scaling = RangeScaling(read_chunks, (0,), self.discrete_columns)

        data = torch.empty(len(labels), *self.sample_shape)
        mean_rpm = torch.empty(len(labels), dtype=torch.double)
        self.speed_models = torch.empty(0 if rpm is None else len(labels), dtype=torch.long)
        for chunk, samples in zip(self.chunks, read_chunks(), strict=True):
            data[chunk] = torch.from_numpy(self.scaling.normalize(samples, chunk))
            if rpm is not None:
                chunk_rpm = torch.from_numpy(rpm[input_indices[chunk]].astype(float))
                self.speed_models[chunk] = select_speed_models(data[chunk], chunk_rpm)
                profiles = smooth_speed_profiles(chunk_rpm, self.speed_models[chunk])
                data[chunk] = resample_to_constant_speed(data[chunk], profiles)
                mean_rpm[chunk] = chunk_rpm.mean(1)
        self.samples = SampleBatch(
            data,
            torch.from_numpy(labels).long(),
            torch.arange(len(labels)),
            None if rpm is None else mean_rpm,
        )
        self.target_rpm = self._select_default_speeds() if target_rpm is None else target_rpm

    def _select_default_speeds(self) -> Tensor | None:
        """Return speeds that cover every class, so that the speed does not predict the label."""
        rpm = self.samples.rpm
        if rpm is None or self.healthy_class_index is None:
            return rpm
        healthy_rpm = rpm[self.get_class_indices(self.healthy_class_index)]
        uncovered_ratio = torch.maximum(healthy_rpm.min() / rpm, rpm / healthy_rpm.max()).max()
        return healthy_rpm if uncovered_ratio <= 1 + SPEED_TOLERANCE else rpm

    @property
    def has_data(self) -> bool:
        """False after `discard_data`."""
        return self.samples.data.numel() > 0

    def get_class_indices(self, class_index: int) -> Tensor:
        """Return the indices in `samples` of one class."""
        start = sum(self.class_sizes[:class_index])
        return self.samples.source_indices[start : start + self.class_sizes[class_index]]

    def select_sources(
        self, counts: Mapping[int, int], generator: torch.Generator, speeds: Tensor | None = None
    ) -> SampleBatch:
        """Select `counts[class_index]` samples of each class, each equally often, without data.

        With `speeds` in rpm, it is the speeds that are selected equally often. Each is paired with
        one of the samples recorded nearest to it, and becomes that sample's target `rpm`.
        """
        sources, target_rpm = [torch.empty(0, dtype=torch.long)], [torch.empty(0).double()]
        for class_index, count in counts.items():
            if speeds is None:
                indices = self.get_class_indices(class_index)
                sources.append(_sample_stratified(indices, count, generator))
            else:
                class_rpm = _sample_stratified(speeds, count, generator)
                start, stop, order = self.find_nearest_samples(class_index, class_rpm)
                fraction = torch.rand(count, generator=generator, dtype=torch.double)
                # With repeats adjacent, a source is analyzed in one chunk instead of in many.
                indices, by_source = order[start + (fraction * (stop - start)).long()].sort(
                    stable=True
                )
                sources.append(indices)
                target_rpm.append(class_rpm[by_source])
        batch = self._copy_without_data()[torch.cat(sources)]
        return batch if speeds is None else replace(batch, rpm=torch.cat(target_rpm))

    def attach_data(self, batch: SampleBatch) -> SampleBatch:
        """Return `batch` with a copy of the data of its sources."""
        return replace(batch, data=self.samples.data[batch.source_indices])

    def sort_class_by_speed(self, class_index: int) -> Tensor:
        """Return the indices in `samples` of one class, in ascending order of speed."""
        assert self.samples.rpm is not None
        indices = self.get_class_indices(class_index)
        return indices[self.samples.rpm[indices].argsort(stable=True)]

    def find_nearest_samples(
        self, class_index: int, speeds: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return (start, stop, order): `order[start[i]:stop[i]]` are nearest to `speeds[i]` rpm."""
        assert self.samples.rpm is not None
        order = self.sort_class_by_speed(class_index)
        return *find_nearest_speeds(self.samples.rpm[order], speeds), order

    def discard_data(self) -> None:
        """Delete `samples.data`, keeping the labels, speeds and scaling."""
        self.samples = self._copy_without_data()

    def _copy_without_data(self) -> SampleBatch:
        return replace(self.samples, data=torch.empty(len(self.samples), 0))


def find_nearest_speeds(sorted_rpm: Tensor, target_rpm: Tensor) -> tuple[Tensor, Tensor]:
    """Return, for each target, the (start, stop) of the slice of `sorted_rpm` that is nearest.

    The slice has every speed that is at most `SPEED_TOLERANCE` farther away than the nearest one.
    """
    log_rpm, log_target = sorted_rpm.log(), target_rpm.log()
    nearest = log_rpm[torch.searchsorted((log_rpm[1:] + log_rpm[:-1]) / 2, log_target)]
    radius = (nearest - log_target).abs() + SPEED_TOLERANCE
    bounds = torch.stack([log_target - radius, log_target + radius])
    start, stop = torch.searchsorted(log_rpm, bounds)
    return start, stop


def _sample_stratified(items: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """Sample `count` items, each equally often to within one. Repeats are adjacent."""
    shuffled = items[torch.randperm(len(items), generator=generator)]
    return shuffled[(torch.arange(count) % max(1, len(items))).sort().values]
