"""Every sampler and the classifier, through scikit-learn's and imbalanced-learn's checks."""

import pytest
from imblearn.utils.estimator_checks import parametrize_with_checks as imblearn_checks
from sklearn.utils.estimator_checks import parametrize_with_checks as sklearn_checks

from sklearn_vibgan import (
    CNNClassifier,
    SpliceSampler,
    TACGANSampler,
    TransformerSTFTGANSampler,
)
from sklearn_vibgan.baselines import ACGANSampler, WGANGPSampler, WGANSampler

pytestmark = pytest.mark.filterwarnings("ignore:sampling_strategy requests no")

GAN_CLASSES = (
    TACGANSampler,
    TransformerSTFTGANSampler,
    ACGANSampler,
    WGANSampler,
    WGANGPSampler,
)
ESTIMATORS = [
    SpliceSampler(random_state=0),
    *(gan_class(max_steps=1, batch_size=4, random_state=0) for gan_class in GAN_CLASSES),
    CNNClassifier(max_steps=30, widths=(16, 16), learning_rate=0.02, random_state=0),
]


@sklearn_checks(ESTIMATORS)
def test_scikit_learn_check(estimator, check):
    check(estimator)


@imblearn_checks(ESTIMATORS)
def test_imbalanced_learn_check(estimator, check):
    check(estimator)
