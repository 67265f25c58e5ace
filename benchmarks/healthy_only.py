"""False alarms and missed faults of healthy-only training on real bearings, as rst tables.

    python benchmarks/healthy_only.py xjtu paderborn
    python benchmarks/healthy_only.py cwru hit --tasks no-faults new-bearing

A source is the word cwru or hit, or a directory with rpm and orders, as recordings.py describes.
For run-to-failure data, each file is a snapshot, `bearings` names its bearing, and the file names
of a bearing sort chronologically. Each task uses the sources that have the recordings for it.

Run-to-failure tasks, which train on 100 healthy windows of up to 16384 time points:

own-baseline     one model per bearing, from the first half of its healthy snapshots
shared-baseline  one model from alternate healthy snapshots of all bearings
nominal-speed    the same, with each test snapshot's speed wrong by up to 8 %
other-bearings   one model from half of the bearings, tested on the other half

Tasks on seeded faults, which are scored by the balanced error over the classes:

no-faults        100 healthy windows of 4096 time points; tested on every damaged bearing
new-bearing      also 6 windows of one damaged bearing per fault; tested on the other bearings
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from comparison import build_parser, format_credits, format_table, parse_options, run_in_parallel
from recordings import Recordings, Task, build_transfer_task
from sklearn.base import clone

from sklearn_vibgan import make_diagnosis_pipeline, with_speed
from sklearn_vibgan.evaluation.reference_methods import classify_by_envelope_threshold

RUN_TO_FAILURE_TASKS = ("own-baseline", "shared-baseline", "nominal-speed", "other-bearings")
SEEDED_FAULT_TASKS = ("no-faults", "new-bearing")
MAX_WINDOW_LENGTH = 16384
TRAINING_WINDOW_COUNT = 100
WINDOWS_PER_TEST_SNAPSHOT = 4
MAX_SPEED_ERROR = 0.08
SPEED_TOLERANCE = 0.1
RMS_ALARM_RATIO = 2  # over the median healthy RMS


def supports_task(dataset: Recordings, task: str) -> bool:
    is_healthy = dataset.kind == "healthy"
    healthy_bearings, counts = np.unique(dataset.bearing[is_healthy], return_counts=True)
    match task:
        case "own-baseline":
            return np.isin(healthy_bearings[counts > 1], dataset.bearing[~is_healthy]).any()
        case "shared-baseline" | "nominal-speed":
            return counts.sum() > 1
        case "other-bearings":
            return len(healthy_bearings) > 1
        case "new-bearing":
            return all(len({*dataset.bearing[dataset.kind == kind]}) > 1 for kind in dataset.faults)
    return True


def select_snapshots(
    dataset: Recordings, task: str, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the training and the test snapshots' indices, for each model of a task."""
    indices, is_healthy = np.arange(len(dataset.kind)), dataset.kind == "healthy"
    bearings = np.unique(dataset.bearing[is_healthy])
    if task == "own-baseline":
        for bearing in bearings:
            is_own = dataset.bearing == bearing
            training = np.array_split(indices[is_own & is_healthy], 2)[0]
            if len(test := np.setdiff1d(indices[is_own], training)):
                yield training, test
    elif task == "other-bearings":
        shuffled = np.random.default_rng(seed // 2).permutation(bearings)
        is_training = np.isin(dataset.bearing, shuffled[seed % 2 :: 2])
        yield indices[is_training & is_healthy], indices[~is_training]
    else:
        training = indices[is_healthy][seed % 2 :: 2]
        yield training, np.setdiff1d(indices, training)


def generate_splits(dataset: Recordings, task: str, seed: int) -> Iterator[Task]:
    """Yield windows at random offsets, with the speed as the last channel."""
    if task in SEEDED_FAULT_TASKS:
        yield build_transfer_task(dataset, task, seed)
        return
    rng = np.random.default_rng(seed)
    length = min(MAX_WINDOW_LENGTH, *(signal.shape[-1] for signal in dataset.signals))
    speed_errors = rng.uniform(-MAX_SPEED_ERROR, MAX_SPEED_ERROR, len(dataset.rpm))
    test_rpm = dataset.rpm * (1 + speed_errors * (task == "nominal-speed"))

    def cut_windows(indices: np.ndarray, rpm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        signals = [dataset.signals[index] for index in indices]
        starts = rng.integers([signal.shape[-1] - length + 1 for signal in signals])
        windows = [x[..., start : start + length] for x, start in zip(signals, starts, strict=True)]
        return with_speed(windows, rpm[indices]), dataset.kind[indices]

    for training, test in select_snapshots(dataset, task, seed):
        yield Task(
            *cut_windows(np.sort(np.resize(training, TRAINING_WINDOW_COUNT)), dataset.rpm),
            *cut_windows(test.repeat(WINDOWS_PER_TEST_SNAPSHOT), test_rpm),
        )


def classify_by_rms(healthy: np.ndarray, X: np.ndarray) -> np.ndarray:
    limits = RMS_ALARM_RATIO * np.median(healthy[:, :-1].std(-1), 0)
    return np.where((X[:, :-1].std(-1) > limits).any(1), "unknown", "healthy")


def predict_labels(dataset: Recordings, task: str, seed: int, split: Task) -> pd.DataFrame:
    """Return the test windows' true labels, and a column of predictions per method."""
    X, y, X_test, y_test = split
    model = make_diagnosis_pipeline(
        dataset.faults,
        fs=dataset.fs,
        speed_channel=-1,
        speed_tolerance=SPEED_TOLERANCE * (task == "nominal-speed"),
        random_state=seed,
    ).fit(X, y)
    healthy, closed_set = X[y == "healthy"], model[-1].estimator_
    labels = {
        "truth": y_test,
        "RMS alarm": classify_by_rms(healthy, X_test),
        "Envelope analysis": classify_by_envelope_threshold(
            healthy, X_test, dataset.faults, dataset.fs
        ),
        "Injection alone": closed_set.predict(model[:-1].transform(X_test)),
        "make_diagnosis_pipeline": model.predict(X_test),
    }
    if task in SEEDED_FAULT_TASKS:
        del labels["RMS alarm"]  # it names no fault
        if task == "new-bearing":
            labels["No sampler"] = clone(closed_set[1:]).fit(X, y).predict(X_test)
        supervised = build_transfer_task(dataset, task, seed, fully_supervised=True)[:2]
        labels["Fully supervised"] = clone(closed_set[1:]).fit(*supervised).predict(X_test)
    return pd.DataFrame(labels)


def score_trial(dataset: Recordings, task: str, seed: int) -> list[dict]:
    """Return each method's rates in percent, for one data set and seed."""
    splits = generate_splits(dataset, task, seed)
    labels = pd.concat([predict_labels(dataset, task, seed, split) for split in splits])
    truth, records = labels.pop("truth").to_numpy(str), []
    for method, column in labels.items():
        predicted, is_healthy = column.to_numpy(str), truth == "healthy"
        false_alarms = np.mean(predicted[is_healthy] != "healthy")
        if task in SEEDED_FAULT_TASKS:
            recalls = [np.mean(predicted[truth == label] == label) for label in np.unique(truth)]
            rates = {"False alarms": false_alarms, "Error": 1 - np.mean(recalls)}
        else:
            missed = np.mean(predicted[~is_healthy] == "healthy")
            is_named = np.isin(truth, [*dataset.faults]) & (predicted == truth)
            rates = {
                "False alarms": false_alarms,
                "Missed": missed,
                "Error": (false_alarms + missed) / 2,
                "Named": is_named.sum() / np.isin(truth, [*dataset.faults]).sum(),
            }
        keys = {"Task": task, "Data": dataset.name, "Method": method, "seed": seed}
        records.append(keys | {name: 100 * rate for name, rate in rates.items()})
    return records


def summarize_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the mean and the standard deviation over the seeds, as text."""
    groups = scores.drop(columns="seed").groupby(["Task", "Data", "Method"], sort=False)
    return groups.agg(lambda rates: f"{rates.mean():.1f} ± {rates.std():.1f}")


def main() -> None:
    parser = build_parser(__doc__)
    tasks = RUN_TO_FAILURE_TASKS + SEEDED_FAULT_TASKS
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=RUN_TO_FAILURE_TASKS)
    options, datasets = parse_options(parser)
    if incomplete := [data.name for data in datasets if data.rpm is None or not data.faults]:
        parser.error(f"dataset.toml must give rpm and orders; they are missing in {incomplete}")
    for task in options.tasks:
        supported = [dataset for dataset in datasets if supports_task(dataset, task)]
        if not supported:
            print(f"No source has the recordings for {task}.\n")
            continue
        calls = [(data, task, seed) for data in supported for seed in range(options.seeds)]
        trials = run_in_parallel(score_trial, calls, options.jobs)
        scores = pd.DataFrame([record for trial in trials for record in trial])
        if task in SEEDED_FAULT_TASKS and len(supported) > 1:
            means = scores.groupby(["Task", "Method", "seed"], sort=False).mean(numeric_only=True)
            scores = pd.concat([scores, means.reset_index().assign(Data="mean")])
        title = f"Percent, mean ± standard deviation over {options.seeds} seeds"
        print(format_table(summarize_scores(scores), title), flush=True)
    print(format_credits(datasets))


if __name__ == "__main__":
    main()
