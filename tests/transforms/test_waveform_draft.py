"""The contract of the transforms that take and return a batch."""

from copy import replace

import numpy as np
import pytest
import torch
from signals import create_generator, generate_labeled_noise

from sklearn_vibgan.preprocessing.input_type import InputType
from sklearn_vibgan.transforms.presets import build_draft_transform
from sklearn_vibgan.transforms.reference_set import ReferenceSet
from sklearn_vibgan.transforms.synthesis import ParametricSynthesis

RPM = np.broadcast_to(np.array([900.0, 1500, 900, 1500, 1200, 1200])[:, None], (6, 300))
CASES = {
    "signal": (build_draft_transform, InputType.SIGNAL, (2, 300), None),
    "speeds": (build_draft_transform, InputType.SIGNAL, (2, 300), RPM),
    "synthesis": (ParametricSynthesis, InputType.SIGNAL, (2, 300), RPM),
    "features": (build_draft_transform, InputType.FEATURES, (7,), None),
    "image": (build_draft_transform, InputType.IMAGE, (2, 8, 12), None),
}


def build_case(name):
    build_transform, input_type, sample_shape, rpm = CASES[name]
    X, y = generate_labeled_noise(*sample_shape, class_sizes=(4, 2))
    reference_set = ReferenceSet(X, y, input_type, rpm=rpm, healthy_class_index=0)
    generator = create_generator()
    sources = reference_set.select_sources({1: 7, 0: 3}, generator, reference_set.target_rpm)
    return build_transform(reference_set), reference_set.attach_data(sources), reference_set


@pytest.mark.parametrize("name", CASES)
def test_output_has_the_shape_and_metadata_of_the_input(name):
    transform, batch, reference_set = build_case(name)
    input_data, reference_data = batch.data.clone(), reference_set.samples.data.clone()
    output = transform(batch, create_generator())
    assert (output.data.shape, output.data.dtype) == (batch.data.shape, torch.float32)
    assert output.rpm is batch.rpm
    assert torch.equal(reference_set.samples.labels[output.source_indices], batch.labels)
    assert torch.equal(batch.data, input_data)
    assert torch.equal(reference_set.samples.data, reference_data)


@pytest.mark.parametrize("name", CASES)
def test_generator_alone_determines_the_output(name):
    transform, batch, _ = build_case(name)
    global_state = torch.get_rng_state()
    first, repeat, other = (transform(batch, create_generator(seed)).data for seed in (0, 0, 1))
    assert torch.equal(first, repeat)
    assert not torch.allclose(first, other)
    assert torch.equal(torch.get_rng_state(), global_state)


@pytest.mark.parametrize("name", ["signal", "speeds", "synthesis"])
def test_signal_transforms_need_only_the_source_indices(name):
    transform, batch, _ = build_case(name)
    expected, actual = (
        transform(each, create_generator()).data
        for each in (batch, replace(batch, data=torch.empty(len(batch), 0)))
    )
    assert torch.equal(actual, expected)
