"""Time and memory measurement, and table output, for the benchmarks."""

import csv
import io
import textwrap
import threading
import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import psutil

type Job = Callable[[], object]
type Clock = Callable[[], float]

_MEMORY_POLL_SECONDS = 0.005


def measure_seconds(job: Job, clock: Clock = time.perf_counter) -> float:
    """Return the duration of one call."""
    start = clock()
    job()
    return clock() - start


def measure_interleaved(
    jobs: Mapping[str, Job], clock: Clock, n_rounds: int, n_calls: int = 2
) -> dict[str, np.ndarray]:
    """Return the seconds of each job in each round, after one warm-up call.

    The jobs alternate, so that load on the machine affects them equally. A round counts the fastest
    of `n_calls`, so that no job pays for the memory that the previous one released.
    """
    for job in jobs.values():
        job()
    seconds = [
        [min(measure_seconds(job, clock) for _ in range(n_calls)) for job in jobs.values()]
        for _ in range(n_rounds)
    ]
    return dict(zip(jobs, np.transpose(seconds), strict=True))


def measure_seconds_and_peak_bytes(job: Job, clock: Clock) -> tuple[float, int]:
    """Return the duration of one call, and the peak increase of resident memory during it."""
    process, finished = psutil.Process(), threading.Event()
    resident_bytes = [process.memory_info().rss]

    def poll_memory() -> None:
        while not finished.wait(_MEMORY_POLL_SECONDS):
            resident_bytes.append(process.memory_info().rss)

    poller = threading.Thread(target=poll_memory)
    poller.start()
    results = []
    try:
        seconds = measure_seconds(lambda: results.append(job()), clock)
    finally:
        finished.set()
        poller.join()
    return seconds, max(*resident_bytes, process.memory_info().rss) - resident_bytes[0]


def select_clock(thread_count: int, device: str) -> Clock:
    """Return a clock of CPU time for one CPU thread, and else of wall time."""
    return time.thread_time if thread_count == 1 and device == "cpu" else time.perf_counter


def format_three_digits(value: float) -> str:
    """Format `value` with three significant digits."""
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def print_table(title: str, header: Sequence[str], rows: Mapping[str, Sequence[str]]) -> None:
    """Print a reStructuredText table, with the name of each row in its first column."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [["", *header], *([name, *cells] for name, cells in rows.items())]
    )
    print(f".. csv-table:: {title}\n   :header-rows: 1\n")
    print(textwrap.indent(text.getvalue(), "   "), flush=True)
