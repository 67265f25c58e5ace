"""Time sklearn_vibgan against its peers, with equal thread counts, on simulated bearing vibration.

    python benchmarks/speed.py [BENCHMARK ...] [--threads 1 2] [--device cuda]

Prints reStructuredText tables. A value is the median over interleaved rounds, with its
interquartile range (IQR) in percent. A ratio above 1 means that this package is faster. One CPU
thread is measured in CPU time, and everything else in wall time. Requires the `benchmark` extra,
and for fCWT the FFTW library (Debian: libfftw3-single3).
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import peers
import scipy.fft
import torch
from imblearn.pipeline import make_pipeline
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from timing import (
    Clock,
    Job,
    format_three_digits,
    measure_interleaved,
    measure_seconds,
    print_table,
    select_clock,
)
lazy import tsaug

import sklearn_vibgan as vibgan
from sklearn_vibgan.datasets import make_bearing_faults
lazy from sklearn_vibgan.evaluation import predict_recording

# The name of each table row, and its value in each round.
type Measurements = Iterator[tuple[str, Any]]

FS = 12_800
GEOMETRY: dict[str, Any] = {"n_rollers": 9, "roller_diameter": 7.94, "pitch_diameter": 39.04}
FAULTS = {name: vibgan.bearing_faults(**GEOMETRY)[name] for name in ("inner", "outer")}
THREAD_VARIABLES = [f"{name}_NUM_THREADS" for name in ("OMP", "MKL", "OPENBLAS")]


@dataclass(frozen=True)
class Hardware:
    thread_count: int
    device: str

    @property
    def clock(self) -> Clock:
        return select_clock(self.thread_count, self.device)


def simulate_windows(n_samples: Any = (100, 6, 6, 6), length: int = 1024, **options: Any) -> Any:
    return make_bearing_faults(n_samples, length=length, random_state=0, return_X_y=True, **options)


def compare_jobs(
    name: str, jobs: dict[str, Job], n_windows: int, hardware: Hardware, n_rounds: int = 5
) -> Measurements:
    """Yield the time per window of `jobs["ours"]`, and each other job's time divided by it."""
    seconds = measure_interleaved(jobs, hardware.clock, n_rounds, 10 if n_windows == 1 else 2)
    own_seconds = seconds.pop("ours")
    yield f"{name}: microseconds per window", 1e6 * own_seconds / n_windows
    yield from ((f"{name}: ratio to {peer}", seconds[peer] / own_seconds) for peer in seconds)


def compare_batch_sizes(
    name: str, ours: Callable, peer_name: str, peer: Callable, X: np.ndarray, hardware: Hardware
) -> Measurements:
    """Compare on all of X, and on batches so small that the overhead of a call matters."""
    for batch, n_rounds in [(X, 5), (X[:20], 25), (X[:1], 25)]:
        jobs = {"ours": partial(ours, batch), peer_name: partial(peer, batch)}
        label = f"{name}, {len(batch)} x {X.shape[-1]}"
        with scipy.fft.set_workers(hardware.thread_count):
            yield from compare_jobs(label, jobs, len(batch), hardware, n_rounds)


def compare_featurizer(
    name: str, featurizer: Any, peer: Callable, X: np.ndarray, hardware: Hardware
) -> Measurements:
    transform = clone(featurizer).set_params(device=hardware.device).fit(X).transform
    yield from compare_batch_sizes(name, transform, "SciPy", peer, X, hardware)


