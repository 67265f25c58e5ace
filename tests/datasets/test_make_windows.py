import numpy as np
import pandas as pd
import pytest
import torch
from scipy import signal
from sklearn.model_selection import GroupKFold

from sklearn_vibgan.datasets import make_windows

RECORDING = np.random.default_rng(0).normal(size=3000)
TIMEPOINT_LABELS = np.repeat(["normal", "inner"], 1500)


@pytest.mark.parametrize("n_groups", [None, 5])
@pytest.mark.parametrize("hop", [None, 1, 100, 255, 700])
@pytest.mark.parametrize("n_timepoints", [256, 511, 512, 1300, 5000])
def test_no_time_point_is_in_two_groups(n_timepoints, hop, n_groups):
    windows = make_windows([np.arange(n_timepoints)], ["a"], length=256, hop=hop, n_groups=n_groups)
    np.testing.assert_array_equal(windows.data, windows.start[:, None] + np.arange(256))
    group_timepoints = [
        np.unique(windows.data[windows.groups == g]) for g in np.unique(windows.groups)
    ]
    assert sum(map(len, group_timepoints)) == len(np.unique(windows.data))


@pytest.mark.parametrize(
    ("n_timepoints", "length", "hop", "group_count"),
    [(25_000, 8192, 1024, 2), (12_000, 8192, 64, 1), (5000, 1024, 512, 4), (50_000, 1024, 128, 5)],
)
def test_default_groups_keep_most_overlapping_windows(n_timepoints, length, hop, group_count):
    windows = make_windows(np.zeros(n_timepoints), length=length, hop=hop)
    assert len(windows.data) > ((n_timepoints - length) // hop + 1) / 2
    assert len(set(windows.groups)) == group_count


def test_explicit_n_groups_has_priority_over_the_window_count():
    windows = make_windows(np.zeros(25_000), length=8192, hop=1024, n_groups=3)
    assert windows.groups.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("dtype", "full_scale"), [("int32", 2**31), ("float32", 1), ("int8", 2**7), ("int64", 2**31)]
)
def test_recordings_of_different_bit_depths_raise(dtype, full_scale):
    recordings = [(RECORDING * 2**12).astype("int16"), (RECORDING * full_scale / 8).astype(dtype)]
    with pytest.raises(ValueError, match=f"dtypes int16 and {dtype}"):
        make_windows(recordings, ["a", "b"])


def test_counts_as_integers_list_and_floats_can_be_mixed():
    counts = (RECORDING * 2**12).astype("int16")
    windows = make_windows([counts, counts.tolist(), counts.astype("float32")], length=3000)
    np.testing.assert_array_equal(windows.data, [counts] * 3)


@pytest.mark.parametrize(
    ("recordings", "labels"),
    [
        (RECORDING, TIMEPOINT_LABELS),
        ([RECORDING], TIMEPOINT_LABELS),
        (np.ones((2, 3000)), pd.Series(TIMEPOINT_LABELS)),
        (np.ones((3000, 2)), TIMEPOINT_LABELS.tolist()),
        ([RECORDING, RECORDING[:500]], [TIMEPOINT_LABELS, TIMEPOINT_LABELS[:500]]),
    ],
)
def test_one_label_per_time_point_raises(recordings, labels):
    with pytest.raises(ValueError, match="labels must have one value per recording; got 3000"):
        make_windows(recordings, labels, length=100)


@pytest.mark.parametrize("container", [np.array, list, lambda X: pd.Series(list(X))])
def test_as_many_recordings_as_time_points_pass(container):
    windows = make_windows(container(np.ones((64, 64))), np.arange(64), length=32)
    np.testing.assert_array_equal(windows.target, np.repeat(np.arange(64), 2))


def test_windows_that_do_not_overlap_are_all_kept():
    windows = make_windows(RECORDING, "a", length=100)
    np.testing.assert_array_equal(windows.data.ravel(), RECORDING)


def test_every_fold_of_a_group_splitter_tests_every_class():
    windows = make_windows([RECORDING, RECORDING[:900], RECORDING[:1500]], [1, 2, 3], length=128)
    for _, test in GroupKFold().split(windows.data, groups=windows.groups):
        assert set(windows.target[test]) == {1, 2, 3}


