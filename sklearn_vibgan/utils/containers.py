"""Conversion between the user's containers, such as data frames and tensors, and arrays."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from .memory import allocate_array
from .validation import is_one_hot

_MAX_EXACT_INTEGER = 2**53  # in float64


class ContainerAdapter:
    """Records the container type, columns and dtypes of X, and none of its samples."""

    def __init__(self, X: Any) -> None:
        self.container_type = type(X)
        self.is_sparse = sparse.issparse(X)
        self.columns: Any = getattr(X, "columns", None)
        self.dtypes = [] if self.columns is None else list(X.dtypes)
        self.categorical_columns = [
            index
            for index, dtype in enumerate(self.dtypes)
            if isinstance(dtype, pd.CategoricalDtype)
        ]

    def convert_to_array(self, X: Any) -> Any:
        """Return X in a dense form that scikit-learn's validation accepts."""
        if self.is_sparse:
            hint = "Sparse X is converted to a dense array. Pass fewer columns."
            return X.toarray(out=allocate_array(X.shape, X.dtype, hint))
        if isinstance(X, pd.DataFrame) and all(isinstance(d, pd.SparseDtype) for d in X.dtypes):
            return X.sparse.to_dense()
        return X

    def restore_container(
        self, samples: np.ndarray, discrete_columns: Mapping[int, np.ndarray]
    ) -> Any:
        """Return `samples` in the container of X.

        `discrete_columns` maps a column index to its possible values. In a data frame these
        columns keep their dtype, and other integer columns become floats.
        """
        if self.is_sparse:
            return self.container_type(samples)
        if issubclass(self.container_type, list | tuple):
            return samples.tolist()
        if issubclass(self.container_type, torch.Tensor):
            return torch.from_numpy(samples)
        if self.columns is None:
            return samples
        discrete_dtypes = self._select_discrete_dtypes(discrete_columns)
        if issubclass(self.container_type, pd.DataFrame):
            dtypes = dict(enumerate(map(_get_pandas_float_dtype, self.dtypes))) | discrete_dtypes
            frame = pd.DataFrame(samples, copy=False)
            if any(dtype != samples.dtype for dtype in dtypes.values()):
                frame = frame.astype(dtypes)
            return frame.set_axis(self.columns, axis=1)
        polars_dtypes = [dtype if dtype.is_float() else float for dtype in self.dtypes]
        schema = list(zip(self.columns, polars_dtypes, strict=True))
        frame = self.container_type(samples, schema, orient="row")
        return frame.cast({self.columns[index]: dtype for index, dtype in discrete_dtypes.items()})

    def _select_discrete_dtypes(self, discrete_columns: Mapping[int, np.ndarray]) -> dict[int, Any]:
        names = [str(dtype).lower() for dtype in self.dtypes]
        if all("int" in name for name in names):  # quantized measurements, not categories
            return {}
        return {
            index: self.dtypes[index]
            for index, values in discrete_columns.items()
            if re.search("bool|int|category", names[index])
            and abs(values).max() < _MAX_EXACT_INTEGER
        }


def take_labels(y: Any, indices: np.ndarray) -> Any:
    """Return the labels of y at `indices`, in the container and dtype of y."""
    if isinstance(y, pd.Series | pd.DataFrame):
        return y.iloc[indices].reset_index(drop=True)
    if isinstance(y, list | tuple):
        return [y[index] for index in indices]
    return y[indices] if hasattr(y, "shape") else np.asarray(y)[indices]


def append_labels(y: Any, labels: list[Any]) -> Any:
    """Return y followed by `labels`, in its container and dtype, adding any new categories.

    For one-hot y, `labels` are column indices.
    """
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        return append_labels(y.iloc[:, 0], labels).to_frame()
    if isinstance(y, pd.api.extensions.ExtensionArray):
        return append_labels(pd.Series(y), labels).array
    if isinstance(y, pd.Series):
        if isinstance(y.dtype, pd.CategoricalDtype):
            y = y.cat.add_categories([label for label in labels if label not in y.cat.categories])
        return pd.concat([y, pd.Series(labels, dtype=y.dtype, name=y.name)])
    array = y.toarray() if sparse.issparse(y) else np.asarray(y)
    dtype = None if array.dtype.kind == "U" else array.dtype  # a new label may be a longer string
    extra = (
        np.eye(array.shape[1], dtype=dtype)[labels] if is_one_hot(y) else np.array(labels, dtype)
    )
    extended = np.concatenate([array, extra.reshape(-1, *array.shape[1:])])
    if isinstance(y, pd.DataFrame):
        return pd.DataFrame(extended, columns=y.columns).astype(y.dtypes)
    if isinstance(y, list | tuple):
        return [*y, *extended[len(y) :].tolist()]
    if isinstance(y, torch.Tensor):
        return torch.from_numpy(extended)
    if type(y).__module__.startswith("polars"):
        if array.ndim == 1:
            return type(y)(y.name, extended.tolist(), _extend_polars_enum(y.dtype, labels))
        schema = {name: _extend_polars_enum(dtype, labels) for name, dtype in y.schema.items()}
        return type(y)(extended.tolist(), schema, orient="row")
    return type(y)(extended) if sparse.issparse(y) else extended


def _extend_polars_enum(dtype: Any, labels: list[Any]) -> Any:
    """Return an Enum dtype with `labels` among its categories, and any other dtype unchanged."""
    if type(dtype).__name__ != "Enum":
        return dtype
    return type(dtype)(list(dict.fromkeys([*dtype.categories, *labels])))


def _get_pandas_float_dtype(dtype: Any) -> Any:
    if pd.api.types.is_float_dtype(dtype):
        return dtype
    return pd.SparseDtype(float, 0) if isinstance(dtype, pd.SparseDtype) else np.dtype(float)
