"""Metrics that compare synthetic samples with real ones."""

from ._descriptors import describe_rows
from ._distances import js_divergence, mmd, mmd_by_class
from ._report import QualityReport, quality_report

__all__ = [
    "QualityReport",
    "describe_rows",
    "js_divergence",
    "mmd",
    "mmd_by_class",
    "quality_report",
]
