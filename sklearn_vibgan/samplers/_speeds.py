"""Validation of the target speeds at which a sampler generates windows."""

from collections.abc import Container
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..physics.shaft_speed import check_speed_list
from ..preprocessing.speed_channel import SPEED_TOLERANCE
from ..transforms.reference_set import ReferenceSet

MAX_SPEED_RATIO = 8


def check_target_speeds(speeds: Any, has_speed_channel: bool) -> Tensor | None:
    """Return the `speeds` parameter as a tensor of shape (n_speeds,), in rpm."""
    if speeds is None:
        return None
    if not has_speed_channel:
        raise ValueError(
            f"speeds={speeds!r} requires the recorded speed of each window, but X has no speed "
            "channel. Add it with with_speed(X, rpm), and pass speed_channel=-1."
        )
    return torch.from_numpy(check_speed_list(speeds, "speeds"))


def covers_speeds(recorded_rpm: np.ndarray, target_rpm: Tensor) -> bool:
    """Return whether every target speed is within `SPEED_TOLERANCE` of a recorded one."""
    log_rpm, log_target = np.sort(np.log(recorded_rpm)), np.log(target_rpm.numpy())
    bounds = [log_target - SPEED_TOLERANCE, log_target + SPEED_TOLERANCE]
    start, stop = np.searchsorted(log_rpm, bounds)
    return bool((stop > start).all())


def check_speed_ratios(reference_set: ReferenceSet, skipped_classes: Container[int] = ()) -> None:
    """Raise if a target speed is over `MAX_SPEED_RATIO` from the nearest speed of some class."""
    rpm, target_rpm = reference_set.samples.rpm, reference_set.target_rpm
    if rpm is None or target_rpm is None:
        return
    for class_index, class_size in enumerate(reference_set.class_sizes):
        if not class_size or class_index in skipped_classes:
            continue
        start, _, order = reference_set.find_nearest_samples(class_index, target_rpm)
        nearest = order[start]
        ratio, index = torch.maximum(rpm[nearest] / target_rpm, target_rpm / rpm[nearest]).max(0)
        if ratio > MAX_SPEED_RATIO:
            raise ValueError(
                f"speeds must be within a factor of {MAX_SPEED_RATIO} of a recorded speed of each "
                f"class; got {target_rpm[index]:g} rpm, and the nearest in one class is "
                f"{rpm[nearest[index]]:g} rpm (sample {reference_set.input_indices[nearest[index]]}"
                " of X). Check that all speeds are in rpm, or pass closer values as speeds."
            )
