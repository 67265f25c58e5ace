import torch
from torch.testing import assert_close

from sklearn_vibgan.dsp.speed_profile import SpeedModel
from sklearn_vibgan.transforms.base import SampleBatch
from sklearn_vibgan.transforms.speed_drift import SpeedDrift


def test_tone_follows_the_speed_profile_of_its_source():
    rpm = torch.stack([torch.full((1024,), 1000.0), torch.linspace(800, 1200, 1024)]).double()
    tone = torch.sin(0.1 * torch.arange(1024)).repeat(2, 1, 1)
    batch = SampleBatch(tone, torch.tensor([0, 0]), source_indices=torch.tensor([1, 0]))
    drifted = SpeedDrift(rpm, torch.full((2,), SpeedModel.MEASURED))(batch, torch.Generator())
    assert_close(drifted.speed_profiles, rpm.flip(0) / 1000, atol=1e-6, rtol=0)
    sample_times = torch.cumulative_trapezoid(rpm[1] / 1000).float()
    assert_close(drifted.data[0, 0, 1:], torch.sin(0.1 * sample_times), atol=0.01, rtol=0)
    assert_close(drifted.data[1], tone[1], atol=1e-3, rtol=0)
