"""Array allocation that checks the available memory first."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import DTypeLike

_CGROUP_MEMBERSHIP_FILE = Path("/proc/self/cgroup")
_CGROUP_ROOT_DIRECTORY = Path("/sys/fs/cgroup")
_MAX_UNCHECKED_BYTES = 2**24  # querying the system would take longer than a small transform


def allocate_array(shape: tuple[int, ...], dtype: DTypeLike, hint: str) -> np.ndarray:
    """Return an uninitialized array, or raise a MemoryError with its size and the remedy `hint`."""
    byte_count = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    try:
        # Linux overcommits memory, and kills the process when the pages are first written.
        if byte_count > _MAX_UNCHECKED_BYTES and byte_count > _get_available_bytes():
            raise MemoryError
        return np.empty(shape, dtype)
    except MemoryError:
        raise MemoryError(
            f"An output of shape {shape} needs {byte_count / 2**30:,.1f} GiB, more memory than "
            f"is available to this process. {hint}"
        ) from None


def _get_available_bytes() -> int:
    """Return the system's available memory, or the remainder of a cgroup limit if that is less."""
    resident_bytes = psutil.Process().memory_info().rss
    remainders = [limit - resident_bytes for limit in _read_cgroup_limits()]
    return min([psutil.virtual_memory().available, *remainders])


def _read_cgroup_limits() -> Iterator[int]:
    """Yield the byte limits that containers, Slurm or systemd set on the cgroup and its parents."""
    for line in _CGROUP_MEMBERSHIP_FILE.read_text().splitlines() if psutil.LINUX else ():
        _, controllers, path = line.split(":", 2)  # cgroup v2 names no controllers
        file_name = "memory.limit_in_bytes" if controllers else "memory.max"
        cgroup = Path(path.lstrip("/"))
        for directory in (cgroup, *cgroup.parents):
            file = _CGROUP_ROOT_DIRECTORY / controllers / directory / file_name
            if file.exists() and (limit := file.read_text().strip()) != "max":
                yield int(limit)
