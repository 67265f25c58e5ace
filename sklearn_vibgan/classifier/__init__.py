"""The papers' diagnosis CNNs."""

from ._estimator import CNNClassifier

__all__ = ["CNNClassifier"]
