"""The papers' diagnosis CNNs as a scikit-learn classifier."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import torch
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_scalar
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from ..base import VersionedEstimator
from ..nn.classifiers import ImageCNN, SignalCNN
from ..preprocessing.input_summary import summarize_input
from ..preprocessing.input_type import InputType, resolve_input_type
from ..preprocessing.speed_channel import split_speed_channel
from ..training.callbacks import CallbackParams
from ..training.fingerprint import compute_fingerprint
from ..training.seeded_net import get_inference_module
from ..utils.arrays import iterate_chunks
from ..utils.memory import allocate_array
from ..utils.parameters import check_real, check_sizes
from ..utils.random import draw_seed
from ..utils.torch_state import resolve_device, use_reproducible_cuda, use_torch_defaults
from ..utils.validation import check_samples, convert_to_class_labels, is_one_hot
from ._net import ClassifierNet, iterate_shuffled_batches, select_training_indices
from ._scaling import DropChannel, ValueScaler, WindowScaler

_CHUNK_SIZE = 2**17  # elements
# The scaler is fitted on this many elements, or on this many samples if those are more.
_SCALER_ELEMENT_COUNT, _MIN_SCALER_SAMPLE_COUNT = 2**21, 256


@dataclass(kw_only=True, repr=False, eq=False)
class CNNClassifier(ClassifierMixin, CallbackParams, VersionedEstimator):
    """A convolutional classifier for windows, scalograms and feature vectors, in any units.

    Windows get four 1-D convolutions and a dense layer, as in the multi-STFT paper. 4-D images
    get the 2-D network of the TACGAN paper's Table 2. Both average over time before their dense
    layers, unless X holds features, whose positions are kept. Batches follow the class
    frequencies, with a minimum of 1/32 for each class: put a sampler first to balance them.

    A window's mean is removed, so a sensor's bias has no effect. Its RMS remains a feature.

    Parameters
    ----------
    widths : sequence of int, default=(16, 32, 64, 64)
        The number of filters of each convolution. TACGAN's Table 2 has (32, 64, 128, 256).
    max_steps : int, default=500
        The number of training steps, whatever the number of samples.
    batch_size : int, default=32
        The number of samples in a step.
    learning_rate : float, default=0.005
        The maximum of AdamW's one-cycle schedule.
    input_type : {"auto", "signal", "features", "image"}, default="auto"
        What one sample is, as for :class:`SpliceSampler`.
    speed_channel : int, default=None
        The channel of X that holds the shaft speed in rpm, as :func:`with_speed` adds it. The
        network does not read it. With a speed channel, "auto" means "signal".
    random_state : int, RandomState or Generator, default=None
        Fixes the result on a given device and number of threads.
    device : str, default="auto"
        The device for training and prediction; see :doc:`/searching`. Fitted state is on the CPU.
    verbose : int, default=0
        Show a progress bar.
    callbacks : list of skorch callbacks, default=None
        An epoch is ten steps. A checkpoint loads only into a fit on the same X and y.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    input_type_ : str
        The input type in use.
    input_summary_ : object
        The training data's shape, constant channels and speed range, for ``predict_recording``.
    net_ : skorch.NeuralNet
        The trained net. Its ``predict`` and ``predict_proba`` take an array like X and both
        return probabilities. To train again, call this estimator's `fit`, not the net's.
    history_ : skorch.history.History
        ``step`` and ``train_loss`` for every ten steps.

    Examples
    --------
    >>> from sklearn_vibgan import CNNClassifier
    >>> from sklearn_vibgan.datasets import make_bearing_faults
    >>> X, y = make_bearing_faults(20, random_state=0, return_X_y=True)
    >>> CNNClassifier(max_steps=20, random_state=0).fit(X, y).predict_proba(X).shape
    (80, 4)
    """

    widths: Sequence[int] = (16, 32, 64, 64)
    max_steps: int = 500
    batch_size: int = 32
    learning_rate: float = 5e-3
    input_type: str = "auto"
    speed_channel: int | None = None
    random_state: Any = None
    device: str = "auto"
    verbose: int = 0
    callbacks: list | None = None

    @use_torch_defaults()
    def fit(self, X: Any, y: Any) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array-like
            Of shape (n_samples, n_timepoints), (n_samples, n_channels, n_timepoints),
            (n_samples, n_channels, n_scales, n_times) or (n_samples, n_features).
        y : array-like of shape (n_samples,) or (n_samples, n_classes)
            Class labels of any type, plain or one-hot.

        Returns
        -------
        self : object
            The fitted classifier.
        """
        check_sizes(self.widths, "widths", 1, allow_empty=False)
        check_scalar(self.max_steps, "max_steps", Integral, min_val=1)
        check_scalar(self.batch_size, "batch_size", Integral, min_val=2)
        check_real(self.learning_rate, "learning_rate", min_val=0)
        resolve_device(self.device)
        seed = draw_seed(self.random_state)
        # Unfitted until the last line, so that an old network is never used with new labels.
        for name in ("net_", "history_"):
            self.__dict__.pop(name, None)
        X, class_indices = self._validate_input(X, y)

        indices = select_training_indices(
            class_indices, self.max_steps * self.batch_size, np.random.default_rng(seed)
        )
        self._scaler = scaler = self._fit_scaler(X, indices)
        unique_indices, inverse_indices = np.unique(indices, return_inverse=True)
        samples = _scale_samples(scaler, X, unique_indices)
        network_class = ImageCNN if self.input_type_ == InputType.IMAGE else SignalCNN
        average_time = self.input_type_ != InputType.FEATURES
        net = ClassifierNet(
            partial(
                network_class, samples.shape[1:], len(self.classes_), self.widths, average_time
            ),
            scale=scaler.forward,
            lr=self.learning_rate,
            seed=seed,
            fingerprint=compute_fingerprint(X, class_indices),
            max_steps=self.max_steps,
            batch_size=self.batch_size,
            sample_size=samples[0].numel(),
            device=self.device,
            callbacks=self.callbacks,
            verbose=self.verbose,
        ).initialize()
        batches = iterate_shuffled_batches(
            samples.to(net.device),
            torch.from_numpy(class_indices[unique_indices]).to(net.device),
            torch.from_numpy(inverse_indices).to(net.device),
            self.batch_size,
            torch.Generator(net.device).manual_seed(seed + 2),
        )
        net.partial_fit(batches)
        self.history_, self.net_ = net.history, net
        return self

    @use_torch_defaults()
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class.

        Parameters
        ----------
        X : array-like
            Samples of the same shape as in `fit`.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        check_is_fitted(self)
        X = check_samples(X, estimator=self, reset=False, max_ndim=4)
        if X.shape[1:] != (expected_shape := self.input_summary_.sample_shape):
            raise ValueError(
                f"The samples of X must have shape {expected_shape}, as in fit; got {X.shape[1:]}. "
                "Use the same window length and channels."
            )
        network, device = get_inference_module(self.net_, self.device)
        chunks = _iterate_scaled_chunks(self._scaler, X, np.arange(len(X)))
        with torch.no_grad(), use_reproducible_cuda(device):
            logits = [network(samples.to(device)) for _, samples in chunks]
        return softmax(torch.cat(logits).cpu().double().numpy(), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class.

        Parameters
        ----------
        X : array-like
            Samples of the same shape as in `fit`.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            A label for each sample; one-hot vectors if `fit` was given those.
        """
        class_indices = self.predict_proba(X).argmax(1)
        labels = self.classes_[class_indices]
        return labels if self._one_hot_vectors is None else self._one_hot_vectors[labels]

    @use_torch_defaults()
    def to_module(self) -> nn.Module:
        """Return the fitted classifier as a torch module, for :func:`torch.export.export`.

        Returns
        -------
        module : torch.nn.Module
            A copy on the CPU, in evaluation mode. It maps a tensor of samples like those of `fit`,
            in their units and with their speed channel, to float32 probabilities in the order of
            `classes_`. It scales in float64, which ``module.float()`` changes, and does not
            validate its input.
        """
        check_is_fitted(self)
        module = nn.Sequential(self._scaler, self.net_.module_, nn.Softmax(1))
        return copy.deepcopy(module).eval()

    def _validate_input(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Set the attributes that describe the input. Return X as an array, and class indices."""
        X = check_samples(X, estimator=self, max_ndim=4)
        labels = convert_to_class_labels(y, warn=True)
        check_consistent_length(X, labels)
        self.classes_, class_indices = np.unique(labels, return_inverse=True)
        vibration, rpm = split_speed_channel(X, self.speed_channel)
        is_signal = rpm is not None and self.input_type == "auto"
        requested_type = InputType.SIGNAL if is_signal else self.input_type
        names = getattr(self, "feature_names_in_", ())
        self.input_type_ = str(resolve_input_type(requested_type, vibration, class_indices, names))
        self.input_summary_ = summarize_input(X, rpm)
        self._one_hot_vectors = np.eye(np.shape(y)[1], dtype=int) if is_one_hot(y) else None
        return X, class_indices

    def _fit_scaler(self, X: np.ndarray, indices: np.ndarray) -> nn.Module:
        sample_count = max(_MIN_SCALER_SAMPLE_COUNT, _SCALER_ELEMENT_COUNT // X[0].size)
        x = _read_samples(X, np.random.default_rng(0).permutation(indices)[:sample_count])
        has_speed = self.input_summary_.rpm_range is not None
        drop_speed = DropChannel(self.speed_channel, X.shape[1]) if has_speed else nn.Identity()
        if self.input_type_ == InputType.SIGNAL:
            return nn.Sequential(drop_speed, WindowScaler(drop_speed(x)))
        is_image = self.input_type_ == InputType.IMAGE
        return nn.Sequential(drop_speed, ValueScaler(drop_speed(x), is_image))

    def __sklearn_is_fitted__(self) -> bool:
        return "net_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _scale_samples(scaler: nn.Module, X: np.ndarray, indices: np.ndarray) -> Tensor:
    shape = scaler(_read_samples(X, indices[:1])).shape[1:]
    out = allocate_array((len(indices), *shape), np.float32, "Lower max_steps or batch_size.")
    for chunk, samples in _iterate_scaled_chunks(scaler, X, indices):
        out[chunk] = samples.numpy()
    return torch.from_numpy(out)


def _iterate_scaled_chunks(
    scaler: nn.Module, X: np.ndarray, indices: np.ndarray
) -> Iterator[tuple[slice, Tensor]]:
    for chunk in iterate_chunks(len(indices), X[0].size, _CHUNK_SIZE):
        yield chunk, scaler(_read_samples(X, indices[chunk]))


def _read_samples(X: np.ndarray, indices: np.ndarray) -> Tensor:
    return torch.from_numpy(X[indices].astype(np.float64, copy=False))
