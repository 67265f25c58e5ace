import inspect
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import torch
from imblearn.over_sampling import SMOTE
from matplotlib import pyplot
from matplotlib.text import Text
from signals import generate_noise

from sklearn_vibgan import Fault, SpliceSampler, TACGANSampler, plotting, with_speed
from sklearn_vibgan.datasets import make_bearing_faults

pyplot.switch_backend("agg")

BEARING = make_bearing_faults(4, speeds=20, random_state=0)
X, y, FS = BEARING.data, BEARING.target, BEARING.fs
TONE = 3 * np.sin(2 * np.pi * 1000 * np.arange(1024) / FS)[None]
MARKUP_LABELS = ["_spare", r"$\broken{$", "<b>", "a"]
SAMPLE_DISPLAYS = [
    getattr(plotting, name)
    for name in plotting.__all__
    if hasattr(getattr(plotting, name), "from_samples")
]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def render_text(display):
    display.figure_.canvas.draw()
    return "\n".join(text.get_text() for text in display.figure_.findobj(Text))


@pytest.mark.parametrize("display", SAMPLE_DISPLAYS)
def test_labels_are_plain_text_and_synthetic_samples_are_optional_per_class(display):
    labels = np.repeat(MARKUP_LABELS, 4)
    text = render_text(display.from_samples(pd.DataFrame(X), list(labels), -X[:8], labels[:8]))
    assert all(word in text for word in [*MARKUP_LABELS, "real", "synthetic"])


def render_pixels(display):
    display.figure_.canvas.draw()
    return np.asarray(display.figure_.canvas.buffer_rgba())


@pytest.mark.parametrize("display", SAMPLE_DISPLAYS)
def test_speed_channel_is_excluded_if_declared_and_raises_otherwise(display):
    windows = with_speed(X, np.linspace(1100, 1300, len(X)))[:, ::-1]
    with torch.autocast("cpu"), torch.device("meta"):
        actual = display.from_samples(windows, y, windows, y, speed_channel=0, classes=["inner"])
    expected = display.from_samples(X, y, X, y, classes=["inner"])
    np.testing.assert_array_equal(render_pixels(actual), render_pixels(expected))
    with pytest.raises(ValueError, match="speed_channel=0"):
        display.from_samples(windows, y, windows, y)


@pytest.mark.parametrize("name", plotting.__all__)
def test_every_method_that_takes_windows_has_speed_channel(name):
    for _, method in inspect.getmembers(getattr(plotting, name), inspect.isroutine):
        if inspect.isfunction(getattr(method, "__func__", method)):
            parameters = inspect.signature(method).parameters
            assert ("X" in parameters) == ("speed_channel" in parameters)


def test_class_without_real_samples_is_drawn_in_synthetic_column():
    display = plotting.WaveformDisplay.from_samples(TONE, ["healthy"], TONE, ["inner"])
    titles = [ax.get_title() for ax in display.ax_.flat]
    assert titles == ["healthy, real", "", "", "inner, synthetic"]


def test_order_spectrum_aligns_speeds_and_gives_modulation_depth():
    rpm, times = np.array([900, 1300, 1800]), np.arange(8192) / FS
    envelope = 1 + 0.4 * np.cos(2 * np.pi * 3.5 * rpm[:, None] / 60 * times)
    windows = with_speed(envelope * np.sin(2 * np.pi * 3000 * times), rpm)
    display = plotting.EnvelopeSpectrumDisplay.from_samples(
        windows, [0] * 3, fs=FS, speed_channel=-1, faults={"outer": Fault(3.5)}
    )
    orders, depths = display.curves[0]["real"]
    assert (orders[depths.argmax()], depths.max()) == pytest.approx((3.5, 0.4), abs=0.03)
    assert display.marks == {"outer": 3.5}
    assert "Order" in display.xlabel


@pytest.mark.parametrize(
    ("low", "high", "unit"),
    [
        (47, 5400, "Hz"),
        (150, 4800, "Hz"),
        (1100, 8000, "Hz"),
        (2100, 2900, "Hz"),
        (0.1, 0.4, "point"),
    ],
)
def test_precomputed_scalogram_has_correct_unit_and_disjoint_tick_labels(low, high, unit):
    display = plotting.ScalogramDisplay.from_samples(
        np.ones((1, 1, 16, 7)), [0], frequencies=np.geomspace(low, high, 16)
    )
    display.figure_.canvas.draw()
    ax = display.ax_[0, 0]
    labels = [
        label
        for label in ax.get_yticklabels(which="both")
        if low <= label.get_position()[1] <= high
    ]
    boxes = [label.get_window_extent() for label in labels if label.get_text()]
    assert ax.get_ylabel().endswith(f"{unit})")
    assert len(boxes) > 1 and not any(a.overlaps(b) for a, b in pairwise(boxes))


def test_spectrum_peaks_at_tone_frequency_and_integrates_to_its_power():
    channels = np.stack([0 * TONE, TONE], axis=1)
    display = plotting.SpectrumDisplay.from_samples(channels, ["a"], fs=FS, channel=1, unit="g")
    frequencies, density = display.ax_[0].lines[0].get_data()
    assert frequencies[density.argmax()] == 1000
    assert np.trapezoid(density, frequencies) == pytest.approx(4.5, rel=0.02)
    assert "g² / Hz" in display.ax_[0].get_ylabel()


def test_envelope_spectrum_peaks_at_defect_frequency():
    marks = {"BPFO": BEARING.defect_frequencies["outer"]}
    display = plotting.EnvelopeSpectrumDisplay.from_samples(
        X, y, fs=FS, defect_frequencies=marks, classes=["outer"]
    )
    curve, mark = display.ax_[0].lines
    peak = curve.get_xdata()[curve.get_ydata().argmax()]
    assert peak == pytest.approx(mark.get_xdata()[0], abs=FS / 1024)


