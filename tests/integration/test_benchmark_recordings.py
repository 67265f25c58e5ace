import numpy as np
import pytest

from benchmarks.recordings import build_few_shot_task, build_transfer_task, load_recordings

METADATA = 'credit = "Made by this test"\nfs = 1000\nhealthy = "normal"\n'


def write_dataset(directory, recordings, metadata=METADATA):
    (directory / "dataset.toml").write_text(metadata)
    for label in ("normal", "inner"):
        (directory / label).mkdir()
        for index, recording in enumerate(recordings):
            np.save(directory / label / f"{index}.npy", recording)
    return directory


@pytest.mark.parametrize("n_files", [1, 8])
def test_train_and_test_windows_come_from_disjoint_halves(tmp_path, n_files):
    signal = np.tile([1, -1], 4096) * np.repeat([1, 2], 4096)
    dataset = load_recordings(write_dataset(tmp_path, np.split(signal, n_files)))
    task = build_few_shot_task(dataset, shots=3, seed=0)
    assert task.y.tolist() == ["inner"] * 3 + ["normal"] * 100
    assert set(np.abs(task.X).flat) == {1}
    assert set(np.abs(task.X_test).flat) == {2}


def test_test_windows_are_independent_of_shots(tmp_path):
    dataset = load_recordings(
        write_dataset(tmp_path, np.random.default_rng(0).normal(size=(2, 3, 9000)))
    )
    few, many = (build_few_shot_task(dataset, shots, seed=0) for shots in (2, 50))
    assert few.X_test.shape == (120, 3, 1024)
    np.testing.assert_array_equal(few.X_test, many.X_test)


@pytest.mark.parametrize(
    ("scenario", "train_rpm", "test_rpm"),
    [("one-speed", {900}, {600}), ("new-bearing", {600}, {900}), ("no-faults", set(), {600, 900})],
)
def test_transfer_holds_out_speeds_or_bearings(tmp_path, scenario, train_rpm, test_rpm):
    speeds_and_bearings = """
        orders = {inner = 5.4}
        kinds = {inner = "inner"}
        bearings = {"inner/0.npy" = "B", "inner/1.npy" = "A"}
        rpm = {"inner/0.npy" = 600, "inner/1.npy" = 900, "normal/0.npy" = 600, "normal/1.npy" = 900}
    """
    dataset = load_recordings(
        write_dataset(tmp_path, np.ones((2, 9000)), METADATA + speeds_and_bearings)
    )
    X, y, X_test, y_test = build_transfer_task(dataset, scenario, seed=1)
    assert set(X[y == "healthy", -1, 0]) == {600, 900}
    assert set(X[y == "inner", -1, 0]) == train_rpm
    assert set(X_test[y_test == "inner", -1, 0]) == test_rpm


@pytest.mark.parametrize(
    ("recordings", "metadata", "message"),
    [
        ([], METADATA, "at least 2 class directories"),
        ([np.ones((4096, 2))], METADATA, r"0\.npy .* transpose"),
        ([np.ones(4096)], METADATA.replace("normal", "good"), "healthy in"),
        ([np.ones(4096)], METADATA + 'standardize = "no"', "standardize in"),
        ([np.ones(4096)], METADATA + "standardise = true", "standardise in"),
        ([np.ones(4096)], METADATA + 'rpm = {"inner/0.npy" = 600}', "'normal/0.npy' is missing"),
        ([np.ones(4096)], METADATA + 'rpm = {"0.npy" = 600}', "got '0.npy'"),
        ([np.ones(4096)], METADATA + "rpm = 600", "rpm in .* wrong type"),
        ([np.ones(4096)], METADATA + 'kinds = {inner = "cage"}', "got 'cage'"),
    ],
)
def test_invalid_layout_raises(tmp_path, recordings, metadata, message):
    with pytest.raises(ValueError, match=message):
        load_recordings(write_dataset(tmp_path, recordings, metadata))