def test_single_window_recordings_cycle_through_the_groups():
    windows = make_windows(np.ones((10, 64)), ["a", "b"] * 5, length=64)
    assert sorted(windows.groups[windows.target == "b"]) == [0, 1, 2, 3, 4]


def test_given_groups_keep_recordings_whole():
    windows = make_windows(
        [RECORDING, RECORDING[:200]], [0, 0], length=100, hop=50, groups=["x", "y"]
    )
    assert windows.groups.tolist() == ["x"] * 59 + ["y"] * 3
    assert windows.recording.tolist() == [0] * 59 + [1] * 3


def test_channels_are_cut_together():
    windows = make_windows([np.stack([RECORDING, -RECORDING])], [0], length=100, hop=30)
    assert windows.data.shape[1:] == (2, 100)
    np.testing.assert_array_equal(windows.data[:, 0], -windows.data[:, 1])
    np.testing.assert_array_equal(windows.data[:, 0, 0], RECORDING[windows.start])


@pytest.mark.parametrize(
    "convert",
    [list, pd.Series, pd.DataFrame, np.int16, np.vstack, lambda x: pd.Series(x, dtype="Int64")],
)
def test_any_container_gives_the_same_windows(convert):
    counts = (RECORDING * 8000).astype(int)
    data = make_windows([convert(counts)], pd.Series(["a"], index=[7]), length=100).data
    assert data.dtype == np.float64
    np.testing.assert_array_equal(data.ravel(), counts)


def test_windows_keep_float32_and_own_their_memory():
    recording = RECORDING.astype(np.float32)
    data = make_windows(recording, 0, length=100).data
    assert data.dtype == np.float32
    assert not np.shares_memory(data, recording)


@pytest.mark.parametrize(
    ("recordings", "labels", "message"),
    [
        ([RECORDING, RECORDING[:99]], [0, 1], "Recording 1 .* shorter than one window"),
        ([RECORDING, RECORDING], [0, 1, 2], "there are 2 recordings"),
        ([RECORDING, RECORDING], "a", "there are 2 recordings"),
        ([RECORDING, RECORDING], ["a", np.nan], "NaN or None, first in sample 1"),
        ([], [], "recordings is empty"),
        (RECORDING, ["a", "b"], r"Recording 0 has shape \(\)"),
        ([np.ones((3000, 4))], [0], "pass its transpose"),
        (pd.DataFrame(np.ones((3000, 2))), [0, 1], "one label per column"),
        ([RECORDING, np.ones((2, 3000))], [0, 1], "same channels"),
        ([np.where(np.arange(3000) == 77, np.nan, 1)], [0], "first at time point 77"),
        (["healthy.csv"], [0], "not numeric"),
    ],
)
def test_invalid_recordings_raise(recordings, labels, message):
    with pytest.raises(ValueError, match=message):
        make_windows(recordings, labels, length=100)


def test_oversized_output_raises_memory_error():
    with pytest.raises(MemoryError, match="Raise hop"):
        make_windows(np.zeros(10**7, np.int8), 0, length=10**6, hop=1)


@pytest.mark.parametrize("shape", [(64,), (64, 1)])
def test_a_bare_recording_takes_a_list_of_one_label(shape):
    assert make_windows(np.ones(shape), ["a"], length=16).data.shape == (4, 16)


def test_row_and_column_vectors_can_be_mixed():
    windows = make_windows([np.ones((1, 64)), np.ones((64, 1))], ["a", "b"], length=16)
    assert windows.data.shape == (8, 16)


@pytest.mark.parametrize(
    ("recordings", "shape"),
    [
        (RECORDING, (30, 100)),
        (RECORDING.tolist(), (30, 100)),
        (pd.Series(RECORDING), (30, 100)),
        (np.stack([RECORDING] * 2), (30, 2, 100)),
        ([RECORDING, RECORDING[:500]], (35, 100)),
        (pd.Series([RECORDING, RECORDING[:500]]), (35, 100)),
        ({"a": RECORDING, "b": RECORDING}.values(), (60, 100)),
        (torch.ones(3000, dtype=torch.bfloat16, requires_grad=True), (30, 100)),
        (np.ones((3, 2, 200)), (6, 2, 100)),
    ],
)
def test_labels_are_optional(recordings, shape):
    windows = make_windows(recordings, length=100)
    assert windows.data.shape == shape
    assert windows.target is None


