import os

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from imblearn.pipeline import make_pipeline
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from sklearn_vibgan import (
    MultiSTFTFeaturizer,
    RatioStrategy,
    SpliceSampler,
    TACGANSampler,
    TransformerSTFTGANSampler,
)
from sklearn_vibgan.datasets import make_bearing_faults
from sklearn_vibgan.evaluation import compare_samplers

X, y = make_bearing_faults((12, 4, 4, 4), length=256, random_state=0, return_X_y=True)
GAN_PARAMS = {
    "max_steps": 2,
    "denoising_steps": 1,
    "batch_size": 4,
    "device": "cpu",
    "random_state": 0,
}
SAMPLERS = {
    "splice": SpliceSampler(random_state=0),
    "TACGAN": TACGANSampler(**GAN_PARAMS),
    "STFT GAN": TransformerSTFTGANSampler(**GAN_PARAMS),
}
MODEL_STEPS = [MultiSTFTFeaturizer(), LogisticRegression()]
SCORING = "neg_log_loss"  # unlike accuracy, it changes with any synthetic sample


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": True}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def run_locally_and_on_cluster(run_job):
    local_result = run_job(1)
    with joblib.parallel_config(backend="dask"):
        return local_result, run_job(-1)


def test_grid_search_uses_both_workers_and_equals_local_result(client):
    pipeline = make_pipeline(SpliceSampler(), *MODEL_STEPS)
    grid = {
        "splicesampler": list(SAMPLERS.values()),
        "splicesampler__sampling_strategy": [RatioStrategy(1.0), RatioStrategy(2.0)],
    }
    scoring = {"loss": SCORING, "process": lambda *_: os.getpid()}

    def run_search(n_jobs):
        options = {"scoring": scoring, "cv": 2, "refit": False, "error_score": "raise"}
        return GridSearchCV(pipeline, grid, n_jobs=n_jobs, **options).fit(X, y).cv_results_

    local, remote = run_locally_and_on_cluster(run_search)
    np.testing.assert_array_equal(remote["mean_test_loss"], local["mean_test_loss"])
    process_ids = {*remote["split0_test_process"], *remote["split1_test_process"]}
    assert process_ids == set(client.run(os.getpid).values())


def test_compare_samplers_equals_local_result(client):
    def run_comparison(n_jobs):
        model = make_pipeline(*MODEL_STEPS)
        table = compare_samplers(
            SAMPLERS, model, X, y, groups=range(len(X)), cv=2, scoring=SCORING, n_jobs=n_jobs
        )
        return table.drop(columns="seconds")

    np.testing.assert_array_equal(*run_locally_and_on_cluster(run_comparison))
