"""Simulated faults, public recordings, and windows from your own."""

from ..physics.kinematics import defect_frequencies
from ._bearing import make_bearing_faults
from ._cwru import fetch_cwru
from ._hit import fetch_hit
from ._rotor import make_rotor_faults
from ._windows import make_windows

__all__ = [
    "defect_frequencies",
    "fetch_cwru",
    "fetch_hit",
    "make_bearing_faults",
    "make_rotor_faults",
    "make_windows",
]
