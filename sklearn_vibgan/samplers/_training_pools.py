"""The pools of samples from which a GAN's training batches are drawn."""

import math

import torch
from torch import Tensor, nn

from ..dsp.residual import compute_extended_length, extend_signal, remove_tones
from ..dsp.windows import make_tukey_window
from ..nn.waveform_domain import LENGTH_MULTIPLE
from ..preprocessing.input_type import InputType
from ..training.batches import STEPS_PER_POOL, Batch, Pool
from ..transforms.reference_set import ReferenceSet

MAX_SEGMENT_LENGTH = 512  # time points; training time is thus independent of the window length
_SEGMENT_FADE_LENGTH = 24
_MAX_POOL_ELEMENTS = 2**20
_MIN_DRAFTS_PER_CLASS = 4


def get_training_shape(reference_set: ReferenceSet, uses_drafts: bool) -> tuple[int, ...]:
    """Return the shape of one sample of a training batch."""
    if not (uses_drafts and reference_set.input_type == InputType.SIGNAL):
        return reference_set.sample_shape
    n_channels, length = reference_set.sample_shape
    return n_channels, min(MAX_SEGMENT_LENGTH, compute_extended_length(length, LENGTH_MULTIPLE))


def sample_real_pool(reference_set: ReferenceSet, batch_size: int, rng: torch.Generator) -> Pool:
    """Pair the real samples within each class, with as many pairs for every class."""
    class_sizes = reference_set.class_sizes
    n_pairs = max(math.ceil(STEPS_PER_POOL * batch_size / (4 * len(class_sizes))), *class_sizes)
    counts = dict.fromkeys(range(len(class_sizes)), n_pairs)
    pairs = torch.stack(
        [reference_set.select_sources(counts, rng).source_indices for _ in range(2)]
    )
    return Batch(reference_set.samples.data, reference_set.samples.labels, None), pairs


def sample_draft_pool(
    reference_set: ReferenceSet, draft_transform: nn.Module, batch_size: int, rng: torch.Generator
) -> Pool:
    """Generate equally many drafts per class, at the target speeds, each paired with itself."""
    n_classes, pool_size = len(reference_set.class_sizes), STEPS_PER_POOL * batch_size
    affordable_size = _MAX_POOL_ELEMENTS // math.prod(reference_set.sample_shape)
    class_size = max(_MIN_DRAFTS_PER_CLASS, min(pool_size // 2, affordable_size) // n_classes)
    counts = dict.fromkeys(range(n_classes), class_size)
    sources = reference_set.select_sources(counts, rng, reference_set.target_rpm)
    drafts = draft_transform(reference_set.attach_data(sources), rng)
    pool = Batch(drafts.data, drafts.labels, drafts.data)
    if reference_set.input_type == InputType.SIGNAL:
        segment_length = get_training_shape(reference_set, uses_drafts=True)[-1]
        pool = _cut_segments(drafts.data, drafts.labels, segment_length, rng)
    return pool, torch.arange(len(pool)).expand(2, -1)


def _cut_segments(
    windows: Tensor, labels: Tensor, segment_length: int, rng: torch.Generator
) -> Batch:
    """Cut random segments from windows, and the same segments from their residuals."""
    length = windows.shape[-1]
    extended = extend_signal(windows, LENGTH_MULTIPLE)
    residuals = remove_tones(extended, length)
    if extended.shape[-1] == segment_length:
        return Batch(extended, labels, residuals)
    indices = torch.arange(len(windows)).repeat(math.ceil(length / segment_length))
    starts = torch.randint(max(1, length - segment_length + 1), indices.shape, generator=rng)
    real, residuals = (
        x.unfold(-1, segment_length, 1)[indices, :, starts] for x in (extended, residuals)
    )
    window = make_tukey_window(segment_length, _SEGMENT_FADE_LENGTH)  # the filters are circular
    return Batch(real, labels[indices], residuals * window)
