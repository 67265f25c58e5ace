import numpy as np
import pytest
import torch
from signals import WINDOW_LENGTH, generate_bearing_windows, generate_noise, generate_rotor_windows

from sklearn_vibgan.dsp.resampling import compute_shaft_angle
from sklearn_vibgan.dsp.speed_profile import SpeedModel, select_speed_models, smooth_speed_profiles

TIME = np.linspace(-0.5, 0.5, WINDOW_LENGTH) * np.ones((4, 1))
JITTER = generate_noise(4, 8).repeat(WINDOW_LENGTH // 8, 1)


@pytest.mark.parametrize("generate_windows", [generate_rotor_windows, generate_bearing_windows])
@pytest.mark.parametrize(
    ("true_variation", "tachometer_error"),
    [
        (0 * TIME, 0.005 * JITTER),
        (0 * TIME, 0.03 * JITTER),
        (0.02 * TIME, 0 * JITTER),
        (0.3 * TIME, 0.005 * JITTER),
        (0.01 * JITTER, 0 * JITTER),
    ],
)
def test_true_variation_is_kept_and_jitter_is_removed(
    generate_windows, true_variation, tachometer_error
):
    true_rpm = 1500 * (1 + true_variation)
    signals = torch.tensor(generate_windows(true_rpm, 1)[:, :-1]).float()
    measured = torch.tensor(true_rpm * (1 + tachometer_error))
    profiles = smooth_speed_profiles(measured, select_speed_models(signals, measured))
    torch.testing.assert_close(profiles.mean(1), measured.mean(1))
    errors = compute_shaft_angle(profiles) - compute_shaft_angle(torch.tensor(true_rpm))
    is_run_up = np.ptp(true_variation) > 0.1  # its slope is known only to within the jitter
    assert errors.abs().max() < (5 if is_run_up else 0.5)


def test_run_up_is_kept_if_mains_hum_dominates():
    rpm = 1500 * (1 + 0.2 * TIME)
    signals = torch.tensor(generate_rotor_windows(rpm, 0.05, hum_amplitude=1)[:, :-1]).float()
    assert (select_speed_models(signals, torch.tensor(rpm)) != SpeedModel.CONSTANT).all()
