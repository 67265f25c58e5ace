"""The base class and the input handling of the displays of real and synthetic samples."""

from collections.abc import Callable, Hashable, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from ..preprocessing.speed_channel import split_speed_channel
from ..utils.arrays import ensure_channel_axis
from ..utils.parameters import check_real
from ..utils.validation import (
    check_class_labels,
    check_sample_pair,
    check_samples,
    convert_to_class_labels,
)

# Class label -> source ("real" or "synthetic") -> samples, or an array computed from them.
type ArraysByClass = dict[Hashable, dict[str, np.ndarray]]

_SYNTHETIC_SAMPLE_COUNT = 50  # per class
DEFAULT_UNIT = "sensor units"


class SampleDisplay:
    """A display whose data `from_samples` computes and `plot` draws."""

    from_samples: Any

    @classmethod
    def from_estimator(
        cls,
        sampler: Any,
        X: ArrayLike,
        y: ArrayLike,
        *,
        speed_channel: int | None = None,
        **options: Any,
    ) -> Self:
        """Plot real samples and 50 synthetic ones of each class from a fitted sampler.

        Parameters
        ----------
        sampler : sampler
            A fitted sampler of this package.
        X, y : array-like
            Real samples and their labels.
        speed_channel : int, optional
            Index of the channel of X that holds the shaft speed in rpm; by default the sampler's.
        **options
            Passed to ``from_samples``.

        Returns
        -------
        display
        """
        if not hasattr(sampler, "sample"):
            raise TypeError(
                f"sampler must have a sample method; got {type(sampler).__name__}. Pass a fitted "
                "sampler of this package, such as pipeline[0], or pass the synthetic samples to "
                "from_samples."
            )
        params = sampler.get_params()
        labels = [*np.unique(convert_to_class_labels(y)).tolist(), *params.get("faults", ())]
        classes = select_classes(labels, options.get("classes"))
        synthetic = sampler.sample(dict.fromkeys(classes, _SYNTHETIC_SAMPLE_COUNT))
        if speed_channel is None:
            speed_channel = params.get("speed_channel")
        return cls.from_samples(X, y, *synthetic, speed_channel=speed_channel, **options)


def split_by_class(
    X: ArrayLike,
    y: ArrayLike,
    X_synthetic: Any,
    y_synthetic: Any,
    classes: Sequence | None,
    select_data: Callable[[np.ndarray], np.ndarray],
) -> ArraysByClass:
    """Validate both sets, apply `select_data` to each, and group the result by class and source."""
    if (X_synthetic is None) != (y_synthetic is None):
        missing = "X_synthetic" if X_synthetic is None else "y_synthetic"
        raise ValueError(
            f"X_synthetic and y_synthetic must be passed together; got {missing}=None."
        )
    real = check_samples(X, max_ndim=4)
    sources = {"real": (select_data(real), check_class_labels(y, len(real)))}
    if X_synthetic is not None:
        synthetic = check_sample_pair(real, X_synthetic, ("X", "X_synthetic"))[1]
        labels = check_class_labels(y_synthetic, len(synthetic), "y_synthetic", "synthetic samples")
        sources["synthetic"] = select_data(synthetic), labels
    all_labels = [label for _, labels in sources.values() for label in np.unique(labels).tolist()]
    return {
        label: {
            source: samples[labels == label]
            for source, (samples, labels) in sources.items()
            if (labels == label).any()
        }
        for label in select_classes(all_labels, classes)
    }


def select_classes(labels: list, classes: Sequence | None) -> list:
    """Return the requested `classes` as a list, by default all distinct `labels`."""
    available = list(dict.fromkeys(labels))
    selected = available if classes is None else np.atleast_1d(classes).tolist()
    if not selected or not set(selected) <= set(available):
        raise ValueError(f"classes must be among the labels in y, {available}; got {classes!r}.")
    return selected


def make_channel_selector(
    channel: int | None, speed_channel: int | None, *, allow_images: bool = False
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that selects `channel` of X, by default the first vibration channel."""

    def select_channel(X: np.ndarray) -> np.ndarray:
        if X.ndim == 4 and not allow_images:
            raise ValueError(
                f"X must be 2-D or 3-D waveforms for this display; got shape {X.shape}. Use "
                "ScalogramDisplay for scalograms."
            )
        X = ensure_channel_axis(X)
        vibration, speeds = split_speed_channel(X, speed_channel)
        if channel is None:
            return vibration[:, 0]
        check_scalar(channel, "channel", Integral, min_val=0, max_val=X.shape[1] - 1)
        if speeds is not None and speed_channel in (channel, channel - X.shape[1]):
            raise ValueError(
                f"channel must differ from speed_channel={speed_channel}; got {channel}. Select a "
                "vibration channel."
            )
        return X[:, channel]

    return select_channel


def map_arrays(function: Callable, arrays: ArraysByClass) -> ArraysByClass:
    """Apply `function` to the array of each class and source."""
    return {
        label: {source: function(array) for source, array in sources.items()}
        for label, sources in arrays.items()
    }


def list_arrays(arrays: ArraysByClass) -> list[np.ndarray]:
    """Return the arrays of all classes and sources, in order."""
    return [array for sources in arrays.values() for array in sources.values()]


def resolve_sampling_rate(fs: float | None) -> tuple[float, str]:
    """Return the validated sampling rate and the unit of frequency; the rate is 1 without `fs`."""
    if fs is None:
        return 1.0, "cycles per time point"
    return check_real(fs, "fs", min_val=0, include_boundaries="neither"), "Hz"


def make_time_axis(window_length: int, fs: float | None) -> tuple[np.ndarray, str]:
    """Return the times of a window, in ms or without `fs` in time points, and the axis label."""
    if fs is None:
        return np.arange(window_length), "Time (points)"
    return 1000 * np.arange(window_length) / resolve_sampling_rate(fs)[0], "Time (ms)"


def parenthesize_unit(unit: str) -> str:
    """Format `unit` as one factor of a compound unit: "g" is unchanged, "m/s" gives "(m/s)"."""
    return unit if unit.replace(" ", "").isalpha() else f"({unit})"
