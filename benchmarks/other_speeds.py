"""Error on real faults at speeds that they were not trained at, as reStructuredText tables.

    python benchmarks/other_speeds.py hit path/to/my_dataset --jobs 2

A source is the word hit, or a directory with several speeds, as recordings.py describes.

Training takes 100 healthy windows from all speeds, and 6 of each fault at one speed, which the seed
selects. Testing takes 60 windows of each class, with the faults at the other speeds, on the same
bearings. The method "real" trains on 100 real windows of each class, from all speeds.
"""

import argparse
from functools import partial

from comparison import (
    Scores,
    build_parser,
    format_credits,
    format_scores,
    parse_options,
    run_trials,
)
from methods import ERROR_DECIMALS, SAMPLERS, oversample, score_classifiers
from recordings import Recordings, build_transfer_task

REFERENCE_METHODS = ["none", "SMOTE", "resampling"]
DEFAULT_METHODS = [*REFERENCE_METHODS, "splice", "untrained", "tacgan", "real"]


def score_method(
    dataset: Recordings, method: str, seed: int, options: argparse.Namespace
) -> Scores:
    task = build_transfer_task(
        dataset, "one-speed", seed, fully_supervised=method == "real", length=options.length
    )
    if method != "real":
        X, y = oversample(task, method, seed, speed_channel=-1)
        task = task._replace(X=X, y=y)
    return score_classifiers(task, seed, options.cnn_steps, speed_channel=-1)


def main() -> None:
    parser = build_parser(__doc__, [*REFERENCE_METHODS, *SAMPLERS, "real"])
    parser.add_argument("--length", type=int, default=2048, help="time points (default: 2048)")
    parser.add_argument("--cnn-steps", type=int, default=200, help="0 omits the CNN (default: 200)")
    parser.add_argument("--baseline", default="splice", help="the method of paired differences")
    options, datasets = parse_options(parser)
    try:
        for dataset in datasets:
            build_transfer_task(dataset, "one-speed", 0, length=options.length)
    except ValueError as error:
        parser.error(str(error))
    options.methods = options.methods or DEFAULT_METHODS
    experiment_name = f"other_speeds_length_{options.length}_{options.cnn_steps}_steps"
    trials = run_trials(partial(score_method, options=options), datasets, options, experiment_name)
    print(format_scores(trials, ERROR_DECIMALS, "Balanced error in percent", options.baseline))
    print(format_credits(datasets))


if __name__ == "__main__":
    main()
