"""Support for skorch callbacks inside a scikit-learn estimator."""

import copy
from typing import Any, Self

from sklearn.base import BaseEstimator
from skorch import NeuralNet
from skorch.callbacks import (
    BatchScoring,
    Callback,
    Checkpoint,
    EarlyStopping,
    EpochScoring,
    InputShapeSetter,
    LoadInitState,
    LRScheduler,
)
from torch.optim.lr_scheduler import ReduceLROnPlateau
from tqdm.auto import tqdm


class CallbackParams(BaseEstimator):
    """Add skorch's ``set_params(callbacks__name__parameter=value)`` to an estimator."""

    callbacks: list | None

    def set_params(self, **params: Any) -> Self:
        """Set parameters, including a callback's as ``callbacks__name__parameter``.

        Parameters
        ----------
        **params : dict
            A callback's name is that of its class, unless it was given as ``(name, callback)``.

        Returns
        -------
        self : object
            The estimator.
        """
        nested = {key: params.pop(key) for key in list(params) if key.startswith("callbacks__")}
        super().set_params(**params)
        for key, value in nested.items():
            name, _, parameter = key.removeprefix("callbacks__").partition("__")
            entries = _check_entries(self.callbacks)
            names = [_split_entry(entry)[0] for entry in entries]
            if names.count(name) != 1:
                raise ValueError(
                    f"{key} requires exactly one callback named {name!r}; got the names {names}. "
                    "Name a callback by passing it as (name, callback)."
                )
            index, callback = names.index(name), value
            if parameter:
                callback = _copy_callback(_split_entry(entries[index])[1])
                callback.set_params(**{parameter: value})
            self.callbacks = [*entries[:index], (name, callback), *entries[index + 1 :]]
        return self


class StepProgressBar(Callback):
    """One progress bar over all steps of a fit, if the net is verbose."""

    def on_train_begin(self, net: NeuralNet, **_: Any) -> None:
        self.bar_: tqdm | None = None

    def on_epoch_begin(self, net: NeuralNet, **_: Any) -> None:
        if net.verbose and self.bar_ is None:  # on_train_begin precedes the load of a checkpoint
            self.bar_ = tqdm(total=net.max_steps, initial=net.completed_steps, unit="step")

    def on_batch_end(self, net: NeuralNet, **_: Any) -> None:
        if self.bar_ is not None:
            self.bar_.set_postfix(
                train_loss=net.history[-1]["batches"][-1]["train_loss"], refresh=False
            )
            self.bar_.update()

    def on_train_end(self, net: NeuralNet, **_: Any) -> None:
        if self.bar_ is not None:
            self.bar_.close()

    def __getstate__(self) -> dict:
        return {"bar_": None}


def copy_callbacks(callbacks: list | None) -> list:
    """Return copies that a fit may modify. Raise ValueError for an unsupported callback."""
    entries = []
    for entry in _check_entries(callbacks):
        name, callback = _split_entry(entry)
        if callback is not None:  # in skorch, None disables a callback
            callback = _copy_callback(callback)
            if isinstance(callback, LoadInitState):
                callback.checkpoint = _copy_callback(callback.checkpoint).initialize()
            entries.append((name, callback) if isinstance(entry, tuple | list) else callback)
    copies = [_split_entry(entry)[1] for entry in entries]
    # A user-defined callback may record a validation score.
    has_custom = any(not type(callback).__module__.startswith("skorch.") for callback in copies)
    for callback in copies:
        _check_callback(callback, allow_validation_monitor=has_custom)
    return entries


def has_scheduler(callbacks: list) -> bool:
    """Whether any of `callbacks` is an LRScheduler."""
    return any(isinstance(_split_entry(entry)[1], LRScheduler) for entry in callbacks)


def resume_schedulers(net: NeuralNet) -> None:
    """Advance each LRScheduler to the end of the net's history. skorch takes one step too many."""
    for _, callback in net.callbacks_ if net.history else ():
        if isinstance(callback, LRScheduler) and callback.policy_ is not ReduceLROnPlateau:
            for group in net.optimizer_.param_groups:
                group["lr"] = group["initial_lr"]
            callback.lr_scheduler_ = callback.policy_(net.optimizer_, **callback.kwargs)
            net.optimizer_.step()  # a no-op without gradients, which avoids torch's order warning
            is_per_batch = callback.step_every == "batch"
            for _ in range(net.completed_steps if is_per_batch else len(net.history)):
                callback.lr_scheduler_.step()


def _check_entries(callbacks: list | None) -> list:
    if not isinstance(callbacks, list | None):
        raise ValueError(f"callbacks must be a list or None; got {callbacks!r}. Pass [callback].")
    return callbacks or []


def _split_entry(entry: Any) -> tuple[str, Any]:
    """Return an entry's name and its callback, which may be a class."""
    if isinstance(entry, tuple | list):
        return tuple(entry)
    return (entry if isinstance(entry, type) else type(entry)).__name__, entry


def _copy_callback(callback: Any) -> Any:
    """A shallow copy, so that a logger keeps the user's writer."""
    return callback() if isinstance(callback, type) else copy.copy(callback)


def _check_callback(callback: Callback, allow_validation_monitor: bool) -> None:
    name = type(callback).__name__
    if not isinstance(callback, Callback):
        raise ValueError(
            f"{name} in callbacks is not a skorch callback. Subclass skorch.callbacks.Callback."
        )
    if isinstance(callback, EpochScoring | BatchScoring | InputShapeSetter):
        raise ValueError(
            f"{name} in callbacks is not supported: the net trains on a stream of batches and has "
            "no X and y. Read history_, or score the estimator with cross_val_score."
        )
    has_monitor = isinstance(callback, Checkpoint | EarlyStopping | LRScheduler)
    if has_monitor and not allow_validation_monitor and str(callback.monitor).startswith("valid_"):
        raise ValueError(
            f"{name} in callbacks has monitor={callback.monitor!r}, but there is no validation "
            f"set. Pass monitor={callback.monitor.replace('valid_', 'train_')!r}."
        )
