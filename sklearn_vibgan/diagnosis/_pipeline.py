"""The recommended model for healthy-only training."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from imblearn.pipeline import Pipeline
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from ..features import EnvelopeFeaturizer
from ..physics.kinematics import Fault, check_faults
from ..samplers import InjectionSampler
from ..utils.parameters import check_real
from ._open_set import OpenSetClassifier
from ._speed import MAX_SPEED_TOLERANCE, SpeedEstimator

_SLIP_PER_TOLERANCE = 0.6  # a wider search finds shaft harmonics in healthy windows
_MAX_SLIP_PER_SEPARATION = 0.9


def make_diagnosis_pipeline(
    faults: Mapping[Any, Fault],
    *,
    fs: float,
    rpm: float | None = None,
    speed_channel: int | None = None,
    speed_tolerance: float = 0,
    healthy: Any = None,
    false_alarm_rate: float = 0.01,
    random_state: Any = None,
) -> Pipeline:
    """Build the recommended model for training on healthy windows alone.

    It names the `faults` by their envelope harmonics, which it learns from injected impacts. Any
    other departure from the healthy baseline is labeled "unknown".

    Parameters
    ----------
    faults : dict of label to Fault
        The faults to name, as from :func:`bearing_faults`.
    fs : float
        Sampling rate in Hz.
    rpm : float, optional
        The shaft speed, if it is fixed. Pass this or `speed_channel`.
    speed_channel : int, optional
        The channel of X that holds the speed in rpm. See :func:`with_speed`.
    speed_tolerance : float, default=0
        Above 0, the given speed is only nominal, and the true one is estimated within this fraction
        of it, up to 0.2. Use 0.1 for a nameplate speed. The search for each fault's harmonics
        widens with it, for the windows that do not show their speed.
    healthy : label, optional
        The healthy class. By default the only class of y, or the one whose label is "healthy",
        "normal", "ok", "good" or "baseline", in any letter case.
    false_alarm_rate : float, default=0.01
        The fraction of healthy windows that may get another label.
    random_state : int, RandomState or Generator, optional
        Seeds the injected faults.

    Returns
    -------
    model : imblearn.pipeline.Pipeline
        Unfitted. Step "speed" is a :class:`SpeedEstimator`, or "passthrough" if `speed_tolerance`
        is 0. Step "classifier" is an :class:`OpenSetClassifier` around a pipeline of "sampler"
        (:class:`InjectionSampler`), "features" (:class:`EnvelopeFeaturizer`), "scaler" and "model"
        (logistic regression).

    See Also
    --------
    sklearn_vibgan.evaluation.predict_recording : Gives labels and severities over a recording.

    Examples
    --------
    >>> from sklearn_vibgan import bearing_faults, make_diagnosis_pipeline
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> geometry = dict(n_rollers=9, roller_diameter=7.94, pitch_diameter=39.04, contact_angle=0)
    >>> X, y = make_bearing_faults(
    ...     (30, 1, 1, 0), length=4096, speeds=30, random_state=0, return_X_y=True, **geometry
    ... )
    >>> faults = bearing_faults(**geometry)
    >>> model = make_diagnosis_pipeline(faults, fs=12_800, rpm=1800, random_state=0)
    >>> model.fit(X[:29], y[:29]).predict([*X[29:], 10 * X[29]]).tolist()
    ['normal', 'inner', 'outer', 'unknown']
    """
    check_real(speed_tolerance, "speed_tolerance", min_val=0, max_val=MAX_SPEED_TOLERANCE)
    check_faults(faults)
    speed_step: SpeedEstimator | str = "passthrough"
    if speed_tolerance:
        speed_step = SpeedEstimator(
            fs=fs, rpm=rpm, speed_channel=speed_channel, tolerance=speed_tolerance
        )
        if rpm is not None:
            rpm, speed_channel = None, -1
    machine: dict[str, Any] = {"fs": fs, "rpm": rpm, "speed_channel": speed_channel}
    featurizer = EnvelopeFeaturizer(faults=faults, **machine)
    featurizer.slip = max(featurizer.slip, _select_slip(faults, speed_tolerance))
    steps = [
        (
            "sampler",
            InjectionSampler(faults, healthy=healthy, random_state=random_state, **machine),
        ),
        ("features", featurizer),
        ("scaler", StandardScaler()),
        ("model", LogisticRegression()),
    ]
    classifier = OpenSetClassifier(
        Pipeline(steps),
        healthy=healthy,
        false_alarm_rate=false_alarm_rate,
        speed_channel=speed_channel,
    )
    return Pipeline([("speed", speed_step), ("classifier", classifier)])


def _select_slip(faults: Mapping[Any, Fault], speed_tolerance: float) -> float:
    """Return a search range for the speed error that remains, which keeps the faults distinct."""
    orders = sorted(fault.order for fault in faults.values())
    separation = min((1 - low / high for low, high in pairwise(orders)), default=1)
    return min(_SLIP_PER_TOLERANCE * speed_tolerance, _MAX_SLIP_PER_SEPARATION * separation)
