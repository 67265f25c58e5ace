import numpy as np
import pytest
import torch
from torch.nn import functional as F

from sklearn_vibgan.nn.attention import PlanarAttention
from sklearn_vibgan.nn.transformer import Block, Encoder, EncoderSpec, compute_sinusoidal_positions
from sklearn_vibgan.utils.random import SeededWeights


def test_positions_follow_equations_9_and_10():
    angles = 7 / 1000 ** (2 * np.arange(1, 33) / 64)
    expected = np.stack([np.sin(angles), np.cos(angles)], 1).ravel()
    np.testing.assert_allclose(compute_sinusoidal_positions(65, 64)[7], expected, atol=1e-6)


@pytest.mark.parametrize(("width", "n_tokens"), [(8, 5), (4, 520)], ids=["fused", "planar"])
def test_attention_equals_twice_differentiable_attention(width, n_tokens):
    with SeededWeights(0):
        block, tokens = Block(EncoderSpec(width, 1, 2)), 3 * torch.randn(3, n_tokens, width)
    reference = Block(EncoderSpec(width, 1, 2, twice_differentiable=True))
    reference.load_state_dict(block.state_dict())
    torch.testing.assert_close(block.apply_attention(tokens), reference.apply_attention(tokens))


@pytest.mark.parametrize("std", [0.01, 1, 10], ids=["uniform", "moderate", "saturated"])
def test_planar_attention_matches_torch_in_output_and_gradient(std):
    rng = torch.Generator().manual_seed(0)
    inputs = (std * torch.randn(3, 4, 2, 300, generator=rng)).requires_grad_()
    output_gradient = torch.randn(4, 2, 300, generator=rng)
    actual = PlanarAttention.apply(*inputs)
    expected = F.scaled_dot_product_attention(*inputs.double().mT).mT.float()
    gradients = (torch.autograd.grad(x, inputs, output_gradient)[0] for x in (actual, expected))
    for result, reference in [(actual, expected), *zip(*gradients, strict=True)]:
        assert (result - reference).norm() < 1e-4 * reference.norm()


@pytest.mark.parametrize("post_norm", [True, False])
def test_n_outputs_gives_the_leading_tokens(post_norm):
    with SeededWeights(0):
        encoder = Encoder(EncoderSpec(8, 2, 2, post_norm=post_norm), 5)
        tokens, rng = torch.randn(3, 5, 8), torch.Generator()
    torch.testing.assert_close(encoder(tokens, rng, n_outputs=1), encoder(tokens, rng)[:, :1])
