"""`input_type="auto"` recognizes windows however they were cut, and nothing else."""

import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import generate_synthetic_samples
from imblearn.over_sampling import SMOTE
from scipy.signal import lfilter, spectrogram
from signals import generate_labeled_noise, generate_tones
from sklearn.datasets import load_digits, make_blobs, make_classification
from sklearn.preprocessing import minmax_scale, robust_scale, scale

from sklearn_vibgan import CWTTransformer, MultiSTFTFeaturizer
from sklearn_vibgan.datasets import make_bearing_faults, make_rotor_faults
from sklearn_vibgan.preprocessing.input_type import InputType, resolve_input_type


def infer_input_type(X, y):
    """Return the input type, or "ambiguous" if an error requests it."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return resolve_input_type("auto", np.asarray(X), y, getattr(X, "columns", ()))
        except ValueError as error:
            assert "input_type='signal'" in str(error)
            return "ambiguous"


def generate_bearings(class_sizes=(15, 15, 15, 15), length=1024):
    X, y = make_bearing_faults(class_sizes, random_state=0, return_X_y=True)
    return X[:, :length].astype(float), np.unique(y, return_inverse=True)[1]


def add_locked_impacts(X, period):
    """Return noise X plus damped impacts at the same time points in every sample."""
    is_impact = np.arange(X.shape[-1]) % period == 7
    return 0.1 * X + lfilter([1], [1, -1.2, 0.85], 2.0 * is_impact)


@pytest.mark.parametrize("simulate", [make_bearing_faults, make_rotor_faults])
@pytest.mark.parametrize("fault_sample_count", [1, 6])
def test_windows_are_signals_and_their_transforms_are_not(simulate, fault_sample_count):
    X, y = simulate(
        (40, fault_sample_count, fault_sample_count, fault_sample_count),
        random_state=fault_sample_count,
        return_X_y=True,
    )
    y = np.unique(y, return_inverse=True)[1]
    spectra = np.abs(np.fft.rfft(X)).reshape(len(X), -1).astype(float)
    assert infer_input_type(X, y) == "signal"
    assert infer_input_type(np.repeat(X, 5, 0), np.repeat(y, 5)) == "signal"
    assert (
        infer_input_type(CWTTransformer(n_scales=8, flatten=False).fit_transform(X), y) == "image"
    )
    for table in (
        spectra,
        scale(np.log(spectra)),
        CWTTransformer(n_scales=16).fit_transform(X),
        MultiSTFTFeaturizer().fit_transform(X),
    ):
        assert infer_input_type(table, y) == "features"


def test_heavy_noise_is_a_signal_and_its_spectra_are_features():
    X, y = make_bearing_faults(noise=0.5, random_state=0, return_X_y=True)
    y = np.unique(y, return_inverse=True)[1]
    spectra = np.abs(np.fft.rfft(X)).astype(float)
    assert infer_input_type(X, y) == "signal"
    assert (
        infer_input_type(scale(spectra), y)
        == infer_input_type(scale(np.log(spectra)), y)
        == "features"
    )


def test_tables_are_features():
    assert infer_input_type(*load_digits(return_X_y=True)) == "features"
    assert infer_input_type(*make_classification(n_features=500, random_state=0)) == "features"
    assert infer_input_type(*make_blobs(n_features=200, random_state=0)) == "features"
    assert infer_input_type(*generate_labeled_noise(60)) == "features"


def test_triggered_bursts_are_features():
    X, y = generate_labeled_noise(2, 512)
    bursts = lfilter([1], [1, -0.9], X) * np.exp(-np.abs(np.arange(512) - 100) / 30)
    assert infer_input_type(bursts, y) == "features"


def test_named_columns_are_features_but_numbered_ones_need_not_be():
    X, y = generate_tones([40, 57], (12, 4), length=200, noise_std=0.1)
    assert infer_input_type(pd.DataFrame(X).add_prefix("t"), y) == "signal"
    assert (
        infer_input_type(pd.DataFrame(X, columns=[str(k / 12_000) for k in range(200)]), y)
        == "signal"
    )
    assert (
        infer_input_type(pd.DataFrame(X).add_prefix("t").rename(columns={"t0": "rpm"}), y)
        == "features"
    )


@pytest.mark.parametrize("class_sizes", [(30, 10), (9, 3)])
def test_flattened_channels_are_never_shifted_across_a_boundary(make_draft_sampler, class_sizes):
    X, y = generate_labeled_noise(4, 1024, class_sizes=class_sizes)
    poles = [0.95, 0.5, -0.5, 0.8]
    X = np.hstack([scale(lfilter([1], [1, -p], X[:, c]), axis=1) for c, p in enumerate(poles)])
    with pytest.warns(UserWarning, match="3-D"):
        synthetic, _ = generate_synthetic_samples(make_draft_sampler(), X, y)
    channels = synthetic.reshape(-1, 4, 1024)
    lag_one = (channels[..., 1:] * channels[..., :-1]).sum(-1) / np.square(channels).sum(-1)
    assert np.abs(lag_one - poles).max() < 0.25


@pytest.mark.parametrize("period", [40, 100, 200, 400])
@pytest.mark.parametrize("class_sizes", [(15, 15), (100, 6), (3, 3)])
def test_one_phase_locked_class_is_still_a_signal(period, class_sizes):
    X, y = generate_labeled_noise(400, class_sizes=class_sizes)
    X[y == 1] = add_locked_impacts(X[y == 1], period)
    assert infer_input_type(X, y) == "signal"


@pytest.mark.parametrize("class_sizes", [(30,), (30, 10)])
@pytest.mark.parametrize("cycles", [1, 2, 5, 32])
def test_phase_locked_windows_are_signals(class_sizes, cycles):
    X, y = generate_labeled_noise(512, class_sizes=class_sizes)
    hum = np.sin(2 * np.pi * cycles * np.arange(512) / 512)
    assert infer_input_type(hum + 0.2 * X, y) == "signal"
    assert infer_input_type(add_locked_impacts(X, 256 // cycles), y) == "signal"


def test_units_offsets_and_outliers_do_not_change_the_input_type():
    X, y = generate_bearings()
    corrupted = X.copy()
    corrupted[0], corrupted[5, 77] = 0, 9999
    for samples in (
        X * 1e-150,
        X * 1e150,
        X + 9.81,
        (X * 1000).astype(np.int16),
        np.abs(X),
        corrupted,
    ):
        assert infer_input_type(samples, y) == "signal"
    assert (
        infer_input_type(*generate_labeled_noise())
        == infer_input_type(np.zeros((60, 256)), y)
        == "signal"
    )


@pytest.mark.parametrize("fault_sample_count", [2, 6])
def test_smote_does_not_change_the_input_type(fault_sample_count):
    X, y = generate_bearings((60, fault_sample_count, fault_sample_count, fault_sample_count))
    spectra = np.log(np.abs(np.fft.rfft(X)))
    smote = SMOTE(k_neighbors=1, random_state=0)
    assert infer_input_type(*smote.fit_resample(X, y)) == "signal"
    assert infer_input_type(*smote.fit_resample(spectra, y)) == "features"
    assert infer_input_type(*smote.fit_resample(scale(spectra), y)) in ("features", "ambiguous")


@pytest.mark.parametrize("scaler", [scale, minmax_scale, robust_scale])
@pytest.mark.parametrize("class_sizes", [(3, 3, 3, 3), (15, 15, 15, 15)])
def test_scaler_never_reverses_the_input_type(scaler, class_sizes):
    X, y = generate_bearings(class_sizes)
    assert infer_input_type(scaler(X), y) in ("signal", "ambiguous")
    assert infer_input_type(scaler(np.log(np.abs(np.fft.rfft(X)))), y) in ("features", "ambiguous")


@pytest.mark.parametrize("length", [64, 100])
def test_short_windows_are_signals(length):
    assert infer_input_type(*generate_bearings(length=length)) == "signal"


@pytest.mark.parametrize("rms", [0.1, 30])
@pytest.mark.parametrize("index", [0, 300, 1024])
def test_extra_column_in_windows_is_ambiguous(rms, index):
    X, y = generate_bearings()
    temperatures = np.random.default_rng(0).normal(45, 3, len(X))
    assert infer_input_type(np.insert(rms * X / X.std(), index, temperatures, 1), y) == "ambiguous"


def test_spectrograms_are_ambiguous_and_many_sensors_are_signals():
    X, y = generate_bearings()
    powers = spectrogram(X, nperseg=32)[2]
    assert infer_input_type(powers, y) == infer_input_type(np.log(powers), y) == "ambiguous"
    assert (
        infer_input_type(9.81 + generate_labeled_noise(16, 256, class_sizes=(60,))[0], y)
        == "signal"
    )


@pytest.mark.parametrize("sweeping_classes", [[0, 1], [1]])
def test_run_ups_are_features(sweeping_classes):
    X, y = generate_labeled_noise(2048)
    time = np.arange(2048) / 8000
    cycles = 100 * time + np.isin(y, sweeping_classes)[:, None] * 20 * time**2 / time[-1] + X[:, :1]
    assert infer_input_type(np.sin(2 * np.pi * cycles) + 0.1 * X, y) == "features"


def test_rare_spikes_in_noise_are_a_signal_but_one_hot_columns_are_not():
    X, y = generate_labeled_noise(1024)
    spikes = np.eye(1024)[np.random.default_rng(0).integers(1024, size=len(X))]
    assert infer_input_type(spikes + 1e-3 * X, y) == "signal"
    assert infer_input_type(spikes, y) == "features"


@pytest.mark.parametrize("class_sizes", [(30, 6), (200, 50)])
@pytest.mark.parametrize(("frequency", "depth"), [(100, 0.5), (37.5, 0.3), (1000, 0.8), (117, 0.5)])
def test_amplitude_modulated_white_noise_is_a_signal(frequency, depth, class_sizes):
    X, y = generate_labeled_noise(1024, class_sizes=class_sizes)
    envelope = 1 + depth * np.sin(2 * np.pi * frequency * np.arange(1024) / 12_800)
    assert infer_input_type(envelope * X, y) == "signal"


def test_white_columns_of_different_scales_are_features():
    X, y = generate_labeled_noise(256, class_sizes=(100, 20))
    assert infer_input_type(X * np.random.default_rng(0).uniform(0.5, 1.5, 256), y) == "features"
    assert infer_input_type(X * np.where(np.arange(256) == 77, 3, 1), y) == "features"


def test_input_type_equals_and_prints_as_its_string():
    input_type = resolve_input_type("features", *generate_labeled_noise())
    assert input_type is InputType.FEATURES
    assert (input_type, repr(input_type), f"{input_type}") == ("features", "'features'", "features")
