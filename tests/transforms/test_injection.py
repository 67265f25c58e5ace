import pytest
import torch
from torch.testing import assert_close

from sklearn_vibgan import Fault
from sklearn_vibgan.transforms.base import SampleBatch
from sklearn_vibgan.transforms.injection import FaultInjection, InjectionRanges

BACKGROUND = torch.randn(1, 2, 2048, generator=torch.Generator().manual_seed(0))


def compute_added_vibration(labels, group_indices=None, seed=0, strength=(0, 20), **params):
    ranges = InjectionRanges(strength, slip=(0, 0), resonance=(0.1, 0.4), damping=(0.02, 0.1))
    params = {"transfer_paths": torch.ones(1, 2, 9), "rms_fractions": torch.ones(1, 2, 1)} | params
    injection = FaultInjection([None, Fault(4), Fault(4)], ranges, fs=12_000, rpm=1800, **params)
    batch = SampleBatch(
        BACKGROUND.repeat(len(labels), 1, 1),
        torch.tensor(labels),
        source_indices=torch.zeros(len(labels), dtype=torch.long),
        group_indices=None if group_indices is None else torch.tensor(group_indices),
    )
    return injection(batch, torch.Generator().manual_seed(seed)).data - batch.data


def test_only_fault_classes_change():
    assert compute_added_vibration([1, 0, 2]).flatten(1).any(1).tolist() == [True, False, True]
    assert not compute_added_vibration([0, 0]).any()


def test_seed_determines_the_result():
    assert compute_added_vibration([1]).equal(compute_added_vibration([1]))
    assert not compute_added_vibration([1]).equal(compute_added_vibration([1], seed=1))


def test_groups_share_their_parameters_in_any_order():
    added = compute_added_vibration([2, 1, 0, 2, 1], group_indices=[7, 3, 7, 3, 7])
    assert_close(added[0], added[4])
    assert_close(added[1], added[3])
    assert not torch.allclose(added[0], added[1], atol=0.1)


def test_adjacent_samples_without_groups_are_independent():
    assert not torch.allclose(*compute_added_vibration([1, 2]), atol=0.1)


def test_strength_is_relative_to_the_rms_fraction():
    fractions = torch.tensor([[[1.0], [0.1]]])
    added = compute_added_vibration([1], strength=(20, 20), rms_fractions=fractions)
    assert (added.std(-1) / BACKGROUND.std(-1))[0].tolist() == pytest.approx([10, 1], rel=0.01)


def test_no_power_is_added_above_the_bandwidth():
    power = torch.fft.rfft(compute_added_vibration([1, 2], bandwidth=0.25)).abs().square()
    assert power[..., 260:].sum() < 1e-8 * power.sum()
