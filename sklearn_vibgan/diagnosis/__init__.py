"""Models for a machine in service: unknown faults, severity and nominal speeds."""

from ._open_set import OpenSetClassifier
from ._speed import SpeedEstimator
lazy from ._pipeline import make_diagnosis_pipeline

__all__ = ["OpenSetClassifier", "SpeedEstimator", "make_diagnosis_pipeline"]
