import numpy as np
import pytest
import torch
from signals import (
    FS,
    WINDOW_LENGTH,
    build_signal_reference_set,
    compute_revolutions,
    generate_rotor_windows,
)

from sklearn_vibgan.transforms.fixed_tones import detect_fixed_tones, mask_fixed_tones


@pytest.mark.parametrize(
    ("rpm", "length", "hum_hz", "expected_hz"),
    [
        ([900, 1800], WINDOW_LENGTH, 50, [50]),
        ([900, 1800], 1024, 60, [60]),
        ([1200, 1500, 1800], WINDOW_LENGTH, 2000, [2000]),
        ([1500, 1520], WINDOW_LENGTH, 50, []),
    ],
)
def test_hum_is_detected_if_the_speed_varies(rpm, length, hum_hz, expected_hz):
    X = generate_rotor_windows(rpm * 8, 1, 0.3, hum_hz)[..., :length]
    for frequencies in detect_fixed_tones(build_signal_reference_set(X, has_speed=True)):
        np.testing.assert_allclose(FS * frequencies, expected_hz, atol=0.3 * FS / length)


def test_coinciding_shaft_harmonics_are_not_fixed():
    rpm = [900, 1800] * 8
    X, revolutions = (
        generate_rotor_windows(rpm, 0),
        compute_revolutions(rpm, np.random.default_rng(0)),
    )
    X[:, 0] += sum(np.sin(2 * np.pi * order * revolutions) for order in range(1, 9))
    assert not len(detect_fixed_tones(build_signal_reference_set(X, has_speed=True))[0])


def test_class_without_the_tone_is_not_masked():
    X = np.concatenate([generate_rotor_windows([900, 1800] * 8, 1, hum) for hum in (0.3, 0)])
    reference_set = build_signal_reference_set(X, np.repeat([0, 1], 16), has_speed=True)
    mask = mask_fixed_tones(reference_set, torch.tensor([700, 720]) / FS, radius_bins=1)
    assert mask[:, 0].tolist() == [[True, False], [False, False]]
