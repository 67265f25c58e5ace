"""Gradients and device placement of the transforms that the GAN losses use."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from signals import generate_noise
from torch.autograd import gradcheck, gradgradcheck
from torch.overrides import TorchFunctionMode

from sklearn_vibgan.dsp.cwt.transform import CWT
from sklearn_vibgan.dsp.fourier import (
    compute_stft,
    summarize_stft,
)
from sklearn_vibgan.dsp.magnitude import compute_magnitude


def generate_tensor(*shape, dtype=torch.float32):
    return torch.from_numpy(generate_noise(*shape)).to(dtype)


def write_scalograms(cwt, x):
    out = torch.empty_like(cwt(x))
    cwt.write_scalograms(x, out)
    return out


def build_transforms(device="cpu"):
    """Return every transform that a GAN differentiates, for a window length of 128."""
    frequencies = np.array([0.02, 0.1, 0.4])
    return {
        "full cwt": CWT(128, frequencies).to(device),
        "pooled cwt": CWT(128, frequencies, n_times=8).to(device),
        "unevenly pooled cwt": CWT(128, frequencies, n_times=50).to(device),
        "stft": lambda x: compute_magnitude(compute_stft(x, 16)),
        "odd stft": lambda x: compute_magnitude(compute_stft(x, 15, 7)),
    }


parametrize_transforms = pytest.mark.parametrize("name", build_transforms())


@parametrize_transforms
def test_first_and_second_derivatives_match_finite_differences(name):
    x = generate_tensor(2, 128, dtype=torch.float64).requires_grad_()
    with torch.random.fork_rng():
        assert gradcheck(build_transforms()[name], x, fast_mode=True)
        assert gradgradcheck(build_transforms()[name], x, fast_mode=True)


@parametrize_transforms
def test_gradient_penalty_is_finite_on_zero_signal(name):
    x = torch.zeros(2, 128, requires_grad=True)
    score = 1e3 * (build_transforms()[name](x) + 1).square().sum()
    (gradient,) = torch.autograd.grad(score, x, create_graph=True)
    gradient.square().sum().backward()
    assert gradient.isfinite().all()
    assert x.grad.isfinite().all()


@parametrize_transforms
def test_forward_and_backward_stay_on_device(name):
    x = torch.empty(2, 3, 128, device="meta", requires_grad=True)
    result = build_transforms("meta")[name](x)
    result.sum().backward()
    assert result.is_meta and x.grad.is_meta
    assert result.shape == build_transforms()[name](generate_tensor(2, 3, 128)).shape


@parametrize_transforms
def test_only_operations_supported_by_mps_are_used(name):
    class RejectUnsupportedOperations(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            assert "adaptive" not in function.__name__
            assert not (function.__name__ == "gather" and args[0].is_complex())
            result = function(*args, **kwargs or {})
            assert getattr(result, "dtype", None) not in (torch.float64, torch.complex128)
            return result

    transform, x = build_transforms("meta")[name], torch.empty(2, 128, device="meta")
    with RejectUnsupportedOperations():
        transform(x)


def test_gradient_free_paths_stay_on_device():
    x = torch.empty(2, 128, device="meta")
    assert write_scalograms(build_transforms("meta")["full cwt"], x).is_meta
    assert write_scalograms(build_transforms("meta")["pooled cwt"], x).is_meta
    assert summarize_stft(x, 16).is_meta


@pytest.mark.gpu
@parametrize_transforms
def test_gpu_values_and_gradients_match_cpu(name):
    results = []
    for device in ("cpu", "cuda"):
        x = generate_tensor(2, 128).to(device).requires_grad_()
        result = build_transforms(device)[name](x)
        result.square().sum().backward()
        results.append(torch.cat([result.flatten(), x.grad.flatten()]).numpy(force=True))
    assert_allclose(*results, atol=1e-4)
