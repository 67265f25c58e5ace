import numpy as np
import torch

from sklearn_vibgan.physics.impacts import (
    build_impulse_trains,
    compute_impact_times,
    compute_impulse_response,
    convolve_response,
)


def test_slip_accumulates_and_impacts_outside_the_signal_are_dropped():
    intervals = torch.tensor([[1, 1.1, 1, 1]])
    times = compute_impact_times(intervals, torch.tensor([[0.5]]), torch.tensor([[0.1]]))
    np.testing.assert_allclose(times, [[-5, 6, 16, 26]], atol=1e-5)
    (train,) = build_impulse_trains(times, torch.tensor([[1.0, 2, 3, 4]]), 20)
    assert {index: train[index] for index in train.nonzero()[:, 0].tolist()} == {6: 2, 16: 3}


def test_response_is_a_convolution_with_the_damped_sines_below_nyquist():
    time, force = np.arange(300), np.random.default_rng(0).standard_normal(1001)
    omega = 2 * np.pi * np.array([[0.03], [0.4]])
    expected = [2, -1] @ (np.exp(-0.02 * omega * time) * np.sin(omega * time))
    modes, gains = torch.tensor([[0.03, 0.4, 0.6], [2, -1, 5]], dtype=torch.float64)
    response = convolve_response(
        torch.tensor(force), compute_impulse_response(modes, 0.02, gains, len(time))
    )
    np.testing.assert_allclose(response, np.convolve(force, expected, "valid"), atol=1e-8)
