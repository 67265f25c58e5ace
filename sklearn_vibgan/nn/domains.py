"""What the denoising generator needs of an input type, and its definition for images and tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..utils.arrays import select_spaced_indices
from ..utils.random import sample_normal, sample_uniform
from .tokenizers import PatchTokenizer, TimeSliceTokenizer

type Network = Callable[[Tensor], Tensor]  # (n_samples, n_tokens, n_inputs) -> (..., n_outputs)

_MIN_STD = 1e-6  # samples are normalized to about [-1, 1]
_N_NEIGHBORS = 5
_MAX_CLASS_ROWS = 256  # of a table, among which neighbors are searched


@dataclass(frozen=True)
class Condition:
    """A batch of drafts, and what the network is told of them at every noise level.

    `clean` is `draft` standardized. `statistics` has the shape (n_samples, n_statistics).
    """

    draft: Tensor
    clean: Tensor
    statistics: Tensor
    labels: Tensor


class Domain[C: Condition](nn.Module):
    """The noise, tokens and conditioning of one input type. It has no trainable parameter.

    A token has `n_inputs` elements and gives `n_outputs`. `n_positions` is the number of tokens,
    or 1 if it varies and their position is irrelevant.
    """

    n_inputs: int
    n_outputs: int
    n_positions: int
    n_statistics: int

    def compute_condition(self, draft: Tensor, labels: Tensor) -> C:
        """Standardize and describe a batch of drafts."""
        raise NotImplementedError

    def sample_noise(self, condition: C, rng: torch.Generator) -> Tensor:
        """Return noise with the shape and the variance of ``condition.clean``."""
        raise NotImplementedError

    def apply_network(self, network: Network, noisy: Tensor, condition: C) -> Tensor:
        """Tokenize `noisy`, and convert the output of `network` to a velocity of its shape."""
        raise NotImplementedError

    def compute_squared_error(self, error: Tensor, condition: C) -> Tensor:
        """Reduce the error of a velocity to a scalar loss."""
        return error.square().mean()

    def restore_sample(self, x: Tensor, condition: C) -> Tensor:
        """Convert denoised samples to the scale of ``condition.draft``."""
        raise NotImplementedError


class _FixedShapeDomain(Domain[Condition]):
    """A domain whose tokens are the patches of a tokenizer."""

    def __init__(self, tokenizer: PatchTokenizer, n_statistics: int) -> None:
        super().__init__()
        self.tokenizer, self.n_statistics = tokenizer, n_statistics
        self.n_inputs, self.n_outputs = tokenizer.n_inputs, tokenizer.n_outputs
        self.n_positions = tokenizer.n_tokens

    def apply_network(self, network: Network, noisy: Tensor, condition: Condition) -> Tensor:
        return self.tokenizer.decode(network(self.tokenizer.encode(noisy)))


class ScalogramDomain(_FixedShapeDomain):
    """Images of shape (n_channels, n_scales, n_times), standardized scale by scale.

    The noise is the draft with random Fourier phases along time. All scales share the phases, so
    it keeps their periodicity and their correlation, and loses the shape of the impacts.
    """

    def __init__(self, shape: Sequence[int], n_tokens: int) -> None:
        super().__init__(TimeSliceTokenizer(shape, n_tokens), 2 * shape[0] * shape[1])

    def compute_condition(self, draft: Tensor, labels: Tensor) -> Condition:
        std, mean = torch.std_mean(draft, -1, correction=0, keepdim=True)
        statistics = torch.cat([mean, std], -1).flatten(1)
        return Condition(draft, (draft - mean) / (std + _MIN_STD), statistics, labels)

    def sample_noise(self, condition: Condition, rng: torch.Generator) -> Tensor:
        spectrum = torch.fft.rfft(condition.clean)
        phase = (
            2 * torch.pi * sample_uniform(spectrum, rng, len(spectrum), 1, 1, spectrum.shape[-1])
        )
        spectrum = spectrum * torch.complex(phase.cos(), phase.sin())
        return torch.fft.irfft(spectrum, condition.clean.shape[-1])

    def restore_sample(self, x: Tensor, condition: Condition) -> Tensor:
        """Give each scale the draft's distribution of values, so no magnitude becomes negative."""
        ranks = x.detach().argsort(stable=True).argsort(stable=True)
        std = condition.draft.std(-1, correction=0, keepdim=True)
        # Ranks have no gradient, so the second term, which is zero, supplies that of a rescaling.
        return condition.draft.sort().values.gather(-1, ranks) + std * (x - x.detach())


