"""Estimation of the shaft speed from vibration and a nominal speed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..base import VersionedEstimator
from ..physics.kinematics import resolve_window_rpm
from ..physics.shaft_speed import check_revolution_count
from ..preprocessing.input_summary import summarize_input
from ..utils.arrays import iterate_chunks, select_spaced_indices
from ..utils.memory import allocate_array
from ..utils.parameters import check_real
from ..utils.validation import check_samples, get_float_dtype
from ._alignment import PeakTemplate, fit_template, make_shift_range
from ._order_profiles import LOG_ORDER_STEP, OrderProfiler
from ._spectra import FFT_CHUNK_SIZE
from ._windows import (
    compute_mean_rpm,
    find_nearest_speeds,
    group_speeds,
    split_fitted_windows,
    split_windows,
)

MAX_SPEED_TOLERANCE = 0.2  # beyond it, one harmonic can be taken for the next
_TEMPLATE_LOG_SPEED_RANGE = 0.15  # other speeds excite other peaks, and get their own template
_MAX_TEMPLATE_WINDOW_COUNT = 256


@dataclass(kw_only=True, repr=False, eq=False)
class SpeedEstimator(TransformerMixin, VersionedEstimator):
    """Estimate each window's shaft speed from its vibration, for machines without a tachometer.

    `fit` aligns the peaks in the spectra and envelope spectra of the training windows, and places
    the shaft's harmonics on integer orders. `transform` finds the speed at which a window's peaks
    match that template. So a nameplate speed is enough, in training as in service. A window that
    matches at no speed keeps the nominal one.

    Parameters
    ----------
    fs : float
        Sampling rate in Hz.
    rpm : float, optional
        The nominal speed. The estimate is appended as a last channel, so later steps take
        ``speed_channel=-1``. Pass this or `speed_channel`.
    speed_channel : int, optional
        The channel of X that holds the nominal speed in rpm. It is scaled to the estimate.
    tolerance : float, default=0.1
        The largest relative difference between the estimate and the nominal speed, up to 0.2.

    Attributes
    ----------
    n_features_in_ : int
        The length of the second axis of X.
    feature_names_in_ : ndarray of str
        The columns of X, if it had names.

    See Also
    --------
    make_diagnosis_pipeline : Uses it if `speed_tolerance` is above 0.

    Notes
    -----
    The resolution is 0.3 %. A window should span at least five revolutions. If the training windows
    have tones but no shaft harmonics, their median speed is taken to be the nominal one.

    Examples
    --------
    >>> from sklearn_vibgan import SpeedEstimator
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> machine = make_bearing_faults((20, 0, 0, 0), length=8192, speeds=30, random_state=0)
    >>> X = SpeedEstimator(fs=machine.fs, rpm=1700).fit_transform(machine.data)
    >>> X.shape, bool(abs(X[:, -1, 0] / machine.rpm - 1).max() < 0.01)
    ((20, 2, 8192), True)
    """

    fs: float
    rpm: float | None = None
    speed_channel: int | None = None
    tolerance: float = 0.1

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the template of peaks.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_timepoints) or (n_samples, n_channels, n_timepoints)
            Windows of the running machine.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        check_real(self.fs, "fs", min_val=0, include_boundaries="neither")
        check_real(self.tolerance, "tolerance", min_val=0, max_val=MAX_SPEED_TOLERANCE)
        X = check_samples(X, estimator=self)
        windows, rpm = split_windows(X, self.speed_channel)
        nominal = np.resize(np.asarray(resolve_window_rpm(self.rpm, rpm, needed=True)), len(X))
        name = "rpm" if rpm is None else "The speed in X"
        check_revolution_count(nominal, X.shape[-1], self.fs, name)
        self._profiler = OrderProfiler.from_windows(windows, nominal, self.fs)
        groups = group_speeds(np.log(nominal), _TEMPLATE_LOG_SPEED_RANGE)
        members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
        members = [i[select_spaced_indices(len(i), _MAX_TEMPLATE_WINDOW_COUNT)] for i in members]
        self._log_rpm = np.array([np.log(nominal[indices]).mean() for indices in members])
        self._templates = [self._fit_template(windows[i], nominal[i]) for i in members]
        self.input_summary_ = summarize_input(X, rpm)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the windows with their estimated speeds.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_timepoints) or (n_samples, n_channels, n_timepoints)
            Windows of the same shape as in `fit`.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_output_channels, n_timepoints)
            The vibration, unchanged, and the speed in rpm, in the float dtype of X and at least
            float32. With `rpm`, it has one channel more than X.
        """
        check_is_fitted(self, "input_summary_")
        X, windows, rpm = split_fitted_windows(self, X)
        nominal = np.full(len(X), self.rpm, float) if rpm is None else compute_mean_rpm(rpm)
        shifts = np.empty(len(X))
        groups = find_nearest_speeds(self._log_rpm, np.log(nominal))
        for chunk, profiles in self._generate_profiles(windows, nominal):
            for group in np.unique(groups[chunk]):
                mask = groups[chunk] == group
                shifts[chunk][mask] = self._templates[group].find_shifts(profiles[mask])
        ratios = np.exp(LOG_ORDER_STEP * shifts)[:, None]
        output = allocate_array(
            (len(X), windows.shape[1] + 1, X.shape[-1]),
            np.promote_types(get_float_dtype(X), np.float32),
            "Transform fewer windows at a time.",
        )
        if rpm is None:
            output[:, :-1], output[:, -1] = windows, nominal[:, None] * ratios
        else:
            output[:] = X
            output[:, self.speed_channel] *= ratios.astype(output.dtype)
        return output

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _fit_template(self, windows: np.ndarray, rpm: np.ndarray) -> PeakTemplate:
        profiles = np.concatenate([part for _, part in self._generate_profiles(windows, rpm)])
        return fit_template(profiles, self._profiler.order_edges, make_shift_range(self.tolerance))

    def _generate_profiles(
        self, windows: np.ndarray, rpm: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray]]:
        revolutions = rpm / 60 * windows.shape[-1] / self.fs
        for chunk in iterate_chunks(len(windows), windows[0].size, FFT_CHUNK_SIZE):
            yield chunk, self._profiler.compute_profiles(windows[chunk], revolutions[chunk])
