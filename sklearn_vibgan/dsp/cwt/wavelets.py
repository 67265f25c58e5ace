"""PyWavelets' continuous wavelets as filters that can be tuned to any frequency."""

from functools import lru_cache

import numpy as np
import pywt
from scipy import fft, special
from sklearn.utils import check_scalar

DEFAULT_WAVELET = "cmor2-2"
DEFAULT_MAX_FREQUENCY = 0.45  # cycles per sample; the default wavelet's band ends at 0.5


class Wavelet:
    """A wavelet whose time is in cycles, and whose frequency is in multiples, of its tuning.

    It is scaled so that its response to a tone at the tuning frequency equals the tone's amplitude,
    which holds to 5 % up to `max_frequency` cycles per sample. `center` is the centroid of its
    band, and `tail_norms` are the fractions of its norm beyond each of `detunings` from it.
    """

    def __init__(self, name: str) -> None:
        try:
            mother = pywt.ContinuousWavelet(name)
            values, time = mother.wavefun(length=2**16 + 1)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"wavelet must be a continuous wavelet of PyWavelets; got wavelet={name!r}. Pass a "
                "name such as 'cmor2-2', 'morl' or 'mexh': see pywt.wavelist(kind='continuous')."
            ) from error
        step = time[1] - time[0]
        gains = np.abs(fft.fft(values[::4], 2**17))
        gains /= gains.max()
        frequencies = fft.fftfreq(len(gains), 4 * step)
        amplitudes = gains + np.roll(gains[::-1], 1)  # a real tone has a mirror image
        # The high power finds the peak between bins; pywt.central_frequency is too coarse.
        tuning = mother.center_frequency or np.average(np.abs(frequencies), weights=amplitudes**256)
        tone = np.exp(2j * np.pi * tuning * time)
        amplitude = (abs(np.sum(values * tone)) + abs(np.sum(values / tone))) / 2 * step * tuning

        self.cycles, self.values = time * tuning, values / amplitude
        offset_gain = abs(self.values.sum()) * step * tuning
        self.max_frequency = (
            self._find_max_frequency() if tuning * step < 0.05 and offset_gain < 1 else 0.0
        )
        if not self.max_frequency:
            raise ValueError(
                "wavelet must have at least one cycle under its envelope, and few enough to be "
                f"sampled; got wavelet={name!r}. Pass one such as 'cmor2-2' or 'cmor1.5-1'."
            )
        self.center = np.average(frequencies, weights=gains**2) / tuning
        detunings = np.abs(frequencies / tuning - self.center)
        self.rms_bandwidth = np.sqrt(np.average(detunings**2, weights=gains**2))
        descending = np.argsort(-detunings, kind="stable")
        self.detunings = detunings[descending]
        self.tail_norms = np.sqrt(np.cumsum(gains[descending] ** 2) / np.sum(gains**2))

    def compute_radius(self, tolerance: float) -> float:
        """Return the radius in cycles beyond which the amplitude is below `tolerance` * peak."""
        amplitudes = np.abs(self.values)
        return np.abs(self.cycles[amplitudes > tolerance * amplitudes.max()]).max()

    def compute_response(self, frequency: float, length: int, period: int) -> np.ndarray:
        """Compute the DFT of length `period` of the wavelet that is tuned to `frequency`.

        Taps at lags beyond `length` never overlap a window, so they are dropped. If the period is
        long enough they are faded out up to twice that lag, since truncation widens the band.
        """
        radius = int(
            min(self.cycles[-1] / frequency, 2 * length if period > 2 * length else length)
        )
        lags, taps = self._sample_taps(frequency, radius)
        if radius > length:
            taps *= special.erfc(6.5 * (np.abs(lags) / length - 1.5)) / 2
        wrapped = np.zeros(period, complex)
        np.add.at(wrapped, lags % period, taps)
        return fft.fft(wrapped)

    def _sample_taps(self, frequency: float, radius: int) -> tuple[np.ndarray, np.ndarray]:
        lags = np.arange(-radius, radius + 1)
        return lags, frequency * np.interp(lags * frequency, self.cycles, self.values)

    def _find_max_frequency(self) -> float:
        max_frequency = 0.0
        for frequency in np.arange(10, round(100 * DEFAULT_MAX_FREQUENCY) + 1) / 100:
            lags, taps = self._sample_taps(frequency, int(self.cycles[-1] / frequency))
            tone = np.exp(2j * np.pi * frequency * lags)
            if abs((abs(taps @ tone) + abs(taps @ tone.conj())) / 2 - 1) > 0.05:
                break
            max_frequency = float(frequency)
        return max_frequency


def get_wavelet_name(wavelet: str | pywt.ContinuousWavelet) -> str:
    """Return the name from which PyWavelets constructs `wavelet`."""
    if isinstance(wavelet, pywt.ContinuousWavelet):
        # A copy of the object, which sklearn.clone makes, preserves only its name.
        if not np.array_equal(wavelet.wavefun(6), pywt.ContinuousWavelet(wavelet.name).wavefun(6)):
            raise ValueError(
                f"wavelet must not be modified after construction, as this {wavelet.name!r} was. "
                "Put the bandwidth and the center frequency in the name, as in 'cmor1.5-1'."
            )
        return wavelet.name
    return check_scalar(wavelet, "wavelet", str)


load_wavelet = lru_cache(maxsize=4)(Wavelet)
