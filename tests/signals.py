"""Seeded test signals. Periods and intervals are in time points."""

import numpy as np
import torch
from scipy.signal import lfilter

from sklearn_vibgan import with_speed
from sklearn_vibgan.preprocessing.input_type import InputType
from sklearn_vibgan.transforms.reference_set import ReferenceSet

# Sampling rate in Hz and window length of the signals that have a shaft speed.
FS, WINDOW_LENGTH = 12_000, 4096
DEFECT_ORDER, RESONANCE_HZ, ROTOR_ORDER = 4.3, 2500, 12


def generate_noise(*shape, seed=0):
    """Return white Gaussian noise of unit variance."""
    return np.random.default_rng(seed).standard_normal(shape)


def generate_labeled_noise(*sample_shape, class_sizes=(30, 10), seed=0):
    """Return white noise samples, of 256 time points by default, and their integer labels."""
    X = generate_noise(sum(class_sizes), *(sample_shape or (256,)), seed=seed)
    return X, np.repeat(np.arange(len(class_sizes)), class_sizes)


def generate_tones(periods, class_sizes, length=1024, noise_std=0.0, seed=0):
    """Return unit sinusoids of random phase, with one period for each class, and their labels."""
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(len(class_sizes)), class_sizes)
    cycles = np.arange(length) / np.asarray(periods)[y, None] + rng.random((len(y), 1))
    return np.sin(2 * np.pi * cycles) + noise_std * rng.standard_normal(cycles.shape), y


def apply_resonance(excitation, angular_frequency=1.1):
    """Filter along the last axis with one damped mode, given in radians per time point."""
    return lfilter([1], [1, -2 * 0.93 * np.cos(angular_frequency), 0.93**2], excitation)


def generate_impacts(interval, n_samples, length=1024, hop=None, noise_std=0.05, seed=None):
    """Return windows of one recording of periodic impacts, whose first is at time point 5.

    The windows start at random, or `hop` apart. The default seed is `interval`.
    """
    rng = np.random.default_rng(interval if seed is None else seed)
    impulses = np.zeros(60 * length)
    impact_times = np.arange(5, len(impulses) - interval, interval)
    impulses[impact_times] = rng.uniform(0.85, 1.15, len(impact_times))
    recording = apply_resonance(impulses) + noise_std * rng.standard_normal(len(impulses))
    if hop is None:
        starts = rng.integers(55 * length, size=n_samples)
    else:
        starts = hop * np.arange(n_samples)
    return recording[starts[:, None] + np.arange(length)]


def compute_revolutions(rpm, rng):
    """Return shaft angles in revolutions, from one speed per window or one per time point."""
    rates = np.reshape(rpm, (len(rpm), -1)) / 60 / FS
    return np.broadcast_to(rates, (len(rpm), WINDOW_LENGTH)).cumsum(1) + rng.random((len(rpm), 1))


def generate_bearing_windows(rpm, amplitude, seed=0):
    """Return impacts at `DEFECT_ORDER` that excite `RESONANCE_HZ`, and a speed channel."""
    rng = np.random.default_rng(seed)
    impulses = np.diff(np.floor(DEFECT_ORDER * compute_revolutions(rpm, rng)), prepend=np.nan) > 0
    response = apply_resonance(impulses, 2 * np.pi * RESONANCE_HZ / FS)
    return with_speed(amplitude * response + rng.normal(0, 0.05, impulses.shape), rpm)


def generate_rotor_windows(rpm, amplitude, hum_amplitude=0.0, hum_hz=700, seed=0):
    """Return two channels in quadrature at `ROTOR_ORDER`, a fixed tone, and a speed channel."""
    rng = np.random.default_rng(seed)
    angle = 2 * np.pi * (ROTOR_ORDER * compute_revolutions(rpm, rng)[:, None] - [[0], [0.25]])
    hum_cycles = hum_hz * np.arange(WINDOW_LENGTH) / FS + rng.random((len(rpm), 1, 1))
    signals = amplitude * np.sin(angle) + hum_amplitude * np.sin(2 * np.pi * hum_cycles)
    return with_speed(signals + rng.normal(0, 0.02, angle.shape), rpm)


def build_signal_reference_set(X, class_indices=None, *, has_speed=False, **options):
    """Return the `ReferenceSet` of windows, of one class by default and with the speed last."""
    class_indices = np.zeros(len(X), int) if class_indices is None else np.asarray(class_indices)
    vibration, rpm = (X[:, :-1], X[:, -1]) if has_speed else (X, None)
    return ReferenceSet(vibration, class_indices, InputType.SIGNAL, rpm=rpm, **options)


def create_generator(seed=0):
    return torch.Generator().manual_seed(seed)
