"""With draft=False, windows keep their class's tones and impacts, and no recording is stored."""

import pickle

import numpy as np
import pytest
from scipy import signal, stats
from signals import FS, generate_labeled_noise, generate_noise, generate_rotor_windows

from sklearn_vibgan import with_speed

TIME = np.arange(1024)
TONE_PERIOD, IMPACT_INTERVAL = 90.3, 150  # time points
RESONANCE = 1.2  # radians per time point
IMPULSE_RESPONSE = np.exp(-np.arange(60) / 10) * np.sin(RESONANCE * np.arange(60))


def synthesize_windows(make_gan, X, count=40, **parameters):
    sampler = make_gan(draft=False, input_type="signal", **parameters).fit(X, np.zeros(len(X), int))
    return sampler.sample({0: count})[0]


def generate_harmonics():
    """Return a tone and its second harmonic, with a fixed relative phase."""
    rng = np.random.default_rng(0)
    phases = 2 * np.pi * (TIME / TONE_PERIOD + rng.random((6, 1)))
    return np.cos(phases) + 0.5 * np.cos(2 * phases) + 0.02 * rng.standard_normal(phases.shape)


def generate_identical_impacts():
    """Return periodic copies of `IMPULSE_RESPONSE`, which a matched filter can find."""
    rng = np.random.default_rng(0)
    impulses = (TIME + rng.integers(IMPACT_INTERVAL, size=(6, 1))) % IMPACT_INTERVAL == 0
    return signal.lfilter(IMPULSE_RESPONSE, 1, impulses) + 0.02 * rng.standard_normal(
        impulses.shape
    )


def measure_impact_intervals(X):
    return np.concatenate([np.diff(signal.find_peaks(abs(x), 0.4, distance=50)[0]) for x in X])


def find_peak_frequencies(X):
    frequencies, power = signal.welch(X, nperseg=1024, nfft=8192)
    return frequencies[power.argmax(-1)]


def test_harmonics_stay_phase_locked_with_a_random_start(make_gan):
    X = generate_harmonics()
    synthetic = synthesize_windows(make_gan, X)
    np.testing.assert_allclose(stats.skew(synthetic, 1), stats.skew(X, 1).mean(), atol=0.15)
    assert synthetic[:, 0].std() > 0.6 * X.std()


def test_impacts_keep_their_interval_shape_and_polarity(make_gan):
    synthetic = synthesize_windows(
        make_gan, generate_identical_impacts(), max_steps=5, denoising_steps=12
    )
    assert np.mean(abs(measure_impact_intervals(synthetic) - IMPACT_INTERVAL) < 4) > 0.95
    matched = signal.correlate(synthetic, IMPULSE_RESPONSE[None]) / np.sum(IMPULSE_RESPONSE**2)
    assert (matched.max(1) > 0.8).all()
    assert (matched.max(1) > -matched.min(1)).all()


def test_channels_keep_their_delay_and_noise_stays_gaussian(make_gan):
    source = generate_noise(6, 1027)
    channels = [source[:, 3 - delay :][:, :1024] for delay in (0, 1, 2, 3, 0, 2)]
    synthetic = synthesize_windows(make_gan, np.stack(channels, 1), denoising_steps=12)
    for channel, delay in ((1, 1), (3, 3), (5, 2)):
        leading, delayed = synthetic[:, 0, :-delay], synthetic[:, channel, delay:]
        assert np.corrcoef(leading.flat, delayed.flat)[0, 1] > 0.9
    assert abs(stats.kurtosis(synthetic, -1)).mean() < 0.2
    assert synthetic.std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("rpm", [600, 1500])
def test_tones_and_impact_rates_scale_with_speed_and_resonance_does_not(make_gan, rpm):
    parameters, ratio = {"speed_channel": -1, "speeds": [rpm]}, rpm / 1000
    tones = synthesize_windows(make_gan, with_speed(generate_harmonics(), 1000), **parameters)
    assert (tones[:, 1] == rpm).all()
    np.testing.assert_allclose(find_peak_frequencies(tones[:, 0]), ratio / TONE_PERIOD, rtol=0.03)
    X = with_speed(generate_identical_impacts(), 1000)
    impacts = synthesize_windows(make_gan, X, **parameters)[:, 0]
    intervals = measure_impact_intervals(impacts)
    assert np.median(intervals) == pytest.approx(IMPACT_INTERVAL / ratio, rel=0.02)
    resonance = 2 * np.pi * np.median(find_peak_frequencies(impacts))
    assert resonance == pytest.approx(RESONANCE, rel=0.1)


def test_mains_tone_keeps_its_frequency_in_the_fault_class(make_gan):
    X = generate_rotor_windows([900, 1800] * 3 + [1200] * 2, 0.2, hum_amplitude=1, hum_hz=50)
    sampler = make_gan(draft=False, speed_channel=-1).fit(X, ["healthy"] * 6 + ["fault"] * 2)
    synthetic, _ = sampler.sample({"fault": 4})
    assert set(synthetic[:, -1, 0]) == {900, 1800}
    np.testing.assert_allclose(FS * find_peak_frequencies(synthetic[:, 0]), 50, atol=1.5)


def test_synthetic_windows_are_no_closer_to_the_real_ones_than_new_recordings(make_gan):
    """The input has one burst per window, which a mean over the impacts would keep unchanged."""
    X = generate_noise(46, 1024) * (1 + 10 * (abs(TIME - 500) < 60))

    def compute_max_correlation(windows):
        queries, real = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (windows, X[:6]))
        return np.mean([signal.correlate(real, query[None]).max() for query in queries])

    synthetic = synthesize_windows(make_gan, X[:6])
    assert compute_max_correlation(synthetic) < 1.4 * compute_max_correlation(X[6:])


def test_fitted_sampler_stores_no_window_and_does_not_grow_with_the_class(make_gan):
    X, y = generate_labeled_noise(class_sizes=(600, 5))
    small, large = (pickle.dumps(make_gan(draft=False).fit(X[-n:], y[-n:])) for n in (105, 605))
    assert len(large) - len(small) < 0.1 * X[:500].size * 4
    with_drafts = make_gan().fit(X[-105:], y[-105:])
    window = with_drafts._sample_generator.reference_set.samples.data[-1].numpy().tobytes()
    assert window in pickle.dumps(with_drafts)
    assert window not in small
