"""The oversampling methods and the classifiers of accuracy.py and other_speeds.py."""

import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from comparison import Scores, compute_error_percent
from imblearn.over_sampling import SMOTE
from recordings import Task
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_vibgan import (
    CNNClassifier,
    MultiSTFTFeaturizer,
    SpliceSampler,
    TACGANSampler,
    TransformerSTFTGANSampler,
)
from sklearn_vibgan.evaluation.reference_methods import oversample_with_shifts

AEON_METHODS = ("OHIT", "ESMOTE")
SAMPLERS = {
    "splice": SpliceSampler,
    "untrained": partial(TACGANSampler, max_steps=0),  # the two GANs are equal at 0 steps
    "tacgan": TACGANSampler,
    "tacgan-no-adversarial": partial(TACGANSampler, adversarial_weight=0),
    "tacgan-no-spectral": partial(TACGANSampler, scalogram_weight=0),
    "stft-gan": TransformerSTFTGANSampler,
    "stft-gan-no-adversarial": partial(TransformerSTFTGANSampler, adversarial_weight=0),
    "stft-gan-no-spectral": partial(TransformerSTFTGANSampler, stft_weight=0),
    "denoising-only": partial(TransformerSTFTGANSampler, adversarial_weight=0, stft_weight=0),
}
ERROR_DECIMALS = {"CNN": 1, "Linear": 1}


def oversample(
    task: Task,
    method: str,
    seed: int,
    *,
    speed_channel: int | None = None,
    aeon_python: Path | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the task's training windows, followed by the synthetic ones of `method`."""
    X, y = task.X, task.y
    match method:
        case "none":
            return X, y
        case "shifts":
            return oversample_with_shifts(X, y, seed)
        case "resampling":
            return oversample_with_shifts(X, y, seed, speeds=X[y == "healthy", -1, 0])
        case "SMOTE":
            k_neighbors = min(5, np.unique_counts(y).counts.min() - 1)
            smote = SMOTE(k_neighbors=k_neighbors, random_state=seed)
            X_flat, y = smote.fit_resample(X.reshape(len(X), -1), y)
        case _ if method in AEON_METHODS:
            X_flat, y = _run_aeon(aeon_python, method, seed, X.reshape(len(X), -1), y)
        case _:
            sampler = SAMPLERS[method](speed_channel=speed_channel, random_state=seed)
            return sampler.fit_resample(X, y)
    return X_flat.reshape(-1, *X.shape[1:]), y


def score_classifiers(
    task: Task, seed: int, cnn_steps: int, speed_channel: int | None = None
) -> Scores:
    """Return each classifier's balanced test error in percent. ``cnn_steps=0`` omits the CNN."""
    featurizer = MultiSTFTFeaturizer(speed_channel=speed_channel)
    classifiers = {
        "Linear": make_pipeline(featurizer, StandardScaler(), LogisticRegression(max_iter=1000))
    }
    if cnn_steps:
        classifiers["CNN"] = CNNClassifier(
            max_steps=cnn_steps, speed_channel=speed_channel, random_state=seed
        )
    return {
        name: compute_error_percent(task.y_test, model.fit(task.X, task.y).predict(task.X_test))
        for name, model in classifiers.items()
    }


def _run_aeon(
    interpreter: Path | None, method: str, seed: int, X: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if interpreter is None:
        raise ValueError(f"{method} requires --aeon-python, an interpreter with aeon installed.")
    script = Path(__file__).with_name("aeon_oversample.py")
    with TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "input.npz"), Path(directory, "output.npz")
        np.savez(input_path, X=X, y=y)
        subprocess.run(
            [interpreter, script, method, str(seed), input_path, output_path], check=True
        )
        with np.load(output_path) as arrays:
            return arrays["X"], arrays["y"]
