"""Over-samplers for imbalanced-learn's Pipeline."""

from ._convolutional import ACGANSampler, WGANGPSampler, WGANSampler
from ._injection import InjectionSampler
from ._splice import SpliceSampler
from ._stft_gan import TransformerSTFTGANSampler
from ._strategy import RatioStrategy
from ._tacgan import TACGANSampler

__all__ = [
    "ACGANSampler",
    "InjectionSampler",
    "RatioStrategy",
    "SpliceSampler",
    "TACGANSampler",
    "TransformerSTFTGANSampler",
    "WGANGPSampler",
    "WGANSampler",
]
