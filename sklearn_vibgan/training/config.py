"""The resolved configuration of a GAN's fit."""

from dataclasses import dataclass
from numbers import Integral

from sklearn.utils import check_scalar

from ..utils.parameters import check_counts, check_real


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """A sampler's parameters, validated and with every default resolved for the input type.

    The fields are named as the parameters are. `noise_level` is None for a generator that starts
    from noise alone. `stores_samples` is whether the fitted sampler keeps real samples.
    """

    net_class: type
    max_steps: int
    width: int
    generator_lr: float
    critic_lr: float
    ema_decay: float
    critic_steps: int = 1
    denoising_steps: int = 0
    noise_level: tuple[float, float] | None = None
    stores_samples: bool = False
    classifier_lr: float = 0.0
    adversarial_weight: float = 1.0
    class_weight: float = 0.0
    fake_weight: float = 0.0
    penalty_weight: float = 0.0
    scalogram_weight: float = 0.0
    stft_weight: float = 0.0
    max_weight: float = 0.0

    def __post_init__(self) -> None:
        check_scalar(self.max_steps, "max_steps", Integral, min_val=0)
        check_counts(critic_steps=self.critic_steps)
        check_real(self.ema_decay, "ema_decay", min_val=0, max_val=1, include_boundaries="left")
        for name, value in vars(self).items():
            if name.endswith(("_lr", "_weight")):
                check_real(value, name, min_val=0)

    @property
    def uses_drafts(self) -> bool:
        """Whether the generator regenerates drafts."""
        return self.noise_level is not None
