"""Shared parts of the accuracy benchmarks: options, resumable trials and tables."""

import argparse
import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, parallel_config
from recordings import Recordings, load_recordings
from sklearn.metrics import balanced_accuracy_score
from tqdm import tqdm

type Scores = dict[str, float]


def build_parser(description: str | None, methods: Iterable[str] = ()) -> argparse.ArgumentParser:
    """Return a parser of the common options. With `methods`, also those of `run_trials`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sources", nargs="+", help="cwru, hit, or directories of recordings")
    parser.add_argument("--seeds", type=int, default=10, help="seed count (default: %(default)s)")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes, of one thread each")
    if methods := list(methods):
        parser.add_argument("--methods", nargs="+", choices=methods, help="the rows to compute")
        parser.add_argument(
            "--output-directory",
            type=Path,
            default=Path("benchmark_results"),
            help="for completed trials, which a later call reuses: delete it when the code changes",
        )
    return parser


def parse_options(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, list[Recordings]]:
    """Return the options and the datasets, or exit with a usage error."""
    options = parser.parse_args()
    if options.seeds < 2:
        parser.error(f"--seeds must be at least 2 for a standard deviation; got {options.seeds}")
    try:
        datasets = [load_recordings(source) for source in options.sources]
    except (OSError, ValueError) as error:
        parser.error(str(error))
    names = [dataset.name for dataset in datasets]
    if len(set(names)) < len(names):
        parser.error(f"sources must have distinct names; got {names}. Rename a directory.")
    return options, datasets


def run_in_parallel(function: Callable, calls: Sequence[tuple], n_jobs: int) -> list:
    """Return ``function(*arguments)`` for each of `calls`, with a progress bar."""
    with parallel_config("loky", n_jobs=n_jobs, inner_max_num_threads=1):
        results = Parallel(return_as="generator")(delayed(function)(*call) for call in calls)
        return list(tqdm(results, total=len(calls), disable=None))


def run_trials(
    score_method: Callable[[Recordings, str, int], Scores],
    datasets: list[Recordings],
    options: argparse.Namespace,
    experiment_name: str,
) -> pd.DataFrame:
    """Return ``score_method(dataset, method, seed)`` for every combination, one row each.

    Each result is a JSON file under `experiment_name`, so that an interrupted run resumes.
    """

    def load_or_run_trial(dataset: Recordings, method: str, seed: int) -> dict:
        file_name = f"{re.sub(r'\W+', '-', method)}_{seed}.json"
        path = options.output_directory / experiment_name / dataset.name / file_name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary_path = path.with_suffix(".partial")
            temporary_path.write_text(json.dumps(score_method(dataset, method, seed)))
            temporary_path.replace(path)
        return {"Data": dataset.name, "Method": method, "seed": seed} | json.loads(path.read_text())

    calls = [
        (dataset, method, seed)
        for seed in range(options.seeds)
        for dataset in datasets
        for method in options.methods
    ]
    return pd.DataFrame(run_in_parallel(load_or_run_trial, calls, options.jobs))


def compute_error_percent(y_true: np.ndarray, y_predicted: np.ndarray) -> float:
    return 100 * (1 - balanced_accuracy_score(y_true, y_predicted))


def format_table(table: pd.DataFrame, title: str) -> str:
    """Return `table`, index included, as a reStructuredText csv-table."""
    rows = table.to_csv(lineterminator="\n").replace(",", ", ").splitlines()
    header = [f".. csv-table:: {title}", "   :header-rows: 1", ""]
    return "\n".join([*header, *(f"   {row}" for row in rows), ""])


def format_scores(
    trials: pd.DataFrame, decimals: dict[str, int], title: str, baseline: str | None
) -> str:
    """Tabulate the columns in `decimals` by method and dataset, over the seeds.

    The first table has means and standard deviations. If `baseline` is one of the methods, a second
    has the differences from it on the same seed, averaged over the datasets, and standard errors.
    """

    def summarize_seeds(scores: pd.DataFrame, spread: str, sign: str) -> pd.DataFrame:
        cells = {}
        for column in scores:
            digits = decimals[column[0] if isinstance(column, tuple) else column]
            statistics = scores[column].groupby("Method", sort=False).agg(["mean", spread]).dropna()
            name = " on ".join(column) if isinstance(column, tuple) else column
            cells[name] = {
                method: f"{mean:{sign}z.{digits}f} ± {deviation:.{digits}f}"
                for method, mean, deviation in statistics.itertuples()
            }
        return pd.DataFrame(cells).reindex(trials["Method"].unique()).dropna(how="all")

    decimals = {column: digits for column, digits in decimals.items() if column in trials}
    scores = trials.set_index(["Method", "seed", "Data"])[list(decimals)]
    seeds = f"over {trials.seed.nunique()} seeds"
    tables = {
        f"{title}: mean ± standard deviation {seeds}": summarize_seeds(
            scores.unstack("Data"), "std", ""
        )
    }
    if baseline in trials["Method"].to_numpy() and trials["Method"].nunique() > 1:
        means = scores.groupby(["Method", "seed"]).mean()
        differences = means.drop(baseline).sub(means.loc[baseline], level="seed")
        tables[f"Paired difference from {baseline}: mean ± standard error {seeds}"] = (
            summarize_seeds(differences, "sem", "+")
        )
    return "\n".join(
        format_table(table.rename_axis("Method"), caption) for caption, table in tables.items()
    )


def format_credits(datasets: Iterable[Recordings]) -> str:
    return "\n".join(f"- ``{data.name}``, at {data.fs:g} Hz: {data.credit}" for data in datasets)
