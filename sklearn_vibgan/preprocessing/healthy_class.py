"""The one rule that decides which class is healthy. Class sizes play no part in it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

HEALTHY_LABELS = ("healthy", "normal", "ok", "good", "baseline")


def find_healthy_class(classes: Sequence | np.ndarray, healthy: Any = None) -> int | None:
    """Return the index of the healthy class in `classes`, or None if it is unknown.

    It is `healthy` if that is given, else the only class, else the one class whose label is in
    `HEALTHY_LABELS`, in any letter case.
    """
    labels = _convert_to_list(classes)
    if healthy is not None:
        if np.ndim(healthy) or healthy not in labels:
            raise ValueError(
                f"healthy must be one of the classes {labels}; got healthy={healthy!r}. Pass the "
                "label of the healthy class as it appears in y."
            )
        return labels.index(healthy)
    if len(labels) == 1:
        return 0
    indices = [
        index
        for index, label in enumerate(labels)
        if isinstance(label, str) and label.casefold() in HEALTHY_LABELS
    ]
    return indices[0] if len(indices) == 1 else None


def require_healthy_class(classes: Sequence | np.ndarray, healthy: Any, required_by: str) -> int:
    """As `find_healthy_class`, but raise a ValueError that names `required_by` if it is unknown."""
    index = find_healthy_class(classes, healthy)
    if index is None:
        raise ValueError(
            f"{required_by} needs the healthy class, but healthy=None and the classes "
            f"{_convert_to_list(classes)} do not have exactly one label among {HEALTHY_LABELS}. "
            "Pass healthy=<label of the healthy class>."
        )
    return index


def _convert_to_list(classes: Sequence | np.ndarray) -> list:
    return classes.tolist() if isinstance(classes, np.ndarray) else list(classes)
