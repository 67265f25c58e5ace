"""The TACGAN paper's experiments with a small TACGAN: MMD, its Table 5, and its figures.

    python benchmarks/tacgan_paper.py cwru --jobs 2

The source is a dataset's name or a directory of recordings, as recordings.py describes. Every GAN
generates 32 x 32 scalograms in dB from noise, with 70 training and 30 test windows per class.
published_size.py trains the published networks on the same task.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from classifiers import predict_with_classifiers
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
from sklearn.metrics import ConfusionMatrixDisplay, balanced_accuracy_score

from sklearn_vibgan import CWTTransformer, SpliceSampler, TACGANSampler
from sklearn_vibgan.baselines import ACGANSampler, WGANGPSampler
from sklearn_vibgan.metrics import mmd
from sklearn_vibgan.plotting import MMDDisplay, TrainingCurveDisplay, TSNEDisplay

GAN_STEPS, CLASSIFIER_STEPS = 600, 200
TRAIN_COUNT, TEST_COUNT = 70, 30  # windows per class


def build_scalogram_task(recordings: Recordings, seed: int, image_size: int = 32) -> Task:
    """Return balanced training and test sets of square scalograms in dB."""
    windows = build_few_shot_task(
        recordings, TRAIN_COUNT, seed, healthy_windows=TRAIN_COUNT, test_windows=TEST_COUNT
    )
    return convert_to_scalograms(windows, image_size)


def convert_to_scalograms(task: Task, image_size: int) -> Task:
    cwt = CWTTransformer(
        wavelet="cmor2-2", n_scales=image_size, n_times=image_size, decibels=True, flatten=False
    ).set_params(device="cpu")
    return Task(cwt.fit_transform(task.X), task.y, cwt.transform(task.X_test), task.y_test)


def plot_examples(datasets: dict, options: argparse.Namespace) -> None:
    """Save one scalogram of each class, for each of {name: (X, y)}."""
    X_real, y_real = datasets["Real"]
    classes = np.unique(y_real)
    size = (1.3 * len(classes), 1.3 * len(datasets))
    figure, axes = plt.subplots(len(datasets), len(classes), figsize=size, layout="constrained")
    for row, (name, (X, y)) in zip(axes, datasets.items(), strict=True):
        row[0].set_ylabel(name)
        for ax, label in zip(row, classes, strict=True):
            limits = {"vmin": X_real.min(), "vmax": X_real.max()}
            image = ax.imshow(X[y == label][0, 0], origin="lower", **limits)
            ax.set(xticks=[], yticks=[])
    for ax, label in zip(axes[0], classes, strict=True):
        ax.set_title(label, parse_math=False)
    figure.colorbar(image, ax=axes, label="Magnitude (dB)")
    figure.supxlabel("Time increases to the right and frequency upward")
    save_figure(figure, options, "scalograms")


def plot_confusion_matrices(task: Task, predictions: dict, options: argparse.Namespace) -> None:
    figure, axes = plt.subplots(1, 2, figsize=(12, 5.5), layout="constrained")
    for ax, name in zip(axes, ("Real", "TACGAN"), strict=True):
        ConfusionMatrixDisplay.from_predictions(
            task.y_test, predictions[name, 0]["CNN"], ax=ax, xticks_rotation=90, colorbar=False
        )
        ax.set_title(f"CNN trained on {name} samples")
    save_figure(figure, options, "confusion")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", default="cwru", type=parse_recordings)
    options = parse_options(parser, "tacgan")
    max_steps = options.steps or GAN_STEPS
    baselines = {
        "ACGAN": ACGANSampler(max_steps=max_steps),
        "WGAN-GP": WGANGPSampler(max_steps=max_steps, critic_steps=2),
    }
    tuning_task = build_scalogram_task(options.source, TUNING_SEED)
    samplers = {
        "TACGAN": TACGANSampler(draft=False, max_steps=options.steps),
        **tune_learning_rates(baselines, tuning_task, mmd, options),
        "SpliceSampler": SpliceSampler(),
    }
    tasks = {seed: build_scalogram_task(options.source, seed) for seed in range(options.seeds)}
    counts = dict.fromkeys(options.source.signals_by_class, TRAIN_COUNT)
    runs = run_samplers(samplers, tasks, counts, options)
    datasets = {("Real", seed): (task.X, task.y) for seed, task in tasks.items()}
    datasets |= {key: (run.X, run.y) for key, run in runs.items()}
    calls = {
        (name, seed): (*data, tasks[seed].X_test, CLASSIFIER_STEPS, seed)
        for (name, seed), data in datasets.items()
    }
    predictions = run_cached(predict_with_classifiers, calls, options)

    distances, accuracies = {}, {}
    for (name, seed), data in datasets.items():
        task = tasks[seed]
        class_distances = compute_class_distances(mmd, task.X_test, task.y_test, *data)
        distances[name, seed] = {**class_distances, "Mean": class_distances.mean()}
        accuracies[name, seed] = {
            classifier: 100 * balanced_accuracy_score(task.y_test, labels)
            for classifier, labels in predictions[name, seed].items()
        }
    seconds = {key: {"Seconds": run.seconds_per_step} for key, run in runs.items() if run.history}
    print(f"\nReal recordings: {options.source.credit}. Seeds 0 to {options.seeds - 1}.")
    report_table(summarize_seeds(distances, 3).T, "Squared MMD to the test set", options, "mmd")
    report_table(summarize_seeds(accuracies, 1), "Test accuracy (%)", options, "table5")
    report_table(summarize_seeds(seconds, 3), "Seconds per step", options, "seconds")

    mean_distances = pd.DataFrame(distances).T.groupby(level=0).mean().T.drop("Mean")
    save_figure(MMDDisplay(mean_distances[list(samplers)]).plot().figure_, options, "mmd")
    plot_examples({name: data for (name, seed), data in datasets.items() if seed == 0}, options)
    plot_confusion_matrices(tasks[0], predictions, options)
    tsne = TSNEDisplay.from_samples(*datasets["Real", 0], *datasets["TACGAN", 0])
    save_figure(tsne.figure_, options, "tsne")
    for name in ("TACGAN", *baselines):
        figure = TrainingCurveDisplay(runs[name, 0].history).plot().figure_
        save_figure(figure, options, f"training_{name}")


if __name__ == "__main__":
    main()
