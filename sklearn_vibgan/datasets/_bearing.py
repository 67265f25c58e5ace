"""Simulated rolling-bearing faults."""

from collections.abc import Sequence

import numpy as np
from sklearn.utils import Bunch

from ..physics.impacts import build_impulse_trains, compute_impact_times, convolve_response
from ..physics.kinematics import defect_frequencies
from ..physics.shaft_speed import check_speed_list
from ..utils.parameters import check_real
from ..utils.random import RandomStateLike, draw_seed
from ..utils.torch_state import use_torch_defaults
from ._simulation import call_with_tensors, compute_mode_responses, simulate_dataset

_CLASSES = ("normal", "inner", "outer", "roller")
_RESONANCES_HZ = np.array([900.0, 2100.0, 3300.0, 4600.0])
_DAMPING_RATIO = 0.04
# (n_classes, n_modes): the gain of the transfer path from the defect to the sensor.
_TRANSFER_GAINS = np.array(
    [
        [0.0, 0.0, 0.0, 0.0],
        [0.3, 0.6, 1.4, 0.9],
        [0.5, 1.0, 0.5, 0.3],
        [0.9, 0.5, 0.5, 1.2],
    ]
)
_REFERENCE_SPEED_HZ = 20.0  # impacts have unit amplitude at this speed


@use_torch_defaults()
def make_bearing_faults(
    n_samples: int | Sequence[int] = (100, 6, 6, 6),
    *,
    length: int = 1024,
    fs: float = 12800,
    speeds: float | Sequence[float] = (10.0, 20.0, 30.0),
    noise: float = 0.08,
    slip: float = 0.01,
    n_rollers: int = 20,
    roller_diameter: float = 24.76,
    pitch_diameter: float = 176.29,
    contact_angle: float = 8.83,
    speed_channel: bool | int = False,
    random_state: RandomStateLike = None,
    return_X_y: bool = False,
) -> Bunch | tuple[np.ndarray, np.ndarray]:
    """Simulate the vibration of a healthy bearing and of three faulty ones.

    A defect causes impacts at its :func:`defect_frequencies`, with slip, and each impact excites
    four resonances between 0.9 and 4.6 kHz. Inner race and roller defects pass through the load
    zone, which modulates their amplitude at the shaft and cage frequencies. Every class also has
    shaft harmonics, rolling noise and sensor noise. Windows are independent and differ in severity.

    Parameters
    ----------
    n_samples : int or sequence of 4 int, default=(100, 6, 6, 6)
        Windows of "normal", "inner", "outer" and "roller". One integer applies to every class.
    length : int, default=1024
        Time points per window.
    fs : float, default=12800
        Sampling rate in Hz. Resonances above half of it are not recorded.
    speeds : float or sequence of float, default=(10.0, 20.0, 30.0)
        Shaft speeds in Hz, through which the windows of a class cycle, each to within 1 %.
        The defaults are a train's wheels at about 100, 200 and 300 km/h.
    noise : float, default=0.08
        Standard deviation of the sensor's white noise. Impacts peak at 2 to 5.
    slip : float, default=0.01
        Relative standard deviation of the time between consecutive impacts.
    n_rollers, roller_diameter, pitch_diameter, contact_angle : float
        The geometry, as in :func:`defect_frequencies`.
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
        ``data``, float32 of shape (n_samples, length), sorted by class; ``target``; ``fs``;
        ``speed``, each window's shaft speed in Hz, and ``rpm``, the same in rpm;
        ``defect_frequencies``, a dict of each window's defect frequencies in Hz.

    Examples
    --------
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> X, y = make_bearing_faults(random_state=0, return_X_y=True)
    >>> X.shape, str(y[-1])
    ((118, 1024), 'roller')
    """
    orders = defect_frequencies(
        n_rollers=n_rollers,
        roller_diameter=roller_diameter,
        pitch_diameter=pitch_diameter,
        contact_angle=contact_angle,
    )
    check_real(slip, "slip", min_val=0, max_val=0.2, include_boundaries="left")
    nominal_speeds_hz = check_speed_list(speeds, "speeds", unit="Hz")
    min_fs = 2 * max(_RESONANCES_HZ[0], orders["inner"] * nominal_speeds_hz.max())
    if not min_fs < fs < np.inf:
        raise ValueError(
            f"fs must exceed {min_fs:.0f} Hz to represent the faults at speeds={speeds}; got {fs}. "
            "speeds is in Hz, so divide rpm by 60."
        )
    rng = np.random.default_rng(draw_seed(random_state))
    impact_orders = np.array([1.0, orders["inner"], orders["outer"], orders["roller"]])
    modulation_orders = np.array([0.0, 1.0, 0.0, orders["cage"]])
    modes = compute_mode_responses(_RESONANCES_HZ, _DAMPING_RATIO, fs)
    force_length = length + modes.shape[1] - 1

    def compute_vibration(class_indices: np.ndarray, speeds_hz: np.ndarray) -> np.ndarray:
        count = len(class_indices)
        shaft_rates = speeds_hz[:, None] / fs  # revolutions per time point
        impact_forces = _sample_impact_forces(
            shaft_rates * impact_orders[class_indices, None],
            shaft_rates * modulation_orders[class_indices, None],
            slip,
            force_length,
            rng,
        )
        impact_gains = _TRANSFER_GAINS[class_indices] * rng.lognormal(0, 0.2, (count, len(modes)))
        impact_gains *= rng.lognormal(0, 0.25, (count, 1))  # severity
        rolling_forces = 0.025 * rng.standard_normal((count, force_length))
        rolling_gains = rng.lognormal(0, 0.3, (count, len(modes)))
        response = call_with_tensors(convolve_response, impact_forces, impact_gains @ modes)
        response += call_with_tensors(convolve_response, rolling_forces, rolling_gains @ modes)
        angle = 2 * np.pi * (shaft_rates * np.arange(length) + rng.random((count, 1)))
        harmonics = sum(0.1 / order * np.sin(order * angle + order) for order in (1, 2, 3))
        return np.sqrt(speeds_hz[:, None] / _REFERENCE_SPEED_HZ) * (response + harmonics)

    data, target, speeds_hz = simulate_dataset(
        compute_vibration,
        _CLASSES,
        n_samples,
        (length,),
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
        defect_frequencies={name: order * speeds_hz for name, order in orders.items()},
    )


def _sample_impact_forces(
    impact_rates: np.ndarray,
    modulation_rates: np.ndarray,
    slip: float,
    length: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return (n_samples, `length`) impulse trains, amplitude modulated by the load zone.

    Both rates are (n_samples, 1), in cycles per time point. A stationary defect has a modulation
    rate of 0.
    """
    shape = (len(impact_rates), int(1.1 * length * impact_rates.max()) + 4)
    intervals, phases = rng.normal(1, slip, shape), rng.random(impact_rates.shape)
    times = call_with_tensors(compute_impact_times, intervals, phases, impact_rates)
    modulation_phases = (modulation_rates > 0) * rng.random(impact_rates.shape)
    loads = 0.65 + 0.35 * np.cos(2 * np.pi * (modulation_rates * times + modulation_phases))
    amplitudes = loads * rng.lognormal(0, 0.15, shape)
    return call_with_tensors(build_impulse_trains, times, amplitudes, length=length)
