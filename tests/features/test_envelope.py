import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from signals import generate_noise
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_vibgan import EnvelopeFeaturizer, Fault, with_speed
from sklearn_vibgan.datasets import defect_frequencies, make_bearing_faults

FS, LENGTH = 12_000, 4096
TIME = np.arange(LENGTH) / FS
NOISE = signal.lfilter([1, 1], 1, generate_noise(6, LENGTH))
FAULTS = {"inner": Fault(5.415, 1), "outer": Fault(3.585)}


def generate_modulated_tone(order, rpm, depth=0.4, carrier=3000):
    revolutions = np.cumsum(np.broadcast_to(rpm, LENGTH)) / 60 / FS
    return (1 + depth * np.cos(2 * np.pi * order * revolutions)) * np.sin(
        2 * np.pi * carrier * TIME
    )


@parametrize_with_checks([EnvelopeFeaturizer(fs=1000), EnvelopeFeaturizer(fs=1000, rpm=6000)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def compute_scipy_modulation(x):
    window = signal.get_window(("tukey", 0.25), x.shape[-1])
    windowed = signal.detrend(signal.detrend(x, type="constant") * window, type="constant")
    envelope = np.abs(signal.hilbert(windowed))[:, ::2]
    return envelope / envelope.mean(-1, keepdims=True) - window[::2] / window.mean()


def test_spectrum_matches_scipy_hilbert():
    featurizer = EnvelopeFeaturizer(fs=FS, band=(0, FS / 2), envelopes=["plain"])
    expected = (
        4 / LENGTH * np.abs(np.fft.rfft(compute_scipy_modulation(NOISE)))[:, 1 : LENGTH // 8 + 1]
    )
    assert_allclose(featurizer.fit_transform(NOISE), expected, atol=1e-4)
    assert_allclose(featurizer.frequencies_, np.fft.rfftfreq(LENGTH, 1 / FS)[1 : LENGTH // 8 + 1])


def test_order_spectrum_matches_scipy_zoom_fft():
    featurizer = EnvelopeFeaturizer(fs=FS, rpm=1234, band=(0, FS / 2), envelopes=["plain"])
    actual = featurizer.fit_transform(NOISE)
    frequencies = featurizer.orders_ * 1234 / 60
    zoom = signal.ZoomFFT(
        LENGTH // 2, frequencies[[0, -1]], len(frequencies), fs=FS / 2, endpoint=True
    )
    expected = 4 / LENGTH * np.abs(zoom(compute_scipy_modulation(NOISE)))
    assert np.abs(actual - expected).mean() < 0.02 * expected.mean()


@pytest.mark.parametrize("rpm", [600, 1500, 2400, np.linspace(1200, 2400, LENGTH)])
def test_peak_keeps_order_and_depth_at_constant_or_varying_speed(rpm):
    featurizer = EnvelopeFeaturizer(fs=FS, speed_channel=-1).fit(with_speed(NOISE, 2400))
    plain, _ = featurizer.transform(with_speed([generate_modulated_tone(7.5, rpm)], rpm)).reshape(
        2, -1
    )
    assert featurizer.orders_[plain.argmax()] == pytest.approx(7.5)
    assert plain.max() == pytest.approx(0.4, rel=0.03)


def test_band_selects_carrier():
    X = [
        generate_modulated_tone(3, 1800, carrier=1500)
        + generate_modulated_tone(7, 1800, carrier=4500)
    ]
    for band, order in [((1000, 2000), 3), ((4000, 5000), 7)]:
        featurizer = EnvelopeFeaturizer(fs=FS, rpm=1800, band=band, envelopes=["plain"]).fit(X)
        assert featurizer.orders_[featurizer.transform(X).argmax()] == pytest.approx(order)


def test_whitening_detects_impacts_60_db_below_tone():
    bunch = make_bearing_faults((5, 0, 5, 0), length=LENGTH, speeds=20, random_state=0)
    X = bunch.data + 1000 * np.sin(0.7 * np.arange(LENGTH))
    faults = {"outer": Fault(defect_frequencies()["outer"])}
    featurizer = EnvelopeFeaturizer(fs=bunch.fs, rpm=1200, faults=faults)
    prominence = featurizer.set_output(transform="pandas").fit_transform(X)["whitened_outer_x1"]
    assert prominence[5:].min() > 1.8 > prominence[:5].max()


def test_only_present_fault_is_prominent_despite_slip():
    X = [
        generate_modulated_tone(fault.order * 0.985, 1800) for fault in FAULTS.values()
    ] + 0.3 * NOISE[:2]
    featurizer = EnvelopeFeaturizer(fs=FS, rpm=1800, faults=FAULTS, envelopes=["plain"])
    features = featurizer.set_output(transform="pandas").fit_transform(X)
    assert features.idxmax(axis=1).tolist() == ["plain_inner_x1", "plain_outer_x1"]
    assert ((features > 1).sum(axis=1) == 1).all()


@pytest.mark.parametrize("faults", [None, FAULTS])
def test_features_do_not_depend_on_other_channels_or_windows(faults):
    rpm = np.linspace([600, 1800, 3000], [600, 2000, 3000], LENGTH, axis=1)
    X = with_speed(NOISE.reshape(3, 2, -1), rpm)
    featurizer = EnvelopeFeaturizer(fs=FS, speed_channel=-1, faults=faults)
    batched = featurizer.fit_transform(X)
    names = featurizer.get_feature_names_out()
    assert len(set(names)) == batched.shape[1] == 2 * 2 * len(featurizer.orders_)
    featurizer.fit(X[:, 1:])
    individual = np.vstack([featurizer.transform(window[None, 1:]) for window in X])
    assert_allclose(batched[:, [name.startswith("ch1_") for name in names]], individual, atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"rpm": 1800}, {"rpm": 1800, "faults": FAULTS}])
def test_features_ignore_unit_and_offset_and_are_zero_for_constant(options):
    featurizer = EnvelopeFeaturizer(fs=FS, **options).fit(NOISE)
    for scale in (1e-100, 1e-25, 1e25, 1e36):
        actual = featurizer.transform(scale * (NOISE + 50))
        assert_allclose(actual, featurizer.transform(NOISE), atol=1e-3)
    assert not featurizer.transform(np.ones((1, LENGTH))).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"faults": FAULTS}, "speed is needed"),
        ({"rpm": [1800] * 6}, "with_speed"),
        ({"rpm": 29.5}, "in Hz, multiply it by 60"),
        ({"rpm": 0}, "positive number"),
        ({"rpm": 30, "faults": FAULTS}, "at least 20084 points"),
        ({"rpm": 60_000, "faults": FAULTS}, "fs of 21660 Hz"),
        ({"rpm": 1800, "faults": {"outer": 3.585}}, "label to Fault"),
        ({"band": (2000, 7000)}, "Nyquist"),
        ({"band": (0.1, 0.4)}, "in Hz"),
        ({"envelopes": "plain"}, "must list"),
    ],
)
def test_fit_rejects_invalid_parameters(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        EnvelopeFeaturizer(fs=FS, **options).fit(NOISE)


def test_transform_rejects_speed_too_low_for_faults():
    featurizer = EnvelopeFeaturizer(fs=FS, speed_channel=-1, faults=FAULTS)
    with pytest.raises(ValueError, match="at rpm=60"):
        featurizer.fit(with_speed(NOISE, 1800)).transform(with_speed(NOISE, 60))


def generate_impact_response(fs, length, rpm, resonance_hz):
    """Return impacts at the outer race order that excite one resonance."""
    cycles = FAULTS["outer"].order * rpm / 60 * np.arange(length) / fs
    time_since_impact = cycles % 1 / (FAULTS["outer"].order * rpm / 60)
    phase = 2 * np.pi * resonance_hz * time_since_impact
    return np.exp(-0.05 * phase) * np.sin(phase)


def test_fault_prominence_does_not_depend_on_sampling_rate():
    x = generate_impact_response(FS, LENGTH, 1800, 3000) + 0.2 * generate_noise(LENGTH)
    upsampled = signal.resample(x, 16 * LENGTH) + 1e-3 * generate_noise(16 * LENGTH)
    expected, actual = (
        EnvelopeFeaturizer(fs=fs, rpm=1800, faults=FAULTS).fit_transform([window]).reshape(2, 2, 3)
        for fs, window in [(FS, x), (16 * FS, upsampled)]
    )
    assert expected[0, 1].min() > 1
    assert (actual[:, 1] > expected[:, 1] - 0.2).all()
    assert actual[0, 1, 0] > actual[0, 0, 0] + 1


@pytest.mark.parametrize("resonance_hz", [400, 60])
def test_default_band_includes_low_resonance_of_slow_machine(resonance_hz):
    fs, length = 25_600, 2**17
    impacts = generate_impact_response(fs, length, 20, resonance_hz)
    X = np.outer([0, 1], impacts) + 0.1 * generate_noise(2, length)
    featurizer = EnvelopeFeaturizer(fs=fs, rpm=20, faults=FAULTS).set_output(transform="pandas")
    healthy, faulty = featurizer.fit_transform(X)["plain_outer_x1"]
    assert healthy < 0.5 and faulty > 1.5


def test_default_band_without_speed_does_not_rise_with_sampling_rate():
    x = signal.resample(generate_modulated_tone(4, 1800), 16 * LENGTH)
    featurizer = EnvelopeFeaturizer(fs=16 * FS, envelopes=["plain"])
    depths = featurizer.fit_transform([x])[0]
    assert featurizer.frequencies_[depths.argmax()] == pytest.approx(120, abs=2)
    assert depths.max() == pytest.approx(0.4, rel=0.03)


def test_default_band_excludes_shaft_harmonics_of_each_window():
    rpm = np.array([[300], [1500]])
    harmonics = 10 * np.sin(2 * np.pi * 3 * rpm / 60 * TIME)
    X = with_speed(harmonics + [generate_modulated_tone(8, speed) for speed in rpm], rpm)
    featurizer = EnvelopeFeaturizer(fs=FS, speed_channel=-1, envelopes=["plain"])
    depths = featurizer.fit_transform(X)
    assert_allclose(featurizer.orders_[depths.argmax(1)], 8, atol=0.1)
    assert_allclose(depths.max(1), 0.4, rtol=0.1)


@pytest.mark.parametrize(("orders", "slip"), [((7.39, 7.18), 0.03), ((5.0, 5.4), 0.1)])
def test_orders_within_slip_raise_with_both_labels(orders, slip):
    faults = {"inner": Fault(orders[0], 1), "outer": Fault(3), "roller": Fault(orders[1], 0.4)}
    with pytest.raises(ValueError, match=r"slip=(?=.*'inner')(?=.*'roller')"):
        EnvelopeFeaturizer(fs=FS, rpm=1800, faults=faults, slip=slip).fit(NOISE)


def test_unresolved_orders_raise_with_both_labels():
    faults = {"inner": Fault(7.39), "roller": Fault(7.37)}
    with pytest.raises(ValueError, match=r"revolutions to resolve 'roller'.*'inner'"):
        EnvelopeFeaturizer(fs=FS, rpm=1800, faults=faults, slip=0).fit(NOISE)


def test_peak_in_overlapping_slip_ranges_counts_for_nearer_fault():
    faults = {"low": Fault(20), "high": Fault(21.2)}
    X = [generate_modulated_tone(order, 1800) for order in (20.3, 20.9)] + 0.3 * NOISE[:2]
    featurizer = EnvelopeFeaturizer(fs=FS, rpm=1800, faults=faults, slip=0.05, envelopes=["plain"])
    fundamentals = featurizer.fit_transform(X)[:, ::3]
    assert (fundamentals.diagonal() > fundamentals[::-1].diagonal() + 1).all()


@pytest.mark.parametrize("unit", [1 / 60, 2 * np.pi / 60, 60])
def test_transform_rejects_speed_in_other_unit(unit):
    featurizer = EnvelopeFeaturizer(fs=FS, speed_channel=-1).fit(with_speed(NOISE, 1800))
    with pytest.raises(ValueError, match=r"speed_channel.*in Hz"):
        featurizer.transform(with_speed(NOISE, 1800 * unit))


def test_transform_accepts_exactly_rpm_limits():
    featurizer = EnvelopeFeaturizer(fs=FS, speed_channel=-1, faults=FAULTS)
    low, high = featurizer.fit(with_speed(NOISE[:2], [600, 6000])).rpm_limits_
    assert featurizer.transform(with_speed(NOISE[:2], [1.001 * low, 0.999 * high])).any()
    for rpm in (0.999 * low, 1.001 * high):
        with pytest.raises(ValueError, match="rpm"):
            featurizer.transform(with_speed(NOISE[:1], rpm))
