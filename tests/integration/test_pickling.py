"""A pickle records which version of the package wrote it."""

import copy
import pickle
import warnings

import pytest
from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning

import sklearn_vibgan
from sklearn_vibgan import CNNClassifier, base, baselines

PUBLIC_OBJECTS = [
    getattr(module, name) for module in (sklearn_vibgan, baselines) for name in module.__all__
]
ESTIMATOR_CLASSES = [
    value
    for value in PUBLIC_OBJECTS
    if isinstance(value, type) and issubclass(value, BaseEstimator)
]


def pickle_with_version(version, estimator, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(base, "__version__", version)
        return pickle.dumps(estimator)


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
def test_version_warning_names_both_versions(estimator_class, monkeypatch):
    serialized = pickle_with_version("0.0.1", estimator_class.__new__(estimator_class), monkeypatch)
    message = f"{estimator_class.__name__} .* 0.0.1, and this is {sklearn_vibgan.__version__}"
    with pytest.warns(InconsistentVersionWarning, match=message):
        pickle.loads(serialized)


def test_same_version_restores_the_state_without_a_warning():
    model = CNNClassifier(max_steps=3)
    with warnings.catch_warnings(action="error"):
        assert vars(pickle.loads(pickle.dumps(model))) == vars(copy.deepcopy(model)) == vars(model)


def test_warning_precedes_an_attribute_that_fails_to_load(monkeypatch):
    serialized = pickle_with_version(
        "0.0.1", CNNClassifier(callbacks=[BaseEstimator()]), monkeypatch
    )
    with pytest.warns(InconsistentVersionWarning, match="0.0.1"), pytest.raises(AttributeError):
        pickle.loads(serialized.replace(b"BaseEstimator", b"GoneEstimator"))


def test_pickle_without_a_version_warns(monkeypatch):
    monkeypatch.setattr(CNNClassifier, "__getstate__", BaseEstimator.__getstate__)
    with pytest.warns(InconsistentVersionWarning, match="sklearn_vibgan 0.1.0"):
        pickle.loads(pickle.dumps(CNNClassifier()))


def test_version_check_keeps_the_path_that_pickles_name():
    assert b"sklearn_vibgan.base\ncheck_pickle_version\n" in pickle.dumps(
        CNNClassifier(), protocol=2
    )
