from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pooch
import pytest
from scipy.io import savemat

from sklearn_vibgan import datasets
from sklearn_vibgan.datasets import fetch_cwru, fetch_hit


def generate_tone(frequency, fs):
    return np.sin(2 * np.pi * frequency * np.arange(fs) / fs)[:, None]


def find_peak_frequency(recording):
    """Return the frequency in Hz, given that the recording lasts one second."""
    return np.abs(np.fft.rfft(recording)).argmax()


# Laid out as the publisher's files of these names are.
FILES = {
    "97.mat": {"X097_DE_time": generate_tone(97, 48000), "X097_FE_time": generate_tone(970, 48000)},
    "99.mat": {
        "X098_DE_time": generate_tone(98, 48000),
        "X099_DE_time": generate_tone(99, 48000) + 2 * generate_tone(11000, 48000),
    },
    "107.mat": {"X107_DE_time": generate_tone(107, 12000)},
    "174.mat": {"X173_DE_time": generate_tone(174, 48000)},
    "189.mat": {
        "X189_DE_time": 1.0154 * generate_tone(189, 48000),
        "X189_FE_time": generate_tone(189, 48000),
    },
    "3001.mat": {"X056_DE_time": generate_tone(56, 12000)},
    "Normal_600.mat": {"VarName1": generate_tone(60, 51200)},
    "IR2_600.mat": {"z10_1": generate_tone(600, 51200)},
    "IR2_900.mat": {"z15_1": generate_tone(900, 51200) + 2 * generate_tone(11000, 51200)},
}


class MirrorHandler(SimpleHTTPRequestHandler):
    """Serves a directory, after `failure_count` responses with status 503."""

    failure_count = 0

    def do_GET(self):
        if MirrorHandler.failure_count:
            MirrorHandler.failure_count -= 1
            self.send_error(503)
        else:
            super().do_GET()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Yield a fetcher's options for a loopback mirror of FILES, with matching checksums."""
    mirror = tmp_path / "mirror"
    mirror.mkdir()
    for name, variables in FILES.items():
        savemat(mirror / name, variables)
    checksums = {name: pooch.file_hash(mirror / name) for name in FILES}
    for dataset in ("cwru", "hit"):
        table = datasets._download.read_file_table(dataset)
        table = table.assign(sha256=table.file.map(checksums).fillna(table.sha256))
        table.to_csv(tmp_path / f"{dataset}_files.csv", index=False)
    monkeypatch.setattr(datasets._download, "FILE_TABLE_DIRECTORY", tmp_path)
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # pooch waits between attempts
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(MirrorHandler, directory=mirror)) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield {"data_home": tmp_path / "cache", "base_url": url}
        server.shutdown()


@pytest.fixture
def fetch(mirror):
    return partial(fetch_cwru, **mirror)


def test_hit_returns_its_speeds_and_the_requested_sampling_rate(mirror):
    hit = fetch_hit(rpm=[600, 900], faults="IR2", fs=12_800, **mirror)
    assert (hit.target.tolist(), hit.rpm.tolist()) == (["IR2", "IR2"], [600, 900])
    assert [(len(recording), find_peak_frequency(recording)) for recording in hit.recordings] == [
        (12_800, 600),
        (12_800, 900),
    ]
    (healthy,) = fetch_hit(rpm=600, faults="Normal", **mirror).recordings
    np.testing.assert_array_equal(healthy, generate_tone(60, 51200)[:, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rpm": 10}, r"Choose from \[600, 900, 1200\]"),
        ({"faults": "inner"}, "Choose from .*IR2"),
        ({"fs": 96_000}, "<= 51200"),
    ],
)
def test_unavailable_hit_selection_raises(mirror, options, message):
    with pytest.raises(ValueError, match=message):
        fetch_hit(**options, **mirror)