class TableDomain(_FixedShapeDomain):
    """Rows of shape (1, n_features), with Gaussian noise.

    A draft is centered on the mean of its nearest real rows, and scaled by its class's deviation
    from such means. The noise is a random sum of those deviations. It is thus local, so it does
    not blend the clusters of a class, and it keeps the correlations between columns.

    `classes` holds the real rows of each class. `categorical_columns` keep the draft's values,
    because noise would turn one category into another.
    """

    rows: Tensor
    row_labels: Tensor
    noise_basis: Tensor
    std: Tensor
    minimum: Tensor
    maximum: Tensor

    def __init__(
        self, classes: Sequence[Tensor], categorical_columns: list[int], n_tokens: int
    ) -> None:
        super().__init__(PatchTokenizer(classes[0].shape[1:], n_tokens), classes[0].shape[-1])
        self.register_buffer("minimum", torch.stack([rows.amin(0) for rows in classes]))
        self.register_buffer("maximum", torch.stack([rows.amax(0) for rows in classes]))
        subsets = [rows[select_spaced_indices(len(rows), _MAX_CLASS_ROWS)] for rows in classes]
        sizes = [len(rows) for rows in subsets]
        self.register_buffer("rows", torch.cat(subsets), persistent=False)
        self.register_buffer("row_labels", torch.repeat_interleave(torch.tensor(sizes)), False)
        deviations = self.rows - self._compute_local_means(self.rows, self.row_labels)
        std = torch.stack([part.square().mean(0).sqrt() for part in deviations.split(sizes)])
        std[..., categorical_columns] = 0
        self.register_buffer("std", std)
        scales = (std * torch.tensor(sizes).sqrt()[:, None, None]).where(std > _MIN_STD, torch.inf)
        self.register_buffer("noise_basis", (deviations / scales[self.row_labels])[:, 0], False)

    def compute_condition(self, draft: Tensor, labels: Tensor) -> Condition:
        means, std = self._compute_local_means(draft, labels), self.std[labels]
        clean = (draft - means) / std.where(std > _MIN_STD, torch.inf)
        return Condition(draft, clean, means.flatten(1), labels)

    def sample_noise(self, condition: Condition, rng: torch.Generator) -> Tensor:
        is_own_class = condition.labels[:, None] == self.row_labels
        return ((is_own_class * sample_normal(is_own_class, rng)) @ self.noise_basis)[:, None]

    def restore_sample(self, x: Tensor, condition: Condition) -> Tensor:
        """No column leaves the range that it has in the class."""
        labels = condition.labels
        rows = condition.draft + self.std[labels] * (x - condition.clean)
        return rows.clamp(self.minimum[labels], self.maximum[labels])

    def _compute_local_means(self, x: Tensor, labels: Tensor) -> Tensor:
        """Average each sample's nearest real rows of its own class."""
        rows = self.rows[:, 0]
        distances = rows.square().sum(1) - 2 * x[:, 0] @ rows.T  # squared, less a constant
        distances = distances.masked_fill(labels[:, None] != self.row_labels, torch.inf)
        distances, indices = distances.topk(min(_N_NEIGHBORS, len(rows)), largest=False)
        weights = distances.isfinite()[:, None].to(x.dtype)  # a class may have fewer rows
        return weights @ rows[indices] / weights.sum(2, keepdim=True)
