"""The losses have their minimum, or their value, where their definition puts it."""

import numpy as np
import pytest
import torch

from sklearn_vibgan.nn import losses
from sklearn_vibgan.nn.transformer import Block, EncoderSpec
from sklearn_vibgan.utils.random import SeededWeights


def test_energy_distance_is_minimal_at_the_real_variance():
    synthetic, real = torch.randn(2, 20_000, 1, generator=torch.Generator().manual_seed(0))
    distances = [losses.compute_energy_distance(std * synthetic, real) for std in (0, 0.5, 1, 2)]
    assert np.argmin(distances) == 2


@pytest.mark.parametrize(("norm", "two_sided", "one_sided"), [(3, 4, 4), (0.5, 0.25, 0)])
def test_penalty_of_linear_critic_is_squared_gradient_norm_error(norm, two_sided, one_sided):
    real, synthetic = torch.zeros(4, 4), torch.ones(4, 4)
    gradient_norms = losses.compute_gradient_norms(
        lambda x: norm * x.sum(1) / 2, real, synthetic, torch.Generator()
    )
    assert losses.compute_gradient_penalty(gradient_norms) == two_sided
    assert losses.compute_lipschitz_penalty(gradient_norms) == one_sided


def test_attention_for_the_gradient_penalty_equals_fused_attention():
    with SeededWeights(0):
        fused, tokens = Block(EncoderSpec(8, 1, 2)), torch.randn(3, 5, 8)
    unfused = Block(EncoderSpec(8, 1, 2, twice_differentiable=True))
    unfused.load_state_dict(fused.state_dict())
    torch.testing.assert_close(unfused.apply_attention(tokens), fused.apply_attention(tokens))
