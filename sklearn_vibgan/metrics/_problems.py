"""The thresholds of the quality report, and the message for each failed measure."""

import numpy as np
from scipy import stats

from ._artifacts import ARTIFACT_NAMES, LimitCheck, find_failed_samples
from ._quality_evaluator import ClassMeasurements, compute_reference_quantile

_MIN_SCORE_RATIO = 0.5  # of a synthetic score to the real one
_MAX_ARTIFACT_FRACTION = 0.05
_SIGNIFICANCE_LEVEL = 0.05  # of the binomial test that more than that fraction fail

# Pairs of a correlation threshold, on a scale from independent real samples (0) to an exact
# duplicate (1), and the fraction of samples at or above it that is a problem. A splice reuses
# segments by design, so partial matches are a problem only if they are the majority.
_COPYING_THRESHOLDS = ((0.75, 0.2), (0.5, 0.5))
_CORRELATION_TOLERANCE = 1e-5  # rounding error of float32

_SCORE_DESCRIPTIONS = frozendict(
    fidelity="the fraction of samples near a real sample of the class",
    diversity="the RMS distance between two samples",
    label="the fraction of samples whose nearest real sample has their label",
)
_GAN_REMEDY = "With a GAN, lower noise_level, raise max_steps or set draft=True."
_REMEDIES = frozendict(
    fidelity="Check that the sampler's input_type matches X, and that X and X_synthetic have the "
    f"same units. {_GAN_REMEDY}",
    diversity="Fit the sampler on all the real samples of the class. With a GAN, set draft=True "
    "or raise max_steps.",
    label="Check that y_synthetic is in the order of X_synthetic, and that the sampler's healthy "
    f"is the healthy label. {_GAN_REMEDY}",
    copying="Use TACGANSampler or TransformerSTFTGANSampler, and raise noise_level or set "
    "draft=False. If X_synthetic is the output of fit_resample, drop its first len(X) samples.",
    lines=f"Set the sampler's input_type='signal', or use longer windows. {_GAN_REMEDY}",
    gaps="Use windows that contain several impacts, and set speed_channel if the speed varies. "
    f"{_GAN_REMEDY}",
    steadiness="Set the sampler's speed_channel, so that it splices only windows of equal speed. "
    f"{_GAN_REMEDY}",
    kurtosis=f"Set the sampler's input_type='signal', or use longer windows. {_GAN_REMEDY}",
    bounds="Check that the sampler's input_type matches X, and fit it on the same X: this "
    "package's samplers keep the limits of their training data. Clip any other output.",
)


def find_problems(
    synthetic: ClassMeasurements,
    real: ClassMeasurements,
    radius: float,
    artifact_checks: dict[str, list[LimitCheck]],
) -> dict[str, str]:
    """Return a message, with the value, its reference and a remedy, for each failed measure."""
    scores, real_scores = synthetic.compute_scores(radius), real.compute_scores(radius)
    findings = {name: _find_low_score(name, scores, real_scores) for name in _SCORE_DESCRIPTIONS}
    findings["copying"] = _find_copying(synthetic, real)
    for name in filter(artifact_checks.__contains__, ARTIFACT_NAMES):
        # Amplitude limits are physical, so they do not depend on the number of real samples.
        real_count = None if name == "bounds" else len(real.distances)
        findings[name] = _find_artifact(artifact_checks[name], real_count)
    problems = {
        name: f"{name}: {text} {_REMEDIES[name]}" for name, text in findings.items() if text
    }
    if np.isnan(real_scores["fidelity"]):
        problems["rows"] = (
            "rows: the class has 1 independent real sample; fidelity, diversity and label require "
            "at least 2. Add real samples to X that do not overlap, from another of the groups if "
            "groups is given."
        )
    elif np.isnan(scores["fidelity"]):
        problems["rows"] = (
            "rows: 0 synthetic samples have the speed of a real one; fidelity and label require "
            "at least 1. Add a recorded speed of this class to the sampler's speeds."
        )
    return problems


def _find_low_score(
    name: str, scores: dict[str, float], real_scores: dict[str, float]
) -> str | None:
    min_score = _MIN_SCORE_RATIO * real_scores[name]
    if not scores[name] < min_score:  # false for NaN
        return None
    return (
        f"{_SCORE_DESCRIPTIONS[name]} is {scores[name]:.2f}; real samples score "
        f"{real_scores[name]:.2f}, and the minimum is {min_score:.2f}."
    )


def _find_copying(synthetic: ClassMeasurements, real: ClassMeasurements) -> str | None:
    baselines = np.maximum(compute_reference_quantile(real.correlations), synthetic.chance_levels)
    for relative_threshold, fraction_limit in _COPYING_THRESHOLDS:
        thresholds = baselines + relative_threshold * (1 - baselines)
        is_duplicate = synthetic.correlations >= thresholds - _CORRELATION_TOLERANCE
        if is_duplicate.mean() >= fraction_limit:
            return (
                f"{is_duplicate.mean():.0%} of the samples (limit {fraction_limit:.0%}) are near "
                "duplicates: their median correlation with a real sample is "
                f"{np.median(synthetic.correlations[is_duplicate]):.2f}; independent real samples "
                f"reach {np.median(baselines[is_duplicate]):.2f}."
            )
    return None


def _compute_max_failure_count(sample_count: int, real_count: int | None) -> float:
    """Return how many samples may violate a limit that was estimated from `real_count` samples."""
    max_count = max(1, _MAX_ARTIFACT_FRACTION * sample_count)
    if real_count is None:
        return max_count
    # A further real sample lies beyond all of n real ones with a probability of 1 / (n + 1).
    chance_count = sample_count / (real_count + 1)
    critical_count = stats.binom.isf(_SIGNIFICANCE_LEVEL, sample_count, _MAX_ARTIFACT_FRACTION)
    return max(max_count, chance_count, critical_count)


def _find_artifact(checks: list[LimitCheck], real_count: int | None) -> str | None:
    """Describe the statistic and channel with the most violations, if too many samples fail."""
    has_failed = find_failed_samples(checks)
    max_count = int(_compute_max_failure_count(len(has_failed), real_count))
    if has_failed.sum() <= max_count:
        return None
    check = max(checks, key=lambda check: check.violations.sum(0).max())
    channel = check.violations.sum(0).argmax()
    value = np.median(check.values[check.violations[:, channel], channel])
    location = f" in vibration channel {channel}" if len(check.limits) > 1 else ""
    return (
        f"{has_failed.sum()} of {len(has_failed)} samples fail, and {max_count} may: their "
        f"{check.statistic}{location} has a median of {value:.4g}{check.unit}; the real samples "
        f"allow {'at most' if check.is_upper_limit else 'no less than'} "
        f"{check.limits[channel]:.4g}{check.unit}."
    )
