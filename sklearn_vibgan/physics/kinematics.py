"""Defect frequencies of bearings and gears, and the windows that can resolve them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

_MIN_IMPACT_COUNT = 3  # per window, so that there are two intervals to compare

# An order is taken for a frequency in Hz if it is too high for a bearing on a shaft this fast,
# while its ratio to the shaft frequency is a plausible bearing order.
_MAX_BEARING_ORDER = 30
_MIN_FAST_SHAFT_HZ = 5
_MAX_TOOTH_COUNT = 100  # a whole order up to this may be a gear mesh


@dataclass(frozen=True)
class Fault:
    """A localized defect, described by the repetition rate of its impacts.

    That covers a spall on a bearing's race or rolling element, and a chipped gear tooth. It does
    not cover faults that produce tones (imbalance, misalignment, a broken rotor bar) or stationary
    noise (distributed wear, poor lubrication), nor anything that is independent of shaft speed.

    Parameters
    ----------
    order : float
        Impacts per shaft revolution: the defect frequency divided by the shaft frequency. A
        chipped gear tooth has order 1.
    modulation : float, default=0
        The order of the impacts' amplitude modulation: 1 for an inner race, the cage order for a
        rolling element, and 0 for a stationary defect.

    Examples
    --------
    >>> from sklearn_vibgan import Fault
    >>> Fault(5.415, modulation=1)
    Fault(order=5.415, modulation=1)
    """

    order: float
    modulation: float = 0

    def __post_init__(self) -> None:
        check_scalar(self.order, "order", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.modulation, "modulation", Real, min_val=0)
        if not math.isfinite(self.order + self.modulation):
            raise ValueError(f"order and modulation must be finite; got {self}.")


def bearing_faults(
    *, n_rollers: int, roller_diameter: float, pitch_diameter: float, contact_angle: float = 0.0
) -> dict[str, Fault]:
    """Compute the four faults of a rolling bearing with a stationary outer race.

    Parameters
    ----------
    n_rollers : int
        Number of rolling elements per row.
    roller_diameter, pitch_diameter : float
        In any one unit.
    contact_angle : float, default=0
        In degrees; 0 for a deep-groove ball bearing.

    Returns
    -------
    dict of str to Fault
        ``"inner"``, ``"outer"``, ``"roller"`` and ``"cage"``.

    Examples
    --------
    >>> from sklearn_vibgan import bearing_faults
    >>> faults = bearing_faults(n_rollers=9, roller_diameter=7.94, pitch_diameter=39.04)
    >>> round(faults["inner"].order, 3), faults["inner"].modulation
    (5.415, 1)
    """
    orders = defect_frequencies(
        n_rollers=n_rollers,
        roller_diameter=roller_diameter,
        pitch_diameter=pitch_diameter,
        contact_angle=contact_angle,
    )
    # A defect that passes through the load zone is amplitude modulated at the rate of passage.
    modulations = {"inner": 1, "roller": float(orders["cage"])}
    return {name: Fault(float(order), modulations.get(name, 0)) for name, order in orders.items()}


def defect_frequencies(
    speed: float | np.ndarray = 1.0,
    *,
    n_rollers: int = 20,
    roller_diameter: float = 24.76,
    pitch_diameter: float = 176.29,
    contact_angle: float = 8.83,
) -> dict[str, float | np.ndarray]:
    """Compute the defect frequencies of a rolling bearing with a stationary outer race.

    Parameters
    ----------
    speed : float or ndarray, default=1.0
        Shaft speed in Hz. The default gives multiples of the shaft speed.
    n_rollers : int, default=20
        Number of rolling elements per row.
    roller_diameter, pitch_diameter : float, default=24.76 and 176.29
        In any one unit. The defaults are the wheelset bearing of the TACGAN paper.
    contact_angle : float, default=8.83
        In degrees.

    Returns
    -------
    dict
        In Hz: ``"inner"`` (BPFI), ``"outer"`` (BPFO), ``"roller"`` (twice BSF, as the defect
        contacts both races per rotation) and ``"cage"`` (FTF).

    Examples
    --------
    >>> from sklearn_vibgan.datasets import defect_frequencies
    >>> round(defect_frequencies(20.0)["outer"], 1)
    172.2
    """
    check_scalar(n_rollers, "n_rollers", Integral, min_val=1)
    if not 0 <= contact_angle <= 90:
        raise ValueError(f"contact_angle must be between 0 and 90 degrees; got {contact_angle}.")
    if not 0 < roller_diameter < pitch_diameter:
        raise ValueError(
            f"roller_diameter must be between 0 and pitch_diameter={pitch_diameter}; got "
            f"{roller_diameter}. Give both in the same unit."
        )
    ratio = float(roller_diameter / pitch_diameter * np.cos(np.radians(contact_angle)))
    orders = {
        "inner": n_rollers / 2 * (1 + ratio),
        "outer": n_rollers / 2 * (1 - ratio),
        "roller": pitch_diameter / roller_diameter * (1 - ratio**2),
        "cage": (1 - ratio) / 2,
    }
    return {name: order * speed for name, order in orders.items()}


def check_faults(faults: Any) -> None:
    """Raise a TypeError unless `faults` is a non-empty dict of label to `Fault`."""
    values = faults.values() if isinstance(faults, Mapping) else ()
    if not values or not all(isinstance(fault, Fault) for fault in values):
        raise TypeError(
            "faults must be a dict of label to Fault, such as bearing_faults(...) or "
            f"{{'outer': Fault(3.585)}}; got {faults!r}."
        )


def resolve_window_rpm(rpm: Any, channel: np.ndarray | None, needed: bool) -> np.ndarray | None:
    """Return the mean rpm per window of a speed `channel`, (n_samples, n_timepoints), or [`rpm`].

    If neither is given, return None, or raise a ValueError if a speed is `needed`.
    """
    if rpm is not None and channel is not None:
        raise ValueError(
            f"Both rpm={rpm!r} and speed_channel give the shaft speed. Pass only one of them."
        )
    if channel is not None:
        return channel.mean(1, dtype=float)
    if rpm is None and not needed:
        return None
    if not (isinstance(rpm, Real) and 0 < float(rpm) < math.inf):
        raise ValueError(
            f"The shaft speed is needed, but rpm={rpm!r}. Pass one positive number as rpm, or "
            "add each window's speed to X with with_speed(X, rpm) and pass speed_channel=-1."
        )
    return np.array([rpm], dtype=float)


def compute_rpm_limits(
    faults: Mapping[Any, Fault], length: int, fs: float, min_interval: int = 2
) -> tuple[float, float]:
    """Return the lowest and highest rpm at which windows of `length` resolve every fault.

    A window must contain three impacts, at least `min_interval` time points apart.
    """
    orders = [fault.order for fault in faults.values()]
    return (
        60 * fs * _MIN_IMPACT_COUNT / (min(orders) * length),
        60 * fs / (max(orders) * min_interval),
    )


def check_impact_period(
    faults: Mapping[Any, Fault], rpm: np.ndarray, length: int, fs: float, min_interval: int = 2
) -> None:
    """Raise a ValueError if a speed is outside `compute_rpm_limits`, or an order is in Hz."""
    min_rpm, max_rpm = float(rpm.min()), float(rpm.max())
    check_fault_orders(faults, max_rpm)
    lower_limit, upper_limit = compute_rpm_limits(faults, length, fs, min_interval)
    if max_rpm > upper_limit:
        label, fault = max(faults.items(), key=lambda item: item[1].order)
        defect_frequency = fault.order * max_rpm / 60
        min_fs = math.ceil(defect_frequency * min_interval)
        raise ValueError(
            f"fs={fs:g} (Nyquist frequency {fs / 2:g} Hz) is too low for faults[{label!r}], whose "
            f"defect frequency is {defect_frequency:.5g} Hz at rpm={max_rpm:g}. It needs an fs of "
            f"{min_fs} Hz or more, at which these windows have {math.ceil(length * min_fs / fs)} "
            "time points. Check that fs is in Hz, the speed in rpm, and the order in impacts per "
            "revolution."
        )
    if min_rpm < lower_limit:
        label, fault = min(faults.items(), key=lambda item: item[1].order)
        min_length = math.ceil(_MIN_IMPACT_COUNT * 60 * fs / (fault.order * min_rpm))
        raise ValueError(
            f"faults[{label!r}] needs a window length of at least {min_length} points "
            f"({_MIN_IMPACT_COUNT} impact periods at rpm={min_rpm:g}, fs={fs:g}); got {length}. If "
            "the speed is in Hz, multiply it by 60 to get rpm. Otherwise use longer windows or "
            f"remove {label!r} from faults."
        )


def check_fault_orders(faults: Mapping[Any, Fault], rpm: float) -> None:
    """Raise a ValueError if the order of a fault is most likely its frequency in Hz at `rpm`."""
    shaft_hz = rpm / 60
    if shaft_hz < _MIN_FAST_SHAFT_HZ:
        return
    for label, fault in faults.items():
        is_tooth_count = fault.order % 1 == 0 and fault.order <= _MAX_TOOTH_COUNT
        if _MAX_BEARING_ORDER < fault.order <= _MAX_BEARING_ORDER * shaft_hz and not is_tooth_count:
            raise ValueError(
                f"The order of faults[{label!r}] must be in impacts per revolution; got "
                f"{fault.order:g}, which at rpm={rpm:g} looks like a frequency in Hz. Divide it by "
                f"the shaft frequency: Fault({fault.order / shaft_hz:.4g}). If the defect is on a "
                "faster shaft of a gearbox, give the speed and the order of that shaft."
            )
