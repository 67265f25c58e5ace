"""The sampler that needs no training."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..transforms.presets import build_draft_transform
from ._base import BaseVibrationSampler
from ._generation import SampleGenerator
from ._training_data import TrainingData


@dataclass(kw_only=True, repr=False, eq=False)
class SpliceSampler(BaseVibrationSampler):
    """Oversample by splicing segments of real windows, without training.

    A synthetic window is a sequence of segments of a real window and of its nearest neighbor,
    crossfaded at points where the waveform and the impact phase match. It then receives a small
    speed jitter, and per-band gains that vary as much as those of its class. With a speed channel,
    it is also converted to a target speed. The result is the *draft* on which the transformer GANs
    are conditioned, so this sampler is the control that shows what their training adds.

    Like a nearest-neighbors model, a fitted sampler stores real samples.

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable, default="auto"
        The size of each class after resampling, as for imbalanced-learn's SMOTE. "auto" oversamples
        every class to the size of the largest. In a search, use :class:`RatioStrategy`.
    random_state : int, RandomState or Generator, default=None
        A seed fixes the result for a given number of threads, and global random state is then
        neither read nor changed. None draws the seed from NumPy's global generator.
    input_type : {"auto", "signal", "features", "image"}, default="auto"
        "signal" is for windows that are not trigger-aligned, and so may be shifted in time.
        "features" is for samples in which position matters: tables, spectra, flattened images or
        channels, and triggered records. They are interpolated, never shifted, and stay within
        the observed range. "image" is for 4-D scalograms, which are shifted in time only. "auto"
        infers the type from the data, and raises an error if it is ambiguous.
    healthy : label, default=None
        The healthy class, which supplies the background and the spectral change for speed
        conversion. By default it is the only class, or the one labeled "healthy", "normal", "ok",
        "good" or "baseline", in any letter case. If it is unknown, no class influences another.
    speed_channel : int or False, default=None
        The index of the channel that has the shaft speed in rpm, as added by :func:`with_speed`.
        Each synthetic window then has one constant speed, and is derived from the windows recorded
        nearest to it. With None, a channel that resembles a speed raises an error; False declares
        that there is none.
    speeds : float or array-like, default=None
        The target speeds in rpm, each used equally often. By default they are the speeds of the
        healthy windows if these span all speeds in X, and otherwise those of all windows. Each must
        be within a factor of 8 of a recorded speed of every class. Under "auto", a class that lacks
        one of them and would get few synthetic samples or none gets as many as any other.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels. For one-hot y, the column indices.
    input_type_ : str
        The resolved input type.
    sampling_strategy_ : dict
        The number of samples that `fit_resample` adds to each class.
    source_indices_ : ndarray
        For each sample that `fit_resample` returned, the index in X of its main source.
    n_features_in_ : int
        The length of the second axis of X.
    feature_names_in_ : ndarray of str
        The column names of X, if it has any.

    See Also
    --------
    TACGANSampler, TransformerSTFTGANSampler : Samplers that regenerate these drafts with a network.

    Examples
    --------
    >>> from sklearn_vibgan import SpliceSampler
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> X, y = make_bearing_faults((100, 6, 6, 6), random_state=0, return_X_y=True)
    >>> sampler = SpliceSampler(random_state=0)
    >>> sampler.fit_resample(X, y)[0].shape
    (400, 1024)
    >>> sampler.sample({"inner": 3})[0].shape
    (3, 1024)
    """

    def _fit_sample_generator(
        self, data: TrainingData, counts: Mapping[Any, int]
    ) -> SampleGenerator:
        reference_set = data.build_reference_set(counts)
        return SampleGenerator(data, reference_set, build_draft_transform(reference_set))
