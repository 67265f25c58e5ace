"""Random speed jitter and band gains, applied in one FFT."""

import torch
from scipy import fft
from torch import Tensor, nn

from ..dsp.equalizer import compute_band_responses, limit_gain
from ..dsp.resampling import compute_irfft, compute_rfft
from ..dsp.windows import make_tukey_window
from .band_power import EQUALIZER_FRAME_LENGTH, compute_band_powers
from .reference_set import ReferenceSet

SPEED_JITTER_STD = 0.003  # relative
MAX_SPEED_JITTER_Z_SCORE = 3
_MAX_LENGTH_JITTER_STD = 3  # time points per window; more would shift the peaks of long windows
_N_SPEEDS_PER_BATCH = 8
_MAX_FFT_SIZE_RATIO = 1.09

_MAX_LOG_GAIN_STD = 0.5  # above this, most gains would saturate at the equalizer's limits
_MAX_INLIER_LOG_GAIN = 2.3  # 20 dB from the class median: beyond it lie dropouts and shocks
_BAND_STD_CORRECTION = 1.2  # the equalizer's interpolation between bands lowers the deviation


class SpeedAndGainJitter(nn.Module):
    """Apply random speed jitter and per-band gain to padded signals, and crop them to windows.

    The standard deviation of each log gain is the within-class standard deviation times Scott's
    factor. A speed is the ratio of two fast FFT sizes.

    Attributes
    ----------
    input_length : int
        Time points that `forward` needs: the window length, and margins for the edge effects.
    """

    log_gain_stds: Tensor

    def __init__(self, reference_set: ReferenceSet) -> None:
        super().__init__()
        self.window_length = reference_set.sample_shape[-1]
        self.register_buffer("log_gain_stds", compute_jitter_widths(reference_set))
        min_size = self.window_length + min(self.window_length // 8, 512) + 2
        sizes = [fft.next_fast_len(min_size)]
        while (size := fft.next_fast_len(sizes[-1] + 1)) < _MAX_FFT_SIZE_RATIO * min_size:
            sizes.append(size)
        self.fft_size_pairs = torch.cartesian_prod(torch.tensor(sizes), torch.tensor(sizes))
        self.input_length = sizes[-1]

    def forward(self, signals: Tensor, class_indices: Tensor, generator: torch.Generator) -> Tensor:
        """Map (n_samples, n_channels, input_length) to zero-mean (..., n_timepoints)."""
        gains = self._sample_gains(class_indices, generator)
        windows = signals.new_empty(*signals.shape[:2], self.window_length)
        groups = torch.randperm(len(signals), generator=generator).chunk(_N_SPEEDS_PER_BATCH)
        size_pairs = self._sample_fft_sizes(generator)
        for group, (input_size, output_size) in zip(groups, size_pairs, strict=False):
            segments = _crop_center(signals, input_size).index_select(0, group)
            segments *= make_tukey_window(input_size, min(self.window_length // 32, 128))
            responses = torch.from_numpy(compute_band_responses(gains.shape[-1], input_size))
            spectra = compute_rfft(segments).mul_(gains[group] @ responses)
            resampled = compute_irfft(spectra, output_size)
            windows.index_copy_(0, group, _crop_center(resampled, self.window_length))
        return windows.sub_(windows.mean(-1, keepdim=True))

    def _sample_fft_sizes(self, generator: torch.Generator) -> list[list[int]]:
        """Sample size pairs whose ratios are stratified over a normal distribution around 1."""
        # The strata are shuffled because a small batch uses only the first ones.
        strata = torch.randperm(_N_SPEEDS_PER_BATCH, generator=generator)
        quantiles = (strata + torch.rand(1, generator=generator)) / _N_SPEEDS_PER_BATCH
        std = min(SPEED_JITTER_STD, _MAX_LENGTH_JITTER_STD / self.window_length)
        ratios = convert_to_speed_ratios(torch.special.ndtri(quantiles), std)
        errors = self.fft_size_pairs[:, 0] / self.fft_size_pairs[:, 1] - ratios[:, None]
        return self.fft_size_pairs[errors.abs().argmin(1)].tolist()

    def _sample_gains(self, class_indices: Tensor, generator: torch.Generator) -> Tensor:
        """Sample linear gains, (n_samples, n_channels, n_bands), with one RMS draw per sample."""
        rms_stds, band_stds = self.log_gain_stds[class_indices].tensor_split([1], -1)
        rms_draws, scales = torch.randn(2, len(class_indices), 1, 1, generator=generator)
        band_draws = torch.randn(band_stds.shape, generator=generator)
        # One random scale per sample gives heavy tails: most change little, and a few much.
        log_gains = rms_draws * rms_stds + _BAND_STD_CORRECTION * band_draws * band_stds
        return limit_gain(scales * log_gains)


def convert_to_speed_ratios(z_scores: Tensor, std: float = SPEED_JITTER_STD) -> Tensor:
    """Map standard normal values to speed ratios around 1, with their tails clipped."""
    return 1 + std * z_scores.clamp(-MAX_SPEED_JITTER_Z_SCORE, MAX_SPEED_JITTER_Z_SCORE)


def compute_jitter_widths(reference_set: ReferenceSet) -> Tensor:
    """Return the standard deviations of the log gains, (n_classes, n_channels, 1 + n_bands).

    The first is for the RMS and the others for each band's fraction of it. Each is the
    within-class standard deviation times Scott's factor, as in a kernel density estimate.
    """
    band_powers = compute_band_powers(reference_set, EQUALIZER_FRAME_LENGTH)
    total_power = band_powers.sum(-1, keepdim=True)
    log_amplitudes = 0.5 * torch.cat([total_power, band_powers / total_power], -1).log()
    classes = log_amplitudes.split(reference_set.class_sizes)
    class_sizes = torch.tensor(reference_set.class_sizes)
    stds = torch.zeros(len(class_sizes), *log_amplitudes.shape[1:])
    if (has_variance := class_sizes > 1).any():
        stds[has_variance] = torch.stack([_compute_inlier_std(x) for x in classes if len(x) > 1])
        stds[~has_variance] = stds[has_variance].mean(0)
    scott_factors = class_sizes.clamp(min=1)[:, None, None] ** -0.2
    return (stds * scott_factors).clamp(max=_MAX_LOG_GAIN_STD)


def _compute_inlier_std(log_amplitudes: Tensor) -> Tensor:
    """Return the standard deviation along axis 0, over the samples whose RMS is no outlier."""
    log_rms = log_amplitudes[..., :1]
    is_inlier = (log_rms - log_rms.median(0).values).abs() < _MAX_INLIER_LOG_GAIN
    inliers = log_amplitudes.where(is_inlier, torch.nan)
    return (inliers - inliers.nanmean(0)).square().nanmean(0).sqrt()


def _crop_center(signals: Tensor, length: int) -> Tensor:
    return signals.narrow(-1, (signals.shape[-1] - length) // 2, length)
