"""Resampling, fitting and prediction for one sampler on one fold."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier
from sklearn.utils import get_tags

from ..features import CWTTransformer, IndicatorFeaturizer, MultiSTFTFeaturizer
from ..samplers import InjectionSampler
from ._introspection import list_pipeline_steps

# Their output does not depend on the training values, so fitting them on all of X leaks nothing.
_STATELESS_TRANSFORMERS = (CWTTransformer, IndicatorFeaturizer, MultiSTFTFeaturizer)


class FoldResult(NamedTuple):
    """The result of one sampler on one fold. `score` is NaN if it follows from `predictions`."""

    predictions: np.ndarray
    score: float
    seconds: float


@dataclass
class FoldEvaluator:
    """The samples, labels and scorer that all samplers and folds share."""

    X: np.ndarray
    columns: pd.Index | None
    y: np.ndarray
    scorer: Callable | None
    transformer: Any = None
    features: Any = None

    def precompute_features(self, estimator: Any) -> Any:
        """Apply a stateless first step once for all folds, and return the remaining steps."""
        steps = getattr(estimator, "steps", [])
        if len(steps) < 2 or type(steps[0][1]) not in _STATELESS_TRANSFORMERS:
            return estimator
        transformer = clone(steps[0][1])
        features = transformer.fit_transform(self._select_samples(slice(None)))
        if not isinstance(features, np.ndarray):  # later steps may select columns by name
            return estimator
        self.transformer, self.features = transformer, features
        return estimator[1:]

    def evaluate_fold(
        self, name: str, sampler: Any, model: Any, train: np.ndarray, test: np.ndarray
    ) -> FoldResult:
        """Resample and fit on the samples at `train`, and predict those at `test`."""
        start_time, y = time.perf_counter(), self.y[train]
        if sampler is None or not (len(set(y)) > 1 or get_injected_labels(sampler)):
            X = self._select_model_input(train)
        else:
            X = self._select_samples(train)
            try:
                for step in list_pipeline_steps(sampler):
                    X, y = _resample_any_rank(step, X, y)
            except Exception as error:
                class_sizes = pd.Series(self.y[train]).value_counts().to_dict()
                error.add_note(
                    f"Sampler {name!r} failed on a training fold with class sizes {class_sizes}."
                )
                raise
            if self.transformer is not None:
                X = self._transform_resampled(X, train)
        # Most classifiers reject a single class, for which the prediction is constant.
        model = (model if len(set(y)) > 1 else DummyClassifier()).fit(X, y)
        seconds, X_test = time.perf_counter() - start_time, self._select_model_input(test)
        score = np.nan if self.scorer is None else self.scorer(model, X_test, self.y[test])
        return FoldResult(np.ravel(model.predict(X_test)), score, seconds)

    def _select_samples(self, indices: np.ndarray | slice) -> Any:
        samples = self.X[indices]
        return samples if self.columns is None else pd.DataFrame(samples, columns=self.columns)

    def _select_model_input(self, indices: np.ndarray) -> Any:
        return self._select_samples(indices) if self.features is None else self.features[indices]

    def _transform_resampled(self, X: Any, train: np.ndarray) -> Any:
        """Return the features of X, reusing those of the real samples if they come first."""
        n_real = len(train)
        if len(X) > n_real and np.array_equal(X[:n_real], self.X[train]):
            return np.concatenate([self.features[train], self.transformer.transform(X[n_real:])])
        return self.transformer.transform(X)


def get_injected_labels(*samplers: Any) -> set:
    """Return the labels of the faults that `samplers` generate from healthy samples."""
    return {
        label
        for sampler in samplers
        if isinstance(sampler, BaseEstimator)
        for part in (sampler, *sampler.get_params().values())
        if isinstance(part, InjectionSampler)
        for label in part.faults
    }


def _resample_any_rank(sampler: Any, X: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
    """Call `fit_resample`, on flattened samples if the sampler accepts only 2-D input."""
    skips_validation = not getattr(sampler, "validate", True)  # imbalanced-learn's FunctionSampler
    if X.ndim == 2 or skips_validation or get_tags(sampler).input_tags.three_d_array:
        return sampler.fit_resample(X, y)
    X_flat, y_resampled = sampler.fit_resample(X.reshape(len(X), -1), y)
    return X_flat.reshape(-1, *X.shape[1:]), y_resampled
