"""Reference implementations in other libraries, which return what this package returns."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pywt
import torch
from scipy import fft, signal, stats
lazy import fcwt
lazy import ptwt

type Transform = Callable[[np.ndarray], np.ndarray]
_BATCH_SIZE = 8  # windows per call; larger batches exceed the cache and are slower


def compute_stfts(X: np.ndarray, sizes: tuple[int, ...]) -> list[np.ndarray]:
    """Compute only the STFTs, without the features that `MultiSTFTFeaturizer` derives from them."""
    return [signal.stft(X, nperseg=size, noverlap=size - size // 4)[2] for size in sizes]


def compute_indicators(X: np.ndarray) -> np.ndarray:
    """Compute the columns of `IndicatorFeaturizer()`, for a window length of at least 512."""
    x = X - X.mean(1, keepdims=True)
    absolute = np.abs(x)
    rms, peak, mean = x.std(1), absolute.max(1), absolute.mean(1)
    power = signal.periodogram(x, detrend=False, scaling="spectrum")[1]
    frequencies, _, frames = signal.spectrogram(x, 1, "hann", 64, 48, detrend=False)
    kurtosis = ((frames**2).mean(-1) / frames.mean(-1) ** 2 - 2)[:, 1:-1]
    return np.column_stack([
        rms, peak, peak / rms, peak / mean, rms / mean, peak / np.sqrt(absolute).mean(1) ** 2,
        stats.skew(x, 1), stats.kurtosis(x, 1, fisher=False),
        np.add.reduceat(power, np.arange(8) * (x.shape[1] // 16), 1),
        kurtosis.max(1), kurtosis.mean(1), frequencies[1 + kurtosis.argmax(1)],
    ])  # fmt: skip


def compute_envelope_spectrum(X: np.ndarray, fs: float) -> np.ndarray:
    """Compute the spectrum of the plain Hilbert envelope above `fs` / 40."""
    envelope = np.abs(signal.hilbert(signal.sosfilt(_design_high_pass(fs), X)))
    return np.abs(fft.rfft(envelope / envelope.mean(1, keepdims=True) - 1, norm="forward"))


def compute_order_spectrum(X: np.ndarray, fs: float, orders: np.ndarray) -> np.ndarray:
    """Interpolate the envelope spectrum at `orders`, for (n_samples, 2, n_timepoints) windows."""
    frequencies, spectra = fft.rfftfreq(X.shape[-1], 1 / fs), compute_envelope_spectrum(X[:, 0], fs)
    pairs = zip(X[:, 1].mean(1) / 60, spectra, strict=True)
    return np.array(
        [np.interp(orders * shaft_hz, frequencies, depths) for shaft_hz, depths in pairs]
    )


@cache
def _design_high_pass(fs: float) -> np.ndarray:
    return signal.butter(4, fs / 40, "highpass", fs=fs, output="sos").astype(np.float32)


def build_scalogram_peers(
    length: int, frequencies: np.ndarray, n_times: int, thread_count: int, device: torch.device
) -> dict[str, Transform]:
    """Return functions from (n_samples, length) to (n_samples, n_scales, n_times), by library.

    The highest frequency comes first. Each uses the Morlet wavelet with a standard deviation of two
    cycles ("cmor2-2") in single precision, reuses its setup between calls, and computes magnitudes
    and pooling by the fastest method that we know.
    """
    scales = 2 / frequencies[::-1]
    pool_width = length // n_times
    pool_weights = np.full(pool_width, 1 / pool_width, np.float32)

    def wrap_in_batches(transform: Transform, batch_size: int) -> Transform:
        def compute_scalograms(X: np.ndarray) -> np.ndarray:
            images = np.empty((len(X), len(scales), n_times), np.float32)
            for start in range(0, len(X), batch_size):
                z, out = (
                    transform(X[start : start + batch_size]),
                    images[start : start + batch_size],
                )
                if pool_width == 1:
                    np.abs(z, out=out)
                else:
                    out[:] = (np.abs(z).reshape(-1, pool_width) @ pool_weights).reshape(out.shape)
            return images

        return compute_scalograms

    def transform_with_ptwt(X: np.ndarray) -> np.ndarray:
        z = ptwt.cwt(torch.from_numpy(X).to(device), scales, "cmor2-2")[0]
        return z.swapaxes(0, 1).numpy(force=True)

    # fCWT's threads may cost more than they save on short windows, so it also runs without them.
    threaded = {
        f"fCWT, {thread_count} threads": wrap_in_batches(
            _Fcwt(length, frequencies, thread_count), 1
        )
    }
    return {
        "fCWT": wrap_in_batches(_Fcwt(length, frequencies, 1), 1),
        **(threaded if thread_count > 1 else {}),
        "ptwt": wrap_in_batches(transform_with_ptwt, _BATCH_SIZE),
        "PyWavelets": wrap_in_batches(
            lambda X: pywt.cwt(X, scales, "cmor2-2", method="fft")[0].swapaxes(0, 1), _BATCH_SIZE
        ),
    }


class _Fcwt:
    """Calls fCWT. It keeps a reference to the wavelet, since fCWT stores only a pointer."""

    def __init__(self, length: int, frequencies: np.ndarray, thread_count: int) -> None:
        self.wavelet = fcwt.Morlet(2.0)
        fmin, fmax = frequencies[[0, -1]] * length
        self.scales = fcwt.Scales(
            self.wavelet, fcwt.FCWT_LOGSCALES, length, fmin, fmax, len(frequencies)
        )
        self.engine = fcwt.FCWT(self.wavelet, thread_count, False, True)
        self.coefficients = np.empty((len(frequencies), length), np.complex64)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        self.engine.cwt(X[0], self.scales, self.coefficients)
        return self.coefficients[None]
