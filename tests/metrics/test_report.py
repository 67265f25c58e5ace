import re

import numpy as np
import pandas as pd
import pytest
from signals import generate_noise
from sklearn.datasets import load_wine

from sklearn_vibgan import SpliceSampler
from sklearn_vibgan.datasets import make_bearing_faults, make_rotor_faults, make_windows
from sklearn_vibgan.metrics import quality_report

SIMULATORS = [make_bearing_faults, make_rotor_faults]


@pytest.fixture(scope="module", params=SIMULATORS)
def dataset(request):
    """Training windows, held-out windows of the same distribution, and the labels of both."""
    X, y = request.param(30, random_state=0, return_X_y=True)
    return X, request.param(30, random_state=1).data, y


def get_failing_classes(measure, report):
    return {label for label, problems in report.problems.items() if measure in problems}


def test_held_out_real_windows_pass(dataset):
    X, X_held_out, y = dataset
    report = quality_report(X, y, X_held_out, y)
    assert report.problems == {}
    assert "No problems found" in repr(report)


@pytest.mark.parametrize("make_dataset", SIMULATORS)
def test_default_splice_of_six_windows_per_class_passes(make_dataset):
    X, y = make_dataset(6, random_state=0, return_X_y=True)
    sampler = SpliceSampler(random_state=0).fit(X, y)
    assert quality_report(X, y, *sampler.sample(dict.fromkeys(y.tolist(), 60))).problems == {}


def test_white_noise_of_equal_rms_fails_fidelity(dataset):
    X, _, y = dataset
    report = quality_report(X, y, generate_noise(*X.shape) * X.std(-1, keepdims=True), y)
    assert get_failing_classes("fidelity", report) == set(y)
    for label, (score, reference) in report.table["fidelity"].iterrows():
        message = report.problems[label]["fidelity"]
        assert re.match(f"fidelity: .* is {score:.2f}; real samples score {reference:.2f}", message)
        assert "input_type" in message
        assert message in repr(report)


@pytest.mark.parametrize(
    "perturb",
    [
        lambda X: X,
        lambda X: np.roll(X, 333, axis=-1),
        lambda X: -1.1 * X + 0.02 * generate_noise(*X.shape),
        lambda X: np.concatenate([X[..., 100:], 0.1 * generate_noise(*X[..., :100].shape)], -1),
    ],
    ids=["identical", "rolled", "scaled with noise", "shifted"],
)
def test_minority_of_near_duplicates_fails_copying(dataset, perturb):
    X, X_held_out, y = dataset
    X_synthetic = X_held_out.copy()
    X_synthetic[::3] = perturb(X[::3])
    assert get_failing_classes("copying", quality_report(X, y, X_synthetic, y)) == set(y)


@pytest.mark.parametrize(("copy_count", "is_problem"), [(10, False), (30, True)])
def test_partial_duplicates_fail_copying_only_as_majority(copy_count, is_problem):
    (X, X_synthetic), y = generate_noise(2, 30, 1024), [0] * 30
    X_synthetic[:copy_count, :770] = X[:copy_count, :770]
    report = quality_report(X, y, X_synthetic, y, input_type="signal")
    assert bool(get_failing_classes("copying", report)) == is_problem


def test_copying_message_gives_correlation_reference_and_remedy():
    X, y = generate_noise(10, 1024), [0] * 10
    report = quality_report(X, y, X, y, input_type="signal")
    pattern = r"copying: 100% .* is 1\.00; independent real samples reach 0\.2\d\..*noise_level"
    assert re.match(pattern, report.problems[0]["copying"])


@pytest.mark.parametrize("distort", [lambda X: 10 * X, lambda X: X + 3 * X.std()])
def test_wrong_gain_or_offset_fails_fidelity(dataset, distort):
    X, X_held_out, y = dataset
    assert get_failing_classes("fidelity", quality_report(X, y, distort(X_held_out), y)) == set(y)


