"""Device selection, and isolation of results from the caller's global torch settings."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import torch

_lock = threading.Lock()
_saved_settings: defaultdict[Callable, list] = defaultdict(list)

_MAX_WORKER_COUNT = 8  # each worker holds the temporaries of one chunk

_CUDA_FLAGS = (
    (torch.backends.cuda.matmul, "fp32_precision", "ieee"),
    (torch.backends.cudnn.conv, "fp32_precision", "ieee"),  # type: ignore[attr-defined]
    (torch.backends.cudnn, "benchmark", False),
    (torch.utils.deterministic, "fill_uninitialized_memory", False),
)
_REPRODUCIBLE_CUDA_SETTINGS = ["error", *(value for *_, value in _CUDA_FLAGS)]


def resolve_device(device: str | torch.device) -> torch.device:
    """Return the device that `device` names. "auto" is CUDA if it is available, else the CPU."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=device).device
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        raise ValueError(
            f"device={device!r} is not available on this machine. Pass device='cpu', or "
            "device='auto' to use CUDA only if it is available."
        ) from error


@contextmanager
def use_torch_defaults() -> Iterator[None]:
    """Float32 on the CPU, with no autocast or inference mode. It also decorates a function."""
    with ExitStack() as stack:
        stack.enter_context(
            _override_setting(torch.get_default_dtype, torch.set_default_dtype, torch.float32)
        )
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        if torch.get_default_device().type != "cpu":  # as a mode, it slows every torch call
            stack.enter_context(torch.device("cpu"))
        yield


def use_reproducible_cuda(device: str | torch.device) -> AbstractContextManager:
    """On a CUDA `device`, select deterministic algorithms and full float32 precision (no TF32)."""
    if torch.device(device).type != "cuda":
        return nullcontext()
    return _override_setting(_get_cuda_settings, _set_cuda_settings, _REPRODUCIBLE_CUDA_SETTINGS)


def _get_cuda_settings() -> list:
    values = [getattr(owner, name) for owner, name, _ in _CUDA_FLAGS]
    return [torch.get_deterministic_debug_mode(), *values]


def _set_cuda_settings(settings: list) -> None:
    torch.set_deterministic_debug_mode(settings[0])
    for (owner, name, _), value in zip(_CUDA_FLAGS, settings[1:], strict=True):
        setattr(owner, name, value)


@contextmanager
def _override_setting(
    get_value: Callable[[], Any], set_value: Callable[[Any], None], value: Any
) -> Iterator[None]:
    """Set a process-wide setting. The last thread to exit restores what the first one found."""
    with _lock:
        _saved_settings[set_value].append(get_value())
        set_value(value)
    try:
        yield
    finally:
        with _lock:
            set_value(_saved_settings[set_value].pop())


def run_in_threads[T](job: Callable[[T], None], items: Sequence[T]) -> None:
    """Call `job` on every item, on up to ``torch.get_num_threads()`` threads.

    An exception in a job, or Ctrl-C, cancels the items that have not started.
    """
    thread_count = torch.get_num_threads()
    worker_count = min(thread_count, len(items), _MAX_WORKER_COUNT)
    if worker_count < 2:
        for item in items:
            job(item)
        return
    # Without the initializer, each worker would start its own `thread_count` OpenMP threads.
    pool = ThreadPoolExecutor(worker_count, initializer=torch.set_num_threads, initargs=(1,))
    try:
        with pool:
            list(pool.map(job, items))
    finally:
        torch.set_num_threads(thread_count)  # the initializer also set the default of new threads
