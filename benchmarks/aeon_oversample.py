"""Oversample with aeon's OHIT or ESMOTE. accuracy.py runs this with the --aeon-python interpreter.

    python benchmarks/aeon_oversample.py METHOD SEED INPUT.npz OUTPUT.npz

aeon requires numba, which does not support this project's NumPy, so it has its own environment.
Both files hold X, of shape (n_samples, n_timepoints), and y.
"""

import sys
from unittest import mock

import numpy as np
from aeon.transformations.collection.imbalance import ESMOTE, OHIT
from scipy import stats


class StandardNormalState(np.random.RandomState):
    """OHIT factorizes an identity covariance for each draw, which takes a second at length 1024.

    This class and `compute_standard_normal_density` draw from the same distribution without it.
    """

    def multivariate_normal(self, mean: np.ndarray, identity: np.ndarray, size: int) -> np.ndarray:
        return mean + self.standard_normal((size, len(mean)))


def compute_standard_normal_density(x: np.ndarray, mean: np.ndarray, identity: np.ndarray) -> float:
    return np.exp(stats.norm.logpdf(x - mean).sum())


def main() -> None:
    method, seed, input_path, output_path = sys.argv[1:]
    with np.load(input_path) as arrays:
        X, y = arrays["X"], arrays["y"]
    classes, class_indices, class_sizes = np.unique(y, return_inverse=True, return_counts=True)
    if method == "OHIT":
        sampler = OHIT(random_state=StandardNormalState(int(seed)))
    else:
        sampler = ESMOTE(n_neighbors=min(5, class_sizes.min() - 1), random_state=int(seed))
    with mock.patch.object(stats.multivariate_normal, "pdf", compute_standard_normal_density):
        X, class_indices = sampler.fit_transform(X[:, None].astype(float), class_indices)
    np.savez(output_path, X=X[:, 0].astype(np.float32), y=classes[class_indices.astype(int)])


if __name__ == "__main__":
    main()
