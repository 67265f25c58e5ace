"""Plots of real and synthetic samples, in the style of scikit-learn's Display classes."""

from ._comparison import ComparisonDisplay
from ._curves import AmplitudeDensityDisplay, SpectrumDisplay
from ._discrepancy import MMDDisplay
from ._envelope import EnvelopeSpectrumDisplay
from ._scalogram import ScalogramDisplay
from ._timeline import TimelineDisplay
from ._training import TrainingCurveDisplay
from ._tsne import TSNEDisplay
from ._windows import WaveformDisplay

__all__ = [
    "AmplitudeDensityDisplay",
    "ComparisonDisplay",
    "EnvelopeSpectrumDisplay",
    "MMDDisplay",
    "ScalogramDisplay",
    "SpectrumDisplay",
    "TSNEDisplay",
    "TimelineDisplay",
    "TrainingCurveDisplay",
    "WaveformDisplay",
]
