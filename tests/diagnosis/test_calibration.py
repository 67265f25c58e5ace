"""Held-out folds and alarm thresholds."""

import numpy as np
import pytest
from signals import generate_noise

from sklearn_vibgan.diagnosis.calibration import HealthyFolds, calibrate_thresholds


def test_training_windows_share_no_time_point_with_held_out_ones():
    starts = 128 * np.arange(60)
    windows = generate_noise(starts[-1] + 512)[starts[:, None] + np.arange(512)]
    folds = HealthyFolds(windows, np.zeros(60, int))
    splits = list(folds.generate_splits(5))
    assert sorted(np.concatenate([held_out for _, held_out in splits])) == list(range(60))
    for training, held_out in splits:
        assert np.abs(starts[training, None] - starts[held_out]).min() == 512
    assert 8 < folds.weights.sum() <= 15


def test_every_speed_is_in_every_training_fold():
    speed_groups = np.repeat([0, 1, 2], 5)
    for training, _ in HealthyFolds(generate_noise(15, 128), speed_groups).generate_splits(5):
        assert np.bincount(speed_groups[training]).tolist() == [4, 4, 4]


def test_rate_that_one_test_leaves_unused_goes_to_the_next():
    scores = np.tile(np.arange(999.0)[:, None], 2)
    thresholds = calibrate_thresholds(scores, np.array([2000, 0]), np.ones(2), 0.1, 999)
    assert thresholds[0] == 2000
    assert np.mean(scores[:, 1] > thresholds[1]) == pytest.approx(0.1, abs=0.002)


def test_margin_grows_with_the_logarithm_of_the_missing_windows():
    thresholds = calibrate_thresholds(np.arange(50.0)[:, None], np.zeros(1), np.full(1, 2), 0.01, 9)
    assert thresholds == pytest.approx([49 + 2 * np.log(99 / 9)])
