"""The classical condition indicators as a scikit-learn transformer."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import torch
from sklearn.utils import check_scalar

from ..dsp.backend import Array
from ..dsp.fourier import compute_power_spectrum, compute_spectral_kurtosis
from ..utils.parameters import check_real
from ..utils.torch_state import use_torch_defaults
from ._base import WindowTransformer

_WAVEFORM_NAMES = (
    "rms",
    "peak",
    "crest_factor",
    "impulse_factor",
    "shape_factor",
    "clearance_factor",
    "skewness",
    "kurtosis",
)


@dataclass(kw_only=True, repr=False, eq=False)
class IndicatorFeaturizer(WindowTransformer):
    """The classical condition indicators of each channel.

    Each window is centered first. A constant window gives zeros. The columns are:

    - ``rms`` and ``peak``, the maximum absolute value, in the unit of the input;
    - ``crest_factor``, ``impulse_factor`` and ``clearance_factor``: the peak divided by the RMS,
      by the mean absolute value, and by the squared mean of the absolute value's square root;
    - ``shape_factor``, the RMS divided by the mean absolute value;
    - ``skewness`` and ``kurtosis``, which is 3 for a Gaussian;
    - ``energy_<low>_<high>``, the mean square in each band. The default bands sum to ``rms**2``;
    - ``spectral_kurtosis_max``, ``_mean`` and ``_frequency``: the maximum and the mean over
      frequency, and the frequency of the maximum. The spectral kurtosis is about 0 for stationary
      noise, -1 at a tone, and high at resonances that impacts excite.

    Parameters
    ----------
    fs : float, default=1
        Sampling rate in Hz.
    bands : int or sequence of (low, high), default=8
        The number of equal bands from 0 to `fs / 2`, or their edges in Hz. A band includes its
        lower edge, and its upper edge only at `fs / 2`.
    stft_size : int, optional
        The frame size of the spectral kurtosis, which should be below the impact interval. By
        default an eighth of the window length, between 4 and 64.
    speed_channel : int, optional
        The channel of X that holds the shaft speed in rpm. It is excluded from the features.
    device : str or torch.device, default="auto"
        The device to compute on. "auto" selects CUDA if it is available.

    Attributes
    ----------
    bands_ : ndarray of shape (n_bands, 2)
        The edges of each band in Hz.
    stft_size_ : int
        The frame size in use.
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
    EnvelopeFeaturizer : The repetition rate of impacts, which identifies a bearing fault.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vibgan import IndicatorFeaturizer
    >>> X = 2 * np.sin(2 * np.pi * 250 * np.arange(1200) / 12_000)[None]
    >>> featurizer = IndicatorFeaturizer(fs=12_000, bands=[(10, 1000)])
    >>> table = featurizer.set_output(transform="pandas").fit_transform(X)
    >>> table[["rms", "peak", "kurtosis", "energy_10_1000"]].round(3)
         rms  peak  kurtosis  energy_10_1000
    0  1.414   2.0       1.5             2.0
    """

    fs: float = 1
    bands: int | Sequence[tuple[float, float]] = 8
    stft_size: int | None = None
    speed_channel: int | None = None
    device: str | torch.device = "auto"

    _max_amplitude = 1e19  # the energies are squares

    def _fit_layout(self, length: int, rpm: np.ndarray | None) -> tuple[int, ...]:
        fs = check_real(self.fs, "fs", min_val=0, include_boundaries="neither")
        self.stft_size_ = min(64, max(4, length // 8))
        if self.stft_size is not None:
            size = check_scalar(self.stft_size, "stft_size", Integral, min_val=4, max_val=length)
            self.stft_size_ = int(size)
        self.bands_ = self._resolve_band_edges(fs / 2, max_band_count=max(8, length // 2))
        bins = np.ceil(np.round(self.bands_ / fs * length, 6)).astype(int)
        bins[self.bands_ == fs / 2] = length // 2 + 1
        is_empty = bins[:, 0] == bins[:, 1]
        if is_empty.any() and not isinstance(self.bands, Integral):
            raise ValueError(
                f"Each of bands must contain an FFT bin, which are {fs / length:g} Hz apart; got "
                f"{self.bands_[is_empty][0].tolist()}. Widen the band, or use longer windows."
            )
        self._band_slices = [slice(*edges) for edges in bins.tolist()]
        return (len(self._get_channel_feature_names()),)

    def _resolve_band_edges(self, nyquist: float, max_band_count: int) -> np.ndarray:
        """Validate `bands`, and return their (n_bands, 2) edges in Hz."""
        if isinstance(self.bands, Integral):
            count = check_scalar(self.bands, "bands", Integral, min_val=1, max_val=max_band_count)
            edges = np.linspace(0, nyquist, count + 1)
            return np.column_stack([edges[:-1], edges[1:]])
        pairs = np.array(self.bands, dtype=object)
        if pairs.shape[1:] != (2,) or not 0 < len(set(map(tuple, pairs))) == len(pairs):
            raise ValueError(
                "bands must be a number of bands, or distinct pairs of edges in Hz, such as "
                f"[(10, 1000), (1000, 5000)]; got bands={self.bands!r}."
            )
        if not all(0 <= low < high <= nyquist for low, high in pairs):
            raise ValueError(
                f"Each of bands must satisfy 0 <= low < high <= fs / 2 = {nyquist:g}; got "
                f"bands={self.bands!r}. Change them, or pass the true sampling rate as fs."
            )
        return pairs.astype(float)

    def _get_channel_feature_names(self) -> list[str]:
        return [
            *_WAVEFORM_NAMES,
            *(f"energy_{low:g}_{high:g}" for low, high in self.bands_),
            *(f"spectral_kurtosis_{name}" for name in ("max", "mean", "frequency")),
        ]

    @use_torch_defaults()
    def _write_features(
        self, signals: Array, peaks: np.ndarray, rpm: np.ndarray | None, out: np.ndarray
    ) -> None:
        # Each signal has a peak of 1, so the factors are reciprocals and no moment overflows.
        signals = torch.as_tensor(signals)
        peak, buffer = signals.new_tensor(peaks[:, 0]), signals.abs()
        mean_absolute, mean_root = buffer.mean(-1), buffer.sqrt_().mean(-1)
        variance = torch.square(signals, out=buffer).mean(-1)
        third_moment, fourth_moment = buffer.mul_(signals).mean(-1), buffer.mul_(signals).mean(-1)
        rms = variance.sqrt()
        power = compute_power_spectrum(signals)
        spectral_kurtosis = compute_spectral_kurtosis(signals, self.stft_size_)
        max_kurtosis, max_index = spectral_kurtosis.max(-1)
        columns = [
            rms * peak,
            peak,
            1 / rms,
            1 / mean_absolute,
            rms / mean_absolute,
            1 / mean_root**2,
            third_moment / rms**3,
            fourth_moment / variance**2,
            *(power[:, bins].sum(-1) * peak * peak for bins in self._band_slices),
            max_kurtosis,
            spectral_kurtosis.mean(-1),
            (max_index + 1) * (self.fs / self.stft_size_),
        ]
        out[:] = torch.stack(columns, 1).masked_fill_(variance[:, None] == 0, 0).numpy(force=True)
