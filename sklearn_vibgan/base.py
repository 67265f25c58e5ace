"""The base class of the estimators, whose pickles record the package version."""

import warnings
from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning

from ._version import __version__

_VERSION_KEY = "_sklearn_vibgan_version"
_LAST_UNRECORDED_VERSION = "0.1.0"


class VersionedEstimator(BaseEstimator):
    """An estimator that warns when it is unpickled by another version of this package.

    scikit-learn records a version only for its own estimators.
    """

    def __getstate__(self) -> dict[str, Any]:
        # The first entry, so that the warning precedes any attribute that fails to load.
        return {_VERSION_KEY: _VersionRecord(type(self).__name__), **super().__getstate__()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if _VERSION_KEY not in state:
            check_pickle_version(type(self).__name__, _LAST_UNRECORDED_VERSION)
        super().__setstate__({name: value for name, value in state.items() if name != _VERSION_KEY})


def check_pickle_version(estimator_name: str, version: str) -> None:
    """Warn if `version`, which wrote a pickle, is not the installed version.

    Pickles import this function by name, so ``sklearn_vibgan.base.check_pickle_version`` must
    stay importable in every later version.
    """
    if version != __version__:
        warning = _PackageVersionWarning(
            estimator_name=estimator_name,
            current_sklearn_version=__version__,
            original_sklearn_version=version,
        )
        warnings.warn(warning, stacklevel=2)


class _PackageVersionWarning(InconsistentVersionWarning):
    def __str__(self) -> str:
        return (
            f"This {self.estimator_name} was pickled by sklearn_vibgan "
            f"{self.original_sklearn_version}, and this is {self.current_sklearn_version}. It may "
            "fail or give wrong results. Fit it again, or install the version that wrote it."
        )


@dataclass
class _VersionRecord:
    """An object that is unpickled as a call of `check_pickle_version`."""

    estimator_name: str

    def __reduce__(self) -> tuple:
        return check_pickle_version, (self.estimator_name, __version__)