def measure_cwt(length: int, n_scales: int, n_times: int, hardware: Hardware) -> Measurements:
    name = f"{length} time points to {n_scales} x {n_times}"
    X = simulate_windows(min(2**18 // length, 2**25 // (n_scales * n_times)) // 4, length)[0]
    cwt = vibgan.CWTTransformer(n_scales=n_scales, n_times=n_times, device=hardware.device).fit(X)
    transforms = peers.build_scalogram_peers(
        length, cwt.frequencies_, n_times, hardware.thread_count, torch.device(hardware.device)
    )

    def transform_on_one_thread() -> None:
        torch.set_num_threads(1)
        cwt.transform(X)
        torch.set_num_threads(hardware.thread_count)

    # The slow peers get fewer windows, which can only reduce their memory traffic.
    inputs = {peer: X if peer == "fCWT" else X[: max(1, 2**12 // length)] for peer in transforms}
    jobs: dict[str, Job] = {"ours": partial(cwt.transform, X)}
    jobs |= {peer: partial(transform, inputs[peer]) for peer, transform in transforms.items()}
    jobs |= {"one thread": transform_on_one_thread} if hardware.thread_count > 1 else {}
    totals = measure_interleaved(jobs, hardware.clock, n_rounds=7)
    seconds = {job: total / len(inputs.get(job, X)) for job, total in totals.items()}
    own_seconds = seconds.pop("ours")
    yield f"{name}: microseconds per window", 1e6 * own_seconds
    yield from ((f"{name}: ratio to {peer}", seconds[peer] / own_seconds) for peer in seconds)
    if n_times < length and hardware.thread_count == 1:
        full = clone(cwt).set_params(n_times=None).fit_transform(X[::16])
        pooled = full.reshape(len(full), -1, length // n_times).mean(-1)
        error = np.linalg.norm(cwt.transform(X[::16]) - pooled) / np.linalg.norm(pooled)
        yield f"{name}: % difference from the pooled full-length CWT", 100 * error


def measure_stft(length: int, hardware: Hardware) -> Measurements:
    featurizer, X = vibgan.MultiSTFTFeaturizer(), simulate_windows(2**18 // length, length)[0]
    peer = partial(peers.compute_stfts, sizes=featurizer.fit(X).stft_sizes_)
    yield from compare_featurizer("``MultiSTFTFeaturizer``", featurizer, peer, X, hardware)


def measure_indicators(hardware: Hardware) -> Measurements:
    featurizer, X = vibgan.IndicatorFeaturizer(), simulate_windows(256)[0]
    peer = peers.compute_indicators
    np.testing.assert_allclose(featurizer.fit_transform(X[:9]), peer(X[:9]), 1e-2, 1e-4)
    yield from compare_featurizer("``IndicatorFeaturizer``", featurizer, peer, X, hardware)


def measure_envelope(length: int, hardware: Hardware) -> Measurements:
    X = simulate_windows(128, length, speed_channel=True)[0]
    both = vibgan.EnvelopeFeaturizer(fs=FS)
    plain = clone(both).set_params(envelopes=["plain"])
    in_orders = clone(plain).set_params(speed_channel=-1).fit(X)
    hz_peer = partial(peers.compute_envelope_spectrum, fs=FS)
    order_peer = partial(peers.compute_order_spectrum, fs=FS, orders=in_orders.orders_)
    name = "``EnvelopeFeaturizer``"
    yield from compare_featurizer(f"{name}, plain", plain, hz_peer, X[:, 0], hardware)
    yield from compare_featurizer(f"{name}, both", both, hz_peer, X[:, 0], hardware)
    yield from compare_featurizer(f"{name}, plain in orders", in_orders, order_peer, X, hardware)


def measure_default_orders(hardware: Hardware) -> Measurements:
    """Compare both envelopes in orders, the default, with SciPy's one envelope in Hz."""
    X = simulate_windows(375, 6000, speed_channel=True)[0]
    featurizer = vibgan.EnvelopeFeaturizer(fs=FS, speed_channel=-1, device=hardware.device).fit(X)
    jobs = {
        "ours": partial(featurizer.transform, X),
        "SciPy": partial(peers.compute_envelope_spectrum, X[:, 0], FS),
    }
    name = f"``EnvelopeFeaturizer``, both in orders, {len(X)} x 6000"
    with scipy.fft.set_workers(hardware.thread_count):
        yield from compare_jobs(name, jobs, len(X), hardware)


def measure_samplers(hardware: Hardware) -> Measurements:
    n_windows, warp = 2000, tsaug.TimeWarp(seed=0)
    X, y = simulate_windows(speeds=30, speed_channel=True, **GEOMETRY)
    is_healthy = y == "normal"
    X[is_healthy] = simulate_windows(
        (100, 0, 0, 0), speeds=(20, 25), speed_channel=True, **GEOMETRY
    )[0]
    injection = vibgan.InjectionSampler(FAULTS, fs=FS, speed_channel=-1)
    samplers = {
        "``SpliceSampler``": vibgan.SpliceSampler().fit(X[:, 0], y),
        "``SpliceSampler``, to other speeds": vibgan.SpliceSampler(speed_channel=-1).fit(X, y),
        "``InjectionSampler``": injection.fit(X[is_healthy], y[is_healthy]),
    }
    peer = partial(warp.augment, np.resize(X[y == "inner", 0], (n_windows, X.shape[-1])))
    for name, sampler in samplers.items():
        jobs = {"ours": partial(sampler.sample, {"inner": n_windows}), "tsaug's time warp": peer}
        yield from compare_jobs(name, jobs, n_windows, hardware)


def measure_speed_conversion(hardware: Hardware) -> Measurements:
    """Measure the growth of the time with the window length, which is 8 if it is linear."""
    jobs = {}
    for length in (2**16, 2**19):
        X, y = simulate_windows((2, 1, 0, 0), length, speeds=30, speed_channel=True)
        sampler = vibgan.SpliceSampler(speed_channel=-1, speeds=1500, random_state=0)
        jobs[str(length)] = partial(sampler.fit_resample, X, y)
    short, long = measure_interleaved(jobs, hardware.clock, n_rounds=3, n_calls=1).values()
    yield "Speed conversion: time for windows of 2^19 over time for 2^16", long / short


def measure_stream(hardware: Hardware) -> Measurements:
    X, y = simulate_windows()
    batch_size, n_batches, rng = 32, 50, np.random.default_rng(0)
    augmenter = tsaug.TimeWarp(seed=0) + tsaug.AddNoise(scale=0.01, seed=0)
    sampler = vibgan.SpliceSampler(random_state=0).fit(X, y)

    def augment_batches() -> list:
        indices = rng.integers(len(X), size=(n_batches, batch_size))
        return [augmenter.augment(X[batch_indices]) for batch_indices in indices]

    jobs = {
        "ours": partial(list, sampler.stream(batch_size=batch_size, n_batches=n_batches)),
        "tsaug's warp and noise": augment_batches,
    }
    name = f"``SpliceSampler.stream``, batches of {batch_size}"
    yield from compare_jobs(name, jobs, batch_size * n_batches, hardware)


def measure_gan(name: str, hardware: Hardware) -> Measurements:
    (X, y), n_windows = simulate_windows(), 128
    sampler = getattr(vibgan, name)(random_state=0, device=hardware.device)
    clone(sampler).set_params(max_steps=1).fit(X, y)  # torch imports more on first use
    seconds = measure_seconds(partial(sampler.fit, X, y), hardware.clock)
    yield f"``{name}``: seconds to fit {len(X)} windows, one run", seconds
    jobs: dict[str, Job] = {"ours": partial(sampler.sample, {y[-1]: n_windows})}
    yield from compare_jobs(f"``{name}.sample``", jobs, n_windows, hardware, n_rounds=3)


def measure_open_set(hardware: Hardware) -> Measurements:
    X, y = simulate_windows((200, 20, 20, 20), 6000, speeds=30)
    model = make_pipeline(vibgan.MultiSTFTFeaturizer(device=hardware.device), LogisticRegression())
    open_set = vibgan.OpenSetClassifier(model)
    jobs = {"ours": partial(open_set.fit, X, y), "its estimator": partial(model.fit, X, y)}
    yield from compare_jobs("``OpenSetClassifier.fit``", jobs, len(X), hardware, n_rounds=3)
    name = "``OpenSetClassifier.predict``"
    yield from compare_batch_sizes(
        name, open_set.predict, "its estimator", model.predict, X, hardware
    )


def measure_speed_estimator(hardware: Hardware) -> Measurements:
    X = simulate_windows((200, 0, 0, 0), 6000, speeds=(29, 30, 31))[0]
    estimator = vibgan.SpeedEstimator(fs=FS, rpm=1800)
    jobs: dict[str, Job] = {"ours": partial(estimator.fit, X)}
    yield from compare_jobs("``SpeedEstimator.fit``", jobs, len(X), hardware, n_rounds=3)
    name, peer = "``SpeedEstimator.transform``", partial(peers.compute_envelope_spectrum, fs=FS)
    yield from compare_batch_sizes(name, estimator.transform, "SciPy's envelope", peer, X, hardware)


def measure_recording(hardware: Hardware) -> Measurements:
    fs, length = 25_600, 1024
    X, y = simulate_windows(50, length, fs=fs)
    featurizer = vibgan.MultiSTFTFeaturizer(device=hardware.device)
    model = make_pipeline(featurizer, LogisticRegression(max_iter=1000)).fit(X, y)
    recording = np.resize(X, 600 * fs)
    jobs = {
        "ours": partial(predict_recording, model, recording, length=length),
        "model": partial(model.predict_proba, recording.reshape(-1, length)),
    }
    own, model_only = measure_interleaved(jobs, hardware.clock, n_rounds=3, n_calls=1).values()
    yield "``predict_recording``: seconds for 10 minutes at 25.6 kHz", own
    yield "``predict_recording``: ratio to the model alone", model_only / own


def measure_search(hardware: Hardware) -> Measurements:
    if hardware.thread_count > 1:
        return
    X, y = simulate_windows()
    sampler = vibgan.TransformerSTFTGANSampler(max_steps=20, random_state=0, device=hardware.device)
    pipeline = make_pipeline(sampler, vibgan.MultiSTFTFeaturizer(device=hardware.device), SVC())
    search = GridSearchCV(pipeline, {"svc__C": [1, 10]}, cv=2, refit=False, error_score="raise")
    jobs = {str(n): partial(clone(search).set_params(n_jobs=n).fit, X, y) for n in (1, 2)}
    serial, parallel = measure_interleaved(jobs, time.perf_counter, n_rounds=3, n_calls=1).values()
    yield "Grid search with ``n_jobs=2``: ratio to ``n_jobs=1``, in wall time", serial / parallel


def measure_import(hardware: Hardware) -> Measurements:
    if hardware.thread_count > 1:
        return
    script = (
        "import time, torch, skorch, imblearn; start = time.process_time(); "
        "import sklearn_vibgan; sklearn_vibgan.TACGANSampler(); print(time.process_time() - start)"
    )
    seconds = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(3)]
    yield "Importing a GAN: seconds after torch, skorch and imbalanced-learn", seconds


TABLES: dict[str, dict[str, Callable[[Hardware], Measurements]]] = {
    "Continuous wavelet transform": {
        f"cwt-{length}-to-{n_scales}x{n_times}": partial(measure_cwt, length, n_scales, n_times)
        for length, n_scales, n_times in [
            (1024, 64, 64), (4096, 96, 128), (1024, 128, 1024), (3000, 64, 3000)
        ]
    },
    "Features, by windows x time points": {
        **{f"stft-{length}": partial(measure_stft, length) for length in (1024, 3000)},
        "indicators": measure_indicators,
        # 5003 is prime, the slowest case for an FFT.
        **{f"envelope-{n}": partial(measure_envelope, n) for n in (4096, 5003, 6000)},
        "envelope-default": measure_default_orders,
    },
    "Synthetic windows of 1024 time points": {
        "samplers": measure_samplers,
        "stream": measure_stream,
        "gan-tacgan": partial(measure_gan, "TACGANSampler"),
        "gan-stft": partial(measure_gan, "TransformerSTFTGANSampler"),
    },
    "Diagnosis": {"open-set": measure_open_set, "speed-estimator": measure_speed_estimator},
    "Complete tasks": {
        "speed-conversion": measure_speed_conversion,
        "recording": measure_recording,
        "search": measure_search,
        "import": measure_import,
    },
}  # fmt: skip
BENCHMARKS = {name: function for table in TABLES.values() for name, function in table.items()}


def run_worker(names: list[str], thread_count: int, device: str) -> dict[str, dict[str, list]]:
    """Run benchmarks in a subprocess, since the libraries read their thread counts on import."""
    command = [sys.executable, __file__, *names, "--worker", "--device", device]
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(thread_count))
    return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])


def format_cells(values: list[float] | None) -> list[str]:
    """Return the median, and the interquartile range in percent of it."""
    if values is None:
        return ["", ""]
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    relative_range = f"{100 * (high - low) / median:.0f}" if len(values) > 1 else ""
    return [format_three_digits(median), relative_range]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    choices = ", ".join(BENCHMARKS)
    parser.add_argument("prefixes", nargs="*", help=f"names or prefixes of: {choices}")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    for prefix in args.prefixes:
        if not any(name.startswith(prefix) for name in BENCHMARKS):
            parser.error(f"no benchmark starts with {prefix!r}; the benchmarks are {choices}")
    names = [name for name in BENCHMARKS if name.startswith(tuple(args.prefixes or [""]))]

    if args.worker:
        hardware, results = Hardware(torch.get_num_threads(), args.device), {}
        for name in names:
            print(f"Timing {name} on {hardware.thread_count} thread(s)", file=sys.stderr)
            rows = BENCHMARKS[name](hardware)
            results[name] = {row: np.ravel(values).tolist() for row, values in rows}
        print(json.dumps(results))
        return
    runs = [run_worker(names, thread_count, args.device) for thread_count in args.threads]
    header = [name for n in args.threads for name in (f"{n} thread{'s' * (n > 1)}", "IQR, %")]
    for title, members in TABLES.items():
        table = {
            row: [cell for run in runs for cell in format_cells(run[name].get(row))]
            for name in names
            if name in members
            for results in runs
            for row in results[name]
        }
        if table:
            print_table(title, header, table)


if __name__ == "__main__":
    main()
