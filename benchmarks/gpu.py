"""Time fits and transforms on a GPU beside one CPU core, then train both paper() configurations.

    python benchmarks/gpu.py
    python benchmarks/gpu.py --device cpu --quick

`./dev gpu` runs the first command after the GPU tests. The data is simulated, so nothing is
downloaded. The exit status is 1 if two runs with one seed differ on the device.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from multi_stft_paper import count_missing_samples, score_waveforms
from published_size import ACCURACY, sample_during_training, score_scalograms
from recordings import Task
from sklearn.base import clone
from tacgan_paper import TEST_COUNT, TRAIN_COUNT, convert_to_scalograms
from timing import format_three_digits, measure_seconds, print_table

from sklearn_vibgan import (
    CNNClassifier,
    CWTTransformer,
    MultiSTFTFeaturizer,
    TACGANSampler,
    TransformerSTFTGANSampler,
)
from sklearn_vibgan.datasets import make_bearing_faults, make_rotor_faults


def simulate_task(simulator: Any, train_counts: Any, test_count: int, length: int) -> Task:
    simulate = partial(simulator, length=length, return_X_y=True)
    return Task(*simulate(train_counts, random_state=0), *simulate(test_count, random_state=1))


def run_estimator(estimator: Any, task: Task, device: str) -> np.ndarray:
    """Fit a copy of `estimator` on `device`, and return its samples, probabilities or features."""
    estimator = clone(estimator).set_params(device=device)
    if hasattr(estimator, "fit_resample"):
        return estimator.fit_resample(task.X, task.y)[0]
    estimator.fit(task.X, task.y)
    output_method = getattr(estimator, "predict_proba", None) or estimator.transform
    return output_method(task.X_test)


def time_estimator(estimator: Any, task: Task, device: str) -> tuple[list[float], bool]:
    """Return the seconds of two runs on `device` and one on the CPU, and whether the two agree."""
    outputs: list[np.ndarray] = []
    seconds = [
        measure_seconds(lambda name=name: outputs.append(run_estimator(estimator, task, name)))
        for name in (device, device, "cpu")
    ]
    return seconds, np.array_equal(*outputs[:2])


def report_timings(device: str, is_quick: bool) -> bool:
    """Print the timings, and return whether every result was repeatable."""
    task = simulate_task(
        make_bearing_faults, *((4, 2, 2, 2), 2, 256) if is_quick else ((100, 6, 6, 6), 1000, 1024)
    )
    params = {"random_state": 0} | ({"max_steps": 1, "batch_size": 2} if is_quick else {})
    estimators = {
        "TACGANSampler": TACGANSampler(**params),
        "TransformerSTFTGANSampler": TransformerSTFTGANSampler(**params),
        "CNNClassifier": CNNClassifier(**params),
        "CWTTransformer": CWTTransformer(),
        "MultiSTFTFeaturizer": MultiSTFTFeaturizer(),
    }
    results = {name: time_estimator(e, task, device) for name, e in estimators.items()}
    rows = {
        name: [*map(format_three_digits, [*seconds, seconds[2] / seconds[1]]), str(is_repeatable)]
        for name, (seconds, is_repeatable) in results.items()
    }
    header = [f"{device}, first run", f"{device}, second run", "One core", "Speedup", "Repeatable"]
    print_table("Seconds with default parameters", header, rows)
    return all(is_repeatable for _, is_repeatable in results.values())


def report_paper_training(device: str, timeout_seconds: float, is_quick: bool) -> None:
    """Print a CNN's accuracy before and after training each published configuration."""
    params: dict[str, Any] = {"device": device, "random_state": 0}
    train_count, test_count, length, image_size = TRAIN_COUNT, TEST_COUNT, 1024, 32
    score_params = {}
    if is_quick:
        params |= {"max_steps": 1, "batch_size": 2, "depth": 1}
        train_count, test_count, length, image_size = 4, 2, 128, 8
        score_params = {"max_steps": 1}
    bearing_task = simulate_task(make_bearing_faults, train_count, test_count, length)
    bearing_task = convert_to_scalograms(bearing_task, image_size)
    rotor_task = simulate_task(make_rotor_faults, (train_count, 2, 2, 2), test_count, length)
    experiments = [
        (TACGANSampler, bearing_task, dict.fromkeys(bearing_task.y, train_count), score_scalograms),
        (TransformerSTFTGANSampler, rotor_task, count_missing_samples(rotor_task), score_waveforms),
    ]
    for sampler_class, task, counts, score_samples in experiments:
        print(f"{sampler_class.__name__}.paper() on simulated data:", end=" ", flush=True)
        with tempfile.TemporaryDirectory() as directory:
            datasets = sample_during_training(
                sampler_class.paper(**params), task, counts, timeout_seconds, Path(directory)
            )
        for step in (0, max(datasets)):
            accuracy = score_samples(task, *datasets[step], seed=0, **score_params)[ACCURACY]
            print(f"  step {step}: {accuracy:.1f} % test accuracy", flush=True)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--minutes", type=float, default=2, help="timeout for each paper() fit")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to test this script")
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)
    if options.device != "cpu":
        print(f"{torch.cuda.get_device_name(options.device)}, torch {torch.__version__}")
    is_repeatable = report_timings(options.device, options.quick)
    report_paper_training(options.device, 60 * options.minutes, options.quick)
    return 0 if is_repeatable else 1


if __name__ == "__main__":
    sys.exit(main())
