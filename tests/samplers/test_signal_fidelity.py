"""A synthetic sample is one that its class could have produced: no fault is added or lost."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import DRAFT_SAMPLERS, SAMPLERS, generate_synthetic_samples
from scipy.signal import csd, find_peaks, hilbert
from scipy.stats import kurtosis
from signals import generate_impacts, generate_noise, generate_tones

from sklearn_vibgan import SpliceSampler
from sklearn_vibgan.datasets import make_bearing_faults, make_rotor_faults

CLASS_SIZES = (60, 12, 12, 12)
TABLE_LABELS = [0] * 30 + [1] * 10


@pytest.fixture(scope="module", params=DRAFT_SAMPLERS)
def make_trained_sampler(request):
    """A factory of samplers whose generator gets `n_updates`, or all with ``--full-training``."""

    def make_sampler(n_updates, **params):
        sampler = DRAFT_SAMPLERS[request.param](**params)
        if isinstance(sampler, SpliceSampler):
            return sampler
        if request.config.getoption("--full-training"):
            return type(sampler)(random_state=0, **params)
        return sampler.set_params(max_steps=n_updates // 12, denoising_steps=12)

    return make_sampler


@pytest.fixture(scope="module")
def oversampled_bearings(make_trained_sampler):
    real = make_bearing_faults(CLASS_SIZES, speeds=20, random_state=0)
    return real, *generate_synthetic_samples(make_trained_sampler(120), real.data, real.target)


@pytest.fixture
def generate_windows(make_trained_sampler):
    """A function that trains a sampler on one class, and samples from it."""

    def fit_and_sample(X, count=200):
        sampler = make_trained_sampler(24, input_type="signal").fit(X, np.zeros(len(X), int))
        return sampler.sample({0: count})[0]

    return fit_and_sample


@pytest.fixture
def table_columns():
    rng = np.random.default_rng(0)
    side = rng.integers(3, size=40)
    columns = {
        "rms": rng.random(40).astype(np.float32),
        "alarm": rng.random(40) < 0.5,
        "machine": rng.choice([10, 20, 70], 40),
        "load": rng.choice([0.25, 0.7], 40),
    }
    return columns | {f"side {k}": (side == k).astype(np.int8) for k in range(3)}


def assert_similar_distribution(synthetic, real):
    """Check that the medians agree, and that few synthetic values are outliers."""
    assert abs(np.median(synthetic) - np.median(real)) < real.std()
    assert np.mean(np.abs(synthetic - real.mean()) < 3 * real.std()) > 0.85


def find_impact_times(X, height, distance):
    return [find_peaks(np.abs(np.pad(x, 1)), height=height, distance=distance)[0] for x in X]


@pytest.mark.parametrize("fault", ["inner", "outer", "roller"])
def test_envelope_spectrum_keeps_the_defect_peak(oversampled_bearings, fault):
    real, synthetic, labels = oversampled_bearings
    defect_frequency = real.defect_frequencies[fault].mean()

    def compute_peak_heights(X):
        envelope = np.abs(hilbert(X))
        spectra = np.abs(np.fft.rfft(envelope / envelope.mean(-1, keepdims=True) - 1, 8192))
        is_near = np.abs(np.fft.rfftfreq(8192, 1 / real.fs) / defect_frequency - 1) < 0.04
        return spectra[:, is_near].max(-1)

    heights = compute_peak_heights(synthetic[labels == fault])
    assert_similar_distribution(heights, compute_peak_heights(real.data[real.target == fault]))
    assert np.median(heights) > 1.5 * np.median(compute_peak_heights(real.data[:60]))


@pytest.mark.parametrize("fault", ["inner", "outer", "roller"])
def test_kurtosis_is_preserved(oversampled_bearings, fault):
    real, synthetic, labels = oversampled_bearings
    assert_similar_distribution(
        kurtosis(synthetic[labels == fault], axis=-1),
        kurtosis(real.data[real.target == fault], axis=-1),
    )


def test_phase_between_channels_is_preserved(make_trained_sampler):
    real = make_rotor_faults(CLASS_SIZES, speeds=25, random_state=0)
    synthetic, labels = generate_synthetic_samples(make_trained_sampler(48), real.data, real.target)

    def compute_shaft_phasors(X):
        frequencies, cross_spectra = csd(X[:, :1], X[:, 1:], fs=real.fs, nperseg=512)
        return cross_spectra[..., np.abs(frequencies - 25).argmin()]

    for fault in set(labels):
        expected = compute_shaft_phasors(real.data[real.target == fault])
        actual = compute_shaft_phasors(synthetic[labels == fault])
        for pair in range(3):
            center = expected[:, pair].mean()
            assert_similar_distribution(
                np.angle(actual[:, pair] / center), np.angle(expected[:, pair] / center)
            )


def test_clean_tones_get_no_discontinuities(make_trained_sampler):
    """From many cycles per window down to less than one, with and without a harmonic."""
    periods = [64, 37.3, 210, 430, 1200]
    X, y = generate_tones(periods, (60, 6, 6, 6, 6))
    X[y % 2 == 1] += 0.5 * X[y % 2 == 1] ** 2
    synthetic, labels = generate_synthetic_samples(make_trained_sampler(48), X, y)
    for label in range(1, len(periods)):
        second_differences = np.abs(np.diff(synthetic[labels == label], 2)).max(-1)
        assert np.quantile(second_differences, 0.9) < 2 * np.abs(np.diff(X[y == label], 2)).max()


@pytest.mark.parametrize(
    ("frequency_hz", "fs", "length"),
    [(60, 10_000, 40_000), (50, 5000, 25_000), (400, 10_000, 40_000)],
)
def test_clean_motor_current_gets_no_sidebands(generate_windows, frequency_hz, fs, length):
    rng = np.random.default_rng(2)
    cycles = rng.uniform(frequency_hz - 0.02, frequency_hz + 0.02, (6, 1)) * np.arange(length) / fs
    X = np.sin(2 * np.pi * (cycles + rng.random((6, 1)))) + 0.01 * rng.standard_normal(cycles.shape)

    def compute_sidebands_db(X):
        spectra = np.abs(np.fft.rfft(X * np.blackman(length)))
        is_sideband = np.abs(np.abs(np.fft.rfftfreq(length, 1 / fs) - frequency_hz) - 2) < 0.5
        return 20 * np.log10(spectra[:, is_sideband].max(1) / spectra.max(1))

    synthetic = generate_windows(X, 40)
    assert np.quantile(compute_sidebands_db(synthetic), 0.9) < compute_sidebands_db(X).max() + 6


@pytest.mark.parametrize("hop", [None, 400])
@pytest.mark.parametrize("period", [250, 400, 700, 1000])
def test_sparse_impacts_keep_their_period(generate_windows, period, hop):
    synthetic = generate_windows(generate_impacts(period, 6, hop=hop))
    impact_times = find_impact_times(synthetic, height=0.3, distance=60)
    assert min(map(len, impact_times)) >= 1
    intervals = np.concatenate([np.diff(times) for times in impact_times])
    assert np.sum(np.abs(intervals / period - 1) > 0.05) <= 0.05 * max(len(intervals), 20)
    edge_intervals = [max(times[0], 1024 - times[-1]) for times in impact_times]
    assert np.mean(np.array(edge_intervals) < 1.05 * period) > 0.95


@pytest.mark.parametrize("impact_time", [300, 500, 800])
def test_single_impact_is_not_repeated(generate_windows, impact_time):
    X = generate_impacts(5000, 1, length=6000, hop=0)[:, 5005 - impact_time :][:, :900]
    impact_times = find_impact_times(generate_windows(X), height=0.7, distance=100)
    assert np.mean([len(times) > 1 for times in impact_times]) < 0.02


def test_standardized_windows_stay_standardized(generate_windows):
    X = generate_impacts(400, 6)
    X = (X - X.mean(1, keepdims=True)) / X.std(1, keepdims=True)
    np.testing.assert_allclose(generate_windows(X).std(1), 1, atol=1e-4)


@pytest.mark.parametrize("speed_counts", [(1, 1, 1), (2, 1, 3)])
def test_each_window_has_one_speed(generate_windows, speed_counts):
    X, _ = generate_tones([100, 66.7, 44.4], speed_counts, noise_std=0.05)
    quarters = generate_windows(X).reshape(-1, 4, 256)
    frequencies = np.abs(np.fft.rfft(quarters * np.hanning(256), 4096)).argmax(-1) / 4096
    assert (np.ptp(frequencies, axis=1) < 0.1 * frequencies.mean(1)).all()


@pytest.mark.parametrize("gain", [0, 3, 10])
def test_outlier_window_adds_no_impulsiveness(generate_windows, gain):
    X = generate_noise(6, 1024)
    X[2] *= gain
    synthetic = generate_windows(X, 600)
    assert np.mean(kurtosis(synthetic[synthetic.std(1) > 0], axis=1, fisher=False) > 4.5) < 0.01


@pytest.mark.parametrize("sampler_name", SAMPLERS)
def test_clipping_levels_are_preserved(sampler_name):
    noise = generate_noise(12, 3, 512)
    X = np.stack([np.abs(noise[:, 0]), noise[:, 1].clip(-1, 1), noise[:, 2].clip(max=2.5)], 1)
    synthetic, _ = generate_synthetic_samples(
        SAMPLERS[sampler_name](input_type="signal"), X, [0] * 10 + [1] * 2
    )
    assert synthetic[:, 0].min() >= 0
    assert np.abs(synthetic[:, 1]).max() <= 1
    assert synthetic[:, 2].max() <= 2.5


def test_clipping_level_is_preserved_after_centering(generate_windows):
    X = 2 * generate_tones([90], [6], noise_std=0.2)[0].clip(-0.5, 0.5)
    X -= X.mean(1, keepdims=True)
    assert np.ptp(generate_windows(X), axis=1).max() <= 2 + 1e-9


def test_tone_amplitude_is_not_a_clipping_level(generate_windows):
    X = generate_tones([32], [6])[0] * np.repeat([1, 1.5], 3)[:, None]
    synthetic = generate_windows(X)
    assert synthetic.max() > X.max()
    spectra = np.abs(np.fft.rfft(synthetic * np.hanning(1024)))
    assert (spectra[:, 90:102].max(1) < 1e-2 * spectra.max(1)).all()


def test_spliced_windows_are_not_copies():
    X, y = make_bearing_faults(CLASS_SIZES, random_state=0, return_X_y=True)
    synthetic, _ = generate_synthetic_samples(SpliceSampler(random_state=0), X, y)
    synthetic_spectra, real_spectra = (
        np.fft.rfft(x / np.linalg.norm(x, axis=1)[:, None]) for x in (synthetic, X[60:])
    )
    max_correlations = np.fft.irfft(synthetic_spectra[:, None] * real_spectra.conj()).max((1, 2))
    assert np.median(max_correlations) < 0.7


def test_spliced_windows_of_every_short_length_are_bounded():
    for length in [*range(2, 48), 63, 100, 121, 199]:
        X, y = generate_tones([7.3, 3 * length], (3, 3), length, noise_std=0.01, seed=length)
        sampler = SpliceSampler(input_type="signal", random_state=0).fit(X, y)
        assert np.abs(sampler.sample({0: 60, 1: 60})[0]).max() < 4


def test_rms_jitter_follows_the_variance_of_each_class():
    X, y = generate_tones([16, 16, 16], (300, 6, 6), noise_std=0.01)
    X[y == 2] *= np.repeat([1, 1.5], 3)[:, None]
    synthetic, labels = generate_synthetic_samples(SpliceSampler(random_state=0), X, y)
    constant, varying = (synthetic[labels == label].std(1) * 2**0.5 for label in (1, 2))
    assert np.abs(constant - 1).max() < 0.02
    assert np.mean((varying < 0.95) | (varying > 1.6)) > 0.1
    assert 0.5 < varying.min() < varying.max() < 3


def test_dropout_does_not_increase_rms_jitter():
    X, y = generate_tones([16, 16], (300, 6), noise_std=0.01)
    X[-1] = 0
    synthetic, _ = generate_synthetic_samples(SpliceSampler(random_state=0), X, y)
    assert synthetic.std(1).max() < 1.05 * X.std(1).max()


def test_single_sample_class_gets_the_rms_jitter_of_the_others():
    X, y = generate_tones([16, 16], (200, 1), noise_std=0.01)
    X[:100] *= 1.2
    synthetic, _ = generate_synthetic_samples(
        SpliceSampler(random_state=0, input_type="signal"), X, y
    )
    assert np.log(synthetic.std(1)).std() == pytest.approx(np.log(1.2) / 2, rel=0.4)


def test_speed_jitter_is_unbiased_for_single_sample_calls():
    sampler = SpliceSampler().fit(*generate_tones([16, 16], (6, 6)))
    synthetic = np.vstack([sampler.sample({1: 1}, random_state=seed)[0] for seed in range(60)])
    phase_steps = np.diff(np.unwrap(np.angle(hilbert(synthetic))))[:, 100:-100]
    speed_ratios = 16 * phase_steps.mean(1) / (2 * np.pi)
    assert abs(speed_ratios.mean() - 1) < 0.0015 < speed_ratios.std()


@pytest.mark.parametrize("frame_class", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("sampler_name", SAMPLERS)
def test_discrete_columns_take_only_observed_values(sampler_name, frame_class, table_columns):
    X = frame_class(table_columns)
    synthetic, _ = generate_synthetic_samples(SAMPLERS[sampler_name](), X, TABLE_LABELS)
    assert list(synthetic.dtypes) == list(X.dtypes)
    for column in ("alarm", "machine", "load"):
        assert set(synthetic[column]) <= set(X[column])
    assert not set(synthetic["rms"]) <= set(X["rms"])


@pytest.mark.parametrize("sampler_name", SAMPLERS)
def test_one_hot_columns_stay_one_hot(sampler_name, table_columns):
    sampler = SAMPLERS[sampler_name]().fit(pd.DataFrame(table_columns), TABLE_LABELS)
    assert (sampler.sample({1: 300})[0].filter(like="side").sum(axis=1) == 1).all()


def test_categorical_dtype_is_preserved_and_text_column_raises(table_columns):
    X = pd.DataFrame(table_columns).assign(unit=pd.Categorical(7 * np.arange(40)))
    synthetic, _ = generate_synthetic_samples(SpliceSampler(random_state=0), X, TABLE_LABELS)
    assert synthetic["unit"].dtype == X["unit"].dtype
    assert synthetic["unit"].notna().all()
    with pytest.raises(ValueError, match="Column 'site' of X is not numeric"):
        SpliceSampler().fit(X.assign(site="north"), TABLE_LABELS)


def test_windows_with_an_appended_load_column_raise():
    X, y = generate_tones([9.3, 20.7], (12, 12), length=700, noise_std=0.3)
    with pytest.raises(ValueError, match="input_type"):
        SpliceSampler().fit(np.c_[X, np.arange(24) % 3], y)
