import numpy as np
import pytest
import torch
from signals import build_signal_reference_set, create_generator, generate_noise, generate_tones

from sklearn_vibgan.transforms.splice import WaveformSplice
from sklearn_vibgan.transforms.splice_candidates import find_splice_candidates
from sklearn_vibgan.transforms.splice_path import SplicePaths, render_splice_paths


def splice_windows(X, count, length):
    splice = WaveformSplice(build_signal_reference_set(X), X.shape[-1] + 64)
    return splice(torch.arange(count) % len(X), torch.full((count,), length), create_generator())


def test_long_output_consists_of_segments_of_the_sources():
    X = generate_noise(2, 512)
    signals = splice_windows(X, 5, 2000)
    assert signals.shape == (5, 1, 2000)
    assert torch.isin(signals, build_signal_reference_set(X).samples.data).float().mean() > 0.7
    assert torch.equal(signals, splice_windows(X, 5, 2000))


@pytest.mark.parametrize(("period", "length"), [(81.92, 2048), (200.3, 8192), (7.71, 512)])
def test_spliced_tone_has_no_phase_steps(period, length):
    X, _ = generate_tones([period], [6], length, noise_std=0.01)
    signals = splice_windows(X, 40, length + 64)[:, 0, 32:-32].numpy()
    phases = 2 * np.pi * np.arange(length) / period
    basis = np.stack([np.sin(phases), np.cos(phases), np.ones(length)], 1)
    residual_rms = np.sqrt(np.linalg.lstsq(basis, signals.T)[1] / length) / signals.std(1)
    assert np.quantile(residual_rms, 0.9) < 1.2 * 0.01 * 2**0.5


def test_admissible_lags_of_a_tone_are_whole_periods():
    X, _ = generate_tones([50], [2], noise_std=0.01)
    candidates = find_splice_candidates(torch.tensor(X).float()[None, :, None], torch.zeros(1), 24)
    own_lags = candidates.lags[0, 0, 0][candidates.is_admissible[0, 0, 0]]
    assert set((own_lags % 50).tolist()) == {0}
    assert candidates.is_periodic.all()


@pytest.mark.parametrize(("hop", "expected"), [(300, True), (1024, False)])
def test_overlapping_windows_are_detected(hop, expected):
    pairs = torch.tensor(generate_noise(2048)).float().unfold(0, 1024, hop)[None, :2, None]
    candidates = find_splice_candidates(pairs, torch.zeros(1), 24)
    assert candidates.is_overlapping.item() == expected
    assert not candidates.is_periodic.any()


def test_splice_at_zero_lag_reproduces_the_source():
    source = torch.tensor(generate_noise(2, 100)).float()
    splice_points = torch.tensor([[0], [16], [21], [21]])
    paths = SplicePaths(torch.tensor([5]), splice_points, torch.tensor([60]))
    torch.testing.assert_close(render_splice_paths(source, paths, 60, 8)[0], source[:, 5:65])
