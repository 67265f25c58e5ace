"""Spectral features at several resolutions as a scikit-learn transformer."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import torch

from ..dsp.backend import Array, convert_to_numpy
from ..dsp.fourier import (
    compute_stft_magnitude,
    count_stft_frames,
    select_stft_sizes,
    summarize_stft,
)
from ..utils.parameters import check_flags, check_real
from ._base import WindowTransformer


@dataclass(kw_only=True, repr=False, eq=False)
class MultiSTFTFeaturizer(WindowTransformer):
    """Named features from short-time Fourier transforms (STFT) of several frame sizes.

    Short frames resolve impacts, and long frames resolve tones. Each window is centered and then
    framed as by `scipy.signal.stft`, with Hann frames that overlap by 75 %.

    Parameters
    ----------
    stft_sizes : sequence of int, optional
        The frame size of each transform. The default depends on the window length:
        (32, 128, 512) for 1024 time points.
    summarize : bool, default=True
        Return the mean ("level") and the standard deviation ("variation") over time of each bin's
        magnitude. False returns the magnitudes of every frame.
    power : float, default=0.5
        The exponent applied to every feature. The square root keeps a few strong peaks from
        dominating distances, and unlike a logarithm does not amplify empty bins. With 1 the
        features are in the unit of the input.
    speed_channel : int, optional
        The channel of X that holds the shaft speed in rpm. It is excluded from the features.
    device : str or torch.device, default="auto"
        The device to compute on. "auto" selects CUDA if it is available.

    Attributes
    ----------
    stft_sizes_ : tuple of int
        The frame sizes in use. Bin `k` of a size is at `k / size` times the sampling rate.
    input_summary_ : InputSummary
        The shape, constant channels and speed range in `fit`, for `predict_recording`.
    window_shape_ : tuple of int
        The shape of one window, `(n_timepoints,)` or `(n_channels, n_timepoints)`.
    n_features_in_ : int
        The length of the second axis of X.
    feature_names_in_ : ndarray of str
        The column names of X, if it had any.

    See Also
    --------
    CWTTransformer : Time-frequency images.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vibgan import MultiSTFTFeaturizer
    >>> X = np.sin(2 * np.pi * np.arange(1024) / 8)[None]
    >>> features = MultiSTFTFeaturizer().set_output(transform="pandas").fit_transform(X)
    >>> features.shape
    (1, 678)
    >>> features.iloc[0].nlargest(3).index.tolist()
    ['stft32_level_bin4', 'stft128_level_bin16', 'stft512_level_bin64']
    """

    stft_sizes: Sequence[int] | None = None
    summarize: bool = True
    power: float = 0.5
    speed_channel: int | None = None
    device: str | torch.device = "auto"

    _memory_hint = "Pass summarize=True or fewer stft_sizes, or transform fewer windows at a time."

    @property
    def _max_amplitude(self) -> float:  # type: ignore[override]
        return WindowTransformer._max_amplitude ** min(1, 1 / self.power)

    def _fit_layout(self, length: int, rpm: np.ndarray | None) -> tuple[int, ...]:
        check_flags(summarize=self.summarize)
        if check_real(self.power, "power") <= 0:
            raise ValueError(
                f"power must be > 0; got power={self.power}. Pass 0.5 for the square roots of the "
                "magnitudes, or 1 for the magnitudes."
            )
        sizes = select_stft_sizes(length) if self.stft_sizes is None else self.stft_sizes
        if not (
            np.ndim(sizes) == 1
            and all(isinstance(size, Integral) and 2 <= int(size) <= length for size in sizes)
            and 0 < len(sizes) == len(set(sizes))
        ):
            raise ValueError(
                f"stft_sizes must list distinct integers from 2 to the window length of {length}; "
                f"got stft_sizes={sizes!r}. Pass None for the default, {select_stft_sizes(length)}."
            )
        self.stft_sizes_ = tuple(map(int, sizes))
        n_features = sum(
            len(self._get_frame_names(length, size)) * (size // 2 + 1) for size in self.stft_sizes_
        )
        return (n_features,)

    def _write_features(
        self, signals: Array, peaks: np.ndarray, rpm: np.ndarray | None, out: np.ndarray
    ) -> None:
        compute = summarize_stft if self.summarize else compute_stft_magnitude
        spectra = [convert_to_numpy(compute(signals, size)) for size in self.stft_sizes_]
        np.concat([spectrum.reshape(len(out), -1) for spectrum in spectra], axis=1, out=out)
        out *= peaks
        out **= float(self.power)

    def _get_frame_names(self, length: int, size: int) -> list[str]:
        """Return the names of the frames, or of the statistics that summarize them."""
        if self.summarize:
            return ["level", "variation"]
        return [f"frame{index}" for index in range(count_stft_frames(length, size))]

    def _get_channel_feature_names(self) -> list[str]:
        return [
            f"stft{size}_{frame}_bin{bin_index}"
            for size in self.stft_sizes_
            for frame in self._get_frame_names(self.window_shape_[-1], size)
            for bin_index in range(size // 2 + 1)
        ]
