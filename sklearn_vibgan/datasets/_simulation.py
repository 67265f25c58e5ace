"""The sampling loop and the resonance model of the bearing and rotor simulators."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import torch
from sklearn.utils import check_scalar
from torch import Tensor

from ..physics.impacts import compute_impulse_response
from ..preprocessing.speed_channel import with_speed
from ..utils.arrays import iterate_chunks
from ..utils.memory import allocate_array
from ..utils.parameters import check_real

MAX_SPEED_DEVIATION = 0.01  # fraction of the nominal speed
_RESPONSE_DECAY_RATIO = 100  # an impulse response is truncated when it has decayed by this factor
_LEAD_IN_SIZE = 1024  # about as many elements per sample precede the window


def simulate_dataset(
    compute_vibration: Callable[[np.ndarray, np.ndarray], np.ndarray],
    classes: Sequence[str],
    n_samples: int | Sequence[int],
    sample_shape: tuple[int, ...],
    nominal_speeds_hz: np.ndarray,
    noise: float,
    rng: np.random.Generator,
    speed_channel: bool | int | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return float32 windows, their labels and their shaft speeds in Hz, sorted by class.

    `compute_vibration(class_indices, speeds_hz)` returns windows without sensor noise.
    """
    check_scalar(sample_shape[-1], "length", Integral, min_val=2)
    check_real(noise, "noise", min_val=0)
    speed_index = _resolve_speed_index(speed_channel, sample_shape)
    counts = _check_class_counts(n_samples, classes)
    data = allocate_array((counts.sum(), *sample_shape), np.float32, "Lower n_samples or length.")
    class_indices = np.repeat(np.arange(len(classes)), counts)
    # Cycling through the speeds gives each of them to even the smallest class.
    speeds_hz = np.concatenate([np.resize(nominal_speeds_hz, count) for count in counts])
    speeds_hz *= rng.uniform(1 - MAX_SPEED_DEVIATION, 1 + MAX_SPEED_DEVIATION, len(speeds_hz))
    for chunk in iterate_chunks(len(data), data[0].size + _LEAD_IN_SIZE):
        vibration = compute_vibration(class_indices[chunk], speeds_hz[chunk])
        data[chunk] = vibration + noise * rng.standard_normal(vibration.shape)
    if speed_index is not None:
        data = with_speed(data, 60 * speeds_hz)
        data[:, speed_index:] = np.roll(data[:, speed_index:], 1, axis=1)
    return data, np.asarray(classes)[class_indices], speeds_hz


def compute_mode_responses(frequencies_hz: np.ndarray, damping: float, fs: float) -> np.ndarray:
    """Return the (n_modes, n_timepoints) impulse responses of unit amplitude, one per mode."""
    min_decay_rate = 2 * np.pi * damping * frequencies_hz.min()
    length = int(fs * np.log(_RESPONSE_DECAY_RATIO) / min_decay_rate) + 2
    modes = torch.from_numpy(frequencies_hz[:, None] / fs)
    return compute_impulse_response(modes, damping, torch.ones_like(modes), length).numpy()


def call_with_tensors(
    function: Callable[..., Tensor], *arrays: np.ndarray, **options: Any
) -> np.ndarray:
    """Call a function of tensors on NumPy arrays, and return a NumPy array."""
    return function(*map(torch.from_numpy, arrays), **options).numpy()


def _resolve_speed_index(speed_channel: Any, sample_shape: tuple[int, ...]) -> int | None:
    """Return the index of the speed channel in the output, or None. True means the last."""
    if speed_channel is None or isinstance(speed_channel, bool | np.bool_):
        return -1 if speed_channel else None
    sensor_count = sample_shape[0] if len(sample_shape) > 1 else 1
    return check_scalar(
        speed_channel, "speed_channel", Integral, min_val=-sensor_count - 1, max_val=sensor_count
    )


def _check_class_counts(n_samples: int | Sequence[int], classes: Sequence[str]) -> np.ndarray:
    counts = np.asarray(n_samples)
    is_well_formed = counts.dtype.kind in "iu" and counts.shape in {(), (len(classes),)}
    if not is_well_formed or counts.min() < 0 or not counts.any():
        raise ValueError(
            f"n_samples must be one positive integer, or a count for each of {tuple(classes)}; "
            f"got {n_samples!r}."
        )
    return np.broadcast_to(counts, len(classes)).astype(int)
