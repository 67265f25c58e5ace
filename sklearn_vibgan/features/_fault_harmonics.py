"""The prominence of each fault's harmonics in an envelope order spectrum."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from ..dsp.envelope import MAX_ENVELOPE_FREQUENCY
from ..physics.kinematics import Fault

HARMONIC_COUNT = 3
_FLOOR_ORDER_COUNT = 25  # orders around each harmonic, whose median is its noise floor
_FLOOR_OFFSETS = np.linspace(0, 2, _FLOOR_ORDER_COUNT)  # in radii
_MIN_FLOOR_RADIUS_ORDERS = 2
_MIN_FLOOR_RADIUS_BINS = 6
_CHANCE_DEPTH = 3  # divided by sqrt(window length); white noise is below it in nearly all bins


@dataclass(frozen=True)
class HarmonicSearch:
    """Searches each fault's harmonics over a range of slip, which they all share.

    `orders` is (n_faults, HARMONIC_COUNT). `slip_factors` is (n_faults, n_slips), and multiplies
    them. `length` is the window length.
    """

    orders: np.ndarray
    slip_factors: np.ndarray
    length: int

    @classmethod
    def from_faults(
        cls, faults: Mapping[Any, Fault], slip: float, length: int, max_revolutions: float
    ) -> Self:
        """Build the search for windows of up to `max_revolutions` shaft revolutions."""
        fundamentals = np.array([fault.order for fault in faults.values()], dtype=float)
        orders = np.outer(fundamentals, np.arange(1, HARMONIC_COUNT + 1))
        # The highest harmonic moves by half a bin from one slip factor to the next.
        n_slips = 2 * math.ceil(2 * slip * orders.max() * max_revolutions) + 1
        # A range ends halfway to the next fault, so that a peak counts for the nearer one only.
        midpoints = np.sqrt(fundamentals / fundamentals[:, None])
        lower = midpoints.max(1, where=midpoints < 1, initial=0, keepdims=True)
        upper = midpoints.min(1, where=midpoints > 1, initial=np.inf, keepdims=True)
        return cls(orders, (1 + slip * np.linspace(-1, 1, n_slips)).clip(lower, upper), length)

    def select_orders(self, revolutions: np.ndarray) -> np.ndarray:
        """Return the orders at which `compute_prominence` needs the spectrum.

        `revolutions` is (n_signals, 1). The result is (n_signals, n_orders): for each harmonic, its
        slipped orders and then those of its noise floor.
        """
        orders, bin_width = self.orders.reshape(-1, 1), 1 / revolutions[..., None]
        radius = np.maximum(_MIN_FLOOR_RADIUS_BINS * bin_width, _MIN_FLOOR_RADIUS_ORDERS)
        floor_orders = np.maximum(orders - radius, bin_width) + radius * _FLOOR_OFFSETS
        # The margin keeps rounding from moving an order past the end of the spectrum.
        max_order = 0.9975 * MAX_ENVELOPE_FREQUENCY * self.length * bin_width
        slipped = (self.orders[..., None] * self.slip_factors[:, None]).reshape(1, len(orders), -1)
        parts = [slipped.repeat(len(revolutions), 0), np.minimum(floor_orders, max_order)]
        return np.concat(parts, axis=2).reshape(len(revolutions), -1)

    def compute_prominence(self, depths: np.ndarray) -> np.ndarray:
        """Compute log(harmonic / noise floor), at least 0, at the slip that maximizes their sum.

        (..., n_orders), the depths at `select_orders` -> (..., n_faults * HARMONIC_COUNT).
        """
        leading_shape = depths.shape[:-1]
        depths = depths.reshape(*leading_shape, *self.orders.shape, -1)
        median = np.sort(depths[..., -_FLOOR_ORDER_COUNT:])[..., _FLOOR_ORDER_COUNT // 2, None]
        noise_floor = np.maximum(median, _CHANCE_DEPTH / self.length**0.5)
        prominence = np.log(np.maximum(depths[..., :-_FLOOR_ORDER_COUNT] / noise_floor, 1))
        best_slip = prominence.sum(-2, keepdims=True).argmax(-1, keepdims=True)
        return np.take_along_axis(prominence, best_slip, -1).reshape(*leading_shape, -1)


def check_fault_separation(faults: Mapping[Any, Fault], slip: float, revolutions: float) -> None:
    """Raise ValueError if slip, or a window of `revolutions`, could confuse two faults."""
    ordered = sorted(faults.items(), key=lambda item: item[1].order)
    for (low_label, low), (high_label, high) in pairwise(ordered):
        pair = f"{low_label!r} at order {low.order:.4g} and {high_label!r} at {high.order:.4g}"
        difference = high.order - low.order
        if difference <= slip * high.order:
            raise ValueError(
                f"The orders in faults must differ by more than slip={slip:g}; got {pair}, which "
                f"differ by {difference / high.order:.2%}. Keep one of the two as a class that "
                "stands for both, or lower slip if the orders and the speed are that accurate."
            )
        min_revolutions = 1 / (HARMONIC_COUNT * difference)
        if revolutions < min_revolutions:
            raise ValueError(
                f"Windows must span at least {min_revolutions:.3g} shaft revolutions to resolve "
                f"{pair} in faults; got {revolutions:.3g}. Use longer windows, or keep one of the "
                "two as a class that stands for both."
            )
