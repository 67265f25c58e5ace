"""Samplers, features and classifiers for diagnosing machines from few or no recorded faults."""

from ._version import __version__ as __version__

# Lazy, so that the user of one transformer waits for neither skorch nor imbalanced-learn.
lazy from . import baselines, datasets, evaluation, metrics, plotting
lazy from .classifier import CNNClassifier
lazy from .diagnosis import OpenSetClassifier, SpeedEstimator, make_diagnosis_pipeline
lazy from .features import (
    CWTTransformer,
    EnvelopeFeaturizer,
    IndicatorFeaturizer,
    MultiSTFTFeaturizer,
)
lazy from .physics.kinematics import Fault, bearing_faults
lazy from .preprocessing.speed_channel import with_speed
lazy from .samplers import (
    InjectionSampler,
    RatioStrategy,
    SpliceSampler,
    TACGANSampler,
    TransformerSTFTGANSampler,
)

__all__ = [
    "CNNClassifier",
    "CWTTransformer",
    "EnvelopeFeaturizer",
    "Fault",
    "IndicatorFeaturizer",
    "InjectionSampler",
    "MultiSTFTFeaturizer",
    "OpenSetClassifier",
    "RatioStrategy",
    "SpeedEstimator",
    "SpliceSampler",
    "TACGANSampler",
    "TransformerSTFTGANSampler",
    "baselines",
    "bearing_faults",
    "datasets",
    "evaluation",
    "make_diagnosis_pipeline",
    "metrics",
    "plotting",
    "with_speed",
]
