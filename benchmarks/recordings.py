"""Real recordings for the benchmarks, and the tasks built from them.

A source is the word ``cwru`` or ``hit``, which downloads that dataset, or a directory::

    my_dataset/
        dataset.toml
        normal/  slow.npy  fast.npy
        inner/   slow.npy  fast.npy

Each subdirectory is a class. Each ``.npy`` file is a recording of shape (n_timepoints,) or
(n_channels, n_timepoints). All have one sampling rate. ``dataset.toml`` describes the dataset::

    credit = "Who recorded it, and where it is published"
    fs = 12800             # Hz
    healthy = "normal"     # the directory of the healthy class

    # The rest is optional.
    standardize = false    # true scales each window, for datasets whose gains differ by class
    orders = { inner = 5.415, outer = 3.585 }   # impacts per revolution, by fault type
    kinds = { inner = "inner" }                 # a class's fault type; by default "other"
    rpm = { "normal/slow.npy" = 600, "normal/fast.npy" = 1200 }   # for every file, or none
    bearings = { "inner/slow.npy" = "A" }       # by default each class is one bearing

Training windows come from the first half of each recording and test windows from the second.
Recordings too short for that are not split: the first half of them, sorted by name, are for
training and the rest for testing. So no time point is in both sets.
"""

import tomllib
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from sklearn.utils import Bunch

from sklearn_vibgan import Fault, with_speed
from sklearn_vibgan.datasets import fetch_cwru, fetch_hit, make_windows

type Scenario = Literal["one-speed", "new-bearing", "no-faults"]

_NUMBER_TYPES = (int, float)
_SCALAR_KEYS = {"credit": (str,), "fs": _NUMBER_TYPES, "healthy": (str,), "standardize": (bool,)}
_TABLE_KEYS = {"orders": _NUMBER_TYPES, "kinds": (str,), "rpm": _NUMBER_TYPES, "bearings": (str,)}


@dataclass(frozen=True)
class Recordings:
    """A dataset's recordings. `label`, `kind`, `bearing` and `rpm` have an entry for each."""

    name: str
    credit: str
    fs: float
    healthy: str
    standardize: bool
    signals: list[np.ndarray]
    label: np.ndarray
    kind: np.ndarray  # "healthy", a key of `faults`, or "other"
    bearing: np.ndarray
    rpm: np.ndarray | None
    faults: dict[str, Fault]

    @property
    def signals_by_class(self) -> dict[str, list[np.ndarray]]:
        labels = dict.fromkeys(self.label.tolist())
        return {
            name: [self.signals[i] for i in np.flatnonzero(self.label == name)] for name in labels
        }


