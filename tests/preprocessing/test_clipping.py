"""A limit applies only where real values saturate at it, or come near zero."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from sklearn_vibgan import Fault, InjectionSampler
from sklearn_vibgan.preprocessing.clipping import ClippingLimits, detect_clipping

NOISE = np.random.default_rng(0).standard_normal((200, 512))
TIME = np.arange(512) + np.arange(200)[:, None]


def compute_limits(windows, chunk_count=3):
    limits = ClippingLimits(np.array_split(windows[:, None], chunk_count))
    return limits.lower.ravel(), limits.upper.ravel()


UNBOUNDED = {
    "noise": NOISE,
    "gravity offset": 1 + 0.1 * NOISE,
    "negative offset": -9.81 + NOISE,
    "tone on an offset": 1 + 0.5 * np.sin(0.1 * TIME),
    "tone of a whole period": np.sin(2 * np.pi * TIME / 16),
    "quantized tone": np.rint(10.4 * np.sin(0.1 * TIME)),
    "quantized noise": np.rint(0.8 * NOISE),
    "overlapping windows": sliding_window_view(NOISE[:10].ravel(), 512)[::32],
    "repeated windows": np.repeat(NOISE[:6], 20, axis=0),
}


@pytest.mark.parametrize("name", UNBOUNDED)
def test_unclipped_signals_have_no_limits(name):
    assert np.isinf(compute_limits(UNBOUNDED[name])).all()
    assert not detect_clipping(UNBOUNDED[name]).any()


@pytest.mark.parametrize("level", [0.5, 2.5, 3.2])
def test_clipping_level_applies_to_every_window_of_the_channel(level):
    lower, upper = compute_limits(NOISE.clip(max=level))
    assert np.isinf(lower).all()
    assert set(upper) == {level}


def test_centered_windows_keep_their_own_clipping_levels():
    windows = NOISE.clip(-1, 1)
    windows -= windows.mean(1, keepdims=True)
    np.testing.assert_array_equal(compute_limits(windows), [windows.min(1), windows.max(1)])
    assert detect_clipping(windows).all()


def test_envelope_is_bounded_by_zero():
    envelopes = np.hypot(NOISE[:6], NOISE[6:12])
    assert set(compute_limits(envelopes)[0]) == set(compute_limits(-envelopes)[1]) == {0}


def test_constant_window_sets_no_limit_for_the_others():
    lower, _ = compute_limits(np.vstack([np.zeros(512), 1 + 0.1 * NOISE]))
    assert np.isinf(lower[1:]).all()


@pytest.mark.parametrize("offset", [1, -1])
def test_injected_impacts_are_not_rectified_by_a_gravity_offset(offset):
    X = 0.1 * NOISE[:64].reshape(8, -1)
    sampler = InjectionSampler({"outer": Fault(3.585)}, fs=12_000, rpm=1800, random_state=0)
    expected, _ = sampler.fit_resample(X, ["healthy"] * 8)
    actual, _ = sampler.fit_resample(X + offset, ["healthy"] * 8)
    assert np.abs(expected).max() > 1
    np.testing.assert_allclose(actual - offset, expected, atol=1e-3)
