"""Error and fidelity from a few real windows of each fault, as reStructuredText tables.

    python benchmarks/accuracy.py cwru hit --aeon-python aeon-env/bin/python
    python benchmarks/accuracy.py hit --ablation
    python benchmarks/accuracy.py cwru --other-load --cnn-steps 0

A source is the word cwru or hit, or a directory of recordings, as recordings.py describes.

Training takes 100 healthy windows and --shots of each fault, of 1024 time points, from the first
half of each recording. Testing takes 60 windows of each class from the second half, so this
measures learning on a known machine. With --other-load each fault is trained at one load, which
the seed selects and the rpm identifies, and is tested at the others.

The method "real" trains on 100 real windows of each class, at every load. OHIT and ESMOTE need an
environment of their own: python -m venv aeon-env && aeon-env/bin/pip install aeon
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from comparison import (
    Scores,
    build_parser,
    format_credits,
    format_scores,
    parse_options,
    run_trials,
)
from methods import AEON_METHODS, ERROR_DECIMALS, SAMPLERS, oversample, score_classifiers
from numpy.lib.stride_tricks import sliding_window_view
from recordings import Recordings, Task, build_few_shot_task, build_transfer_task
from scipy import stats

from sklearn_vibgan.metrics import mmd_by_class

HEALTHY_COUNT = 100
SEGMENT_LENGTH = 128
MAX_COPYING_WINDOW_COUNT = 30  # per class
REFERENCE_METHODS = ["none", "SMOTE", *AEON_METHODS, "shifts"]
DEFAULT_METHODS = [*REFERENCE_METHODS, "splice", "untrained", "tacgan", "stft-gan", "real"]
FIDELITY_DECIMALS = {"Copying": 3, "Kurtosis error": 1, "MMD": 3}


def build_task(dataset: Recordings, seed: int, options: argparse.Namespace, real: bool) -> Task:
    if not options.other_load:
        return build_few_shot_task(dataset, HEALTHY_COUNT if real else options.shots, seed)
    X, y, X_test, y_test = build_transfer_task(
        dataset, "one-speed", seed, shots=options.shots, fully_supervised=real, length=1024
    )
    return Task(X[:, :-1], y, X_test[:, :-1], y_test)


def compute_copying(X_train: np.ndarray, X: np.ndarray) -> float:
    """Return the median over X's segments of the highest correlation with any training segment."""

    def extract_segments(windows: np.ndarray, step: int) -> np.ndarray:
        segments = sliding_window_view(windows, SEGMENT_LENGTH, axis=-1)[..., ::step, :]
        return np.nan_to_num(stats.zscore(segments.reshape(-1, SEGMENT_LENGTH), axis=-1))

    segments = extract_segments(X[:MAX_COPYING_WINDOW_COUNT], SEGMENT_LENGTH)
    return np.median((segments @ extract_segments(X_train, 1).T).max(1)) / SEGMENT_LENGTH


def compute_kurtosis_error(X_real: np.ndarray, X: np.ndarray) -> float:
    """Return the absolute log ratio of the median kurtoses, in percent."""
    real, other = (np.median(stats.kurtosis(x, axis=-1, fisher=False)) for x in (X_real, X))
    return 100 * abs(np.log(other / real))


def score_fidelity(task: Task, X: np.ndarray, y: np.ndarray, *, real: bool) -> Scores:
    """Compare the fault windows X with the task's: means over the fault classes.

    Real windows X can include the training windows, so their copying is that of the test windows.
    """
    labels, counts = np.unique_counts(task.y)
    faults = labels[counts < HEALTHY_COUNT]
    X, y = X[np.isin(y, faults)], y[np.isin(y, faults)]
    is_fault = np.isin(task.y_test, faults)
    X_test, y_test = task.X_test[is_fault], task.y_test[is_fault]
    copying = [
        compute_copying(task.X[task.y == k], X_test[y_test == k] if real else X[y == k])
        for k in faults
    ]
    kurtosis_errors = [compute_kurtosis_error(X_test[y_test == k], X[y == k]) for k in faults]
    return {
        "Copying": float(np.mean(copying)),
        "Kurtosis error": float(np.mean(kurtosis_errors)),
        "MMD": float(mmd_by_class(X_test, y_test, X, y, input_type="signal").mean()),
    }


def score_method(
    dataset: Recordings, method: str, seed: int, options: argparse.Namespace
) -> Scores:
    task = build_task(dataset, seed, options, real=False)
    if real := method == "real":
        X, y, _, _ = build_task(dataset, seed, options, real=True)
    else:
        X, y = oversample(task, method, seed, aeon_python=options.aeon_python)
    scores = score_classifiers(task._replace(X=X, y=y), seed, options.cnn_steps)
    if not options.other_load and (real or method in SAMPLERS):
        start = 0 if real else len(task.X)
        scores |= score_fidelity(task, X[start:], y[start:], real=real)
    return scores


def main() -> None:
    parser = build_parser(__doc__, [*REFERENCE_METHODS, *SAMPLERS, "real"])
    parser.add_argument("--shots", type=int, default=6, help="windows per fault (default: 6)")
    parser.add_argument("--cnn-steps", type=int, default=200, help="0 omits the CNN (default: 200)")
    parser.add_argument("--aeon-python", type=Path, help="an interpreter with aeon installed")
    parser.add_argument("--baseline", default="splice", help="the method of paired differences")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--ablation", action="store_true", help="remove each loss; report fidelity")
    mode.add_argument("--other-load", action="store_true", help="test the faults at other loads")
    options, datasets = parse_options(parser)
    if not 2 <= options.shots < HEALTHY_COUNT - 1:
        parser.error(f"--shots must be from 2 to {HEALTHY_COUNT - 2}; got {options.shots}")
    try:
        for dataset in datasets:
            build_task(dataset, 0, options, real=False)
    except ValueError as error:
        parser.error(str(error))
    if options.methods is None:
        methods = [*SAMPLERS, "real"] if options.ablation else DEFAULT_METHODS
        options.methods = [m for m in methods if options.aeon_python or m not in AEON_METHODS]
    task_name = "other_load" if options.other_load else "known_machine"
    experiment_name = f"{task_name}_{options.shots}_shots_{options.cnn_steps}_steps"
    trials = run_trials(partial(score_method, options=options), datasets, options, experiment_name)
    if options.ablation:
        decimals, title = ERROR_DECIMALS | FIDELITY_DECIMALS, "Error and fidelity"
    else:
        decimals, title = ERROR_DECIMALS, "Balanced error in percent"
    print(format_scores(trials, decimals, title, options.baseline))
    print(format_credits(datasets))


if __name__ == "__main__":
    main()