def test_healthy_and_faulty_recordings_have_one_rate_without_aliasing(fetch):
    cwru = fetch(loads=2, faults=["Normal", "IR007"])
    assert cwru.target.tolist() == ["Normal", "IR007"]
    assert [recording.shape for recording in cwru.recordings] == [(cwru.fs,)] * 2
    assert [find_peak_frequency(recording) for recording in cwru.recordings] == [99, 107]
    assert cwru.rpm.tolist() == [1750, 1750]
    assert cwru.bearing_faults["outer"].order == pytest.approx(3.585, abs=1e-3)


def test_a_recording_stored_under_another_number_is_found(fetch):
    (recording,) = fetch(loads=0, faults="IR014", fs=48000).recordings
    np.testing.assert_allclose(recording, generate_tone(174, 48000)[:, 0], atol=1e-12)


def test_skf_orders_are_not_returned_for_ntn_bearings(fetch):
    assert fetch(loads=0, faults=["Normal", "IR028"]).bearing_faults is None


def test_duplicated_sensor_raises_only_if_both_are_requested(fetch):
    fetch = partial(fetch, loads=0, faults="B014", fs=48000)
    assert find_peak_frequency(fetch(sensor="DE").recordings[0]) == 189
    with pytest.raises(ValueError, match=r"189\.mat, 'DE' is a multiple of 'FE'"):
        fetch(sensor=["DE", "FE"])


def test_download_is_retried_after_http_503(fetch, monkeypatch):
    monkeypatch.setattr(MirrorHandler, "failure_count", 2)
    assert find_peak_frequency(fetch(loads=0, faults="Normal").recordings[0]) == 97
    assert MirrorHandler.failure_count == 0


def test_sensors_become_channels_in_the_order_given(fetch):
    (recording,) = fetch(loads=0, faults="Normal", sensor=["FE", "DE"]).recordings
    assert [find_peak_frequency(channel) for channel in recording] == [970, 97]


def test_cache_is_reused_and_a_corrupt_file_is_downloaded_again(fetch, tmp_path, monkeypatch):
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / name)
    fetch = partial(fetch, loads=0, faults="Normal", data_home=None)
    fetch()
    (tmp_path / "sklearn_vibgan/cwru/97.mat").write_bytes(b"damaged")
    fetch()
    (tmp_path / "mirror/97.mat").unlink()
    assert find_peak_frequency(fetch().recordings[0]) == 97


def test_file_in_data_home_is_never_overwritten(fetch, tmp_path):
    fetch(loads=0, faults="Normal")
    (tmp_path / "cache/97.mat").write_bytes(b"mine")
    with pytest.raises(OSError, match="Move it away"):
        fetch(loads=0, faults="Normal")
    assert (tmp_path / "cache/97.mat").read_bytes() == b"mine"


@pytest.mark.parametrize(
    "corrupt_file", [lambda path: path.write_bytes(b"half"), lambda path: path.unlink()]
)
def test_failed_download_raises_and_leaves_no_file(fetch, tmp_path, corrupt_file):
    corrupt_file(tmp_path / "mirror/97.mat")
    with pytest.raises(OSError, match=r"intact 97\.mat .* download it yourself"):
        fetch(loads=0, faults="Normal")
    assert not list((tmp_path / "cache").iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loads": 4}, r"Choose from \[0, 1, 2, 3\]"),
        ({"faults": "inner"}, "Choose from .*IR007"),
        ({"sensor": "drive"}, "Choose from .*DE"),
        ({"fault_end": "FE", "fs": 48000}, "'FE' at 12000"),
        ({"loads": 0, "faults": "Normal", "sensor": "BA"}, "only the sensors"),
        ({"faults": "IR007", "fs": 48000, "sensor": "BA"}, "48 kHz files, such as 109.mat"),
        ({"loads": 0, "faults": "IR028", "sensor": "FE"}, "3001.mat has only the sensors"),
    ],
)
def test_unavailable_cwru_selection_raises(fetch, options, message):
    with pytest.raises(ValueError, match=message):
        fetch(**options)


def test_default_selection_is_ten_classes_at_four_loads():
    files = datasets._cwru._select_files((0, 1, 2, 3), None, "DE", 12000)
    assert files.label.value_counts().tolist() == [4] * 10