def test_each_window_gets_its_recordings_speed_as_a_last_channel():
    ramp = np.linspace(600, 900, 3000)
    windows = make_windows([RECORDING, RECORDING[:200]], ["a", "b"], length=100, rpm=[ramp, 1200])
    assert windows.data.shape == (32, 2, 100)
    np.testing.assert_array_equal(windows.data[:30, 0].ravel(), RECORDING)
    np.testing.assert_array_equal(windows.data[:30, 1].ravel(), ramp)
    np.testing.assert_allclose(windows.rpm[[0, 30, 31]], [ramp[:100].mean(), 1200, 1200])


@pytest.mark.parametrize("rpm", [1797, [1797], pd.Series([1797], [5]), np.full((3000, 1), 1797)])
def test_scalar_speed_is_exact_for_float16_recordings(rpm):
    data = make_windows(np.ones((2, 3000), np.float16), length=100, rpm=rpm).data
    assert data.shape == (30, 3, 100)
    assert set(data[:, -1].flat) == {1797}


@pytest.mark.parametrize("fs", [48_000, 44_100, 48_828, 12_800])
def test_resampling_preserves_timing_and_does_not_alias(fs):
    def generate_tone(rate, frequency=1000):
        return np.cos(2 * np.pi * frequency * np.arange(rate) / rate)

    above_nyquist = generate_tone(fs, 9000) if fs > 18_000 else 0
    windows = make_windows(
        [generate_tone(12_000), 1e4 + generate_tone(fs) + above_nyquist],
        length=1200,
        fs=[12_000, np.array([[fs]])],  # as loadmat gives a number
        rpm=[600, 600 + 60 * np.arange(fs) / fs],
    )
    native, resampled = (windows.data[windows.recording == i].swapaxes(0, 1) for i in (0, 1))
    assert windows.fs == 12_000
    np.testing.assert_array_equal(native[0].ravel(), generate_tone(12_000))
    np.testing.assert_allclose(
        resampled[0].ravel()[:-40] - 1e4, generate_tone(12_000)[:-40], atol=2e-3
    )
    np.testing.assert_allclose(resampled[1].ravel(), 600 + np.arange(12_000) / 200, atol=0.01)


def test_resampled_noise_stays_flat_up_to_nyquist():
    noise = np.random.default_rng(0).normal(size=400_000)
    windows = make_windows(noise, length=64, fs=48_000, target_fs=12_000)
    density = signal.periodogram(windows.data, window="hann")[1].mean(0)[2:-1]
    np.testing.assert_allclose(density, 2 / 4, rtol=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rpm": [600, 900, 1200]}, "3 entries, but there are 2 recordings"),
        ({"rpm": [600, 0]}, "rpm of recording 1 .* a speed of 0"),
        ({"rpm": [600, None]}, "rpm of recording 1 .* a speed of nan"),
        ({"rpm": [np.where(np.arange(3000) == 77, -1, 600), 600]}, "-1 rpm at time point 77"),
        ({"rpm": [np.where(np.arange(3000) % 400 < 9, 5, 0), 600]}, "rpm .* pulse train"),
        ({"rpm": [np.where(np.arange(3000) % 430 < 9, 5, 0.1), 600]}, "rpm .* pulse train"),
        ({"rpm": 29.95, "fs": 12_000}, "rpm must be in rpm.* in Hz"),
        ({"rpm": [np.ones(30), 600]}, "one per time point"),
        ({"fs": [1, 2, 3]}, "one for each of 2 recordings"),
        ({"fs": [12_000, np.nan]}, "positive number"),
        ({"fs": [12, 48_000]}, "every rate in Hz"),
        ({"fs": [100, 4000]}, "Recording 1 .* shorter than one window of length=100 at 100 Hz"),
        ({"fs": [12_000, 48_000], "target_fs": 48_000}, "Lower target_fs"),
        ({"target_fs": 12_000}, "Pass them as fs"),
    ],
)
def test_invalid_speeds_and_sampling_rates_raise(options, message):
    with pytest.raises(ValueError, match=message):
        make_windows([RECORDING, RECORDING], length=100, **options)


def test_a_masked_value_is_missing():
    recording = np.ma.masked_equal(np.where(np.arange(3000) == 77, 9999, 1), 9999)
    for recordings in (recording, [recording], np.ma.stack([recording] * 2)):
        with pytest.raises(ValueError, match="first at time point 77"):
            make_windows(recordings, length=100)
