"""The continuous wavelet transform."""
