"""Speed conversion takes its background from the healthy class, whichever class is largest."""

import numpy as np
import pytest
from signals import FS, ROTOR_ORDER, WINDOW_LENGTH, generate_rotor_windows

from sklearn_vibgan import Fault, InjectionSampler, SpliceSampler

# Only the larger class has a tone at ROTOR_ORDER, and only it was recorded at 2100 rpm.
X = np.concatenate(
    [generate_rotor_windows([1500] * 4, 0), generate_rotor_windows([1500, 2100] * 8, 1, seed=1)]
)


def compute_max_tone_amplitude(windows):
    """Return the largest amplitude within 5 % of ROTOR_ORDER. The noise floor is under 0.01."""
    orders = np.fft.rfftfreq(WINDOW_LENGTH, 1 / FS) * 60 / windows[:, -1, :1]
    amplitudes = 2 * np.abs(np.fft.rfft(windows[:, 0], norm="forward"))
    return amplitudes[np.abs(orders / ROTOR_ORDER - 1) < 0.05].max()


@pytest.mark.parametrize(
    ("labels", "healthy"), [(["Normal", "imbalance"], None), ([5, 3], 5), ([5, 3], None)]
)
def test_largest_class_is_not_mixed_into_a_smaller_one(labels, healthy):
    sampler = SpliceSampler(healthy=healthy, speed_channel=-1, random_state=0)
    synthetic, _ = sampler.fit(X, np.repeat(labels, [4, 16])).sample({labels[0]: 30})
    assert set(synthetic[:, -1, 0]) == {1500, 2100}
    assert compute_max_tone_amplitude(synthetic) < 0.02


def test_declared_healthy_class_supplies_the_background():
    sampler = SpliceSampler(healthy="b", speed_channel=-1, speeds=2100, random_state=0)
    synthetic, _ = sampler.fit(X, np.repeat(["a", "b"], [4, 16])).sample({"a": 30})
    assert compute_max_tone_amplitude(synthetic) > 0.3


def test_injection_uses_its_healthy_class_for_speed_conversion():
    sampler = InjectionSampler(
        {"outer": Fault(3.6)}, fs=FS, speed_channel=-1, healthy="new", speeds=2100, strength=-20
    ).set_params(random_state=0)
    sampler.fit(X, np.repeat(["new", "imbalance"], [4, 16]))
    assert compute_max_tone_amplitude(sampler.sample({"new": 20, "outer": 20})[0]) < 0.02


def test_injection_finds_the_healthy_class_by_label_and_not_by_size():
    sampler = InjectionSampler({"outer": Fault(3.6)}, fs=FS, speed_channel=-1)
    assert sampler.fit(X, np.repeat(["OK", "imbalance"], [4, 16])).healthy_ == "OK"
    with pytest.raises(ValueError, match=r"needs the healthy class.*healthy="):
        sampler.fit(X, np.repeat(["new", "imbalance"], [4, 16]))
