"""The bearing recordings of the Harbin Institute of Technology."""

from collections.abc import Sequence
from os import PathLike

import numpy as np
from scipy import io
from sklearn.utils import Bunch

from ..dsp.resampling import downsample_recording
from ..physics.kinematics import bearing_faults
from ..utils.parameters import check_real
from ._download import check_choices, download_files, read_file_table

_PUBLISHER_URL = (
    "https://raw.githubusercontent.com/hitwzc/Bearing-datasets/"
    "12e46cd1b4a40f396c2bd6e245be5bafe18b1989/SpectraQuest%20MFS%20dataset/"
)
_PUBLISHED_FS = 51_200
_CREDIT = (
    "Recorded and labeled by the sensing and measurement laboratory of the Harbin Institute of "
    "Technology, https://github.com/hitwzc/Bearing-datasets, and free to use for classifying "
    "bearing faults. Cite Wang et al. 2022, Meas. Sci. Technol. 33, 105109."
)


def fetch_hit(
    *,
    rpm: int | Sequence[int] = (600, 900, 1200),
    faults: str | Sequence[str] | None = None,
    fs: float = _PUBLISHED_FS,
    data_home: str | PathLike | None = None,
    base_url: str = _PUBLISHER_URL,
    progress: bool = True,
) -> Bunch:
    """Download, verify and cache the HIT-SM recordings from a SpectraQuest MFS test rig.

    Three speeds, and three damaged 6205 bearings for each race: 21 recordings of 5.12 s, 37 MB in
    all. Their gains differ by class, so scale each window before you score a classifier.

    Parameters
    ----------
    rpm : int or sequence of int, default=(600, 900, 1200)
        Shaft speeds in rpm.
    faults : str or sequence of str, optional
        The publisher's labels, by default all: "Normal", or the race (inner "IR", outer "OR")
        and the angular extent of the defect in degrees, 2, 5 or 8, as in "IR2".
    fs : float, default=51200
        Sampling rate in Hz. Below the published 51200, the recordings are filtered and resampled.
    data_home : path, optional
        The cache directory, by default within the user's cache directory. Files that you put there
        under the publisher's names, such as ``IR2_600.mat``, are verified and never replaced.
    base_url : str, optional
        A mirror to download from instead of the publisher. The checksums still apply.
    progress : bool, default=True
        Show a progress bar for each download.

    Returns
    -------
    Bunch
        ``recordings``, a list of arrays; for each its ``target``, nominal ``rpm`` and ``file``;
        ``fs``; the bearing's ``bearing_faults``; and the credit, ``DESCR``.

    See Also
    --------
    fetch_cwru : Bearings at four loads, at nearly one speed.

    Examples
    --------
    >>> from sklearn_vibgan.datasets import fetch_hit, make_windows
    >>> hit = fetch_hit(fs=12_800)  # doctest: +SKIP
    >>> windows = make_windows(hit.recordings, hit.target, rpm=hit.rpm)  # doctest: +SKIP
    """
    check_real(fs, "fs", min_val=100, max_val=_PUBLISHED_FS)
    files = read_file_table("hit")
    files = files[files.rpm.isin(check_choices(rpm, files.rpm.tolist(), "rpm"))]
    if faults is not None:
        files = files[files.label.isin(check_choices(faults, files.label.tolist(), "faults"))]
    paths = download_files("hit", files, data_home, base_url, progress)
    columns = (io.loadmat(path)[name] for path, name in zip(paths, files.variable, strict=True))
    return Bunch(
        recordings=[downsample_recording(column.ravel(), _PUBLISHED_FS, fs) for column in columns],
        target=np.array(files.label.tolist()),
        rpm=np.array(files.rpm, float),
        file=files.file.tolist(),
        fs=fs,
        bearing_faults=bearing_faults(n_rollers=9, roller_diameter=7.94, pitch_diameter=39.04),
        DESCR=_CREDIT,
    )
