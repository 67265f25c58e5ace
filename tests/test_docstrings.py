"""The docstring of every public estimator documents exactly the parameters of its constructor."""

import inspect
import re

import pytest
from sklearn.base import BaseEstimator

import sklearn_vibgan
from sklearn_vibgan import baselines

ESTIMATOR_CLASSES = [
    member
    for module in (sklearn_vibgan, baselines)
    for member in (getattr(module, name) for name in module.__all__)
    if inspect.isclass(member) and issubclass(member, BaseEstimator)
]


def parse_documented_parameters(docstring):
    """Return the names in a numpydoc Parameters section. An entry may group several names."""
    section = re.search(r"^Parameters\n-+\n(.*?)(?=^[\w ]+\n-{3,}$|\Z)", docstring, re.M | re.S)
    entries = re.findall(r"^\w[^:\n]*", section[1], re.M)
    return [name for entry in entries for name in re.findall(r"\w+", entry)]


def test_estimators_are_discovered():
    assert {sklearn_vibgan.CNNClassifier, baselines.WGANSampler} <= set(ESTIMATOR_CLASSES)


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
def test_docstring_lists_exactly_the_signature(estimator_class):
    documented = parse_documented_parameters(inspect.getdoc(estimator_class))
    assert sorted(documented) == sorted(inspect.signature(estimator_class).parameters)
