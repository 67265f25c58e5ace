"""Checks of scalar, flag, size and range parameters."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar


def check_real(value: Any, name: str, **bounds: Any) -> float:
    """Return `value` as a float. Unlike `check_scalar`, reject NaN and infinity too."""
    if not np.isfinite(check_scalar(value, name, Real, **bounds)):
        raise ValueError(f"{name} must be a finite number; got {value!r}.")
    return float(value)


def check_sizes(values: Any, name: str, min_size: int, allow_empty: bool) -> None:
    """Raise an error unless `values` is a sequence of integers of at least `min_size`."""
    if np.ndim(values) != 1 or not (allow_empty or len(values)):
        raise ValueError(f"{name} must be a tuple of integers, such as (32, 128); got {values!r}.")
    for value in values:
        check_scalar(value, f"Each of {name}", Integral, min_val=min_size)


def check_counts(**counts: int) -> None:
    """Raise an error unless each keyword argument is a positive integer."""
    for name, value in counts.items():
        check_scalar(value, name, Integral, min_val=1)


def check_flags(**flags: bool) -> None:
    """Raise a ValueError unless each keyword argument is True or False."""
    for name, value in flags.items():
        if not isinstance(value, bool | np.bool_):
            raise ValueError(f"{name} must be True or False; got {value!r}.")


def check_range(value: Any, name: str, low: float, high: float) -> tuple[float, float]:
    """Return `value` as (minimum, maximum) within [`low`, `high`]. A scalar sets both."""
    bounds = np.atleast_1d(value)
    is_well_formed = bounds.shape in {(1,), (2,)} and bounds.dtype.kind in "iuf"
    if not (is_well_formed and low <= bounds[0] <= bounds[-1] <= high):
        raise ValueError(
            f"{name} must be a number or a (minimum, maximum) range within [{low:g}, {high:g}]; "
            f"got {name}={value!r}."
        )
    return float(bounds[0]), float(bounds[-1])
