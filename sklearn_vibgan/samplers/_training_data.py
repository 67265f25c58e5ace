"""The validated input of one fit."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar
from torch import Tensor

from ..preprocessing.input_type import InputType
from ..transforms.reference_set import ReferenceSet
from ..utils.containers import ContainerAdapter, take_labels
from ._speeds import check_speed_ratios, covers_speeds

# Bounds on the stored samples of one class, unless a fit requests more.
MAX_STORED_SAMPLES = 1000
_MIN_STORED_SAMPLES = 64
_MAX_STORED_ELEMENTS = 2**25


class ClassEncoder:
    """Converts between labels, in the container and dtype of `y`, and class indices.

    `labels` is `y` as a validated 1-D array.
    """

    def __init__(self, y: Any, labels: np.ndarray) -> None:
        self.classes, self.first_indices = np.unique(labels, return_index=True)
        self.examples = take_labels(y, self.first_indices)

    def encode_labels(self, labels: np.ndarray) -> np.ndarray:
        """Return the class index of each of an array of known labels."""
        return np.searchsorted(self.classes, labels)

    def encode_label(self, label: Any) -> int:
        """Return the class index of one label that the user passed."""
        classes = self.classes.tolist()
        label = label.tolist() if isinstance(label, Tensor | np.generic) else label
        if label not in classes:
            raise ValueError(f"The label {label!r} is not among the fitted classes {classes}.")
        return classes.index(label)

    def encode_counts(self, counts: Mapping[Any, int]) -> dict[int, int]:
        """Convert {label: count} to {class index: count}."""
        for label, count in counts.items():
            check_scalar(count, f"counts[{label!r}]", Integral, min_val=0)
        return {self.encode_label(label): int(count) for label, count in counts.items()}

    def decode_labels(self, class_indices: np.ndarray) -> Any:
        """Return the labels of `class_indices`."""
        return take_labels(self.examples, class_indices)


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingData:
    """X and y after validation, and what is inferred from them.

    A fitted sampler keeps `encoder` and `container`, but no reference to this object.

    Attributes
    ----------
    X : ndarray of shape (n_samples, ...)
        The samples, including any speed channel. It may be the user's array: never modify it.
    y : array-like
        The labels in their original container. `InjectionSampler` appends one label for each
        class that has no sample.
    vibration : ndarray of shape (n_samples, ...)
        `X` without the speed channel.
    rpm : ndarray of shape (n_samples, n_timepoints), or None
        The speed channel.
    speed_channel : int or None
        Its non-negative index in `X`.
    requested_rpm : Tensor of shape (n_speeds,), or None
        The `speeds` parameter. `ReferenceSet.target_rpm` has its resolved default.
    encoder : ClassEncoder
    class_indices : ndarray of shape (n_samples,)
        The index of each label in `encoder.classes`.
    healthy_class_index : int or None
        None if the healthy class is unknown.
    input_type : InputType
    container : ContainerAdapter
        The container of the user's X.
    rng : numpy.random.Generator
        The source of all randomness of the fit, seeded from `random_state`.
    """

    X: np.ndarray
    y: Any
    vibration: np.ndarray
    rpm: np.ndarray | None
    speed_channel: int | None
    requested_rpm: Tensor | None
    encoder: ClassEncoder
    class_indices: np.ndarray
    healthy_class_index: int | None
    input_type: InputType
    container: ContainerAdapter
    rng: np.random.Generator

    def cover_requested_speeds(self, counts: dict[Any, int]) -> dict[Any, int]:
        """Raise the count of each class that would otherwise be absent at a requested speed.

        Balancing adds nothing to the largest class. If only the others existed at a speed, that
        speed would predict the label, and healthy windows there would raise false alarms.
        """
        if self.rpm is None or self.requested_rpm is None:
            return counts
        counts, max_count = counts.copy(), max(counts.values(), default=0)
        mean_rpm = self.rpm.mean(1, dtype=float)
        for class_index, label in enumerate(self.encoder.classes):
            class_rpm = mean_rpm[self.class_indices == class_index]
            is_underrepresented = len(class_rpm) and 2 * counts.get(label, 0) < max_count
            if is_underrepresented and not covers_speeds(class_rpm, self.requested_rpm):
                counts[label] = max_count
        return dict(sorted(counts.items()))

    def build_reference_set(
        self,
        counts: Mapping[Any, int],
        *,
        min_class_size: int = 0,
        sample_mask: np.ndarray | bool = True,
        unconverted_classes: Container[int] = (),
    ) -> ReferenceSet:
        """Store a random subset of each class, and check that it can reach the target speeds.

        Parameters
        ----------
        counts : dict of label to int
            The number of samples to generate. At least as many real ones are stored, if the class
            has them.
        min_class_size : int
            Store at least this many samples of each class that has them.
        sample_mask : ndarray of shape (n_samples,), optional
            False for samples that must not be stored.
        unconverted_classes : container of int
            The indices of classes whose samples are never converted to a target speed.
        """
        affordable_size = max(_MIN_STORED_SAMPLES, _MAX_STORED_ELEMENTS // self.X[0].size)
        default_size = max(min(MAX_STORED_SAMPLES, affordable_size), min_class_size)
        input_indices = []
        for class_index, label in enumerate(self.encoder.classes):
            candidates = np.flatnonzero((self.class_indices == class_index) & sample_mask)
            size = max(default_size, counts.get(label, 0))
            input_indices.append(np.sort(self.rng.permutation(candidates)[:size]))
        reference_set = ReferenceSet(
            self.vibration,
            self.class_indices,
            self.input_type,
            input_indices=np.concatenate(input_indices),
            n_classes=len(self.encoder.classes),
            healthy_class_index=self.healthy_class_index,
            rpm=self.rpm,
            target_rpm=self.requested_rpm,
            categorical_columns=self.container.categorical_columns,
        )
        check_speed_ratios(reference_set, unconverted_classes)
        return reference_set
