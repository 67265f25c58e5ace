"""Sampling strategies: the number of synthetic samples of each class."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from imblearn.utils import check_sampling_strategy

from ..utils.parameters import check_real


@dataclass(frozen=True)
class RatioStrategy:
    """A ``sampling_strategy`` that oversamples every class to `ratio` times the largest.

    Unlike a float, it accepts any number of classes and ratios above 1. Unlike a dict, it adapts
    to each fold of a search. It can be pickled, and imbalanced-learn's oversamplers accept it too.

    Parameters
    ----------
    ratio : float
        The size of each class after resampling, divided by the size of the largest class before.
        A class that is already larger keeps its size.

    Examples
    --------
    >>> from sklearn_vibgan import RatioStrategy
    >>> RatioStrategy(0.5)(["healthy"] * 100 + ["inner"] * 6)
    {'healthy': 100, 'inner': 50}
    """

    ratio: float

    def __post_init__(self) -> None:
        check_real(self.ratio, "ratio", min_val=0)

    def __call__(self, y: Any) -> dict[Any, int]:
        """Return the number of samples that each class of `y` has after resampling."""
        labels, sizes = np.unique(y, return_counts=True)
        target_size = round(self.ratio * int(sizes.max()))
        return dict(zip(labels.tolist(), np.maximum(sizes, target_size).tolist(), strict=True))


def resolve_sampling_strategy(strategy: Any, labels: np.ndarray) -> dict[Any, int]:
    """Return {label: number of synthetic samples}, by imbalanced-learn's rules."""
    if isinstance(strategy, bool) or not (
        isinstance(strategy, str | Real | Mapping) or callable(strategy)
    ):
        raise ValueError(
            "sampling_strategy must be a str, a float, a dict or a callable; got "
            f"sampling_strategy={strategy!r}. Pass 'auto' to balance the classes."
        )
    strategy = dict(strategy) if isinstance(strategy, Mapping) else strategy
    return check_sampling_strategy(strategy, labels, "over-sampling")
