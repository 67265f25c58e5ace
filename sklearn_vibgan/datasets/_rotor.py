"""Simulated rotor faults on four sensors."""

from collections.abc import Sequence

import numpy as np
from sklearn.utils import Bunch

from ..physics.impacts import build_impulse_trains, convolve_response
from ..physics.shaft_speed import check_speed_list
from ..utils.random import RandomStateLike, draw_seed
from ..utils.torch_state import use_torch_defaults
from ._simulation import (
    MAX_SPEED_DEVIATION,
    call_with_tensors,
    compute_mode_responses,
    simulate_dataset,
)

_CLASSES = ("normal", "imbalance", "looseness", "both")
_SENSORS = ("near horizontal", "near vertical", "far horizontal", "far vertical")
# Complex gains, one per sensor. A rotating force reaches the vertical sensors 90 degrees later.
_IMBALANCE_GAINS = np.array([1.0, 0.6, 0.8, 0.5]) * np.exp(-1j * np.radians([0, 90, 20, 110]))
# The near pedestal is the loose one, and it moves more vertically than horizontally.
_LOOSENESS_GAINS = np.array([0.5, 1.0, 0.2, 0.4]) * np.exp(-1j * np.radians([0, 0, 180, 180]))
_LOOSENESS_AMPLITUDES = {0.5: 0.3, 2: 1.0, 3: 0.7, 4: 0.4, 5: 0.3}  # by order
_RESONANCES_HZ = np.array([420.0, 180.0])  # of the pedestal and of the base plate
_DAMPING_RATIO = 0.06
_REFERENCE_SPEED_HZ = 25.0  # a healthy rotor's imbalance has amplitude 0.3 at this speed


@use_torch_defaults()
def make_rotor_faults(
    n_samples: int | Sequence[int] = (100, 6, 6, 6),
    *,
    length: int = 1024,
    fs: float = 2048,
    speeds: float | Sequence[float] = (24.0, 25.0, 26.0),
    noise: float = 0.1,
    speed_channel: bool | int = False,
    random_state: RandomStateLike = None,
    return_X_y: bool = False,
) -> Bunch | tuple[np.ndarray, np.ndarray]:
    """Simulate a rotor that is healthy, unbalanced, loose, or both, on four sensors.

    Imbalance raises the tone at the shaft frequency, with the square of the speed, and the rolling
    noise of the bearings. Looseness adds harmonics, a half-order subharmonic, broadband noise, and
    one impact per revolution that excites the pedestal's resonance. The sensors are on two
    pedestals and have fixed relative phases: at the shaft frequency, each vertical sensor lags the
    horizontal one by 90 degrees. Windows are independent and differ in severity.

    Parameters
    ----------
    n_samples : int or sequence of 4 int, default=(100, 6, 6, 6)
        Windows of "normal", "imbalance", "looseness" and "both". One integer applies to every
        class.
    length : int, default=1024
        Time points per window.
    fs : float, default=2048
        Sampling rate in Hz.
    speeds : float or sequence of float, default=(24.0, 25.0, 26.0)
        Shaft speeds in Hz, through which the windows of a class cycle, each to within 1 %.
    noise : float, default=0.1
        Standard deviation of each sensor's white noise. Imbalance has an amplitude of about 0.7.
    speed_channel : bool or int, default=False
        The index at which to insert each window's speed in rpm as a channel; True means last, as
        in :func:`~sklearn_vibgan.with_speed`. Pass the same index to the estimators.
    random_state : int, RandomState or Generator, optional
        The seed. None uses NumPy's global random state.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    Bunch
        ``data``, float32 of shape (n_samples, 4, length), sorted by class; ``target``; ``fs``;
        ``speed``, each window's shaft speed in Hz, and ``rpm``, the same in rpm; ``sensors``, the
        names of the four vibration channels.

    Examples
    --------
    >>> from sklearn_vibgan.datasets import make_rotor_faults
    >>> make_rotor_faults(10, random_state=0).data.shape
    (40, 4, 1024)
    """
    nominal_speeds_hz = check_speed_list(speeds, "speeds", unit="Hz")
    min_fs = 2 * (1 + MAX_SPEED_DEVIATION) * max(_LOOSENESS_AMPLITUDES) * nominal_speeds_hz.max()
    if not min_fs < fs < np.inf:
        raise ValueError(
            f"fs must exceed {min_fs:.0f} Hz to represent the faults at speeds={speeds}; got {fs}. "
            "speeds is in Hz, so divide rpm by 60."
        )
    rng = np.random.default_rng(draw_seed(random_state))
    modes = compute_mode_responses(_RESONANCES_HZ, _DAMPING_RATIO, fs)
    lead_in_length = modes.shape[1] - 1
    force_length = length + lead_in_length

    def compute_vibration(class_indices: np.ndarray, speeds_hz: np.ndarray) -> np.ndarray:
        count, sensor_count = len(class_indices), len(_SENSORS)
        labels = np.asarray(_CLASSES)[class_indices, None]
        is_unbalanced = np.isin(labels, ["imbalance", "both"])
        is_loose = np.isin(labels, ["looseness", "both"])
        imbalance = np.where(is_unbalanced, 0.7, 0.3) * rng.lognormal(0, 0.18, (count, 1))
        clearance = np.where(is_loose, 0.3, 0.06) * rng.lognormal(0, 0.35, (count, 1))
        shaft_rates = speeds_hz[:, None] / fs  # revolutions per time point
        phases = 2 * rng.random((count, 1))  # the subharmonic has a period of two revolutions
        angle = 2 * np.pi * (shaft_rates * np.arange(length) + phases)
        imbalance_motion = imbalance * np.exp(1j * angle)
        harmonics = sum(
            amplitude * np.exp(1j * order * angle)
            for order, amplitude in _LOOSENESS_AMPLITUDES.items()
        )
        revolutions = np.arange(-2, force_length * shaft_rates.max() + 3)
        times = (revolutions - phases) / shaft_rates + lead_in_length
        amplitudes = is_loose * rng.lognormal(1, 0.3, times.shape)
        impacts = call_with_tensors(build_impulse_trains, times, amplitudes, length=force_length)
        impact_response = call_with_tensors(convolve_response, impacts, modes[:1])
        looseness_motion = clearance * (harmonics + impact_response)
        motion = (
            imbalance_motion[:, None] * _IMBALANCE_GAINS[:, None]
            + looseness_motion[:, None] * _LOOSENESS_GAINS[:, None]
        )
        rolling_forces = (
            0.05 * imbalance[:, None] * rng.standard_normal((count, sensor_count, force_length))
        )
        contact_noise = (
            0.5 * clearance[:, None] * rng.standard_normal((count, sensor_count, length))
        )
        broadband = (
            call_with_tensors(convolve_response, rolling_forces, modes[1:])
            + np.abs(_LOOSENESS_GAINS)[:, None] * contact_noise
        )
        return (motion.real + broadband) * (speeds_hz[:, None, None] / _REFERENCE_SPEED_HZ) ** 2

    data, target, speeds_hz = simulate_dataset(
        compute_vibration,
        _CLASSES,
        n_samples,
        (len(_SENSORS), length),
        nominal_speeds_hz,
        noise,
        rng,
        speed_channel,
    )
    if return_X_y:
        return data, target
    return Bunch(
        data=data,
        target=target,
        fs=fs,
        speed=speeds_hz,
        rpm=60 * speeds_hz,
        sensors=list(_SENSORS),
    )
