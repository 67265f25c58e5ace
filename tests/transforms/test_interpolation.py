import numpy as np
import pytest
import torch
from signals import create_generator, generate_noise

from sklearn_vibgan.preprocessing.input_type import InputType
from sklearn_vibgan.transforms.interpolation import NeighborInterpolation, ScalogramSplice
from sklearn_vibgan.transforms.reference_set import ReferenceSet


def transform_first_sample(transform_class, X, class_indices, input_type):
    reference_set = ReferenceSet(X, np.array(class_indices), input_type)
    batch = reference_set.samples[[0] * 50]
    return reference_set.samples.data, transform_class(reference_set)(batch, create_generator())


def test_interpolated_sample_lies_between_its_sources_and_names_the_nearer():
    real, output = transform_first_sample(
        NeighborInterpolation, generate_noise(3, 5), [0, 0, 1], InputType.FEATURES
    )
    distances = torch.cdist(output.data[:, 0], real[:2, 0])
    np.testing.assert_allclose(distances.sum(1), torch.dist(real[0], real[1]), rtol=1e-3)
    assert torch.equal(output.source_indices, distances.argmin(1))


@pytest.mark.parametrize(
    ("transform_class", "X", "input_type"),
    [
        (NeighborInterpolation, generate_noise(2, 5), InputType.FEATURES),
        (ScalogramSplice, generate_noise(2, 1, 4, 1).repeat(6, -1), InputType.IMAGE),
    ],
)
def test_sample_without_neighbors_or_time_variation_is_unchanged(transform_class, X, input_type):
    real, output = transform_first_sample(transform_class, X, [0, 1], input_type)
    assert (output.data == real[0]).all()


def test_scalogram_splice_shifts_whole_columns():
    real, output = transform_first_sample(
        ScalogramSplice, generate_noise(2, 1, 4, 32), [0, 0], InputType.IMAGE
    )
    columns, real_columns = (x[:, 0].mT.flatten(0, 1) for x in (output.data, real))
    is_copy = (columns[:, None] - real_columns).abs().amax(-1) < 1e-6
    assert is_copy.any(1).float().mean() >= 30 / 32  # the crossfade has two mixed columns
    assert is_copy.any(0).all()
