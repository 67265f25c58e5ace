"""The sampler for faults that were never recorded."""

from collections.abc import Mapping
from copy import replace
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ..physics.kinematics import Fault, check_faults, check_impact_period, resolve_window_rpm
from ..preprocessing.healthy_class import require_healthy_class
from ..preprocessing.input_type import InputType
from ..transforms.base import ApplyToClasses, Compose
from ..transforms.injection import FaultInjection, InjectionRanges, Range
from ..transforms.injection_background import BroadbandSpectra
from ..transforms.presets import build_draft_transform
from ..transforms.reference_set import ReferenceSet
from ..transforms.speed_drift import SpeedDrift
from ..utils.containers import append_labels
from ..utils.parameters import check_range, check_real
from ..utils.validation import convert_to_class_labels, is_one_hot
from ._base import BaseVibrationSampler
from ._generation import SampleGenerator
from ._source_selection import MatchedSourceSelector
from ._strategy import resolve_sampling_strategy
from ._training_data import ClassEncoder, TrainingData

_DEFAULT_RESONANCE = (0.03, 0.47)  # cycles per sample, at twice the bandwidth of the recording
_MAX_RESONANCE_FREQUENCY = 0.499  # cycles per sample
_MAX_LOWEST_RESONANCE_ORDER = 40  # the default range extends down to this shaft order
_MIN_TIMEPOINTS_PER_INTERVAL = 40  # the estimated bandwidth must resolve the impacts


