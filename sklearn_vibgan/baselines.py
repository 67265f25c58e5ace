"""The papers' convolutional baselines, as samplers with the same contract as the others."""

from .samplers import ACGANSampler, WGANGPSampler, WGANSampler

__all__ = ["ACGANSampler", "WGANGPSampler", "WGANSampler"]
