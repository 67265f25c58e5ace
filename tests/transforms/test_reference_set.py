import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from signals import generate_noise

from sklearn_vibgan.preprocessing.input_type import InputType
from sklearn_vibgan.transforms.reference_set import ReferenceSet

X = 3 + 5 * generate_noise(6, 64)
CLASS_INDICES = np.array([1, 0, 1, 0, 1, 1])


def build_with_speeds(rpm, **params):
    channel = np.repeat(np.array(rpm, float)[:, None], X.shape[1], 1)
    return ReferenceSet(X, CLASS_INDICES, InputType.SIGNAL, rpm=channel, **params)


@pytest.mark.parametrize("input_type", [InputType.SIGNAL, InputType.FEATURES])
def test_samples_are_sorted_by_class_and_scaling_is_invertible(input_type):
    reference_set = ReferenceSet(X, CLASS_INDICES, input_type, n_classes=3)
    assert reference_set.class_sizes == [2, 4, 0]
    restored = reference_set.scaling.denormalize(reference_set.samples.data, np.arange(6))
    assert_allclose(restored[:, 0], X[[1, 3, 0, 2, 4, 5]], atol=1e-5)


def test_sources_are_selected_equally_often():
    reference_set = ReferenceSet(X, CLASS_INDICES, InputType.SIGNAL)
    batch = reference_set.select_sources({1: 8, 0: 6}, torch.Generator())
    assert batch.labels.tolist() == [1] * 8 + [0] * 6
    assert batch.source_indices.bincount().tolist() == [3, 3, 2, 2, 2, 2]


def test_each_target_speed_gets_the_nearest_source():
    reference_set = build_with_speeds([600, 900, 1000, 900, 2000, 4000])
    speeds = torch.tensor([1100.0, 1900.0]).double()
    batch = reference_set.select_sources({1: 10}, torch.Generator(), speeds)
    source_rpm = reference_set.samples.rpm[batch.source_indices]
    pairs = set(zip(batch.rpm.tolist(), source_rpm.tolist(), strict=True))
    assert pairs == {(1100, 1000), (1900, 2000)}


@pytest.mark.parametrize(
    ("healthy_class_index", "expected"),
    [(0, {600, 1800}), (1, {600, 900, 1800}), (None, {600, 900, 1800})],
)
def test_default_target_speeds_span_all_classes(healthy_class_index, expected):
    rpm = [900, 600, 900, 1800, 900, 900]
    reference_set = build_with_speeds(rpm, healthy_class_index=healthy_class_index)
    assert set(reference_set.target_rpm.tolist()) == expected
