"""The bearing recordings of Case Western Reserve University."""

from collections.abc import Sequence
from itertools import combinations
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import io
from sklearn.utils import Bunch

from ..dsp.resampling import downsample_recording
from ..physics.kinematics import bearing_faults
from ._download import check_choices, download_files, read_file_table

_PUBLISHER_URL = "https://engineering.case.edu/sites/default/files/"
_HEALTHY_LABEL = "Normal"
_SENSORS = ("DE", "FE", "BA")
_DEFAULT_LABELS = (
    _HEALTHY_LABEL,
    *(fault.format(size) for fault in ("IR{}", "B{}", "OR{}@6") for size in ("007", "014", "021")),
)
_SKF_BEARING_FAULTS = {
    "DE": bearing_faults(n_rollers=9, roller_diameter=7.94, pitch_diameter=39.04),
    "FE": bearing_faults(n_rollers=8, roller_diameter=6.75, pitch_diameter=28.5),
}
_NTN_LABEL_PATTERN = "028"  # these defects are in NTN bearings, whose geometry is not published
_HIGH_FS = 48_000
_MAX_SENSOR_CORRELATION = 0.9999
_CREDIT = (
    "Recorded and labeled by the Case Western Reserve University Bearing Data Center, "
    "https://engineering.case.edu/bearingdatacenter. Credit it in what you publish."
)


def fetch_cwru(
    *,
    loads: int | Sequence[int] = (0, 1, 2, 3),
    faults: str | Sequence[str] | None = None,
    sensor: str | Sequence[str] = "DE",
    fault_end: str = "DE",
    fs: int = 12000,
    data_home: str | PathLike | None = None,
    base_url: str = _PUBLISHER_URL,
    progress: bool = True,
) -> Bunch:
    """Download, verify and cache recordings of the CWRU Bearing Data Center.

    The healthy bearing was recorded at 48 kHz only. At ``fs=12000`` it is filtered and decimated,
    so that a classifier cannot distinguish it from the faults by its sampling rate.

    Parameters
    ----------
    loads : int or sequence of int, default=(0, 1, 2, 3)
        Motor loads in horsepower.
    faults : str or sequence of str, optional
        The publisher's labels: "Normal", or the part (inner race "IR", ball "B", outer race "OR")
        and the defect's diameter in thousandths of an inch, and for the outer race its clock
        position: "IR007", "B014", "OR021@6". By default "Normal" and the three parts at 007, 014
        and 021, the outer race at 6 o'clock, as far as they were recorded.
    sensor : {"DE", "FE", "BA"} or a sequence of them, default="DE"
        The accelerometer at the drive end, the fan end or the base. A sequence gives recordings
        of shape (n_channels, n_timepoints). The 48 kHz files, including "Normal", have no "BA",
        and the 028 files only "DE". In five 48 kHz files at load 0, "DE" is a multiple of "FE",
        so requesting both raises an error.
    fault_end : {"DE", "FE"}, default="DE"
        Which bearing is faulty.
    fs : {12000, 48000}, default=12000
        Sampling rate in Hz. Fan-end faults exist at 12000 only.
    data_home : path, optional
        The cache directory, by default within the user's cache directory. Files that you put there
        under the publisher's names, such as ``97.mat``, are verified and never replaced.
    base_url : str, optional
        A mirror to download from instead of the publisher. The checksums still apply.
    progress : bool, default=True
        Show a progress bar for each download.

    Returns
    -------
    Bunch
        ``recordings``, a list of arrays of different lengths; for each its ``target``, ``load``,
        nominal ``rpm``, the same as ``speed`` in Hz, and ``file``; ``fs``; the faulty bearing's
        ``bearing_faults``, or None if any 028 file is included, as those are NTN bearings of
        unpublished geometry; and the credit, ``DESCR``.

    See Also
    --------
    fetch_hit : Bearings at three speeds.

    Examples
    --------
    >>> from sklearn_vibgan.datasets import fetch_cwru, make_windows
    >>> cwru = fetch_cwru(faults=["Normal", "IR007"])  # doctest: +SKIP
    >>> windows = make_windows(cwru.recordings, cwru.target, groups=cwru.load)  # doctest: +SKIP
    """
    sensors = check_choices(sensor, _SENSORS, "sensor")
    files = _select_files(loads, faults, fault_end, fs)
    if "BA" in sensors and (is_high_fs := files.fs == _HIGH_FS).any():
        raise ValueError(
            f"The 48 kHz files, such as {files.file[is_high_fs].iloc[0]}, have only the sensors "
            f"['DE', 'FE']; got sensor={sensor!r}. For 'BA', pass fs=12000 and omit "
            f"{_HEALTHY_LABEL!r} from faults."
        )
    paths = download_files("cwru", files, data_home, base_url, progress)
    recordings = []
    for path, recorded_fs in zip(paths, files.fs, strict=True):
        channels = downsample_recording(_read_channels(path, sensors), recorded_fs, fs)
        recordings.append(channels[0] if isinstance(sensor, str) else channels)
    has_ntn_bearing = files.label.str.contains(_NTN_LABEL_PATTERN).any()
    return Bunch(
        recordings=recordings,
        target=np.array(files.label.tolist()),
        load=np.array(files.load_hp),
        rpm=np.array(files.rpm, float),
        speed=np.array(files.rpm) / 60,
        file=files.file.tolist(),
        fs=fs,
        bearing_faults=None if has_ntn_bearing else dict(_SKF_BEARING_FAULTS[fault_end]),
        DESCR=_CREDIT,
    )


def _select_files(
    loads: int | Sequence[int], faults: str | Sequence[str] | None, fault_end: str, fs: int
) -> pd.DataFrame:
    table = read_file_table("cwru")
    is_faulty = (table.fault_end == fault_end) & (table.fs == fs)
    if not is_faulty.any():
        raise ValueError(
            f"CWRU has no faults with fault_end={fault_end!r} and fs={fs!r}. It has 'DE' at 12000 "
            "and 48000, and 'FE' at 12000."
        )
    table = table[is_faulty | (table.label == _HEALTHY_LABEL)]
    table = table[table.load_hp.isin(check_choices(loads, table.load_hp.tolist(), "loads"))]
    if faults is None:
        return table[table.label.isin(_DEFAULT_LABELS)]
    return table[table.label.isin(check_choices(faults, table.label.tolist(), "faults"))]


def _read_channels(path: Path, sensors: list[str]) -> np.ndarray:
    variables = io.loadmat(path)
    # Some files also hold another file's recording, and some have theirs under another number.
    prefixes = [name.removesuffix("_DE_time") for name in variables if name.endswith("_DE_time")]
    prefix = prefixes[0] if len(prefixes) == 1 else f"X{path.stem:0>3}"
    available = [sensor for sensor in _SENSORS if f"{prefix}_{sensor}_time" in variables]
    if not set(sensors) <= set(available):
        raise ValueError(
            f"{path.name} has only the sensors {available}; got sensor={sensors}. "
            "Choose another sensor, or omit its class from faults."
        )
    channels = {sensor: variables[f"{prefix}_{sensor}_time"].ravel() for sensor in sensors}
    for first, second in combinations(channels, 2):
        if abs(np.corrcoef(channels[first], channels[second])[0, 1]) > _MAX_SENSOR_CORRELATION:
            raise ValueError(
                f"In {path.name}, {first!r} is a multiple of {second!r}, so they are not two "
                f"sensors; got sensor={sensors}. Request one of them, or exclude this file by "
                "loads or faults."
            )
    return np.stack([channels[sensor] for sensor in sensors])
