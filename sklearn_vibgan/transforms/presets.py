"""The draft, or untrained augmentation, for each input type."""

from torch import nn

from ..preprocessing.input_type import InputType
from .interpolation import NeighborInterpolation, ScalogramSplice
from .reference_set import ReferenceSet
from .waveform_draft import WaveformDraft

_DRAFT_TRANSFORMS = frozendict(
    {
        InputType.SIGNAL: WaveformDraft,
        InputType.FEATURES: NeighborInterpolation,
        InputType.IMAGE: ScalogramSplice,
    }
)


def build_draft_transform(reference_set: ReferenceSet) -> nn.Module:
    """Return the transform from a batch of `reference_set`'s samples to synthetic samples."""
    return _DRAFT_TRANSFORMS[reference_set.input_type](reference_set)
