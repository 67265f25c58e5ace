"""A checksum of the training data, which ties saved weights to that data."""

import zlib
from typing import Any

import numpy as np

from ..utils.arrays import iterate_float_chunks

FINGERPRINT_KEY = "data_fingerprint"


def compute_fingerprint(X: np.ndarray, class_indices: np.ndarray) -> int:
    """Return the CRC-32 of the shape, every value and every label, in any dtype or memory order."""
    checksum = zlib.crc32(np.concatenate([X.shape, class_indices]).astype("<i8"))
    for chunk in iterate_float_chunks(X, growth=8):
        checksum = zlib.crc32(np.ascontiguousarray(chunk, "<f8"), checksum)
    return checksum


def check_fingerprint(expected: int, module: Any, state_dict: dict, *_: Any) -> None:
    """A ``load_state_dict`` pre-hook that raises ValueError for weights trained on other data."""
    if FINGERPRINT_KEY not in state_dict:
        raise ValueError(
            f"The checkpoint has no {FINGERPRINT_KEY!r} entry, so it was not written by this "
            "version of sklearn_vibgan. Delete it or pass another dirname, and train again."
        )
    if (actual := int(state_dict[FINGERPRINT_KEY])) != expected:
        raise ValueError(
            "A checkpoint can be loaded only into a fit on the X and y that it was trained on "
            f"(fingerprint {actual:08x}); got other data (fingerprint {expected:08x}). Pass "
            "another dirname for each dataset, and use no checkpoint in cross-validation, where "
            "it would leak one fold's training samples into another fold."
        )
