"""Train a paper() configuration, and report a CNN's test accuracy against the training steps.

    python benchmarks/published_size.py tacgan cwru --jobs 3
    python benchmarks/published_size.py multi-stft path/to/rotor --minutes 20

The source is a dataset's name or a directory of recordings, as recordings.py describes. The tasks
are those of tacgan_paper.py, where the CNN trains on synthetic scalograms only, and of
multi_stft_paper.py, where it also trains on the few real windows. Training uses a GPU if there is
one, and resumes from the checkpoints in the output directory.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from experiment import (
    compute_class_distances,
    parse_options,
    parse_recordings,
    report_table,
    run_cached,
    run_sampler,
    save_figure,
    summarize_seeds,
)
from multi_stft_paper import count_missing_samples, score_waveforms
from recordings import Task, build_few_shot_task
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score
from skorch.callbacks import Checkpoint, EarlyStopping, LoadInitState
from tacgan_paper import CLASSIFIER_STEPS, TRAIN_COUNT, build_scalogram_task

from sklearn_vibgan import CNNClassifier, SpliceSampler, TACGANSampler, TransformerSTFTGANSampler
from sklearn_vibgan.metrics import mmd

CHECKPOINT_STEPS = (50, 100, 200, 300, 500, *range(1000, 100_001, 1000))
ACCURACY = "Accuracy (%)"


class Timeout(EarlyStopping):
    """End a fit after `patience` seconds."""

    def on_train_begin(self, net: Any, **_: Any) -> None:
        self.deadline_ = time.monotonic() + self.patience

    def on_epoch_end(self, net: Any, **_: Any) -> None:
        if time.monotonic() > self.deadline_:
            raise KeyboardInterrupt  # as skorch's EarlyStopping does

    def on_train_end(self, net: Any, **_: Any) -> None:
        """There are no best weights to restore."""


def score_scalograms(
    task: Task, X: np.ndarray, y: np.ndarray, seed: int, max_steps: int = CLASSIFIER_STEPS
) -> dict[str, float]:
    """Score samples by a CNN that trains on them alone, and by their squared MMD."""
    classifier = CNNClassifier(
        widths=(8, 16, 32, 64), max_steps=max_steps, random_state=seed, device="cpu"
    )
    accuracy = balanced_accuracy_score(task.y_test, classifier.fit(X, y).predict(task.X_test))
    distances = compute_class_distances(mmd, task.X_test, task.y_test, X, y)
    return {ACCURACY: 100 * accuracy, "Squared MMD": distances.mean()}


def is_checkpoint_step(net: Any) -> bool:
    return net.history[-1, "step"] in CHECKPOINT_STEPS


def sample_during_training(
    sampler: Any, task: Task, counts: dict, timeout_seconds: float, output_directory: Path
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """Return {step: (X, y)}: synthetic samples from step 0, each checkpoint and the last step."""
    sampler, max_steps = clone(sampler), sampler.max_steps
    sampler.set_params(max_steps=0)
    directory = output_directory / joblib.hash((sampler, task))
    datasets = {0: sampler.fit(task.X, task.y).sample(counts)}
    checkpoint = Checkpoint(is_checkpoint_step, "{last_epoch[step]}.pt", dirname=directory)
    callbacks = [checkpoint, LoadInitState(checkpoint), Timeout(patience=timeout_seconds)]
    sampler.set_params(max_steps=max_steps, callbacks=callbacks).fit(task.X, task.y)
    last_step = sampler.history_[-1, "step"]
    print(f"{last_step} steps, {sum(sampler.history_[:, 'dur']) / last_step:.4f} s per step")
    datasets[last_step] = sampler.sample(counts)
    for step in (step for step in CHECKPOINT_STEPS if step < last_step):
        sampler.net_.load_params(f_params=directory / f"{step}.pt")
        datasets[step] = sampler.sample(counts)
    return dict(sorted(datasets.items()))


def plot_accuracy_curve(scores: dict, title: str) -> Any:
    """Plot {(step or reference name, seed): scores}, with each reference as a horizontal line."""
    accuracies = pd.Series({key: values[ACCURACY] for key, values in scores.items()}).unstack()
    is_reference = np.array([isinstance(method, str) for method in accuracies.index])
    curves = accuracies[~is_reference].sort_index()
    figure, ax = plt.subplots(figsize=(5.5, 4), layout="constrained")
    ax.plot(curves.index, curves.mean(axis=1), "o-", markersize=3, label="paper()")
    steps = curves.index.to_numpy(float)
    ax.fill_between(steps, curves.min(axis=1), curves.max(axis=1), alpha=0.2, label="Seed range")
    for index, (name, values) in enumerate(accuracies[is_reference].iterrows(), 1):
        ax.axhline(values.mean(), color=f"C{index}", linestyle=(3 * index, (4, 3)), label=name)
    ax.set(xlabel="Training step (0 is untrained)", ylabel="Test accuracy (%)", title=title)
    ax.legend(loc="lower right")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paper", choices=["tacgan", "multi-stft"])
    parser.add_argument("source", nargs="?", default="cwru", type=parse_recordings)
    parser.add_argument("--minutes", type=float, default=np.inf, help="timeout for each fit")
    parser.add_argument("--image-size", type=int, default=32, help="the TACGAN paper has 256")
    options = parse_options(parser, "published_size")
    recordings, seeds = options.source, range(options.seeds)
    if options.paper == "tacgan":
        gan, score_samples = TACGANSampler.paper(), score_scalograms
        tasks = [build_scalogram_task(recordings, seed, options.image_size) for seed in seeds]
        counts = dict.fromkeys(recordings.signals_by_class, TRAIN_COUNT)
        datasets = {("Real samples", seed): (tasks[seed].X, tasks[seed].y) for seed in seeds}
    else:
        gan, score_samples = TransformerSTFTGANSampler.paper(), score_waveforms
        tasks = [build_few_shot_task(recordings, 5, seed) for seed in seeds]
        counts = count_missing_samples(tasks[0])
        datasets = {("No augmentation", s): (tasks[s].X[:0], tasks[s].y[:0]) for s in seeds}
        for seed in seeds:
            X, y, _, _ = build_few_shot_task(recordings, max(counts.values()), seed)
            datasets["Real samples", seed] = X[y != recordings.healthy], y[y != recordings.healthy]
    for seed in seeds:
        datasets["SpliceSampler", seed] = run_sampler(SpliceSampler(), tasks[seed], counts, seed)[
            :2
        ]

    gan.set_params(max_steps=options.steps or gan.max_steps)
    train = partial(
        sample_during_training,
        counts=counts,
        timeout_seconds=60 * options.minutes,
        output_directory=options.output_directory,
    )
    curves = joblib.Parallel(options.jobs)(
        joblib.delayed(train)(clone(gan).set_params(random_state=s), tasks[s]) for s in seeds
    )
    common_steps = sorted(set.intersection(*map(set, curves)))
    datasets |= {(step, seed): curves[seed][step] for step in common_steps for seed in seeds}
    calls = {(method, s): (tasks[s], *data, s) for (method, s), data in datasets.items()}
    scores = run_cached(score_samples, calls, options)
    name = f"{options.paper}_{recordings.name}"
    title = f"Real recordings ({recordings.credit}), seeds 0 to {options.seeds - 1}, by step"
    report_table(summarize_seeds(scores, 3), title, options, name)
    figure = plot_accuracy_curve(scores, f"{type(gan).__name__} on {recordings.name}")
    save_figure(figure, options, name)


if __name__ == "__main__":
    main()
