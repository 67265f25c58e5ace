"""Traversal of pipelines and meta-estimators, to find the steps of a model at any depth."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..base import VersionedEstimator

_ESTIMATOR_METHODS = ("fit", "transform", "predict", "predict_proba")


class FittedStep(NamedTuple):
    """A fitted estimator of this package, and the transformers between it and the model's input."""

    estimator: Any
    upstream: tuple[Any, ...]


def list_pipeline_steps(model: Any) -> list:
    """Return the steps of nested Pipelines in order, or [model]. Passthroughs are omitted."""
    if isinstance(model, Pipeline):
        return [leaf for _, step in model.steps for leaf in list_pipeline_steps(step)]
    return [] if model is None or model == "passthrough" else [model]


def list_prediction_steps(model: Any) -> list:
    """Return the transformers and then the classifier that a fitted model's `predict` applies."""
    if isinstance(model, FrozenEstimator):
        return list_prediction_steps(model.estimator)
    if hasattr(model, "best_estimator_"):
        return list_prediction_steps(model.best_estimator_)
    if isinstance(model, Pipeline):
        return [leaf for step in list_pipeline_steps(model) for leaf in list_prediction_steps(step)]
    return [] if hasattr(model, "fit_resample") else [model]


def find_fitted_steps(
    model: Any, upstream: tuple[Any, ...] = (), ancestor_ids: frozenset[int] = frozenset()
) -> list[FittedStep]:
    """Return this package's fitted estimators in `model`, samplers included, from outer to inner.

    Meta-estimators are searched through their attributes, so none needs a case of its own.
    """
    if id(model) in ancestor_ids:
        return []
    ancestor_ids |= {id(model)}
    if hasattr(model, "best_estimator_"):  # cv_results_ also holds the rejected candidates
        return find_fitted_steps(model.best_estimator_, upstream, ancestor_ids)
    steps = []
    if isinstance(model, Pipeline):
        for step in list_pipeline_steps(model):
            steps += find_fitted_steps(step, upstream, ancestor_ids)
            upstream = (*upstream, *list_prediction_steps(step))
        return steps
    attributes = vars(model)
    parameters = model.get_params(deep=False) if isinstance(model, BaseEstimator) else {}
    # A parameter is usually a template that was cloned, so fitted attributes take precedence.
    for names in ([name for name in attributes if name not in parameters], parameters):
        for name in names:
            # The final estimator of a stack receives the stack's own transform.
            child_upstream = (*upstream, model) if name == "final_estimator_" else upstream
            for child in _iterate_estimators(attributes.get(name)):
                steps += find_fitted_steps(child, child_upstream, ancestor_ids)
        if steps:
            break
    if isinstance(model, VersionedEstimator):
        return [FittedStep(model, upstream), *steps] if _is_fitted(model) else []
    return steps


def _iterate_estimators(value: Any) -> Iterator[Any]:
    """Yield `value` if it is an estimator instance, or those in nested lists, tuples and dicts."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iterate_estimators(item)
    elif hasattr(value, "__dict__") and any(hasattr(type(value), m) for m in _ESTIMATOR_METHODS):
        yield value


def _is_fitted(estimator: BaseEstimator) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True
