"""The envelope spectrum, in Hz or in shaft orders, as a scikit-learn transformer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ..dsp.backend import Array, convert_to_numpy
from ..dsp.envelope import (
    MAX_ENVELOPE_FREQUENCY,
    Band,
    compute_envelope_spectrum,
    compute_order_spectrum,
    select_band_start,
)
from ..physics.kinematics import (
    Fault,
    check_faults,
    check_impact_period,
    compute_rpm_limits,
    resolve_window_rpm,
)
from ..physics.shaft_speed import check_revolution_count, check_speed_unit
from ..utils.parameters import check_real
from ._base import WindowTransformer
from ._fault_harmonics import HARMONIC_COUNT, HarmonicSearch, check_fault_separation

_ENVELOPES = ("plain", "whitened")
_MIN_IMPACT_INTERVAL = round(1 / MAX_ENVELOPE_FREQUENCY)  # time points


@dataclass(kw_only=True, repr=False, eq=False)
class EnvelopeFeaturizer(WindowTransformer):
    """The Hilbert envelope spectrum, which has peaks at the repetition rate of a fault's impacts.

    With a shaft speed the axis is in orders (cycles per revolution), so a fault's peaks stay in
    the same columns at every speed. A speed channel is tracked within each window, so a varying
    speed does not widen them. Each value is a modulation depth: a carrier that is modulated by
    30 % gives 0.3, in any unit.

    No demodulation band has to be selected. The "plain" envelope is dominated by the strongest
    components. The "whitened" one gives every frequency equal weight, which reveals impacts under
    the tones of a gear or a motor.

    Parameters
    ----------
    fs : float
        Sampling rate in Hz.
    rpm : float, optional
        The shaft speed in rpm, if it is constant. With neither this nor `speed_channel`, the axis
        is in Hz, up to `fs` / 8.
    speed_channel : int, optional
        The channel of X that holds the speed in rpm. See :func:`with_speed`.
    faults : dict of label to Fault, optional
        Return only the prominence of each fault's first three harmonics: the logarithm of the
        harmonic over its noise floor. That is the median of the surrounding spectrum, or the
        chance level of white noise if that is higher. Requires a speed.
    slip : float, default=0.03
        With `faults`, the harmonics are searched within this fraction of their orders, and at most
        halfway to another fault. The orders of any two faults must differ by more than `slip`.
    band : (float, float), optional
        The demodulation band in Hz. By default it runs from 10 times each window's shaft frequency
        (300 Hz without a speed, and at most `fs` / 40) to `fs` / 2.
    envelopes : sequence of {"plain", "whitened"}, default=("plain", "whitened")
        The envelopes to compute.
    max_order : float, default=30
        The end of the order axis, unless `fs` / 4 is lower.
    device : str or torch.device, default="auto"
        The device to compute on. "auto" selects CUDA if it is available.

    Attributes
    ----------
    orders_ : ndarray or None
        The order axis, if there is a speed, at twice the resolution of the fastest window in `fit`.
        With `faults`, the harmonics of each fault. The columns are ordered by channel, then by
        envelope, then by this axis.
    frequencies_ : ndarray or None
        The frequency axis in Hz, if there is no speed.
    rpm_limits_ : (float, float) or None
        With `faults` and `speed_channel`, the range of speeds in rpm at which a window resolves
        every fault. `transform` raises an error for a window outside it.
    input_summary_ : InputSummary
        The shape, constant channels and speed range in `fit`, for `predict_recording`.
    window_shape_ : tuple of int
        The shape of one window, `(n_timepoints,)` or `(n_channels, n_timepoints)`.
    n_features_in_ : int
        The length of the second axis of X.
    feature_names_in_ : ndarray of str
        The column names of X, if it had any.

    See Also
    --------
    InjectionSampler : Synthesizes faults to train on from healthy windows.

    Examples
    --------
    A resonance at 3 kHz is modulated by 40 %, 3.5 times per revolution:

    >>> import numpy as np
    >>> from sklearn_vibgan import EnvelopeFeaturizer
    >>> t = np.arange(4000) / 12_000
    >>> X = [(1 + 0.4 * np.cos(2 * np.pi * 3.5 * 30 * t)) * np.sin(2 * np.pi * 3000 * t)]
    >>> featurizer = EnvelopeFeaturizer(fs=12_000, rpm=1800, envelopes=["plain"])
    >>> features = featurizer.set_output(transform="pandas").fit_transform(X).iloc[0]
    >>> features.idxmax(), round(float(features.max()), 2)
    ('plain_order3.5', 0.4)
    """

    fs: float
    rpm: float | None = None
    speed_channel: int | None = None
    faults: Mapping[Any, Fault] | None = None
    slip: float = 0.03
    band: tuple[float, float] | None = None
    envelopes: Sequence[str] = _ENVELOPES
    max_order: float = 30
    device: str | torch.device = "auto"

    _cpu_chunk_size = 2**19  # amortizes the planning of five FFTs
    _max_amplitude = float(np.finfo(np.float32).max)  # the features do not depend on it

    def _fit_layout(self, length: int, rpm: np.ndarray | None) -> tuple[int, ...]:
        self._check_params(length)
        rpm = resolve_window_rpm(self.rpm, rpm, needed=self.faults is not None)
        self.orders_: np.ndarray | None = None
        self.frequencies_: np.ndarray | None = None
        self.rpm_limits_: tuple[float, float] | None = None
        if rpm is None:
            self.frequencies_ = np.arange(1, max(1, length // 8) + 1) * (self.fs / length)
            return len(self.envelopes), len(self.frequencies_)
        revolutions = rpm / 60 * length / self.fs
        max_revolutions = float(revolutions.max())
        if self.faults is None:
            check_revolution_count(
                rpm, length, self.fs, "speed_channel" if self.rpm is None else "rpm"
            )
            steps_per_order = max(1, math.ceil(round(2 * max_revolutions, 3)))
            max_order = min(self.max_order, MAX_ENVELOPE_FREQUENCY * length / max_revolutions)
            order_count = max(1, int(max_order * steps_per_order))
            self.orders_ = np.arange(1, order_count + 1) / steps_per_order
        else:
            check_impact_period(self.faults, rpm, length, self.fs, _MIN_IMPACT_INTERVAL)
            check_fault_separation(self.faults, self.slip, float(revolutions.min()))
            self._search = HarmonicSearch.from_faults(
                self.faults, self.slip, length, max_revolutions
            )
            self.orders_ = self._search.orders.ravel()
            if self.rpm is None:
                self.rpm_limits_ = compute_rpm_limits(
                    self.faults, length, self.fs, _MIN_IMPACT_INTERVAL
                )
        self._min_bin_count = float(self.orders_.max()) * max_revolutions
        return len(self.envelopes), len(self.orders_)

    def _check_params(self, length: int) -> None:
        check_real(self.fs, "fs", min_val=0, include_boundaries="neither")
        check_real(self.max_order, "max_order", min_val=0, include_boundaries="neither")
        check_real(self.slip, "slip", min_val=0, max_val=0.2)
        if self.faults is not None:
            check_faults(self.faults)
        envelopes = list(self.envelopes) if np.ndim(self.envelopes) == 1 else []
        if not 0 < len(envelopes) == len(set(envelopes) & set(_ENVELOPES)):
            raise ValueError(
                f"envelopes must list one or both of {_ENVELOPES}, once each; got "
                f"envelopes={self.envelopes!r}."
            )
        min_width = 2 * self.fs / length
        if self.band is not None and not (
            np.shape(self.band) == (2,)
            and 0 <= self.band[0] <= self.band[1] - min_width
            and self.band[1] <= self.fs / 2
        ):
            raise ValueError(
                f"band must be (low, high) in Hz, between 0 and the Nyquist frequency of "
                f"{self.fs / 2:g}, and at least {min_width:g} wide; got band={self.band!r}. Pass "
                "None for the default band."
            )

    def _get_channel_feature_names(self) -> list[str]:
        if self.faults is not None:
            harmonics = range(1, HARMONIC_COUNT + 1)
            names = [f"{label}_x{harmonic}" for label in self.faults for harmonic in harmonics]
        elif self.orders_ is not None:
            names = [f"order{order:.7g}" for order in self.orders_]
        else:
            names = [f"{frequency:.7g}Hz" for frequency in np.asarray(self.frequencies_)]
        return [f"{envelope}_{name}" for envelope in self.envelopes for name in names]

    def _write_features(
        self, signals: Array, peaks: np.ndarray, rpm: np.ndarray | None, out: np.ndarray
    ) -> None:
        whitened = [envelope == "whitened" for envelope in self.envelopes]
        if self.orders_ is None:
            depths = compute_envelope_spectrum(signals, self._select_band(None), whitened)
            out[:] = convert_to_numpy(depths)
            return
        if rpm is None:
            rpm = np.full((1, 1), self.rpm, dtype=float)
        elif (rpm == rpm[:, :1]).all():
            rpm = rpm[:, :1]
        rpm = rpm.repeat(len(signals) // len(rpm), 0)
        mean_rpm = rpm.mean(1, dtype=float, keepdims=True)
        if self.rpm is None:
            self._check_speeds(mean_rpm)
        orders, band = self.orders_, self._select_band(mean_rpm)
        if self.faults is not None:
            orders = self._search.select_orders(mean_rpm * (signals.shape[1] / (60 * self.fs)))
        shaft_frequency = np.divide(rpm, 60 * self.fs, dtype=np.float32)
        depths = compute_order_spectrum(
            signals, shaft_frequency, orders.astype(np.float32), band, whitened, self._min_bin_count
        )
        depths = convert_to_numpy(depths)
        out[:] = depths if self.faults is None else self._search.compute_prominence(depths)

    def _select_band(self, mean_rpm: np.ndarray | None) -> Band:
        """Return the edges of the demodulation band, in cycles per sample."""
        if self.band is None:
            return select_band_start(self.fs, mean_rpm) / self.fs, 0.5
        return self.band[0] / self.fs, self.band[1] / self.fs

    def _check_speeds(self, mean_rpm: np.ndarray) -> None:
        if self.faults is not None:
            length = self.window_shape_[-1]
            check_impact_period(self.faults, mean_rpm, length, self.fs, _MIN_IMPACT_INTERVAL)
        check_speed_unit(mean_rpm, np.array(self.input_summary_.rpm_range), "speed_channel")