class Task(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def load_recordings(source: str | Path) -> Recordings:
    """Load "cwru" or "hit", which are downloaded, or a directory."""
    if source == "cwru":
        return _convert_download("cwru", fetch_cwru(), standardize=False)
    if source == "hit":
        return _convert_download("hit", fetch_hit(fs=12_800), standardize=True)

    directory = Path(source).resolve()
    paths = sorted(directory.glob("*/[!.]*.npy"))
    labels = [path.parent.name for path in paths]
    if len(set(labels)) < 2:
        raise ValueError(
            f"{directory} needs at least 2 class directories of .npy files; got {len(set(labels))}."
        )
    files = [path.relative_to(directory).as_posix() for path in paths]
    metadata = _read_metadata(directory / "dataset.toml", files, labels)
    kinds = metadata["kinds"] | {metadata["healthy"]: "healthy"}
    return Recordings(
        name=directory.name,
        **{key: metadata[key] for key in _SCALAR_KEYS},
        signals=[_read_recording(path) for path in paths],
        label=np.array(labels),
        kind=np.array([kinds.get(label, "other") for label in labels]),
        bearing=np.array(list(map(metadata["bearings"].get, files, labels, strict=True))),
        rpm=np.array([metadata["rpm"][file] for file in files], float) if metadata["rpm"] else None,
        faults={
            kind: Fault(order, int(kind == "inner")) for kind, order in metadata["orders"].items()
        },
    )


def build_few_shot_task(
    recordings: Recordings,
    shots: int,
    seed: int,
    *,
    healthy_windows: int = 100,
    test_windows: int = 60,
    length: int = 1024,
) -> Task:
    """Draw `shots` training windows of each fault, and `test_windows` test windows per class.

    The test windows and the healthy ones depend on the seed alone, not on `shots`.
    """
    train, test = {}, {}
    for class_index, (label, signals) in enumerate(recordings.signals_by_class.items()):
        train_signals, test_signals = _split_recordings(label, signals, length)
        count = healthy_windows if label == recordings.healthy else shots
        train_rng, test_rng = np.random.default_rng([seed, class_index]).spawn(2)
        train[label] = _sample_windows(train_signals, count, length, train_rng)
        test[label] = _sample_windows(test_signals, test_windows, length, test_rng)
    return Task(
        *_stack_windows(train, recordings.standardize),
        *_stack_windows(test, recordings.standardize),
    )


def build_transfer_task(
    recordings: Recordings,
    scenario: Scenario,
    seed: int,
    *,
    shots: int = 6,
    fully_supervised: bool = False,
    healthy_windows: int = 100,
    test_windows: int = 60,
    length: int = 4096,
) -> Task:
    """Draw test faults from other conditions than the training ones. The last channel is rpm.

    - "one-speed": each fault class trains at one speed, and is tested at the others.
    - "new-bearing": each fault type trains on one bearing, and is tested on the others.
    - "no-faults": only healthy windows train, and every fault type with an order is tested.

    The seed selects the speed or the bearing. The healthy class is labeled "healthy", and has all
    its recordings in both sets. With `fully_supervised`, so has every class in the training set.
    """
    if recordings.rpm is None or (scenario != "one-speed" and not recordings.faults):
        raise ValueError(
            f"{scenario} requires rpm, and orders unless it is one-speed, in the dataset.toml of "
            f"{recordings.name}."
        )
    classes = np.where(recordings.kind == "healthy", "healthy", recordings.label)
    names = set(classes.tolist())
    if scenario != "one-speed":
        classes = recordings.kind
        names = {"healthy", *recordings.faults} & set(classes.tolist())
    signals = [
        with_speed(signal[None], rpm)[0]
        for signal, rpm in zip(recordings.signals, recordings.rpm, strict=True)
    ]
    train, test = {}, {}
    for class_index, name in enumerate(sorted(names)):
        is_class = classes == name
        is_trained = np.zeros_like(is_class)
        if name != "healthy" and scenario != "no-faults":
            values = recordings.rpm if scenario == "one-speed" else recordings.bearing
            choices = np.unique(values[is_class])
            if len(choices) < 2:
                raise ValueError(
                    f"{scenario} requires at least 2 speeds or bearings per class; {name!r} of "
                    f"{recordings.name} has 1."
                )
            is_trained = is_class & (values == choices[seed % len(choices)])
        uses_all = fully_supervised or name == "healthy"
        train_rng, test_rng = np.random.default_rng([seed, class_index]).spawn(2)
        if uses_all or is_trained.any():
            selected = list(compress(signals, is_class if uses_all else is_trained))
            train_signals, _ = _split_recordings(name, selected, length)
            count = healthy_windows if uses_all else shots
            train[name] = _sample_windows(train_signals, count, length, train_rng)
        selected = list(compress(signals, is_class & ~is_trained))
        _, test_signals = _split_recordings(name, selected, length)
        test[name] = _sample_windows(test_signals, test_windows, length, test_rng)
    stack = partial(_stack_windows, standardize=recordings.standardize, vibration=np.s_[:, :-1])
    return Task(*stack(train), *stack(test))


def _convert_download(name: str, fetched: Bunch, standardize: bool) -> Recordings:
    """Both publishers have one bearing per label, and prefix the label with the fault type."""
    kinds = {"No": "healthy", "IR": "inner", "OR": "outer"}
    return Recordings(
        name=name,
        credit=fetched.DESCR,
        fs=fetched.fs,
        healthy="Normal",
        standardize=standardize,
        signals=fetched.recordings,
        label=fetched.target,
        kind=np.array([kinds.get(label[:2], "other") for label in fetched.target]),
        bearing=fetched.target,
        rpm=fetched.rpm,
        faults={kind: fetched.bearing_faults[kind] for kind in ("inner", "outer")},
    )


def _read_recording(path: Path) -> np.ndarray:
    try:
        signal = np.load(path)
        return make_windows([signal], length=max(signal.shape)).data[0]
    except (EOFError, ValueError) as error:
        raise ValueError(f"{path} is not a usable recording: {error}") from error


def _read_metadata(path: Path, files: list[str], labels: list[str]) -> dict:
    try:
        entries = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from error
    metadata = {"standardize": False} | {key: {} for key in _TABLE_KEYS} | entries
    for key in sorted({*_SCALAR_KEYS, *metadata}):
        value = metadata.get(key)
        if key in _TABLE_KEYS:
            is_valid = type(value) is dict and all(
                type(v) in _TABLE_KEYS[key] for v in value.values()
            )
        else:
            is_valid = type(value) in _SCALAR_KEYS.get(key, ())
        if not is_valid:
            raise ValueError(
                f"{key} in {path} is missing, unknown or of the wrong type. The docstring of "
                f"{Path(__file__).name} lists the keys."
            )
    for key, actual, allowed in [
        ("healthy", [metadata["healthy"]], labels),
        ("kinds", metadata["kinds"], labels),
        ("kinds", metadata["kinds"].values(), [*metadata["orders"], "other"]),
        ("rpm", metadata["rpm"], files),
        ("bearings", metadata["bearings"], files),
    ]:
        if unknown := sorted({*actual} - {*allowed}):
            raise ValueError(
                f"{key} in {path} must be in {sorted({*allowed})}; got {unknown[0]!r}."
            )
    if metadata["rpm"] and (missing := [file for file in files if file not in metadata["rpm"]]):
        raise ValueError(f"rpm in {path} must list every file or none; {missing[0]!r} is missing.")
    return metadata


def _split_recordings(label: str, signals: list[np.ndarray], length: int) -> tuple[list, list]:
    if (min_length := min(signal.shape[-1] for signal in signals)) < length:
        raise ValueError(
            f"Recordings of {label!r} must have >= {length} time points; got {min_length}."
        )
    split = [np.array_split(s, 2, axis=-1) for s in signals if s.shape[-1] >= 2 * length]
    unsplit = [s for s in signals if s.shape[-1] < 2 * length]
    first = [halves[0] for halves in split] + unsplit[: len(unsplit) // 2]
    second = [halves[1] for halves in split] + unsplit[len(unsplit) // 2 :]
    if not first:
        raise ValueError(
            f"{label!r} must have 2 recordings, or one of >= {2 * length} time points; got one of "
            f"{min_length}."
        )
    return first, second


def _sample_windows(
    signals: list, count: int, length: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Draw equally many windows from each signal. They overlap only if it is too short."""
    counts = np.bincount(np.resize(rng.permutation(len(signals)), count), minlength=len(signals))
    windows = []
    for signal, window_count in zip(signals, counts, strict=True):
        candidate_count = max(window_count, signal.shape[-1] // length)
        candidates = np.linspace(0, signal.shape[-1] - length, candidate_count).astype(int)
        starts = rng.choice(candidates, window_count, replace=False)
        windows += [signal[..., start : start + length] for start in starts]
    return windows


def _stack_windows(
    by_class: dict[str, list], standardize: bool, vibration: tuple = ()
) -> tuple[np.ndarray, np.ndarray]:
    X = np.stack([window for windows in by_class.values() for window in windows])
    y = np.repeat(list(by_class), [len(windows) for windows in by_class.values()])
    x = X[vibration]
    x -= x.mean(-1, keepdims=True)  # a sensor's offset would leak the recording, and so the label
    if standardize:
        x /= x.std(-1, keepdims=True).clip(np.finfo(x.dtype).tiny)
    return X.astype(np.float32), y
