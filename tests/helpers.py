"""Samplers with small settings, which several test modules share."""

from functools import partial

from sklearn_vibgan import SpliceSampler, TACGANSampler, TransformerSTFTGANSampler
from sklearn_vibgan.baselines import ACGANSampler, WGANGPSampler, WGANSampler


def configure_small_gan(sampler_class, **params):
    """Return a factory of seeded samplers that train for two steps."""
    return partial(sampler_class, max_steps=2, batch_size=8, random_state=0, **params)


GANS = {
    "tacgan": configure_small_gan(TACGANSampler, denoising_steps=1),
    "stft": configure_small_gan(TransformerSTFTGANSampler, denoising_steps=1),
}
DRAFT_SAMPLERS = {"splice": partial(SpliceSampler, random_state=0), **GANS}
DRAFT_FREE_SAMPLERS = {
    "tacgan-noise": configure_small_gan(TACGANSampler, draft=False, denoising_steps=1),
    "stft-noise": configure_small_gan(TransformerSTFTGANSampler, draft=False, denoising_steps=1),
    "acgan": configure_small_gan(ACGANSampler, width=4),
    "wgan": configure_small_gan(WGANSampler, width=4, stft_sizes=None),
    "wgan-gp": configure_small_gan(WGANGPSampler, width=4),
}
SAMPLERS = DRAFT_SAMPLERS | DRAFT_FREE_SAMPLERS


def generate_synthetic_samples(sampler, X, y):
    """Return the samples and labels that `fit_resample` appends to X and y."""
    X_resampled, y_resampled = sampler.fit_resample(X, y)
    return X_resampled[len(X) :], y_resampled[len(X) :]
