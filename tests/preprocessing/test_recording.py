"""A window never spans a gap in a recording's time index."""

import numpy as np
import pandas as pd
import pytest

from sklearn_vibgan.datasets import make_windows
from sklearn_vibgan.preprocessing.recording import convert_recording

SIGNAL = np.random.default_rng(0).standard_normal(3000)
SECONDS = np.arange(3000) / 12_800
INDEX_FACTORIES = {
    "seconds": pd.Index,
    "rounded seconds": lambda seconds: pd.Index(seconds.round(3)),
    "timedelta": lambda seconds: pd.to_timedelta(seconds, "s"),
    "datetime": lambda seconds: pd.to_datetime(1.7e9 + seconds, unit="s", utc=True),
    "text": lambda seconds: pd.to_datetime(1.7e9 + seconds, unit="s").astype(str),
    "integer": lambda seconds: pd.Index(np.rint(12_800 * seconds).astype(int)),
}


@pytest.mark.parametrize("make_index", INDEX_FACTORIES.values(), ids=INDEX_FACTORIES)
def test_gap_in_the_time_index_raises_and_a_uniform_index_passes(make_index):
    uniform = pd.Series(SIGNAL, make_index(SECONDS))
    np.testing.assert_array_equal(convert_recording(uniform, "recording"), SIGNAL)
    series = pd.Series(SIGNAL, make_index(SECONDS + 86 * (np.arange(3000) >= 1234)))
    frame = pd.DataFrame({"x": series.to_numpy(), "y": SIGNAL}, series.index).T
    for arguments in ([series], [[series.to_frame()]], [frame], [frame, ["a", "b"]]):
        with pytest.raises(ValueError, match=r"index has a gap.* at time point 1234"):
            make_windows(*arguments, length=100)


def test_time_index_that_restarts_raises():
    with pytest.raises(ValueError, match=r"index has a gap.* at time point 3000"):
        convert_recording(pd.concat([pd.Series(SIGNAL, SECONDS)] * 2), "recording")


def test_time_stamps_are_not_a_signal():
    with pytest.raises(ValueError, match="only real numbers; got dtype timedelta"):
        convert_recording(pd.to_timedelta(SECONDS, "s"), "recording")


def test_numeric_array_is_not_copied():
    column = np.zeros((100, 1), np.int16)
    signal = convert_recording(column, "recording")
    assert signal.shape == (100,)
    assert np.shares_memory(signal, column)
