"""Cross-validated comparison of samplers, and prediction over a long recording."""

lazy from ._compare import compare_samplers
lazy from ._recording import predict_recording

__all__ = ["compare_samplers", "predict_recording"]
