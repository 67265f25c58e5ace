"""``python -m sklearn_vibgan``: oversampling and healthy-only training on simulated bearings."""

from typing import Any

import numpy as np
from imblearn.over_sampling import SMOTE
from sklearn.metrics import balanced_accuracy_score

from . import (
    CNNClassifier,
    SpliceSampler,
    TACGANSampler,
    TransformerSTFTGANSampler,
    bearing_faults,
    make_diagnosis_pipeline,
    with_speed,
)
from .datasets import make_bearing_faults
from .evaluation.reference_methods import classify_by_envelope_threshold, oversample_with_shifts

type LabeledWindows = tuple[np.ndarray, np.ndarray]

FS = 12_800  # Hz
GEOMETRY: dict[str, Any] = {"n_rollers": 9, "roller_diameter": 7.94, "pitch_diameter": 39.04}
FAULTS = {label: bearing_faults(**GEOMETRY)[label] for label in ("inner", "outer")}
SPEEDS_HZ = (15, 25, 35)
CNN_STEPS = 150


def simulate_windows(
    healthy_count: int, fault_count: int, speeds_hz: Any, length: int, seed: int
) -> LabeledWindows:
    """Return healthy windows and `fault_count` of each fault, with rpm as the last channel."""
    bearing: Any = make_bearing_faults(
        (healthy_count, fault_count, fault_count, 0),
        length=length,
        fs=FS,
        speeds=speeds_hz,
        noise=0.4,
        contact_angle=0,
        random_state=seed,
        **GEOMETRY,
    )
    labels = np.where(bearing.target == "normal", "healthy", bearing.target)
    return with_speed(bearing.data, bearing.rpm), labels


def print_error(method: str, y_true: np.ndarray, y_predicted: np.ndarray) -> None:
    print(f"  {method:<42}{1 - balanced_accuracy_score(y_true, y_predicted):6.1%}", flush=True)


def print_cnn_error(method: str, train: LabeledWindows, test: LabeledWindows) -> None:
    speed_channel = -1 if train[0].ndim == 3 else None
    cnn = CNNClassifier(speed_channel=speed_channel, max_steps=CNN_STEPS, random_state=0)
    print_error(method, test[1], cnn.fit(*train).predict(test[0]))


def run_known_machine_demo() -> None:
    print("\nSix windows of each fault; a CNN is tested on the same bearing and speed")
    X, y = simulate_windows(100, 6, SPEEDS_HZ[1], length=1024, seed=2)
    X_test, y_test = simulate_windows(100, 100, SPEEDS_HZ[1], length=1024, seed=3)
    train, test = (X[:, 0], y), (X_test[:, 0], y_test)
    print_cnn_error("no augmentation", train, test)
    print_cnn_error("circular shifts", oversample_with_shifts(*train, seed=0), test)
    samplers = {
        "SMOTE": SMOTE(random_state=0),
        "SpliceSampler": SpliceSampler(random_state=0),
        "untrained generator (max_steps=0)": TACGANSampler(max_steps=0, random_state=0),
        "TACGANSampler": TACGANSampler(random_state=0),
        "TransformerSTFTGANSampler": TransformerSTFTGANSampler(random_state=0),
    }
    for method, sampler in samplers.items():
        print_cnn_error(method, sampler.fit_resample(*train), test)


def run_other_speeds_demo() -> None:
    print("\nSix windows of each fault at one speed; a CNN is tested at two others")
    X_healthy, y_healthy = simulate_windows(100, 0, SPEEDS_HZ, length=2048, seed=0)
    X_faulty, y_faulty = simulate_windows(0, 6, SPEEDS_HZ[0], length=2048, seed=1)
    X, y = np.concatenate([X_healthy, X_faulty]), np.concatenate([y_healthy, y_faulty])
    test = simulate_windows(100, 100, SPEEDS_HZ[1:], length=2048, seed=4)
    print_cnn_error("no augmentation", (X, y), test)
    resampled = oversample_with_shifts(X, y, seed=0, speeds=X_healthy[:, -1, 0])
    print_cnn_error("resampling to other speeds", resampled, test)
    sampler = SpliceSampler(speed_channel=-1, random_state=0)
    print_cnn_error("SpliceSampler(speed_channel=-1)", sampler.fit_resample(X, y), test)


def run_healthy_only_demo() -> None:
    print("\nHealthy windows only; tested on inner and outer race faults")
    X, y = simulate_windows(100, 0, SPEEDS_HZ, length=4096, seed=0)
    X_test, y_test = simulate_windows(100, 100, SPEEDS_HZ, length=4096, seed=5)
    print_error("envelope analysis", y_test, classify_by_envelope_threshold(X, X_test, FAULTS, FS))
    model = make_diagnosis_pipeline(FAULTS, fs=FS, speed_channel=-1, random_state=0).fit(X, y)
    print_error("make_diagnosis_pipeline", y_test, model.predict(X_test))


def main() -> None:
    print("Balanced error on simulated bearings, one seed. The manual has real recordings.")
    run_known_machine_demo()
    run_other_speeds_demo()
    run_healthy_only_demo()


if __name__ == "__main__":
    main()
