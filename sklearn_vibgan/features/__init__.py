lazy from ._cwt import CWTTransformer
lazy from ._envelope import EnvelopeFeaturizer
lazy from ._indicators import IndicatorFeaturizer
lazy from ._stft import MultiSTFTFeaturizer

__all__ = ["CWTTransformer", "EnvelopeFeaturizer", "IndicatorFeaturizer", "MultiSTFTFeaturizer"]
