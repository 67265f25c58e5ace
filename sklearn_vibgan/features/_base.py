"""The base class of the feature transformers: input validation and chunked computation."""

from abc import ABC, abstractmethod
from functools import cache
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..base import VersionedEstimator
from ..dsp.backend import Array
from ..preprocessing.input_summary import summarize_input
from ..preprocessing.speed_channel import split_speed_channel
from ..utils.arrays import ensure_channel_axis, iterate_chunks
from ..utils.memory import allocate_array
from ..utils.torch_state import (
    resolve_device,
    run_in_threads,
    use_reproducible_cuda,
    use_torch_defaults,
)
from ..utils.validation import check_samples, get_float_dtype

_GPU_CHUNK_SIZE = 2**22  # input elements
_MAX_OUTPUT_GROWTH = 128  # output elements per input element, above which chunks get smaller
_MALLOC_WARMUP_BYTES = 30 * 2**20  # just below the limit of glibc's dynamic mmap threshold


class WindowTransformer(TransformerMixin, VersionedEstimator, ABC):
    """Maps each channel of each window to float32 features, independently of the others."""

    speed_channel: int | None
    device: str | torch.device
    _memory_hint = "Transform fewer windows at a time."
    _cpu_chunk_size = 2**17  # input elements
    _max_amplitude = 1e30  # of the input, up to which the features cannot overflow float32

    def fit(self, X: Any, y: Any = None) -> Self:
        """Validate the parameters, and record the shape and the speed range of the windows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_timepoints) or (n_samples, n_channels, n_timepoints)
            Windows of equal length.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        X = check_samples(X, estimator=self)
        if X.shape[-1] < 2:
            raise ValueError(
                f"X must have at least 2 time points per window; got shape {X.shape}, with 1 "
                "feature(s) along time. Time must come last, as in (n_samples, n_timepoints) or "
                "(n_samples, n_channels, n_timepoints)."
            )
        resolve_device(self.device)
        rpm = split_speed_channel(X, self.speed_channel)[1]
        self._channel_output_shape = self._fit_layout(X.shape[-1], rpm)
        self.input_summary_ = summarize_input(X, rpm)
        self.window_shape_ = X.shape[1:]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Compute the features.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_timepoints) or (n_samples, n_channels, n_timepoints)
            Windows of the same shape as in `fit`.

        Returns
        -------
        features : float32 ndarray of shape (n_samples, n_features)
            The columns are in the order of `get_feature_names_out`.
        """
        if not self.__sklearn_is_fitted__():  # check_is_fitted is slow for a single window
            check_is_fitted(self)
        X = check_samples(X, estimator=self, reset=False)
        if X.shape[1:] != self.window_shape_:
            raise ValueError(
                f"X has windows of shape {X.shape[1:]}, but {type(self).__name__} was fitted on "
                f"{self.window_shape_}. Pass windows of that shape, or fit again."
            )
        X, rpm = split_speed_channel(X, self.speed_channel)
        return self._compute_features(ensure_channel_axis(X), rpm).reshape(len(X), -1)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the output columns, prefixed with the channel for 3-D input.

        Parameters
        ----------
        input_features : array-like of str, optional
            Only validated against the feature names seen in `fit`.

        Returns
        -------
        names : ndarray of str objects
            One name per column.
        """
        check_is_fitted(self)
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # validates them
        names = self._get_channel_feature_names()
        if len(self.window_shape_) == 2:
            channels = list(range(self.window_shape_[0]))
            if self.speed_channel is not None and self.speed_channel is not False:
                del channels[self.speed_channel]
            names = [f"ch{channel}_{name}" for channel in channels for name in names]
        return np.array(names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "window_shape_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @abstractmethod
    def _fit_layout(self, length: int, rpm: np.ndarray | None) -> tuple[int, ...]:
        """Validate the parameters, set the fitted attributes, and return a channel's output shape.

        `length` is the window length, and `rpm` is the speed channel, (n_samples, n_timepoints).
        """

    @abstractmethod
    def _get_channel_feature_names(self) -> list[str]:
        """Return the feature names of one channel."""

    @abstractmethod
    def _write_features(
        self, signals: Array, peaks: np.ndarray, rpm: np.ndarray | None, out: np.ndarray
    ) -> None:
        """Write the features of one chunk to `out`. Threads call this concurrently.

        `signals` is float32 (n_windows * n_channels, n_timepoints), and may be overwritten. It is a
        NumPy array on the CPU, where torch's global state is the caller's, and else a tensor. Each
        signal has zero mean, and was divided by its entry in `peaks`, (n_windows * n_channels, 1).
        `rpm` is the speed channel, (n_windows, n_timepoints).
        """

    def _compute_features(self, X: np.ndarray, rpm: np.ndarray | None) -> np.ndarray:
        """(n_samples, n_channels, n_timepoints) -> (n_samples, n_channels, *channel shape)."""
        shape, device = self._channel_output_shape, resolve_device(self.device)
        output = allocate_array((*X.shape[:2], *shape), np.float32, self._memory_hint)
        is_cpu = device.type == "cpu"
        _raise_mmap_threshold()

        def write_chunk(chunk: slice) -> None:
            signals, peaks = self._normalize_signals(X[chunk])
            self._write_features(
                signals if is_cpu else torch.from_numpy(signals).to(device),
                peaks,
                None if rpm is None else rpm[chunk],
                output[chunk].reshape(-1, *shape),
            )

        sample_size = max(X[0].size, output[0].size // _MAX_OUTPUT_GROWTH)
        if is_cpu:
            run_in_threads(
                write_chunk, list(iterate_chunks(len(X), sample_size, self._cpu_chunk_size))
            )
        else:
            with use_torch_defaults(), use_reproducible_cuda(device):
                for chunk in iterate_chunks(len(X), sample_size, _GPU_CHUNK_SIZE):
                    write_chunk(chunk)
        return output

    def _normalize_signals(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the `signals` and the `peaks` of `_write_features`, for 3-D windows."""
        length, dtype = X.shape[-1], np.promote_types(get_float_dtype(X), np.float32)
        # Subtracting the first value makes a constant exactly 0. The cast to float32 comes last, so
        # that neither a large offset nor an extreme unit costs precision.
        signals = np.subtract(X, X[..., :1], dtype=dtype, order="C").reshape(-1, length)
        signals -= signals.sum(1, keepdims=True) / length
        peaks = np.abs(signals).max(1, keepdims=True)
        if not peaks.max() <= self._max_amplitude:
            raise ValueError(
                f"X must have amplitudes <= {self._max_amplitude:g} for {type(self).__name__}, "
                f"whose features are float32; got {peaks.max():.3g}. Convert X to a larger unit."
            )
        signals *= 1 / np.maximum(peaks, np.finfo(dtype).tiny)
        return signals.astype(np.float32, copy=False), peaks.astype(np.float32, copy=False)


@cache
def _raise_mmap_threshold() -> None:
    """Free one large, untouched block, after which glibc keeps smaller ones for reuse.

    Otherwise each chunk's temporaries are unmapped and faulted in again, which doubles the time.
    """
    np.empty(_MALLOC_WARMUP_BYTES, np.uint8)
