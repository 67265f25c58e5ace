"""Every container gives the plain array's result, or an error that names the remedy."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal
from signals import generate_labeled_noise

from sklearn_vibgan import CNNClassifier, MultiSTFTFeaturizer, SpliceSampler, with_speed
from sklearn_vibgan.metrics import quality_report
from sklearn_vibgan.utils.validation import check_samples

X, y = generate_labeled_noise()


def fit_and_predict(samples, labels):
    return CNNClassifier(max_steps=1, random_state=0).fit(samples, labels).predict_proba(samples)


ENTRY_POINTS = {
    "sampler": lambda X, y: SpliceSampler(random_state=0).fit_resample(X, y)[0],
    "classifier": fit_and_predict,
    "transformer": lambda X, y: MultiSTFTFeaturizer().fit_transform(X),
    "with_speed": lambda X, y: with_speed(X, 900),
    "report": lambda X, y: quality_report(X, y, X, y),
}


@pytest.mark.parametrize("entry_point", ENTRY_POINTS.values(), ids=ENTRY_POINTS)
@pytest.mark.parametrize("container", [np.ma.asarray, list])
def test_masked_values_count_as_missing(entry_point, container):
    corrupted = X.copy()
    corrupted[7, 100] = 9999
    with pytest.raises(ValueError, match="masked values, first in sample 7"):
        entry_point(container(np.ma.masked_equal(corrupted, 9999)), y)


@pytest.mark.parametrize("labels", [y, np.eye(2)[y]], ids=["plain", "one-hot"])
def test_masked_labels_count_as_missing(labels):
    labels = np.ma.array(labels, copy=True)
    labels[3] = np.ma.masked
    with pytest.raises(ValueError, match="masked values, first in sample 3"):
        fit_and_predict(X, labels)


@pytest.mark.parametrize("name", ["sampler", "classifier", "transformer", "with_speed"])
def test_tensors_and_empty_masks_give_the_arrays_result(name):
    bfloat16_tensor = torch.from_numpy(X).bfloat16()
    plain = bfloat16_tensor.float().numpy()
    expected = ENTRY_POINTS[name](plain, y)
    requires_grad = bfloat16_tensor.float().requires_grad_()
    for samples in (
        bfloat16_tensor,
        requires_grad,
        list(requires_grad),
        np.ma.masked_invalid(plain),
    ):
        assert_array_equal(ENTRY_POINTS[name](samples, torch.from_numpy(y)), expected)


@pytest.mark.parametrize("entry_point", ENTRY_POINTS.values(), ids=ENTRY_POINTS)
def test_nested_frame_raises_with_a_working_conversion(entry_point):
    frame = pd.DataFrame({"x": map(pd.Series, X), "z": map(pd.Series, -X)})
    with pytest.raises(ValueError, match=r"np.stack\(\[np.stack\(\w+\[column\]\)"):
        entry_point(frame, y)
    assert np.stack([np.stack(frame[column]) for column in frame], axis=1).shape == (40, 2, 256)


def test_small_grid_is_accepted_if_declared_as_features():
    grid, labels = generate_labeled_noise(64, 12)
    with pytest.raises(ValueError, match=r"swapaxes.*input_type='features'"):
        SpliceSampler().fit(grid, labels)
    assert SpliceSampler(input_type="features").fit_resample(grid, labels)[0].shape == (60, 64, 12)


def test_float_array_records_and_verifies_the_columns():
    featurizer = MultiSTFTFeaturizer().fit(pd.DataFrame(X).add_prefix("t"))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        check_samples(X, estimator=featurizer, reset=False)
    assert check_samples(X, estimator=featurizer) is X
    assert not hasattr(featurizer, "feature_names_in_")
    with pytest.raises(ValueError, match=r"X has 100 features, .* expecting 256"):
        check_samples(X[:, :100], estimator=featurizer, reset=False)
