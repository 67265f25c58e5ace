"""The multi-STFT paper's experiments with small networks: its Tables 4, 5 and 7, and its figures.

    python benchmarks/multi_stft_paper.py path/to/rotor path/to/second_machine --jobs 2

A source is a dataset's name or a directory of recordings, as recordings.py describes. Every GAN
generates waveforms from noise, to oversample each fault to the 100 healthy windows. Choose --shots
so that the CNN scores about 75 % without augmentation, as in the paper. published_size.py trains
the published networks on the same task.
"""

import argparse
from functools import partial

import numpy as np
from experiment import (
    TUNING_SEED,
    compute_class_distances,
    parse_options,
    parse_recordings,
    report_table,
    run_cached,
    run_samplers,
    save_figure,
    summarize_seeds,
    tune_learning_rates,
)
from recordings import Recordings, Task, build_few_shot_task
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score

from sklearn_vibgan import CNNClassifier, SpliceSampler, TransformerSTFTGANSampler
from sklearn_vibgan.baselines import WGANSampler
from sklearn_vibgan.metrics import js_divergence
from sklearn_vibgan.plotting import AmplitudeDensityDisplay, TrainingCurveDisplay

STFT_SIZES = {"no STFT": (), "single STFT": (128,), "multi-STFT": (32, 128, 512)}
GAN_STEPS, CLASSIFIER_STEPS = 200, 200
compute_spectral_divergence = partial(js_divergence, on="spectrum")


def count_missing_samples(task: Task) -> dict:
    """Return {label: number of synthetic samples} that balances the training set."""
    labels, sizes = np.unique(task.y, return_counts=True)
    return dict(zip(labels.tolist(), (sizes.max() - sizes).tolist(), strict=True))


def score_waveforms(
    task: Task, X: np.ndarray, y: np.ndarray, seed: int, max_steps: int = CLASSIFIER_STEPS
) -> dict[str, float]:
    """Score synthetic samples by a CNN that also trains on the real ones, and by JS divergence."""
    classifier = CNNClassifier(
        max_steps=max_steps, input_type="signal", random_state=seed, device="cpu"
    )
    classifier.fit(np.concatenate([task.X, X]), np.concatenate([task.y, y]))
    accuracy = balanced_accuracy_score(task.y_test, classifier.predict(task.X_test))
    distances = {"JS, amplitudes": js_divergence, "JS, spectra": compute_spectral_divergence}
    return {"Accuracy (%)": 100 * accuracy} | {
        name: compute_class_distances(distance, task.X_test, task.y_test, X, y).mean()
        for name, distance in distances.items()
    }


def build_gans(max_steps: int) -> dict:
    """Return a small GAN of each family, with the multi-STFT loss."""
    shared = {"max_steps": max_steps, "stft_sizes": STFT_SIZES["multi-STFT"], "ema_decay": 0.97}
    shared |= {"generator_lr": 3e-3, "critic_lr": 3e-3}
    sizes = {"n_tokens": 32, "width": 80, "depth": 1, "critic_tokens": 32, "dropout": 0.0}
    return {
        "WGAN": WGANSampler(critic_steps=2, **shared),
        "Transformer": TransformerSTFTGANSampler.paper(**sizes, **shared),
    }


def build_loss_ablations(gans: dict) -> dict:
    return {
        f"{family}, {loss_name}": clone(gan).set_params(stft_sizes=sizes)
        for family, gan in gans.items()
        for loss_name, sizes in STFT_SIZES.items()
    }


def compare_gans(
    gans: dict, recordings: Recordings, options: argparse.Namespace, name: str
) -> None:
    """Report each GAN's scores over the seeds, and save the figures of the first seed."""
    tasks = {
        seed: build_few_shot_task(recordings, options.shots, seed) for seed in range(options.seeds)
    }
    samplers = build_loss_ablations(gans) | {"SpliceSampler": SpliceSampler()}
    runs = run_samplers(samplers, tasks, count_missing_samples(tasks[0]), options)
    datasets = {("No augmentation", seed): (task.X[:0], task.y[:0]) for seed, task in tasks.items()}
    datasets |= {key: (run.X, run.y) for key, run in runs.items()}
    calls = {(method, s): (tasks[s], *data, s) for (method, s), data in datasets.items()}
    scores = run_cached(score_waveforms, calls, options)
    title = f"Real recordings ({recordings.credit}), seeds 0 to {options.seeds - 1}"
    report_table(summarize_seeds(scores, 3), title, options, name)
    for family in gans:
        run = runs[f"{family}, multi-STFT", 0]
        density = AmplitudeDensityDisplay.from_samples(
            tasks[0].X_test, tasks[0].y_test, run.X, run.y
        )
        save_figure(density.figure_, options, f"{name}_{family}_density")
        losses = TrainingCurveDisplay(run.history).plot()
        save_figure(losses.figure_, options, f"{name}_{family}_losses")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=parse_recordings, help="for Tables 4 and 5")
    parser.add_argument("second_source", type=parse_recordings, nargs="?", help="for Table 7")
    parser.add_argument("--shots", type=int, default=5, help="real windows of each fault")
    options = parse_options(parser, "multi_stft")
    tuning_task = build_few_shot_task(options.source, options.shots, TUNING_SEED)
    gans = build_gans(options.steps or GAN_STEPS)
    gans = tune_learning_rates(gans, tuning_task, compute_spectral_divergence, options)
    compare_gans(gans, options.source, options, "tables_4_5")
    if options.second_source:
        transformer = {"Transformer": gans["Transformer"]}
        compare_gans(transformer, options.second_source, options, "table_7")


if __name__ == "__main__":
    main()
