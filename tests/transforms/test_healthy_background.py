import numpy as np
import pytest
import torch
from signals import build_signal_reference_set, create_generator, generate_noise

from sklearn_vibgan import with_speed
from sklearn_vibgan.transforms.healthy_background import BackgroundMix, SpectralCompensation

COUNT, FAULT_INDEX = 200, 2


def build_reference_set(healthy_class_index=0):
    """Return healthy windows with an RMS of 1 at 900 rpm and 3 at 1800, and a fault at 900."""
    X = with_speed(generate_noise(3, 512) * [[1], [3], [10]], [900, 1800, 900])
    options = {"has_speed": True, "healthy_class_index": healthy_class_index}
    return build_signal_reference_set(X, [0, 0, 1], **options)


def repeat_speed(rpm):
    return torch.full((COUNT,), rpm, dtype=torch.double)


def test_windows_at_their_recorded_speed_are_unchanged():
    reference_set, sources = build_reference_set(), torch.full((COUNT,), FAULT_INDEX)
    windows, rpm = reference_set.samples.data[sources], repeat_speed(900)
    compensated = SpectralCompensation(reference_set, 512)(windows, rpm, rpm, create_generator())
    torch.testing.assert_close(compensated, windows)
    assert torch.equal(
        BackgroundMix(reference_set)(windows, sources, rpm, create_generator()), windows
    )


@pytest.mark.parametrize(("healthy_class_index", "expected_gain"), [(0, 3), (None, 1)])
def test_rms_follows_only_a_known_healthy_class(healthy_class_index, expected_gain):
    reference_set = build_reference_set(healthy_class_index)
    windows = reference_set.samples.data[[FAULT_INDEX] * COUNT]
    compensation = SpectralCompensation(reference_set, 512)
    output = compensation(windows, repeat_speed(900), repeat_speed(1800), create_generator())
    assert output.std(-1).median() == pytest.approx(expected_gain, rel=0.15)


@pytest.mark.parametrize(("target_rpm", "expected_fraction"), [(1800, 0.5), (1500, 0)])
def test_background_is_a_healthy_window_at_the_target_speed(target_rpm, expected_fraction):
    reference_set, sources = build_reference_set(), torch.full((COUNT,), FAULT_INDEX)
    mix, zeros = BackgroundMix(reference_set), torch.zeros(COUNT, 1, 512)
    added = mix(zeros, sources, repeat_speed(target_rpm), create_generator())[:, 0]
    is_mixed = added.any(1)
    assert is_mixed.float().mean() == pytest.approx(expected_fraction, abs=0.1)
    similarities = torch.cosine_similarity(added[is_mixed], reference_set.samples.data[1])
    np.testing.assert_allclose(similarities, 1, atol=1e-4)
    assert added.std(1).max() < 1.1 * 3 / 10  # in units of the fault's RMS
