"""The skorch base class of every GAN and classifier: seeding, interrupts and finite losses."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any, Self

import torch
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, EpochTimer
from skorch.history import History
from torch import Tensor, nn
from torch.utils.data import get_worker_info

from ..utils.random import SeededWeights, compute_step_seed
from ..utils.torch_state import resolve_device, use_reproducible_cuda
from .callbacks import StepProgressBar, copy_callbacks, resume_schedulers
from .fingerprint import FINGERPRINT_KEY, check_fingerprint

STEPS_PER_EPOCH = 10
# "auto" selects CUDA if a fit reaches either bound. A smaller fit takes seconds on one CPU core.
_MIN_CUDA_ELEMENT_COUNT = 2**25  # max_steps * batch_size * sample_size
_MIN_CUDA_PARAMETER_COUNT = 2**20

type Factory = Callable[[], nn.Module]
type LossTerms = dict[str, Tensor]


class SeededNet(NeuralNet):
    """Train on an infinite iterable of batches until the history holds `max_steps` steps.

    `module` is a function that builds the network. The values that a step draws from `rng` depend
    only on `seed` and the step's index, so the weights, the optimizer and the history suffice to
    resume. With `warm_start`, an interrupted fit is rolled back to its last complete epoch.
    `fingerprint` identifies the training data: it is saved with the weights, and `load_params`
    rejects weights that have another. `sample_size`, in elements, is used to resolve "auto" as
    the `device`.
    """

    device: str
    history: Any

    def __init__(
        self,
        module: Any,
        *,
        seed: int,
        max_steps: int,
        fingerprint: int = 0,
        sample_size: int = 1,
        criterion: Any = nn.Identity,
        **skorch_params: Any,
    ) -> None:
        super().__init__(module, criterion, **{"train_split": None} | skorch_params)
        self.fingerprint = fingerprint
        self.sample_size = sample_size
        self.seed = seed
        self.max_steps = max_steps

    @property
    def completed_steps(self) -> int:
        """The number of steps in the completed epochs."""
        return next((epoch["step"] for epoch in reversed(self.history) if "step" in epoch), 0)

    @property
    def current_step(self) -> int:
        """The number of the step in progress, counted from 1."""
        return self.completed_steps + len(self.history[-1]["batches"])

    def initialize(self) -> Self:
        self.callbacks: list = copy_callbacks(self.callbacks)
        super().initialize()
        self.cuda_dependent_attributes_: list[str] = []  # fitted state is on the CPU
        return self

    def initialize_module(self) -> Self:
        with SeededWeights(self.seed):
            self.module_ = self.build_module()
        self.device = self._select_device()
        self._store_fingerprint()
        return self

    def build_module(self) -> Any:
        """Return the untrained module."""
        return self.module()

    def get_default_callbacks(self) -> list:
        return [("epoch_timer", EpochTimer()), ("step_bar", StepProgressBar())]

    def iterate_batches(self, X: Any) -> Iterator:
        """Return an iterator over the training batches in `X`, from the next step on."""
        return iter(X)

    def get_split_datasets(self, X: Any, y: None = None, **_: Any) -> tuple[Epoch, None]:
        return Epoch(self, self.iterate_batches(X)), None

    def get_iterator(self, dataset: Any, training: bool = False) -> Iterable:
        return dataset if isinstance(dataset, Epoch) else super().get_iterator(dataset, training)

    def partial_fit(self, X: Any, y: None = None, classes: None = None, **_: Any) -> Self:
        """Train, then move to the CPU. Unlike skorch's method, this propagates Ctrl-C."""
        self.rng = torch.Generator(self.device)
        self._rollback_state: tuple | None = None
        try:
            with use_reproducible_cuda(self.device):
                self._train(X)
        finally:
            if self._rollback_state:
                self.load_state(*self._rollback_state)
            del self.rng, self._rollback_state
            self._move_to_cpu()
        return self

    def _train(self, X: Any) -> None:
        self.notify("on_train_begin", X=X, y=None)
        self._store_fingerprint()  # a callback may have loaded pretrained weights into module_
        resume_schedulers(self)
        self._rollback_state = self.copy_state() if self.warm_start else None
        epochs = math.ceil((self.max_steps - self.completed_steps) / STEPS_PER_EPOCH)
        with torch.enable_grad(), suppress(_StoppedEarly):
            self.fit_loop(X, epochs=epochs)
        self._rollback_state = None
        self.notify("on_train_end", X=X, y=None)

    def load_params(self, *args: Any, **kwargs: Any) -> None:
        """As in skorch, but only weights trained on this net's data. A failure changes nothing."""
        if not self.initialized_:
            self.initialize()
        previous_state = self.copy_state()
        hook = partial(check_fingerprint, self.fingerprint)
        try:
            with self.module_.register_load_state_dict_pre_hook(hook):
                super().load_params(*args, **kwargs)
        except Exception:
            self.load_state(*previous_state)  # skorch loads the history before the weights
            raise

    def notify(self, method_name: str, **context: Any) -> None:
        """As in skorch, but EarlyStopping's KeyboardInterrupt is distinguished from the user's."""
        getattr(self, method_name)(self, **context)
        for _, callback in self.callbacks_:
            try:
                getattr(callback, method_name)(self, **context)
            except KeyboardInterrupt:
                if isinstance(callback, EarlyStopping):
                    raise _StoppedEarly from None
                raise

    def on_batch_end(self, net: Self, *, terms: LossTerms | None = None, **_: Any) -> None:
        """Record the `terms` that a step returned with its loss. All must be finite."""
        values = {name: term.item() for name, term in (terms or {}).items()}
        values["train_loss"] = self.history[-1]["batches"][-1]["train_loss"]
        for name, value in values.items():
            if not math.isfinite(value):
                raise FloatingPointError(
                    f"{name} became {value} at step {self.current_step}. "
                    "Lower the learning rates or the loss weights."
                )
            self.history.record_batch(name, value)
        self.term_names_ = list(values)

    def on_epoch_end(self, net: Self, **_: Any) -> None:
        *previous_epochs, epoch = self.history
        for name in self.term_names_:
            epoch[name] = mean = fmean(batch[name] for batch in epoch["batches"])
            if name.endswith("_loss"):
                epoch[f"{name}_best"] = all(mean < e.get(name, math.inf) for e in previous_epochs)
        epoch["step"] = self.current_step
        if self.warm_start:
            self._rollback_state = self.copy_state()

    def copy_state(self) -> tuple[dict, dict, list]:
        """Return copies of the weights, the optimizer's state and the history."""
        states = copy.deepcopy((self.module_.state_dict(), self.optimizer_.state_dict()))
        return *states, list(self.history)

    def load_state(self, weights: dict, optimizer_state: dict, epochs: list) -> None:
        """Load the result of `copy_state`."""
        self.module_.load_state_dict(weights)
        self.optimizer_.load_state_dict(optimizer_state)
        self.history = History(epochs)

    def _select_device(self) -> str:
        is_small_fit = (
            self.max_steps * self.batch_size * self.sample_size < _MIN_CUDA_ELEMENT_COUNT
            and sum(map(torch.numel, self.module_.parameters())) < _MIN_CUDA_PARAMETER_COUNT
        )
        return "cpu" if self.device == "auto" and is_small_fit else str(resolve_device(self.device))

    def _store_fingerprint(self) -> None:
        fingerprint = torch.tensor(self.fingerprint, device=self.device)
        self.module_.register_buffer(FINGERPRINT_KEY, fingerprint)

    def _move_to_cpu(self) -> None:
        """Leave no tensor on the training device, so that a pickle loads on any machine."""
        self.trained_on_, self.device = self.device, "cpu"
        self.module_.zero_grad()
        self.module_.cpu().eval()
        if self.trained_on_ != "cpu":  # loading moves the state to the parameters' device
            self.optimizer_.load_state_dict(self.optimizer_.state_dict())


