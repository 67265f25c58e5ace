"""On feature tables the samplers are as accurate as SMOTE."""

from functools import cache, partial

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import StandardScaler

from sklearn_vibgan import SpliceSampler, TACGANSampler, TransformerSTFTGANSampler
from sklearn_vibgan.datasets import make_bearing_faults


def load_log_spectra(return_X_y):
    X, y = make_bearing_faults(150, length=256, speeds=30, random_state=0, return_X_y=return_X_y)
    return np.log(np.abs(np.fft.rfft(X))), y


@cache
def compute_mean_accuracy(sampler_class, load_dataset):
    """Return balanced accuracy over three seeds, with 40 samples of one class and 8 of the rest."""
    X, y = load_dataset(return_X_y=True)
    scores = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        first, *others = (rng.permutation(np.flatnonzero(y == label)) for label in np.unique(y))
        train = np.concatenate([first[:40], *(indices[:8] for indices in others)])
        sampler = sampler_class(random_state=seed)
        model = make_pipeline(sampler, StandardScaler(), LogisticRegression())
        predicted = model.fit(X[train], y[train]).predict(np.delete(X, train, 0))
        scores.append(balanced_accuracy_score(np.delete(y, train), predicted))
    return np.mean(scores)


@pytest.mark.filterwarnings("ignore:X is taken as features")
@pytest.mark.parametrize("sampler_class", [SpliceSampler, TACGANSampler, TransformerSTFTGANSampler])
@pytest.mark.parametrize(
    "load_dataset", [load_digits, load_wine, load_breast_cancer, load_log_spectra]
)
def test_accuracy_is_within_one_percentage_point_of_smote(sampler_class, load_dataset, request):
    if sampler_class is not SpliceSampler and not request.config.getoption("--full-training"):
        sampler_class = partial(sampler_class, max_steps=6)
    smote_accuracy = compute_mean_accuracy(SMOTE, load_dataset)
    assert compute_mean_accuracy(sampler_class, load_dataset) > smote_accuracy - 0.01
