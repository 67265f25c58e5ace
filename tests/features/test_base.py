import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from signals import generate_noise
from sklearn.base import clone
from sklearn.utils import estimator_checks

from sklearn_vibgan import (
    CWTTransformer,
    EnvelopeFeaturizer,
    IndicatorFeaturizer,
    MultiSTFTFeaturizer,
    with_speed,
)

# Each is linear in the amplitude of its input, and together they cover every code path.
LINEAR_TRANSFORMERS = [
    CWTTransformer(n_scales=12, n_times=16, device="cpu"),
    CWTTransformer(n_scales=12, n_times=None, device="cpu"),
    MultiSTFTFeaturizer(power=1, device="cpu"),
    MultiSTFTFeaturizer(power=1, summarize=False, device="cpu"),
]
parametrize_linear_transformers = pytest.mark.parametrize(
    "transformer",
    LINEAR_TRANSFORMERS,
    ids=["pooled cwt", "full cwt", "stft summary", "spectrograms"],
)
TRANSFORMERS = [CWTTransformer(n_scales=4), MultiSTFTFeaturizer(), IndicatorFeaturizer()]
parametrize_transformers = pytest.mark.parametrize("transformer", TRANSFORMERS, ids=str)


def generate_windows(*shape):
    return generate_noise(*(shape or (40, 256)))


def compute_features(transformer, X):
    return clone(transformer).fit_transform(X)


@estimator_checks.parametrize_with_checks(TRANSFORMERS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("estimator", TRANSFORMERS, ids=str)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_scikit_learn_feature_name_checks(estimator, check):
    check(type(estimator).__name__, clone(estimator))


@parametrize_transformers
def test_channels_are_transformed_independently(transformer):
    X = generate_windows(40, 3, 256)
    transformer = clone(transformer).set_output(transform="pandas")
    table = transformer.fit_transform(X)
    assert table.columns.is_unique
    assert_allclose(table.filter(regex="^ch1_"), compute_features(transformer, X[:, 1]), atol=1e-6)


@parametrize_transformers
@pytest.mark.parametrize(("channel", "names"), [(0, "12"), (1, "02"), (2, "01"), (-1, "01")])
def test_speed_channel_is_excluded_and_channel_indices_are_kept(transformer, channel, names):
    X = generate_windows(8, 2, 256)
    with_channel = (
        clone(transformer).set_params(speed_channel=channel).set_output(transform="pandas")
    )
    table = with_channel.fit_transform(np.insert(X, channel % 3, 1800, axis=1))
    assert_array_equal(table, compute_features(transformer, X))
    assert {name[2] for name in table} == set(names)


@parametrize_transformers
def test_undeclared_or_zero_speed_raises(transformer):
    X = with_speed(generate_windows(), np.linspace(900, 1800, 40))
    with pytest.raises(ValueError, match="speed_channel=1"):
        compute_features(transformer, X)
    fitted = clone(transformer).set_params(speed_channel=-1).fit(X)
    X[7, 1] = 0
    with pytest.raises(ValueError, match="sample 7"):
        fitted.transform(X)


@contextmanager
def use_float64_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@parametrize_transformers
@pytest.mark.parametrize(
    ("state", "length"),
    [
        (use_float64_default, 301),
        (partial(torch.autocast, "cpu"), 302),
        (torch.inference_mode, 303),
        (partial(torch.device, "meta"), 304),
    ],
)
def test_global_torch_state_does_not_change_features(transformer, state, length):
    X = generate_windows(3, length)  # a unique length, so that no cached filter bank is reused
    with state():
        result = compute_features(transformer, X)
    assert_array_equal(result, compute_features(transformer, X))


@pytest.fixture
def two_threads():
    thread_count = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(thread_count)


@parametrize_transformers
def test_threads_preserve_features_and_thread_count(transformer, two_threads):
    X = generate_windows(1100, 256)
    result = compute_features(transformer, X)
    with ThreadPoolExecutor() as pool:
        assert (torch.get_num_threads(), pool.submit(torch.get_num_threads).result()) == (2, 2)
    torch.set_num_threads(1)
    assert_allclose(result, compute_features(transformer, X), atol=1e-5)


def test_workers_run_torch_on_one_thread(two_threads, monkeypatch):
    thread_counts = []
    monkeypatch.setattr(
        MultiSTFTFeaturizer,
        "_write_features",
        lambda *arguments: thread_counts.append(torch.get_num_threads()),
    )
    MultiSTFTFeaturizer(device="cpu").fit_transform(generate_windows(1100, 256))
    assert thread_counts == [1, 1, 1]


@pytest.mark.timeout(30)
@pytest.mark.parametrize("error_class", [ZeroDivisionError, KeyboardInterrupt])
def test_worker_exception_reaches_caller_without_deadlock(two_threads, monkeypatch, error_class):
    def raise_error(*chunk):
        raise error_class

    X = generate_windows(1100, 256)
    featurizer = MultiSTFTFeaturizer().fit(X)
    monkeypatch.setattr(MultiSTFTFeaturizer, "_write_features", raise_error)
    for _ in range(100):
        with pytest.raises(error_class):
            featurizer.transform(X)


@parametrize_linear_transformers
def test_features_do_not_depend_on_chunk(transformer):
    X = generate_windows(1300, 2, 256)
    indices = [0, 700, 1299]
    assert_allclose(
        compute_features(transformer, X)[indices],
        compute_features(transformer, X[indices]),
        atol=1e-6,
    )


@parametrize_linear_transformers
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e6, 0), (1e25, 0), (1e-3, 1e6)])
def test_features_scale_with_unit_and_ignore_offset(transformer, scale, offset):
    result = compute_features(transformer, generate_windows() * scale + offset)
    assert_allclose(result / scale, compute_features(transformer, generate_windows()), atol=1e-5)