@dataclass
class Epoch:
    """An iterable that yields the next `STEPS_PER_EPOCH` batches on each iteration."""

    net: SeededNet
    batches: Iterator

    def __len__(self) -> int:
        return STEPS_PER_EPOCH * self.net.batch_size

    def __iter__(self) -> Iterator:
        for step in range(self.net.completed_steps, self.net.max_steps)[:STEPS_PER_EPOCH]:
            self.net.rng.manual_seed(compute_step_seed(self.net.seed, step))
            yield next(self.batches)


class _StoppedEarly(Exception):
    """An EarlyStopping callback has ended the fit."""


def get_inference_module(
    net: SeededNet, device: str | torch.device = "auto", name: str = ""
) -> tuple[Any, str]:
    """Return the submodule `name` of the trained module on `device`, and that device.

    "auto" is the training device. On a GPU the result is a copy. A GPU that this process lacks is
    replaced by the CPU, so that an estimator that was fitted on one remains usable without it.
    """
    module = net.module_.get_submodule(name)
    device = net.trained_on_ if device == "auto" else device
    device_type, _, index = str(device).partition(":")
    # A forked DataLoader worker cannot use CUDA.
    if device_type == "cuda" and (
        get_worker_info() or int(index or 0) >= torch.cuda.device_count()
    ):
        return module, "cpu"
    device = str(resolve_device(device))
    return (module if device == "cpu" else copy.deepcopy(module).to(device)), device
