import numpy as np
import pytest

from sklearn_vibgan import EnvelopeFeaturizer, Fault, InjectionSampler, bearing_faults
from sklearn_vibgan.datasets import defect_frequencies
from sklearn_vibgan.physics.kinematics import check_impact_period, compute_rpm_limits

SKF_6205 = {"n_rollers": 9, "roller_diameter": 0.3126, "pitch_diameter": 1.537, "contact_angle": 0}


def test_defect_frequencies_match_those_published_for_the_cwru_bearing():
    expected = {"inner": 5.4152, "outer": 3.5848, "roller": 4.7135, "cage": 0.39828}
    assert defect_frequencies(**SKF_6205) == pytest.approx(expected, rel=1e-3)


def test_rotating_defects_are_modulated_by_their_carrier():
    modulations = {label: fault.modulation for label, fault in bearing_faults(**SKF_6205).items()}
    expected = {"inner": 1, "outer": 0, "roller": 0.39828, "cage": 0}
    assert modulations == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("frequency", "rpm"), [(81.125, 1500), (162, 1797), (35.85, 600)])
@pytest.mark.parametrize("estimator_class", [EnvelopeFeaturizer, InjectionSampler])
def test_frequency_in_hz_as_order_raises(estimator_class, frequency, rpm):
    X = np.random.default_rng(0).standard_normal((4, 4096))
    estimator = estimator_class(faults={"outer": Fault(frequency)}, fs=48_000, rpm=rpm)
    with pytest.raises(ValueError, match=r"order of faults\['outer'\].*frequency in Hz"):
        estimator.fit(X, ["healthy"] * 4)


@pytest.mark.parametrize(
    ("order", "rpm"),
    [(81, 1500), (97.3, 15), (33.5, 120), (3.585, 20)],
    ids=["gear mesh", "wind turbine gearbox", "large bearing", "slow shaft"],
)
def test_high_order_and_slow_machine_pass_with_long_windows_only(order, rpm):
    faults, speeds = {"fault": Fault(order)}, np.array([rpm])
    check_impact_period(faults, speeds, 2**17, 25_600)
    with pytest.raises(ValueError, match=r"length of at least.*in Hz, multiply it by 60"):
        check_impact_period(faults, speeds, 32, 25_600)


def test_rpm_limits_give_three_impacts_and_the_minimum_interval():
    assert compute_rpm_limits({"a": Fault(3), "b": Fault(5)}, 1000, 1000, 4) == (60, 3000)
