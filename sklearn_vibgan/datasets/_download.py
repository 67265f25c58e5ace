"""File selection, download and checksum verification for the public datasets."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy import pooch

FILE_TABLE_DIRECTORY = Path(__file__).parent
_MAX_RETRY_COUNT = 3


def read_file_table(dataset: str) -> pd.DataFrame:
    """Return a row for each of the publisher's files, with its label, speed and checksum."""
    return pd.read_csv(FILE_TABLE_DIRECTORY / f"{dataset}_files.csv")


def check_choices(requested: Any, available: Sequence, name: str) -> list:
    """Return `requested`, one value or several, as a list. All must be in `available`."""
    choices = np.atleast_1d(requested).tolist()
    if not choices or not set(choices) <= set(available):
        raise ValueError(
            f"{name}={requested!r} is not in this part of the dataset. "
            f"Choose from {sorted(set(available))}."
        )
    return choices


def download_files(
    dataset: str,
    files: pd.DataFrame,
    data_home: str | PathLike | None,
    base_url: str,
    progress: bool,
) -> Iterator[Path]:
    """Yield the cached path of each row of `files`, after verifying its checksum."""
    cache = pooch.create(
        path=pooch.os_cache("sklearn_vibgan") / dataset if data_home is None else data_home,
        base_url=base_url,
        registry=dict(zip(files.file, files.sha256, strict=True)),
        retry_if_failed=_MAX_RETRY_COUNT,
    )
    for file, checksum in cache.registry.items():
        # pooch would overwrite it, and in the user's own directory it may be the only copy.
        path = cache.abspath / file
        if data_home is not None and path.exists() and pooch.file_hash(path) != checksum:
            raise OSError(
                f"{path} in data_home does not have the publisher's checksum. Move it away to "
                "download the publisher's file."
            )
    for file in files.file:
        try:
            yield Path(cache.fetch(file, progressbar=progress))
        except (OSError, ValueError) as error:  # pooch reports a wrong checksum as a ValueError
            raise OSError(
                f"Could not get an intact {file} from {cache.get_url(file)} in "
                f"{_MAX_RETRY_COUNT + 1} attempts. Try again later, or download it yourself into "
                f"{cache.abspath}. The cause: {error}"
            ) from error
