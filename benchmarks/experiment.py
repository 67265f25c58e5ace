"""Shared parts of the papers' experiments: options, cached parallel runs, tuning and tables."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from comparison import run_in_parallel
from joblib import Memory
from recordings import Recordings, Task, load_recordings
from sklearn.base import clone

TUNING_SEED = 1000  # distinct from the reported seeds

type Distance = Callable[[np.ndarray, np.ndarray], float]


class SamplerRun(NamedTuple):
    """The synthetic samples of one fit. `history` is None for a sampler without a network."""

    X: np.ndarray
    y: np.ndarray
    history: Any
    seconds_per_step: float


def parse_options(parser: argparse.ArgumentParser, name: str) -> argparse.Namespace:
    """Add the common options to `parser`, parse them, and create the output directory."""
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("--seeds", type=int, default=3, help="the number of seeds")
    parser.add_argument("--jobs", type=int, default=1, help="the number of parallel workers")
    parser.add_argument("--steps", type=int, help="override the training steps of every GAN")
    parser.add_argument(
        "--output-directory",
        type=Path,
        default=Path("benchmark_results", name),
        help="for tables, figures and completed runs, which a later call reuses",
    )
    options = parser.parse_args()
    options.output_directory.mkdir(parents=True, exist_ok=True)
    return options


def parse_recordings(source: str) -> Recordings:
    """An argparse type for a dataset's name or directory."""
    try:
        return load_recordings(source)
    except (OSError, ValueError) as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def run_cached(function: Callable, calls: dict, options: argparse.Namespace) -> dict:
    """Map {key: arguments} to {key: function(*arguments)}, in parallel, with a disk cache."""
    cached_function = Memory(options.output_directory / "cache", verbose=0).cache(function)
    results = run_in_parallel(cached_function, list(calls.values()), options.jobs)
    return dict(zip(calls, results, strict=True))


def run_sampler(sampler: Any, task: Task, counts: dict, seed: int) -> SamplerRun:
    """Fit a copy of `sampler` on the CPU, and generate `counts` samples."""
    sampler = clone(sampler).set_params(random_state=seed)
    if "device" in sampler.get_params():
        sampler.set_params(device="cpu")
    start = time.process_time()
    history = getattr(sampler.fit(task.X, task.y), "history_", None)
    seconds_per_step = (time.process_time() - start) / history[-1, "step"] if history else np.nan
    return SamplerRun(*sampler.sample(counts), history, seconds_per_step)


def run_samplers(
    samplers: dict, tasks: dict, counts: dict, options: argparse.Namespace
) -> dict[tuple[Any, int], SamplerRun]:
    """Run each of {name: sampler} on each of {seed: task}. The keys are (name, seed)."""
    calls = {
        (name, seed): (sampler, task, counts, seed)
        for name, sampler in samplers.items()
        for seed, task in tasks.items()
    }
    return run_cached(run_sampler, calls, options)


def scale_learning_rates(sampler: Any, factor: float) -> Any:
    """Return a copy of `sampler` with all its learning rates multiplied by `factor`."""
    params = sampler.get_params()
    return clone(sampler).set_params(**{k: factor * params[k] for k in params if k.endswith("_lr")})


def tune_learning_rates(
    samplers: dict, task: Task, distance: Distance, options: argparse.Namespace
) -> dict:
    """Return each sampler at the 0.3, 1 or 3 times its rates that minimizes `distance`."""
    candidates = {
        (name, factor): scale_learning_rates(sampler, factor)
        for name, sampler in samplers.items()
        for factor in (0.3, 1, 3)
    }
    counts = dict.fromkeys(np.unique(task.y).tolist(), 50)
    runs = run_samplers(candidates, {TUNING_SEED: task}, counts, options)
    table = pd.Series(
        {
            key: compute_class_distances(distance, task.X, task.y, run.X, run.y).mean()
            for (key, _), run in runs.items()
        }
    ).unstack()
    report_table(table.round(3), "Training distance, by learning rate factor", options, "tuning")
    return {name: candidates[name, table.loc[name].idxmin()] for name in samplers}


def compute_class_distances(
    distance: Distance,
    X_real: np.ndarray,
    y_real: np.ndarray,
    X_synthetic: np.ndarray,
    y_synthetic: np.ndarray,
) -> pd.Series:
    """Return `distance` between the real and the synthetic samples of each synthetic class."""
    labels = np.unique(y_synthetic)
    values = [distance(X_real[y_real == k], X_synthetic[y_synthetic == k]) for k in labels]
    return pd.Series(values, labels, float)


def summarize_seeds(results: dict[tuple[Any, int], Any], decimals: int) -> pd.DataFrame:
    """Convert {(method, seed): {column: value}} to "mean ± standard deviation" over the seeds."""
    methods = pd.DataFrame.from_dict(results, orient="index").groupby(level=0, sort=False)
    format_number = f"{{:.{decimals}f}}".format
    cells = methods.mean().map(format_number) + " ± " + methods.std().map(format_number)
    return cells.where(methods.mean().notna(), "")


def report_table(table: pd.DataFrame, title: str, options: argparse.Namespace, name: str) -> None:
    """Print `table`, and save it as `name`.csv."""
    print(f"\n{title}\n{table.to_string()}", flush=True)
    table.to_csv(options.output_directory / f"{name}.csv", index_label="Method")


def save_figure(figure: Any, options: argparse.Namespace, name: str) -> None:
    figure.savefig(options.output_directory / f"{name}.png", dpi=80)