def test_small_gain_error_passes_fidelity_of_very_stationary_signal():
    period = np.convolve(generate_noise(1024), [1, 1], "same")
    X, y = period + 0.01 * generate_noise(10, 1024), [0] * 10
    report = quality_report(X, y, 1.1 * X, y, input_type="signal")
    assert not get_failing_classes("fidelity", report)


def test_permuted_labels_fail_label(dataset):
    X, X_held_out, y = dataset
    assert get_failing_classes("label", quality_report(X, y, X_held_out, y[::-1])) == set(y)


def test_one_repeated_sample_fails_diversity(dataset):
    X, X_held_out, y = dataset
    repeated = np.repeat(X_held_out[::30], 30, axis=0)
    assert get_failing_classes("diversity", quality_report(X, y, repeated, y)) == set(y)


def test_report_is_invariant_to_units(dataset):
    X, X_held_out, y = dataset
    gain = np.geomspace(1e-9, 1e6, 4)[:, None] if X.ndim == 3 else np.float64(1e-9)
    pd.testing.assert_frame_equal(
        quality_report(X * gain, y, X_held_out * gain, y).table,
        quality_report(X, y, X_held_out, y).table,
        atol=1e-3,
    )


def test_duplicate_search_covers_real_samples_beyond_max_rows():
    X, y = make_bearing_faults((0, 300, 0, 0), random_state=0, return_X_y=True)
    report = quality_report(X, y, X[1:6], y[1:6], max_rows=5)
    assert report.table["copying", "synthetic"].item() == pytest.approx(1)


@pytest.mark.parametrize("is_filtered", [False, True])
def test_overlapping_real_windows_do_not_raise_copying_reference(is_filtered):
    recordings, labels = make_bearing_faults(1, length=5000, random_state=0, return_X_y=True)
    windows = make_windows(recordings, labels, length=256, hop=16)
    X, y = windows.data - windows.data.mean(-1, keepdims=True), windows.target
    if is_filtered:
        X = np.fft.irfft(np.fft.rfft(X) * (np.arange(129) > 5))
    report = quality_report(X, y, X, y, groups=windows.groups if is_filtered else None, max_rows=30)
    assert report.table["copying", "real"].max() < 0.7


@pytest.mark.parametrize("shape", [(40, 256), (40, 2, 8, 32)])
def test_shifted_duplicates_of_noise_and_images_fail_copying(shape):
    X, y = generate_noise(*shape), np.repeat([0, 1], [30, 10])
    report = quality_report(X, y, np.roll(X, 9, axis=-1), y)
    assert get_failing_classes("copying", report) == {0, 1}


def test_feature_table_is_compared_by_column():
    X, y = load_wine(return_X_y=True, as_frame=True)
    assert quality_report(X[::2], y[::2], X[1::2], y[1::2]).problems == {}
    assert get_failing_classes("copying", quality_report(X, y, X, y)) == {0, 1, 2}
    assert get_failing_classes("fidelity", quality_report(X, y, X.iloc[:, ::-1], y)) == {0, 1, 2}


def test_class_with_one_real_sample_is_reported_as_unscored():
    X, y = make_bearing_faults((10, 1, 1, 1), random_state=0, return_X_y=True)
    report = quality_report(X, y, *make_bearing_faults(10, random_state=1, return_X_y=True))
    assert get_failing_classes("rows", report) == {"inner", "outer", "roller"}


def test_html_escapes_labels():
    X, y = generate_noise(8, 256), ["<b>$5 or $6"] * 8
    markup = quality_report(X, y, X, y)._repr_html_()
    assert "<b>" not in markup
    assert markup.count("&lt;b&gt;$5 or $6") == 2
    assert markup.startswith('<div class="tex2jax_ignore mathjax_ignore">')


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: quality_report(X, [0] * 4, X[:0], []), "0 sample"),
        (lambda X: quality_report(X, [0] * 4, X, [0] * 3), "y_synthetic .*4 synthetic"),
        (lambda X: quality_report(X, [0] * 4, X, ["0"] * 4), "y_synthetic .*'0'"),
        (lambda X: quality_report(X, [0] * 4, X, [0] * 4, input_type="image"), "'image' .*shape"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call(generate_noise(4, 256))
