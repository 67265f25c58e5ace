"""`random_state` follows scikit-learn's convention."""

# ruff: noqa: NPY002

import numpy as np
import pytest

from sklearn_vibgan import CNNClassifier, SpliceSampler
from sklearn_vibgan.datasets import make_bearing_faults
from sklearn_vibgan.utils.random import draw_seed

X, y = make_bearing_faults((6, 2, 0, 0), length=256, random_state=0, return_X_y=True)
COMPUTATIONS = {
    "sampler": lambda: SpliceSampler().fit_resample(X, y)[0],
    "classifier": lambda: CNNClassifier(max_steps=1).fit(X, y).predict_proba(X),
    "simulator": lambda: make_bearing_faults(1).data,
}


@pytest.mark.parametrize("compute", COMPUTATIONS.values(), ids=COMPUTATIONS)
def test_none_follows_the_global_numpy_seed(compute):
    np.random.seed(0)
    first, second = compute(), compute()
    np.random.seed(0)
    np.testing.assert_array_equal(compute(), first)
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("random_state", [-1, 0.5, "seed"])
def test_invalid_random_state_raises(random_state):
    with pytest.raises(ValueError, match=f"random_state must be .*; got {random_state!r}"):
        draw_seed(random_state)
