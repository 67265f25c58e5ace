"""A sampler's output has the shape, units, dtype and container of its input."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from helpers import DRAFT_SAMPLERS, GANS, generate_synthetic_samples
from imblearn.over_sampling import SMOTE
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from signals import generate_labeled_noise, generate_tones
from sklearn.exceptions import NotFittedError

from sklearn_vibgan import RatioStrategy, SpliceSampler

# Containers and labels are handled by the base class, so one sampler suffices to test them.
make_splice_sampler = DRAFT_SAMPLERS["splice"]


@pytest.mark.parametrize("length", [2, 20, 1000, 4096])
def test_any_window_length_is_preserved(make_sampler, input_type, length):
    X, y = generate_labeled_noise(length, class_sizes=(8, 3))
    X_resampled, y_resampled = make_sampler(input_type=input_type).fit_resample(X, y)
    assert X_resampled.shape == (16, length)
    assert np.isfinite(X_resampled).all()
    assert_array_equal(X_resampled[:11], X)
    assert_array_equal(y_resampled, [*y, 1, 1, 1, 1, 1])


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((3, 257), np.float16), ((2, 9, 21), np.float32), ((1, 1, 1), np.float64)],
)
def test_channels_and_images_keep_shape_and_dtype(make_sampler, shape, dtype):
    X, y = generate_labeled_noise(*shape, class_sizes=(8, 3))
    synthetic, _ = generate_synthetic_samples(make_sampler(), X.astype(dtype), y)
    assert (synthetic.shape, synthetic.dtype) == ((5, *shape), dtype)
    assert np.isfinite(synthetic).all()


def test_each_channel_keeps_its_units(make_draft_sampler, input_type):
    X, y = generate_labeled_noise(3, 256)
    X[y == 1] *= 4
    X = X * [[0.01], [500], [0]] + [[9.81], [0], [0.3]]
    synthetic, _ = generate_synthetic_samples(make_draft_sampler(input_type=input_type), X, y)
    assert_allclose(synthetic[:, 0].mean(), 9.81, atol=0.01)
    assert_allclose(synthetic[:, :2].std(-1).mean(0), [0.04, 2000], rtol=0.3)
    assert (synthetic[:, 2] == 0.3).all()


def test_result_is_independent_of_units(make_sampler, input_type):
    X, y = generate_labeled_noise()
    sampler = make_sampler(input_type=input_type)
    expected, _ = generate_synthetic_samples(sampler, X, y)
    for unit in (2.0**-600, 2.0**600):
        scaled, _ = generate_synthetic_samples(sampler, X * unit, y)
        assert_allclose(scaled / unit, expected, atol=1e-9)


@pytest.mark.parametrize("shape", [(256,), (12,), (1, 8, 16)])
def test_float32_values_whose_squares_overflow_are_supported(shape):
    X, y = generate_labeled_noise(*shape)
    X, unit = X.astype(np.float32), np.float32(2.0**100)
    expected, _ = make_splice_sampler().fit_resample(X, y)
    assert_allclose(make_splice_sampler().fit_resample(X * unit, y)[0] / unit, expected, atol=1e-5)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_int16_is_returned_as_float_without_overflow(input_type, container):
    X, y = generate_labeled_noise()
    X = (np.where(y[:, None], 30_000, -30_000) + 500 * X).astype(np.int16)
    sampler = make_splice_sampler(input_type=input_type)
    X_resampled, _ = sampler.fit_resample(container(X), y)
    assert np.asarray(X_resampled).dtype == np.float64
    assert np.asarray(X_resampled)[40:].min() > 25_000
    assert_array_equal(X_resampled, sampler.fit_resample(X.astype(float), y)[0])


def test_reversed_views_and_read_only_memmaps_are_supported(
    make_draft_sampler, input_type, tmp_path
):
    X, y = generate_labeled_noise()
    np.save(tmp_path / "X.npy", X)
    sampler = make_draft_sampler(input_type=input_type)
    expected, _ = sampler.fit_resample(X.copy(), y)
    for array in (X[:, ::-1].copy()[:, ::-1], np.load(tmp_path / "X.npy", mmap_mode="r")):
        assert_array_equal(sampler.fit_resample(array, y)[0], expected)
        assert_array_equal(array, X)


@pytest.mark.parametrize("class_sizes", [(30, 1), (9, 2, 1)])
def test_classes_of_one_or_two_samples_are_supported(make_sampler, input_type, class_sizes):
    sampler = make_sampler(input_type=input_type)
    if "batch_size" in sampler.get_params():
        sampler.set_params(batch_size=32)
    X_resampled, y_resampled = sampler.fit_resample(
        *generate_labeled_noise(class_sizes=class_sizes)
    )
    assert set(np.bincount(y_resampled)) == {class_sizes[0]}
    assert np.isfinite(X_resampled).all()
    assert isinstance(sampler, SpliceSampler) or sampler.history_[-1, "step"] == 2


@pytest.mark.parametrize("zero_indices", [35, slice(30, None), slice(None)])
def test_all_zero_windows_are_supported(make_sampler, input_type, zero_indices):
    X, y = generate_labeled_noise()
    X[zero_indices] = 0
    synthetic, _ = generate_synthetic_samples(make_sampler(input_type=input_type), X, y)
    assert np.abs(synthetic).max() <= 10 * np.abs(X).max()


LABEL_CONVERTERS = {
    "strings": lambda y: np.array(["ok", "worn"])[y],
    "list": lambda y: [["ok", "worn"][label] for label in y],
    "booleans": lambda y: y.astype(bool),
    "object integers": lambda y: (y * 7).astype(object),
    "categorical": lambda y: pd.Series(pd.Categorical.from_codes(y, ["ok", "worn", "unseen"])),
    "bare categorical": lambda y: pd.Categorical.from_codes(y, ["ok", "worn"]),
    "Int64": lambda y: pd.Series(y, dtype="Int64", name="state"),
    "column": lambda y: y[:, None],
    "one-hot": lambda y: np.eye(2)[y],
    "get_dummies": lambda y: pd.get_dummies(np.array(["ok", "worn"])[y]),
    "polars": lambda y: pl.Series("state", y),
    "polars Enum": lambda y: pl.Series(np.array(["ok", "worn"])[y]).cast(pl.Enum(["worn", "ok"])),
}


@pytest.mark.parametrize("convert_labels", LABEL_CONVERTERS.values(), ids=LABEL_CONVERTERS)
def test_labels_keep_container_and_dtype(input_type, convert_labels):
    X, y = generate_labeled_noise()
    sampler = make_splice_sampler(input_type=input_type)
    X_resampled, y_resampled = sampler.fit_resample(X, convert_labels(y))
    expected = convert_labels(np.r_[y, np.ones(20, int)])
    assert type(y_resampled) is type(expected)
    for name in ("dtype", "name", "columns"):
        assert str(getattr(y_resampled, name, None)) == str(getattr(expected, name, None))
    assert_array_equal(np.asarray(y_resampled), np.asarray(expected))
    assert_array_equal(X_resampled, sampler.fit_resample(X, y)[0])


def test_frames_keep_columns_and_float_dtypes_and_share_an_index_with_y():
    X, y = generate_labeled_noise(3)
    frame = pd.DataFrame(X * 9, columns=["rms", "peak", "count"], index=np.arange(40)[::-1] * 2)
    frame = frame.astype({"rms": np.float32, "count": int})
    X_resampled, y_resampled = SpliceSampler().fit_resample(frame, pd.Series(y, index=frame.index))
    assert X_resampled.dtypes.to_dict() == {"rms": np.float32, "peak": float, "count": float}
    assert X_resampled.index.equals(y_resampled.index)
    assert X_resampled.index.is_unique
    assert_array_equal(X_resampled[:40], frame)


@pytest.mark.parametrize("container", [pl.DataFrame, sparse.csc_array, torch.from_numpy])
def test_other_containers_are_preserved(container):
    X, y = generate_labeled_noise(3)
    X_resampled, _ = SpliceSampler().fit_resample(container(X), y)
    assert type(X_resampled) is type(container(X))
    assert tuple(X_resampled.shape) == (60, 3)


def test_sample_returns_only_synthetic_samples_of_any_class(make_sampler, input_type):
    X, y = generate_labeled_noise()
    sampler = make_sampler(input_type=input_type).fit(pd.DataFrame(X), pd.Series(y).map(str))
    synthetic, labels = sampler.sample({"1": 3, "0": 2})
    assert labels.tolist() == ["1", "1", "1", "0", "0"]
    assert synthetic.index.equals(labels.index)
    assert not (synthetic.to_numpy()[:, None] == X).all(-1).any()
    assert sampler.sample({})[0].shape == (0, 256)
    assert synthetic.equals(sampler.sample({"1": 3, "0": 2})[0])
    assert not synthetic.equals(sampler.sample({"1": 3, "0": 2}, random_state=1)[0])


def test_sample_accepts_tensor_labels():
    X, y = generate_tones([8, 16], (5, 5), length=256, noise_std=0.1)
    sampler, labels = SpliceSampler().fit(torch.tensor(X), torch.tensor(y)), torch.tensor([1, 0, 1])
    X_synthetic, y_synthetic = sampler.sample(labels)
    assert y_synthetic.equal(labels)
    assert torch.fft.rfft(X_synthetic).abs().argmax(1).tolist() == [16, 32, 16]
    assert sampler.sample({labels[0]: 2})[1].tolist() == [1, 1]


def test_source_indices_identify_the_source_of_each_sample(make_draft_sampler, input_type):
    X, y = generate_labeled_noise()
    X += 100 * np.random.default_rng(0).permutation(40)[:, None]
    sampler = make_draft_sampler(input_type=input_type)
    X_resampled, y_resampled = sampler.fit_resample(X, y)
    sources = sampler.source_indices_
    assert_array_equal(sources[:40], np.arange(40))
    assert_array_equal(y[sources], y_resampled)
    if input_type == "signal":
        assert_allclose(X_resampled.mean(1), X[sources].mean(1), atol=1e-6)
    else:
        assert np.corrcoef(X_resampled[40:].mean(1), X[sources[40:]].mean(1))[0, 1] > 0.9


def test_balanced_classes_skip_training_and_warn(make_gan):
    sampler = make_gan().fit(*generate_labeled_noise())
    X, y = generate_labeled_noise(class_sizes=(5, 5))
    with pytest.warns(UserWarning, match="RatioStrategy") as warnings:
        X_resampled, _ = sampler.fit_resample(X, y)
    assert warnings[0].filename == __file__
    assert_array_equal(X_resampled, X)
    assert not hasattr(sampler, "net_")
    with pytest.raises(NotFittedError, match=r"fit\(X, y\)"):
        sampler.sample({0: 1})
    assert len(sampler.fit(X, y).sample({0: 1})[0]) == 1


@pytest.mark.parametrize("sampler_class", [SpliceSampler, SMOTE])
@pytest.mark.parametrize(("ratio", "expected"), [(0.5, [30, 20, 15]), (2, [60, 60, 60])])
def test_ratio_strategy_oversamples_and_never_undersamples(sampler_class, ratio, expected):
    X, y = generate_labeled_noise(4, class_sizes=(30, 20, 7))
    _, y_resampled = sampler_class(sampling_strategy=RatioStrategy(ratio)).fit_resample(X, y)
    assert np.bincount(y_resampled).tolist() == expected


def test_features_stay_within_the_observed_range(make_sampler):
    X, y = generate_labeled_noise(12)
    X = np.exp(3 * X) * np.logspace(-6, 6, 12)
    synthetic, _ = generate_synthetic_samples(make_sampler(), X, y)
    assert ((synthetic >= X.min(0)) & (synthetic <= X.max(0))).all()


def test_image_drafts_shift_in_time_only():
    X, y = np.zeros((12, 1, 8, 32)), np.repeat([0, 1], [10, 2])
    X[:, 0, 3, 5] = 1
    synthetic, _ = generate_synthetic_samples(make_splice_sampler(), X, y)
    assert np.abs(np.delete(synthetic, 3, axis=2)).max() < 1e-6
    assert len(set(synthetic[:, 0, 3].argmax(-1))) > 3


@pytest.mark.parametrize("name", GANS)
def test_gan_trained_on_images_keeps_their_scale_profile(name):
    X, y = generate_labeled_noise(1, 8, 32, class_sizes=(10, 4))
    X = 0.05 * np.abs(X)
    X[:, 0, 3] += 1
    sampler = GANS[name](draft=False, max_steps=20)
    synthetic, _ = generate_synthetic_samples(sampler, X, y)
    assert sampler.history_[-1, "step"] == 20
    assert (synthetic.mean(-1).argmax(-1) == 3).all()


def test_single_class_can_be_fitted_and_sampled(make_sampler, input_type):
    X, _ = generate_labeled_noise()
    sampler = make_sampler(input_type=input_type).fit(X, ["inner"] * 40)
    synthetic, labels = sampler.sample({"inner": 3})
    assert (synthetic.shape, list(labels)) == ((3, 256), ["inner"] * 3)


def test_result_is_independent_of_global_torch_settings(make_sampler):
    sampler = make_sampler(input_type="signal")
    expected, _ = sampler.fit_resample(*generate_labeled_noise())
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
            assert_array_equal(sampler.fit_resample(*generate_labeled_noise())[0], expected)
            assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
