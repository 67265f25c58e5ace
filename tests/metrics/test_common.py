"""Properties that all metrics share."""

import numpy as np
import pandas as pd
import pytest
import torch

from sklearn_vibgan import with_speed
from sklearn_vibgan.datasets import make_bearing_faults
from sklearn_vibgan.metrics import describe_rows, js_divergence, mmd, mmd_by_class, quality_report

X, y = make_bearing_faults(8, random_state=0, return_X_y=True)
X_SYNTHETIC = make_bearing_faults(8, random_state=1).data


def compute_all_metrics(X, y, X_synthetic, **options):
    return [
        *quality_report(X, y, X_synthetic, y, **options).table.to_numpy().ravel(),
        *(js_divergence(X, X_synthetic, on=on, **options) for on in ("amplitude", "spectrum")),
        mmd(X, X_synthetic, **options),
        *mmd_by_class(X, y, X_synthetic, y, **options),
        *describe_rows(X, y, X_synthetic, **options)[1][0],
    ]


@pytest.fixture(scope="module")
def expected():
    return compute_all_metrics(X, y, X_SYNTHETIC)


def test_speed_channel_is_excluded_if_declared_and_raises_otherwise(expected):
    rpm = np.repeat([900, 901, 902, 903], 8)
    arguments = with_speed(X, rpm), y, with_speed(X_SYNTHETIC, rpm)
    np.testing.assert_allclose(compute_all_metrics(*arguments, speed_channel=-1), expected)
    with pytest.raises(ValueError, match="speed_channel=1"):
        compute_all_metrics(*arguments)


def test_one_hot_labels_give_equal_results(expected):
    np.testing.assert_allclose(compute_all_metrics(X, pd.get_dummies(y), X_SYNTHETIC), expected)


@pytest.mark.parametrize(
    "make_context",
    [lambda: torch.device("meta"), lambda: torch.autocast("cpu"), torch.inference_mode],
)
def test_results_are_independent_of_global_torch_state(expected, make_context):
    torch.set_default_dtype(torch.float64)
    try:
        with make_context():
            np.testing.assert_array_equal(compute_all_metrics(X, y, X_SYNTHETIC), expected)
    finally:
        torch.set_default_dtype(torch.float32)