@dataclass(kw_only=True, repr=False, eq=False)
class InjectionSampler(BaseVibrationSampler):
    """Generate faults that were never recorded, by adding their impacts to healthy windows.

    Each class in `faults` is generated from the healthy windows, whether or not it occurs in y, so
    y may have a single class. A synthetic window is a real healthy window plus a train of impacts
    at the fault's order. The strength, the slip, the defect width and the excited resonances are
    random, so the repetition rate is the only cue that identifies the fault. The background is not
    altered, and synthetic windows of the healthy class are repeats of real ones.

    The resonances follow the spectra of the recorded faults if y has any, and otherwise those of
    the healthy windows. A class of y that is neither healthy nor in `faults` is oversampled as by
    :class:`SpliceSampler`. A fitted sampler stores real windows.

    Parameters
    ----------
    faults : dict of label to Fault
        The classes to generate, as from :func:`bearing_faults`. The labels must have the type of
        those in y. A window must span three impact periods of each fault.
    fs : float
        The sampling rate in Hz.
    rpm : float, default=None
        The shaft speed in rpm, if it is fixed. Pass either this or `speed_channel`.
    speed_channel : int, default=None
        The index of the channel that has the shaft speed in rpm. See :func:`with_speed`.
    healthy : label, default=None
        The class that supplies the backgrounds. By default it is the only class that is not in
        `faults`, or the one labeled "healthy", "normal", "ok", "good" or "baseline".
    strength : (float, float), default=(-9, 25)
        The range of the fault's RMS in dB, relative to the broadband RMS of its healthy window,
        which excludes drift and tones such as mains hum. A smaller lower bound detects weaker
        faults, and raises more false alarms.
    slip : (float, float), default=(0, 0.015)
        The range of the relative standard deviation of the repetition rate and of each interval.
    resonance : (float, float), default=None
        The range of the resonance frequencies in Hz. By default 6 % to 94 % of the bandwidth that
        the recordings occupy, extended down to 40 times the shaft frequency for a slow machine.
    damping : (float, float), default=(0.02, 0.15)
        The range of their median damping ratio.
    speeds : float or array-like, default=None
        With `speed_channel`, the target speeds in rpm to which the healthy windows are converted,
        as by :class:`SpliceSampler`. By default each keeps its own speed.
    sampling_strategy : str, float, dict or callable, default="auto"
        The size of each class after resampling, as for imbalanced-learn's SMOTE. "auto" oversamples
        every class to the size of the largest. A callable, such as :class:`RatioStrategy`, receives
        y with one extra label for each fault that does not occur in it.
    random_state : int, RandomState or Generator, default=None
        As for :class:`SpliceSampler`.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels of y and of `faults`. For one-hot y, the column indices.
    healthy_ : label
        The class that supplies the backgrounds.
    sampling_strategy_ : dict
        The number of samples that `fit_resample` adds to each class.
    source_indices_ : ndarray
        For each sample that `fit_resample` returned, the index in X of its main source. The source
        of an injected window is a healthy one.
    n_features_in_ : int
        The length of the second axis of X.
    feature_names_in_ : ndarray of str
        The column names of X, if it has any.

    See Also
    --------
    EnvelopeFeaturizer : The features in which injected faults are most similar to real ones.

    References
    ----------
    Training on simulated faults is also the subject of Wang, Taal and Fink, arXiv:2107.01849, and
    of Rombach, Michau and Fink, arXiv:2204.14068.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vibgan import InjectionSampler, bearing_faults
    >>> faults = bearing_faults(n_rollers=9, roller_diameter=7.94, pitch_diameter=39.04)
    >>> X = np.random.default_rng(0).standard_normal((10, 4096))
    >>> sampler = InjectionSampler(faults, fs=12_000, rpm=1780, random_state=0)
    >>> X_resampled, y_resampled = sampler.fit_resample(X, ["healthy"] * 10)
    >>> X_resampled.shape, y_resampled[::10]
    ((50, 4096), ['healthy', 'cage', 'inner', 'outer', 'roller'])
    """

    input_type: ClassVar[str] = InputType.SIGNAL  # type: ignore[misc]  # not a parameter here

    faults: Mapping[Any, Fault] = field(kw_only=False)
    fs: float
    rpm: float | None = None
    strength: Range = (-9, 25)
    slip: Range = (0, 0.015)
    resonance: Range | None = None
    damping: Range = (0.02, 0.15)

    def _validate_input(self, X: Any, y: Any) -> TrainingData:
        """Also add the classes of `faults` that have no sample, and require a healthy class."""
        check_faults(self.faults)
        check_real(self.fs, "fs", min_val=0, include_boundaries="neither")
        self._resolve_ranges()
        data = super()._validate_input(X, y)
        classes = data.encoder.classes.tolist()
        for label in self.faults:
            _check_fault_label(label, classes[0], np.shape(y)[1] if is_one_hot(y) else None)
        candidates = [label for label in classes if label not in self.faults]
        if not candidates or self.healthy in list(self.faults):
            raise ValueError(
                f"The healthy class must be in y and not in faults; got the classes {classes} in "
                f"y, {list(self.faults)} in faults and healthy={self.healthy!r}."
            )
        healthy_index = require_healthy_class(candidates, self.healthy, type(self).__name__)
        absent_labels = [label for label in self.faults if label not in classes]
        y = append_labels(y, absent_labels) if absent_labels else y
        encoder = ClassEncoder(y, convert_to_class_labels(y))
        self.classes_, self.healthy_ = encoder.classes, candidates[healthy_index]
        return replace(
            data,
            y=y,
            encoder=encoder,
            class_indices=encoder.encode_labels(data.encoder.classes)[data.class_indices],
            healthy_class_index=encoder.encode_label(self.healthy_),
        )

    def _count_synthetic_samples(self, data: TrainingData) -> dict[Any, int]:
        # imbalanced-learn counts only the classes in y, so each absent one gets a placeholder.
        labels = data.encoder.classes[data.class_indices]
        absent_labels = np.setdiff1d(data.encoder.classes, labels)
        strategy = self.sampling_strategy
        if isinstance(strategy, Mapping):
            strategy = {
                label: size
                for label, size in strategy.items()
                if size or label not in absent_labels
            }
        counts = resolve_sampling_strategy(strategy, np.append(labels, absent_labels))
        for label in absent_labels:
            if label in counts or strategy in ("auto", "not majority"):
                counts[label] = counts.get(label, 0) + 1
        return data.cover_requested_speeds(counts) if strategy == "auto" else counts

    def _fit_sample_generator(
        self, data: TrainingData, counts: Mapping[Any, int]
    ) -> SampleGenerator:
        faults = [self.faults.get(label) for label in data.encoder.classes.tolist()]
        injected_classes = {index for index, fault in enumerate(faults) if fault is not None}
        reference_set = data.build_reference_set(
            counts,
            min_class_size=max(counts.values(), default=0),
            sample_mask=self._mask_constant_backgrounds(data),
            unconverted_classes=injected_classes,
        )
        transforms = [self._build_injection(reference_set, faults, data.requested_rpm)]
        # A classifier can tell a draft from a real window, and would learn that as the fault. So
        # the backgrounds are drafted only if they must be converted to other speeds.
        drafted_classes = set(range(len(faults))) - injected_classes
        if self.speeds is None:
            drafted_classes -= {data.healthy_class_index}
        if drafted_classes:
            draft, labels = build_draft_transform(reference_set), reference_set.samples.labels
            transforms.insert(0, ApplyToClasses(draft, labels, sorted(drafted_classes)))
        if data.rpm is not None and np.ptp(data.rpm, axis=1).any():
            rpm = torch.tensor(data.rpm[reference_set.input_indices])
            transforms.append(SpeedDrift(rpm, reference_set.speed_models))
        selector = MatchedSourceSelector(reference_set, injected_classes, data.requested_rpm)
        return SampleGenerator(data, reference_set, Compose(*transforms), selector)

    def _mask_constant_backgrounds(self, data: TrainingData) -> np.ndarray:
        """Return False for each constant healthy window, whose RMS cannot scale a fault."""
        varies = data.vibration.max(-1) > data.vibration.min(-1)
        varies = varies.reshape(len(varies), -1).any(1)
        is_healthy = data.class_indices == data.healthy_class_index
        if not varies[is_healthy].any():
            raise ValueError(
                f"Every window of the healthy class {self.healthy_!r} is constant, but strength is "
                "relative to their RMS. Pass windows of the running machine."
            )
        return varies | ~is_healthy

    def _build_injection(
        self, reference_set: ReferenceSet, faults: list[Fault | None], requested_rpm: Tensor | None
    ) -> nn.Module:
        assert reference_set.healthy_class_index is not None
        healthy = reference_set.get_class_indices(reference_set.healthy_class_index)
        speeds = requested_rpm
        if speeds is None and reference_set.samples.rpm is not None:
            speeds = reference_set.samples.rpm[healthy]
        channel = None if speeds is None else speeds.numpy()[:, None]
        rpm = resolve_window_rpm(self.rpm, channel, True)
        assert rpm is not None
        check_impact_period(self.faults, rpm, reference_set.sample_shape[-1], self.fs)

        spectra = BroadbandSpectra.from_reference_set(reference_set)
        ranges, bandwidth = self._resolve_ranges(), 1.0
        shaft_frequency = float(np.median(rpm)) / (60 * self.fs)  # revolutions per sample
        min_frequency = min(_DEFAULT_RESONANCE[0], _MAX_LOWEST_RESONANCE_ORDER * shaft_frequency)
        if self.resonance is None:
            max_rate = shaft_frequency * max(fault.order for fault in self.faults.values())
            bandwidth = spectra.estimate_bandwidth(
                reference_set.class_sizes, min_frequency, self.fs
            )
            bandwidth = min(1.0, max(bandwidth, _MIN_TIMEPOINTS_PER_INTERVAL * max_rate))
            min_frequency = min(min_frequency, bandwidth * _DEFAULT_RESONANCE[0])
            min_scale = min_frequency / (bandwidth * _DEFAULT_RESONANCE[0])
            ranges = replace(ranges, resonance_scale=(min_scale, 1.0))

        amplitudes = spectra.compute_amplitudes(bandwidth)
        is_injected = torch.tensor([fault is not None for fault in faults])
        is_recorded_fault = is_injected[reference_set.samples.labels]
        # A healthy spectrum shows the transfer path less reliably, so its log gain is halved.
        paths = (
            amplitudes[is_recorded_fault] if is_recorded_fault.any() else amplitudes[healthy].sqrt()
        )
        return FaultInjection(
            faults,
            ranges,
            transfer_paths=paths,
            rms_fractions=spectra.compute_rms_fractions(min_frequency, bandwidth),
            fs=self.fs,
            rpm=rpm.mean(),
            bandwidth=bandwidth,
        )

    def _resolve_ranges(self) -> InjectionRanges:
        """Validate the range parameters, and convert `resonance` to cycles per sample."""
        resonance = _DEFAULT_RESONANCE
        if self.resonance is not None:
            low, high = check_range(self.resonance, "resonance", 1e-5 * self.fs, self.fs / 2)
            high = min(high / self.fs, _MAX_RESONANCE_FREQUENCY)
            resonance = min(low / self.fs, high), high
        return InjectionRanges(
            strength=check_range(self.strength, "strength", -300, 100),
            slip=check_range(self.slip, "slip", 0, 0.2),
            resonance=resonance,
            damping=check_range(self.damping, "damping", 1e-4, 1),
        )


def _check_fault_label(label: Any, example: Any, n_columns: int | None) -> None:
    """Raise unless `label` can be stored in y with `example`. `n_columns` is for one-hot y."""
    if n_columns is not None and label not in range(n_columns):
        raise ValueError(
            f"With one-hot y, the labels of faults must be column indices from 0 to "
            f"{n_columns - 1}; got {label!r}. Give each fault a column, keyed by its index."
        )
    is_text = isinstance(example, str)
    if not isinstance(label, str if is_text else Real) or type(example)(label) != label:
        raise ValueError(
            f"The labels of faults must have the type of those in y, such as {example!r}; got "
            f"{label!r}. Use one type of label in both, as with y = ['healthy'] * len(X). "
            "An ensemble such as BalancedBaggingClassifier replaces the labels with integers: put "
            "InjectionSampler before it in a Pipeline, instead of passing it as sampler."
        )
