"""Envelope spectra, in Hz or in shaft orders, with the defect frequencies marked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import NoneType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..dsp.envelope import select_band_start
from ..features import EnvelopeFeaturizer
from ..physics.kinematics import Fault, check_faults
from ..preprocessing.speed_channel import split_speed_channel
from ..utils.arrays import iterate_chunks
from ..utils.parameters import check_real
from ._base import (
    DEFAULT_UNIT,
    list_arrays,
    make_channel_selector,
    map_arrays,
    parenthesize_unit,
    resolve_sampling_rate,
    split_by_class,
)
from ._canvas import PLAIN
from ._curves import CurveDisplay

_MARK_STYLE = frozendict(rotation=90, ha="left", va="top", fontsize="x-small", **PLAIN)
_MAX_MARK_RANGE_FRACTION = 0.1  # of a mark's median, over the windows


@dataclass(eq=False, repr=False, kw_only=True)
class EnvelopeSpectrumDisplay(CurveDisplay):
    """Mean envelope spectrum of each class, with defect frequencies marked.

    Create it with ``from_samples``, from windows at one shaft speed or with a speed channel.

    Parameters
    ----------
    curves : dict
        For each label, and for "real" and "synthetic", an array of shape (2, n_values): the
        frequencies or orders, and the modulation depths.
    xlabel, ylabel : str
        Axis labels.
    marks : dict of str to float, optional
        Frequencies or orders to mark, by name.

    Examples
    --------
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> from sklearn_vibgan.plotting import EnvelopeSpectrumDisplay
    >>> X, y = make_bearing_faults(6, speeds=20, random_state=0, return_X_y=True)
    >>> marks = {"BPFO": 172}
    >>> display = EnvelopeSpectrumDisplay.from_samples(X, y, fs=12800, defect_frequencies=marks)
    >>> len(display.ax_)
    4
    """

    marks: Mapping[str, float] | None = None

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, one Axes for each class, or on a new figure; sets ``ax_``, ``figure_``."""
        super().plot(ax)
        for panel in self.ax_:
            panel.set_ylim(0, 1.5 * panel.dataLim.y1 or None)  # space for the mark labels
            for name, frequency in (self.marks or {}).items():
                panel.axvline(frequency, color="0.5", linestyle=":", linewidth=1, zorder=0)
                transform = panel.get_xaxis_transform()
                panel.text(frequency, 0.98, str(name), transform=transform, **_MARK_STYLE)
        return self

    @classmethod
    def from_samples(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        X_synthetic: ArrayLike | None = None,
        y_synthetic: ArrayLike | None = None,
        *,
        fs: float | None = None,
        defect_frequencies: Mapping[str, ArrayLike] | None = None,
        faults: Mapping[Any, Fault] | None = None,
        rpm: float | None = None,
        orders: bool | None = None,
        fmax: float | None = None,
        band: tuple[float, float] | None = None,
        envelope: str = "plain",
        unit: str = DEFAULT_UNIT,
        classes: Sequence | None = None,
        channel: int | None = None,
        speed_channel: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot the mean output of :class:`~sklearn_vibgan.EnvelopeFeaturizer`.

        Parameters
        ----------
        X, y, X_synthetic, y_synthetic, fs, unit, classes, channel, speed_channel, ax
            As in :meth:`SpectrumDisplay.from_samples`.
        defect_frequencies : dict of str to float, optional
            Frequencies to mark, in Hz, as :func:`~sklearn_vibgan.datasets.defect_frequencies`
            returns them. An array of one frequency per window is marked at its median.
        faults : dict of label to Fault, optional
            Defects whose orders to mark, as :func:`~sklearn_vibgan.bearing_faults` returns them.
        rpm : float, optional
            The shaft speed in rpm, if it is constant and X has no speed channel.
        orders : bool, optional
            Plot against shaft order (order tracking), in which peaks align at any speed. By
            default true if `fs` and a speed are given, and `defect_frequencies` is not.
        fmax : float, optional
            Upper limit of the axis: by default 3.5 times the highest mark, or else order 30 or
            `fs` / 10. The envelope spectrum ends at `fs` / 4.
        band : (float, float), optional
            The demodulation band in Hz, by default that of ``EnvelopeFeaturizer``. On a frequency
            axis, all windows use the band of the lowest speed.
        envelope : {"plain", "whitened"}, default="plain"
            As for :class:`~sklearn_vibgan.EnvelopeFeaturizer`.
        """
        sampling_rate, frequency_unit = resolve_sampling_rate(fs)
        has_speed = fs is not None and (
            rpm is not None or type(speed_channel) not in (bool, NoneType)
        )
        if orders is None:
            orders = has_speed and not defect_frequencies
        if (orders or faults) and not has_speed:
            raise ValueError(
                "orders=True and faults require fs, and either rpm or speed_channel; got "
                f"{fs=}, {rpm=}, {speed_channel=}."
            )
        if defect_frequencies if orders else faults:
            raise ValueError(
                "faults requires an axis of orders, and defect_frequencies an axis in Hz; got "
                f"{orders=} with {'defect_frequencies' if orders else 'faults'}. Pass only the "
                "one that matches orders."
            )
        marks = _check_marks(defect_frequencies or {}, sampling_rate)
        if faults:
            check_faults(faults)
            marks = {name: fault.order for name, fault in faults.items()}
        if fmax is None:
            fmax = 3.5 * max(marks.values()) if marks else 30 if orders else sampling_rate / 10
        check_real(fmax, "fmax", min_val=0, include_boundaries="neither")

        def select_channels(X: np.ndarray) -> np.ndarray:
            signals = make_channel_selector(channel, speed_channel)(X)
            speeds = split_speed_channel(X, speed_channel)[1]
            return signals if speeds is None else np.stack([signals, speeds], 1)

        samples = split_by_class(X, y, X_synthetic, y_synthetic, classes, select_channels)
        has_speed_channel = list_arrays(samples)[0].ndim == 3
        axis_scale = 1.0
        if not orders:
            if has_speed_channel:
                rpm = min(X[:, 1].mean(1, dtype=float).min() for X in list_arrays(samples))
                samples = map_arrays(lambda X: X[:, 0], samples)
            if band is None:
                band = float(select_band_start(sampling_rate, rpm)), sampling_rate / 2
            # The featurizer's frequency axis has a fixed end. Its order axis does not, and at one
            # revolution per window an order is a frequency bin.
            axis_scale = sampling_rate / list_arrays(samples)[0].shape[-1]
            rpm = 60 * axis_scale
        featurizer = EnvelopeFeaturizer(
            fs=sampling_rate,
            rpm=rpm,
            speed_channel=-1 if orders and has_speed_channel else None,
            band=band,
            envelopes=[envelope],
            max_order=fmax / axis_scale,
            device="cpu",
        ).set_output(transform="default")

        def compute_mean_spectrum(X: np.ndarray) -> np.ndarray:
            axis = axis_scale * np.asarray(featurizer.fit(X).orders_)
            chunks = iterate_chunks(len(X), X[0].size)
            sums = [featurizer.transform(X[chunk]).sum(0) for chunk in chunks]
            return np.stack([axis, np.sum(sums, 0) / len(X)])

        xlabel = "Order (cycles per revolution)" if orders else f"Frequency ({frequency_unit})"
        ylabel = "Modulation depth"
        if unit != DEFAULT_UNIT:
            ylabel += f"\n({parenthesize_unit(unit)} / {parenthesize_unit(unit)})"
        curves = map_arrays(compute_mean_spectrum, samples)
        return cls(curves, xlabel=xlabel, ylabel=ylabel, marks=marks).plot(ax)


def _check_marks(frequencies: Mapping[str, ArrayLike], fs: float) -> dict[str, float]:
    """Return the median of each defect frequency, which must be nearly constant and in range."""
    marks = {}
    for name, frequency in frequencies.items():
        values = np.asarray(frequency, dtype=float)
        marks[name] = float(np.median(values))
        if not 0 < marks[name] < fs / 2:
            raise ValueError(
                f"defect_frequencies[{name!r}] must lie between 0 and fs / 2 = {fs / 2:g}; got "
                f"{marks[name]:g}. Pass both it and fs in Hz."
            )
        if np.ptp(values) > _MAX_MARK_RANGE_FRACTION * marks[name]:
            raise ValueError(
                f"defect_frequencies[{name!r}] must vary by at most "
                f"{_MAX_MARK_RANGE_FRACTION:.0%}; got {values.min():g} to {values.max():g}. Plot "
                "the windows of one shaft speed at a time."
            )
    return marks
