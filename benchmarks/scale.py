"""Time and peak extra memory of the public functions and estimators, as the input grows.

    python benchmarks/scale.py [NAME ...] [--sizes SIZE ...] [--device cuda]

Starting from 1,000 simulated windows of 1024 time points and one channel, one dimension changes
at a time. The last table fits each sampler to few and many healthy windows. Networks train for 10
steps, so that training does not hide what depends on the size. Each value is from one run, and the
memory includes the result. One CPU thread (OMP_NUM_THREADS=1) is measured in CPU time, and
everything else in wall time. Prints reStructuredText tables.
"""

import argparse
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import torch
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from timing import Clock, Job, measure_seconds_and_peak_bytes, print_table, select_clock

import sklearn_vibgan as vibgan
from sklearn_vibgan import datasets, evaluation, metrics, plotting

SAMPLERS = ("SpliceSampler", "TACGANSampler", "TransformerSTFTGANSampler")
DISPLAYS = [name for name in plotting.__all__ if hasattr(getattr(plotting, name), "from_samples")]
FS = 12_800
# The orders are high enough for a window of 256 time points to contain three impacts.
FAULTS = {"inner": vibgan.Fault(11.4, modulation=1), "outer": vibgan.Fault(8.6)}


@dataclass(frozen=True)
class InputSize:
    counts: tuple[int, ...] = (700, 100, 100, 100)
    length: int = 1024
    channels: int = 1

    def simulate_windows(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return windows whose channels are independent bearings of one class."""
        counts = [count * self.channels for count in self.counts]
        X, y = datasets.make_bearing_faults(
            counts, length=self.length, random_state=seed, return_X_y=True
        )
        order = np.argsort(y, kind="stable")
        X = X[order].reshape(-1, self.channels, self.length)
        return X, y[order][:: self.channels]


SIZES = {
    "12 windows": InputSize((6, 2, 2, 2)),
    "1,000 windows": InputSize(),
    "24,000 windows": InputSize((16_800, 2400, 2400, 2400)),
    "256 time points": InputSize(length=256),
    "6,000 time points": InputSize(length=6000),
    "16,384 time points": InputSize(length=16_384),
    "6 channels": InputSize(channels=6),
}
HEALTHY_SIZES = {
    f"{n:,} healthy, 20 per fault": InputSize((n, 20, 20, 20)) for n in (1000, 100_000)
}


def build_estimator(name: str, *args: Any, device: str, **options: Any) -> Any:
    estimator = getattr(vibgan, name)(*args, **options)
    settings = {"max_steps": 10, "random_state": 0, "device": device}
    return estimator.set_params(
        **{key: settings[key] for key in settings.keys() & estimator.get_params()}
    )


def build_jobs(size: InputSize, device: str) -> dict[str, Job]:
    """Return one call of each public name. A second simulation is the synthetic data."""
    (X, y), (X_other, y_other) = size.simulate_windows(0), size.simulate_windows(1)
    build = partial(build_estimator, device=device)
    model = make_pipeline(build("MultiSTFTFeaturizer"), LinearSVC())
    recording = X.reshape(size.channels, -1)
    rpm = np.where(y == "normal", np.resize([1500, 1800, 2100], len(y)), 1800)
    X_speed, is_healthy = vibgan.with_speed(X, rpm), y == "normal"
    cut_windows = partial(datasets.make_windows, [recording], length=size.length)
    fitted_model = clone(model).fit(X[:: 1 + len(X) // 50], y[:: 1 + len(X) // 50])
    envelope = build("EnvelopeFeaturizer", fs=FS, speed_channel=-1)
    injection = build("InjectionSampler", FAULTS, fs=FS, rpm=3000)

    def draw_display(name: str) -> None:
        getattr(plotting, name).from_samples(X, y, X_other, y_other)
        plt.close("all")

    return {
        "CWTTransformer": partial(build("CWTTransformer").fit_transform, X),
        "MultiSTFTFeaturizer": partial(build("MultiSTFTFeaturizer").fit_transform, X),
        "IndicatorFeaturizer": partial(build("IndicatorFeaturizer").fit_transform, X),
        "EnvelopeFeaturizer, in orders": partial(envelope.fit_transform, X_speed),
        **{name: partial(build(name).fit_resample, X, y) for name in SAMPLERS},
        "SpliceSampler, to other speeds": partial(
            build("SpliceSampler", speed_channel=-1).fit_resample, X_speed, y
        ),
        "SpliceSampler.stream, 100 batches": lambda: sum(
            1 for _ in build("SpliceSampler").fit(X, y).stream()
        ),
        "InjectionSampler": partial(injection.fit_resample, X[is_healthy], y[is_healthy]),
        "CNNClassifier": lambda: build("CNNClassifier").fit(X, y).predict(X),
        "OpenSetClassifier": lambda: (
            build("OpenSetClassifier", build("CNNClassifier")).fit(X, y).predict(X)
        ),
        "SpeedEstimator": partial(build("SpeedEstimator", fs=FS, rpm=12_000).fit_transform, X),
        "make_bearing_faults": partial(
            datasets.make_bearing_faults, size.counts, length=size.length
        ),
        "make_rotor_faults": partial(datasets.make_rotor_faults, size.counts, length=size.length),
        "make_windows": cut_windows,
        "make_windows, at half the rate": partial(cut_windows, fs=FS, target_fs=FS / 2),
        "predict_recording": lambda: evaluation.predict_recording(
            fitted_model, recording, length=size.length
        ),
        "mmd": partial(metrics.mmd, X, X_other),
        "js_divergence": partial(metrics.js_divergence, X, X_other),
        "quality_report": partial(metrics.quality_report, X, y, X_other, y_other),
        "compare_samplers": partial(
            evaluation.compare_samplers,
            {"splice": build("SpliceSampler")},
            model,
            X,
            y,
            groups=range(len(X)),
            cv=2,
        ),
        **{name: partial(draw_display, name) for name in DISPLAYS},
    }


def build_fit_jobs(size: InputSize, device: str) -> dict[str, Job]:
    """Return calls of `fit`, since the output of `fit_resample` grows with the healthy class."""
    X, y = size.simulate_windows(0)
    return {
        f"{name}.fit": partial(build_estimator(name, device=device).fit, X, y) for name in SAMPLERS
    }


def print_measurements(
    make_jobs: Callable[[InputSize], dict[str, Job]],
    sizes: dict[str, InputSize],
    prefixes: tuple[str, ...],
    clock: Clock,
) -> None:
    """Print a table of time and one of memory, for the jobs whose names have one of `prefixes`."""
    warmup_jobs = make_jobs(InputSize((20, 10, 10, 10), length=512))
    names = [name for name in warmup_jobs if name.startswith(prefixes)]
    if not names or not sizes:
        return
    for name in names:
        warmup_jobs[name]()  # the first call also imports and fills caches
    times, memory = {name: [] for name in names}, {name: [] for name in names}
    for label, size in sizes.items():
        jobs = make_jobs(size)
        for name in names:
            try:
                seconds, peak_bytes = measure_seconds_and_peak_bytes(jobs.pop(name), clock)
                cells = f"{seconds:.2f}", f"{peak_bytes / 2**20:.0f}"
            except (MemoryError, ValueError) as error:
                cells = "error", "error"
                print(error, file=sys.stderr)
            print(f"{name}, {label}:", *cells, file=sys.stderr)
            times[name].append(cells[0])
            memory[name].append(cells[1])
    for title, table in [("Seconds", times), ("MiB", memory)]:
        rows = {re.sub(r"^[\w.]+", r"``\g<0>``", name): cells for name, cells in table.items()}
        print_table(title, list(sizes), rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    labels = [*SIZES, *HEALTHY_SIZES]
    parser.add_argument("prefixes", nargs="*", help="public names or their prefixes; default: all")
    parser.add_argument("--sizes", nargs="+", choices=labels, default=labels)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    names = [*build_jobs(SIZES["12 windows"], args.device)]
    for prefix in args.prefixes:
        if not any(name.startswith(prefix) for name in names):
            parser.error(f"no name starts with {prefix!r}; the names are {', '.join(names)}")
    plt.switch_backend("agg")
    prefixes = tuple(args.prefixes or [""])
    clock = select_clock(torch.get_num_threads(), args.device)
    for make_jobs, sizes in [(build_jobs, SIZES), (build_fit_jobs, HEALTHY_SIZES)]:
        selected = {label: size for label, size in sizes.items() if label in args.sizes}
        print_measurements(partial(make_jobs, device=args.device), selected, prefixes, clock)


if __name__ == "__main__":
    main()