@parametrize_linear_transformers
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, np.ndarray.tolist])
def test_large_integers_do_not_overflow(transformer, container):
    X = (30_000 * np.sign(generate_windows())).astype(np.int16)
    assert_allclose(
        compute_features(transformer, container(X)),
        compute_features(transformer, X / 1.0),
        rtol=1e-6,
    )


@parametrize_linear_transformers
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", ">f8"])
def test_reversed_read_only_memmap_matches_array(transformer, dtype, tmp_path):
    np.save(tmp_path / "X.npy", generate_windows().astype(dtype))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")[:, ::-1]
    assert_allclose(
        compute_features(transformer, X),
        compute_features(transformer, np.array(X, float)),
        atol=1e-5,
    )


@parametrize_linear_transformers
def test_input_is_not_modified(transformer):
    X = generate_windows().astype(np.float32)
    compute_features(transformer, X)
    assert_array_equal(X, generate_windows().astype(np.float32))


@parametrize_transformers
@pytest.mark.parametrize("level", [0, 9.81])
def test_constant_window_gives_zeros(transformer, level):
    assert not compute_features(transformer, np.full((2, 200), level, np.float32)).any()


@pytest.mark.parametrize("transformer", [*LINEAR_TRANSFORMERS, IndicatorFeaturizer()], ids=str)
@pytest.mark.parametrize("length", [2, 20, 200, 1000, 4096])
def test_every_length_gives_one_name_per_column(transformer, length):
    transformer = clone(transformer)
    result = transformer.fit_transform(generate_windows(3, length))
    assert result.shape == (3, len(transformer.get_feature_names_out()))
    assert np.isfinite(result).all() and result.any(axis=1).all()


@parametrize_linear_transformers
@pytest.mark.parametrize(
    ("X", "hint"),
    [
        (generate_windows(40, 256, 3), "swap axes"),
        (generate_windows(5000), "make_windows"),
        ([generate_windows(256), generate_windows(200)], "make_windows"),
        (generate_windows(256, 1), "Time must come last"),
        (np.where(np.arange(40)[:, None] == 7, np.nan, generate_windows()), "sample 7"),
    ],
)
def test_invalid_input_raises_with_hint(transformer, X, hint):
    with pytest.raises(ValueError, match=hint):
        compute_features(transformer, X)


@parametrize_linear_transformers
def test_other_window_length_raises(transformer):
    with pytest.raises(ValueError, match=r"fitted on \(3, 256\)"):
        clone(transformer).fit(generate_windows(4, 3, 256)).transform(generate_windows(4, 3, 200))


@pytest.mark.parametrize(
    ("transformer", "scale"),
    [
        (IndicatorFeaturizer(), 1e20),
        (MultiSTFTFeaturizer(power=2), 1e20),
        (MultiSTFTFeaturizer(), 1e40),
        (CWTTransformer(n_scales=4), 1e37),
        (EnvelopeFeaturizer(fs=1000), 1e200),
    ],
    ids=str,
)
def test_amplitudes_that_overflow_float32_raise(transformer, scale):
    with pytest.raises(ValueError, match=r"X must have amplitudes.*larger unit"):
        compute_features(transformer, scale * generate_windows(2, 256))


@parametrize_transformers
def test_fit_records_speed_range(transformer):
    fitted = clone(transformer).set_params(speed_channel=-1)
    fitted.fit(with_speed(generate_windows(3, 256), [1200, 900, 1500]))
    assert fitted.input_summary_.rpm_range == (900, 1500)


@parametrize_transformers
def test_input_is_converted_in_chunks(transformer, monkeypatch):
    X = np.broadcast_to(generate_windows(1024), (2000, 1024))  # 16 MB once it is copied
    fitted = clone(transformer).set_params(device="cpu").fit(X[:2])
    fitted.transform(X[:2])
    write_features, signal_counts = fitted._write_features, []

    def record_chunk(signals, *arguments):
        signal_counts.append(len(signals))
        write_features(signals, *arguments)

    # tracemalloc sees only NumPy's memory; that of torch is proportional to the chunk.
    monkeypatch.setattr(fitted, "_write_features", record_chunk)
    tracemalloc.start()
    try:
        output = fitted.transform(X)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes - output.nbytes < X.nbytes / 4
    assert max(signal_counts) <= 128
    assert sum(signal_counts) == len(X)


@pytest.mark.parametrize(
    ("transformer", "message"),
    [
        (CWTTransformer(n_times=256), r"0\.2 GiB.*Lower n_scales or n_times"),
        (MultiSTFTFeaturizer(summarize=False), r"0\.1 GiB.*summarize=True"),
    ],
)
def test_output_larger_than_available_memory_raises(transformer, message, monkeypatch):
    memory = psutil.virtual_memory()._replace(available=2**26)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    with pytest.raises(MemoryError, match=message):
        compute_features(transformer, np.broadcast_to(generate_windows(1024), (4000, 1024)))


@pytest.mark.gpu
@parametrize_linear_transformers
def test_gpu_features_match_cpu(transformer):
    X = generate_windows(40, 3, 1024)
    on_gpu = compute_features(clone(transformer).set_params(device="cuda"), X)
    assert_allclose(on_gpu, compute_features(transformer, X), atol=1e-4)
