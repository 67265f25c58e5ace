import pytest
import torch
from helpers import DRAFT_SAMPLERS, GANS, SAMPLERS

torch.set_num_threads(1)  # the suite runs one worker per core


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("requires a CUDA device")


@pytest.fixture(params=SAMPLERS)
def make_sampler(request):
    return SAMPLERS[request.param]


@pytest.fixture(params=DRAFT_SAMPLERS)
def make_draft_sampler(request):
    return DRAFT_SAMPLERS[request.param]


@pytest.fixture(params=GANS)
def make_gan(request):
    return GANS[request.param]


@pytest.fixture(params=["signal", "features"])
def input_type(request):
    return request.param
