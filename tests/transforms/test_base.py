from copy import replace

import numpy as np
import pytest
import torch
from torch import nn

from sklearn_vibgan.transforms.base import ApplyToClasses, Compose, SampleBatch


class AppendDigit(nn.Module):
    """Appends a decimal digit to the data: `digit`, or by default the label."""

    def __init__(self, digit=None):
        super().__init__()
        self.digit = digit

    def forward(self, batch, generator):
        return replace(batch, data=10 * batch.data + (self.digit or batch.labels[:, None]))


def make_batch(n_samples, **fields):
    labels = torch.zeros(n_samples, dtype=torch.long)
    return SampleBatch(torch.ones(n_samples, 1), labels, torch.arange(n_samples), **fields)


def test_indexing_selects_from_every_field():
    batch = make_batch(3, rpm=torch.tensor([10.0, 20, 30]))[[2, 0]]
    assert (batch.source_indices.tolist(), batch.rpm.tolist()) == ([2, 0], [30, 10])
    assert batch.group_indices is None


@pytest.mark.parametrize("samples_per_chunk", [1, 4, 100])
def test_chunks_cover_the_batch_and_split_no_group(samples_per_chunk):
    groups = np.array([0, 1, 2, 7, 2, 1, 0, 0, 1, 9])
    batch = make_batch(10, group_indices=torch.tensor(groups))
    chunks = list(batch.iterate_chunks(8, 8 * samples_per_chunk))
    assert sorted(np.concatenate(chunks)) == list(range(10))
    assert sum(len(set(groups[chunk])) for chunk in chunks) == len(set(groups))
    assert max(map(len, chunks)) <= samples_per_chunk + 2


def test_compose_applies_transforms_in_order():
    batch = Compose(AppendDigit(2), AppendDigit(3))(make_batch(1), torch.Generator())
    assert batch.data.item() == 123


def test_apply_to_classes_selects_by_the_class_of_the_source():
    batch = make_batch(3)
    transformed = ApplyToClasses(AppendDigit(), torch.tensor([4, 5, 6]), [4, 6])(batch, None)
    assert transformed.data.flatten().tolist() == [14, 1, 16]
    assert transformed.labels.tolist() == [0, 0, 0]
    assert (batch.data == 1).all()
