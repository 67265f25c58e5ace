"""The base class of the GANs' training steps."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ..nn import losses
from .batches import Batch, PairedBatchLoader
from .config import TrainingConfig
from .seeded_net import Factory, LossTerms, SeededNet

# Adam without momentum is RMSProp, so one optimizer serves all the networks of a GAN.
ADAM_BETAS, RMSPROP_BETAS = (0.5, 0.999), (0.0, 0.9)

type OptimizerSettings = dict[str, tuple[float, tuple[float, float]]]


class GANNet(SeededNet):
    """A generator and a critic. A subclass implements `update_networks`, one training step.

    ``module_`` holds all the networks by name and ``optimizer_`` has a parameter group for each,
    so a skorch callback that saves, freezes or schedules applies to all of them.
    """

    def __init__(self, module: dict[str, Factory], config: TrainingConfig, **params: Any) -> None:
        super().__init__(module, **params)
        self.config = config

    def build_module(self) -> nn.ModuleDict:
        """Build each network, and "average": the generator's exponential moving average."""
        networks = {name: factory() for name, factory in self.module.items()}
        return nn.ModuleDict(networks | {"average": copy.deepcopy(networks["generator"])})

    @property
    def generator_(self) -> Any:
        return self.module_["generator"]

    @property
    def critic_(self) -> Any:
        return self.module_["critic"]

    def update_networks(self, batches: list[Batch]) -> LossTerms:
        """Update every network. Return the terms to record, which include "train_loss"."""
        raise NotImplementedError

    def get_optimizer_settings(self) -> OptimizerSettings:
        """Return the learning rate and Adam's betas for each trainable network."""
        return {
            "generator": (self.config.generator_lr, ADAM_BETAS),
            "critic": (self.config.critic_lr, ADAM_BETAS),
        }

    def initialize_optimizer(self) -> Self:
        groups = [
            {"params": self.module_[name].parameters(), "lr": lr, "initial_lr": lr, "betas": betas}
            for name, (lr, betas) in self.get_optimizer_settings().items()
        ]
        self.optimizer_ = torch.optim.Adam(groups, fused=True)
        return self

    def resume_training(self, previous_net: Self) -> None:
        """Load the state of `previous_net`, but keep this net's learning rates if they differ."""
        self.load_state(*previous_net.copy_state())
        settings = self.get_optimizer_settings().values()
        for group, (lr, _) in zip(self.optimizer_.param_groups, settings, strict=True):
            if group["initial_lr"] != lr:
                group.update(lr=lr, initial_lr=lr)

    def iterate_batches(self, X: PairedBatchLoader) -> Iterator[list[Batch]]:
        return X.iterate_steps(self.completed_steps, self.rng)

    def forward_iter(self, *args: Any, **kwargs: Any) -> Iterator:
        raise NotImplementedError(
            "A GAN's net_ has no forward, predict or predict_proba. Call the sampler's sample or "
            "fit_resample method."
        )

    def on_epoch_begin(self, net: Self, **context: Any) -> None:
        super().on_epoch_begin(net, **context)
        self.module_.train()

    def train_step(self, batches: list[Batch]) -> dict[str, Any]:
        self._batches = batches  # for the callbacks' on_grad_computed
        try:
            terms = self.update_networks(batches)
        finally:
            del self._batches
        self._update_average()
        values = torch.stack(list(terms.values())).detach().cpu()  # the only synchronization
        terms = dict(zip(terms, values, strict=True))
        return {"loss": terms.pop("train_loss"), "terms": terms}

    def step_optimizer(self, network: nn.Module, loss: Tensor, retain_graph: bool = False) -> None:
        """Take one step on `loss` for `network` only: Adam skips parameters with no gradient."""
        parameters = {name: p for name, p in network.named_parameters() if p.requires_grad}
        if parameters:
            loss.backward(inputs=list(parameters.values()), retain_graph=retain_graph)
            self.notify(
                "on_grad_computed",
                named_parameters=parameters.items(),
                batch=self._batches,
                training=True,
            )
            self.optimizer_.step()
            for parameter in parameters.values():
                parameter.grad = None

    def generate_samples(self, batch: Batch) -> Tensor:
        """Return one synthetic sample for each label of `batch`."""
        return self.generator_(batch.draft, batch.labels, self.rng)

    def generate_critic_batches(self, batches: list[Batch]) -> Iterator[tuple[Batch, Tensor]]:
        """Yield each batch with its synthetic samples. Only the last keep the generator's graph."""
        for batch in batches:
            with torch.set_grad_enabled(batch is batches[-1]):
                synthetic = self.generate_samples(batch)
            yield batch, synthetic

    def compute_critic_scores(
        self, real: Tensor, synthetic: Tensor, labels: Tensor
    ) -> tuple[Tensor, ...]:
        """Return the scores of `real` and of `synthetic`, with no gradient for the generator."""
        samples = torch.cat([real, synthetic.detach()])
        return self.critic_(samples, labels.repeat(2), self.rng).chunk(2)

    def update_wasserstein_critic(
        self,
        real: Tensor,
        synthetic: Tensor,
        labels: Tensor,
        penalty: Callable[[Tensor], Tensor] | None,
    ) -> Tensor:
        """Take one critic step, and return its loss without the gradient `penalty`."""
        scores = self.compute_critic_scores(real, synthetic, labels)
        loss = total_loss = -losses.compute_wasserstein_distance(*scores)
        if penalty and self.config.penalty_weight:
            # One member of each pair suffices, and halves the cost of the second derivative.
            real, synthetic, labels = (tensor.chunk(2)[0] for tensor in (real, synthetic, labels))
            critic = partial(self.critic_, labels=labels, rng=self.rng)
            gradient_norms = losses.compute_gradient_norms(critic, real, synthetic, self.rng)
            total_loss = loss + self.config.penalty_weight * penalty(gradient_norms)
        self.step_optimizer(self.critic_, total_loss)
        return loss

    def compute_spectral_loss(
        self, name: str, weight: float, synthetic: Tensor, real: Tensor
    ) -> LossTerms:
        """Return the weighted energy distance on ``module_["statistics"]``, if the net has that."""
        if "statistics" not in self.module_:
            return {}
        statistics = self.module_["statistics"]
        distance = losses.compute_multi_stft_loss(statistics(synthetic), statistics(real))
        return {name: weight * distance}

    def update_generator(self, terms: LossTerms, retain_graph: bool = False) -> LossTerms:
        """Take one generator step on the sum of `terms`. Return them, plus "train_loss"."""
        total_loss = torch.stack(list(terms.values())).sum()
        self.step_optimizer(self.generator_, total_loss, retain_graph)
        return {**terms, "train_loss": total_loss}

    def _update_average(self) -> None:
        """The decay starts low, so that the initial weights do not dominate a short fit."""
        step = self.current_step
        update_average = get_ema_multi_avg_fn(min(self.config.ema_decay, step / (step + 9)))
        update_average(*map(_get_float_tensors, (self.module_["average"], self.generator_)), None)


def _get_float_tensors(network: nn.Module) -> list[Tensor]:
    """Return the parameters, and batch norm's running statistics."""
    return [t for t in (*network.parameters(), *network.buffers()) if t.is_floating_point()]
