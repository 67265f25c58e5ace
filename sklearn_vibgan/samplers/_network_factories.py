"""The tokenizers, representations and statistics that suit each input type."""

from collections.abc import Sequence

from torch import nn

from ..nn.domains import Domain, ScalogramDomain, TableDomain
from ..nn.representations import FlattenedValues, LogScalogram, MultiSTFT, ScalogramStatistics
from ..nn.tokenizers import (
    OverlapAddTokenizer,
    PatchTokenizer,
    SpectrumTokenizer,
    TimeSliceTokenizer,
    Tokenizer,
)
from ..nn.waveform_domain import WaveformDomain
from ..preprocessing.input_type import InputType
from ..preprocessing.scaling import MAX_CATEGORY_COUNT
from ..transforms.reference_set import ReferenceSet


def build_domain(reference_set: ReferenceSet, n_tokens: int) -> Domain:
    """Return the noise and the tokens of the denoising generator."""
    if reference_set.input_type == InputType.SIGNAL:
        return WaveformDomain(reference_set.sample_shape[0])
    if reference_set.input_type == InputType.IMAGE:
        return ScalogramDomain(reference_set.sample_shape, n_tokens)
    classes = reference_set.samples.data.split(reference_set.class_sizes)
    categorical_columns = [
        column
        for column, values in reference_set.discrete_columns.items()
        if len(values) <= MAX_CATEGORY_COUNT or column in reference_set.categorical_columns
    ]
    return TableDomain(classes, categorical_columns, n_tokens)


def build_generator_tokenizer(
    input_type: InputType, shape: Sequence[int], n_tokens: int, raw_patches: bool
) -> Tokenizer:
    """Return the tokenizer of a generator that starts from noise alone."""
    tokenizer_class = {
        InputType.SIGNAL: OverlapAddTokenizer,
        InputType.IMAGE: PatchTokenizer if raw_patches else TimeSliceTokenizer,
        InputType.FEATURES: PatchTokenizer,
    }[input_type]
    return tokenizer_class(shape, n_tokens)


def build_discriminator_tokenizer(
    input_type: InputType, shape: Sequence[int], n_tokens: int, raw_patches: bool
) -> Tokenizer:
    """Return the tokenizer of the multi-STFT GAN's discriminator."""
    reads_spectra = input_type == InputType.SIGNAL and not raw_patches
    return (SpectrumTokenizer if reads_spectra else PatchTokenizer)(shape, n_tokens)


def build_image_representation(
    input_type: InputType, shape: tuple[int, ...], coarse: bool
) -> tuple[nn.Module, tuple[int, ...]]:
    """Return the module that converts samples to TACGAN's images, and the shape of an image."""
    if input_type == InputType.SIGNAL:
        scalogram = LogScalogram(shape, coarse)
        return scalogram, scalogram.shape
    if input_type == InputType.FEATURES:
        return nn.Unflatten(1, (1, 1)), (1, *shape)
    return nn.Identity(), shape


def build_image_statistics(input_type: InputType) -> nn.Module:
    """Return the statistics of those images that the energy distance compares."""
    return FlattenedValues() if input_type == InputType.FEATURES else ScalogramStatistics()


def build_stft_statistics(
    input_type: InputType, length: int, sizes: Sequence[int], extras: bool
) -> nn.Module | None:
    """Return the statistics that the multi-STFT loss compares, or None if it does not apply."""
    if input_type == InputType.FEATURES or not len(sizes):
        return None
    if input_type == InputType.IMAGE:
        return ScalogramStatistics()
    return MultiSTFT([min(size, length) for size in sizes], extras)