def test_frequency_axis_demodulates_above_shaft_harmonics():
    times = np.arange(8192) / FS
    carrier = (1 + 0.4 * np.cos(2 * np.pi * 100 * times)) * np.sin(2 * np.pi * 3000 * times)
    windows = with_speed([carrier + 10 * np.sin(2 * np.pi * 60 * times)], 1200)
    display = plotting.EnvelopeSpectrumDisplay.from_samples(
        windows, [0], fs=FS, speed_channel=-1, orders=False
    )
    frequencies, depths = display.curves[0]["real"]
    assert (frequencies[depths.argmax()], depths.max()) == pytest.approx((100, 0.4), rel=0.1)


def test_scalogram_peaks_at_tone_frequency():
    display = plotting.ScalogramDisplay.from_samples(TONE, ["a"], fs=FS)
    peak = display.frequencies[display.windows["a"]["real"].mean(1).argmax()]
    assert peak == pytest.approx(1000, rel=0.05)


def test_precomputed_scalogram_is_drawn_unchanged():
    images = np.random.default_rng(0).random((1, 1, 5, 7))
    display = plotting.ScalogramDisplay.from_samples(images, [0])
    np.testing.assert_array_equal(display.ax_[0, 0].collections[0].get_array(), images[0, 0])


def test_amplitude_density_of_noise_is_gaussian():
    noise = 1e-6 * np.random.default_rng(0).normal(size=(100, 1000))
    x, density = plotting.AmplitudeDensityDisplay.from_samples(noise, [0] * 100).curves[0]["real"]
    expected = np.exp(-((x / 1e-6) ** 2) / 2) / np.sqrt(2 * np.pi)
    np.testing.assert_allclose(1e-6 * density, expected, atol=0.02)


def test_waveforms_use_given_axes_common_scale_and_milliseconds():
    _, axes = pyplot.subplots(1, 2)
    plotting.WaveformDisplay.from_samples(TONE, [0], TONE / 10, [0], fs=FS, ax=axes)
    assert axes[0].get_ylim() == axes[1].get_ylim()
    assert axes[1].lines[0].get_xdata()[-1] == pytest.approx(80, abs=0.1)


def test_mmd_is_largest_for_class_replaced_by_noise():
    X, y = make_bearing_faults(8, random_state=0, return_X_y=True)
    noise = generate_noise(*X.shape) * X[y == "outer"].std()
    held_out = make_bearing_faults(8, random_state=1).data
    X_synthetic = np.where((y == "outer")[:, None], noise, held_out)
    ax = plotting.MMDDisplay.from_samples(X, y, X_synthetic, y).ax_
    bars = zip(ax.get_yticklabels(), ax.patches, strict=True)
    discrepancies = {label.get_text(): bar.get_width() for label, bar in bars}
    assert discrepancies.pop("outer") > 0.3
    assert max(map(abs, discrepancies.values())) < 0.15


def test_from_estimator_uses_speed_channel_of_sampler_and_selected_classes():
    windows = with_speed(X, 1200)
    sampler = SpliceSampler(speed_channel=-1, random_state=0).fit(windows, y)
    display = plotting.SpectrumDisplay.from_estimator(sampler, windows, y, classes=["inner"])
    assert {label: list(curves) for label, curves in display.curves.items()} == {
        "inner": ["real", "synthetic"]
    }


def test_training_curves_show_every_loss_key_even_if_some_records_lack_it():
    history = [
        {"step": 1, "denoising_loss": 0.9, "duration": 2.0},
        {"step": 2, "denoising_loss": 0.7, "feature_matching_loss": 0.3},
    ]
    display = plotting.TrainingCurveDisplay(history).plot()
    assert {ax.get_title(): ax.lines[0].get_xydata().tolist() for ax in display.ax_} == {
        "denoising": [[1, 0.9], [2, 0.7]],
        "feature matching": [[2, 0.3]],
    }


def test_training_curves_show_history_of_fitted_gan():
    gan = TACGANSampler(max_steps=3, random_state=0).fit(X, y)
    display = plotting.TrainingCurveDisplay.from_estimator(gan)
    curves = {ax.get_title(): ax.lines[0].get_xydata() for ax in display.ax_}
    assert curves["critic"][-1].tolist() == [3, gan.history_[-1]["critic_loss"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["cage"]}, "among the labels"),
        ({"channel": 1}, "channel"),
        ({"X_synthetic": X}, "together"),
        ({"fs": 0}, "fs"),
        ({"defect_frequencies": {"BPFO": 172}}, "Pass both it and fs in Hz"),
        ({"fs": FS, "defect_frequencies": {"BPFO": [86, 172]}}, "one shaft speed"),
        ({"fs": FS, "faults": {"outer": Fault(3.5)}}, "rpm or speed_channel"),
        ({"fs": FS, "rpm": 1200, "orders": True, "defect_frequencies": {"a": 9}}, "axis of orders"),
        ({"fmax": -1}, "fmax"),
        ({"ax": [None]}, "4 panels"),
    ],
)
def test_invalid_input_raises(options, message):
    with pytest.raises(ValueError, match=message):
        plotting.EnvelopeSpectrumDisplay.from_samples(X, y, **options)


def test_sampler_without_sample_method_raises():
    with pytest.raises(TypeError, match="from_samples"):
        plotting.WaveformDisplay.from_estimator(SMOTE(), X, y)


def test_matplotlib_is_imported_only_when_drawing():
    code = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "from sklearn_vibgan.plotting import WaveformDisplay\n"
        "WaveformDisplay.from_samples([[0, 1]], [0])"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "make_axes" in result.stderr
    assert "matplotlib" in result.stderr.splitlines()[-1]
