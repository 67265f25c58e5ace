import numpy as np
import pytest
from signals import (
    build_signal_reference_set,
    create_generator,
    generate_impacts,
    generate_noise,
    generate_tones,
)

from sklearn_vibgan.transforms.signal_analysis import estimate_signal_parameters
from sklearn_vibgan.transforms.synthesis import ParametricSynthesis


@pytest.mark.parametrize("length", [4096, 2**14])
def test_tone_and_noise_power_are_estimated(length):
    window, _ = generate_tones([37.3], [1], length, noise_std=0.1)
    parameters = estimate_signal_parameters(window)
    assert parameters.tone_frequencies[0] == pytest.approx(1 / 37.3, rel=1e-3)
    assert abs(parameters.tone_amplitudes[0, 0]) == pytest.approx(1, rel=0.03)
    assert np.mean(abs(parameters.channel_noise_filters) ** 2) == pytest.approx(0.01, rel=0.15)


def test_impact_interval_is_estimated_and_its_harmonics_are_not_tones():
    parameters = estimate_signal_parameters(generate_impacts(150, 1, length=2**14))
    np.testing.assert_allclose(parameters.impact_intervals, 150, atol=1)
    assert not len(parameters.tone_frequencies)


def test_large_class_is_represented_by_at_most_64_prototypes():
    reference_set = build_signal_reference_set(generate_noise(130, 64), [0] * 128 + [1] * 2)
    output = ParametricSynthesis(reference_set)(reference_set.samples, create_generator())
    assert len(output.source_indices[:128].unique()) == 64
    assert output.source_indices[128:].tolist() == [128, 129]
