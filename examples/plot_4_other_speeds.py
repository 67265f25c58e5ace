"""
Converting a fault to other shaft speeds
========================================

An outer race fault was recorded in six simulated windows at 900 rpm. ``SpliceSampler`` converts it
to the two other speeds of the healthy windows. The reference is simulated at those speeds, and is
not part of the training data.

The peaks of the envelope spectrum scale with the shaft speed, and the resonances of the spectrum
do not. The synthetic peaks have a lower mean, because slip and spectrum vary between windows.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_vibgan import SpliceSampler
from sklearn_vibgan.datasets import make_bearing_faults
from sklearn_vibgan.plotting import EnvelopeSpectrumDisplay, SpectrumDisplay

FS = 12_800


def simulate_windows(class_sizes, rpm, seed):
    options = {"length": 4096, "fs": FS, "speed_channel": True, "return_X_y": True}
    return make_bearing_faults(class_sizes, speeds=np.divide(rpm, 60), random_state=seed, **options)


healthy = simulate_windows((90, 0, 0, 0), [900, 1200, 1800], seed=0)
faulty = simulate_windows((0, 0, 6, 0), [900], seed=1)
X, y = (np.concatenate(parts) for parts in zip(healthy, faulty, strict=True))

figure, axes = plt.subplots(2, 2, figsize=(10, 5.5), sharex="col", layout="constrained")
for (left, right), rpm in zip(axes, [1200, 1800], strict=True):
    sampler = SpliceSampler(speed_channel=-1, speeds=rpm, random_state=0)
    converted = sampler.fit(X, y).sample({"outer": 30})
    real = simulate_windows((0, 0, 30, 0), [rpm], seed=2)
    options = {"fs": FS, "speed_channel": -1}
    EnvelopeSpectrumDisplay.from_samples(
        *real, *converted, orders=False, fmax=900, ax=left, **options
    )
    SpectrumDisplay.from_samples(*real, *converted, ax=right, **options)
    left.set_title(f"Envelope spectrum, converted to {rpm} rpm")
    right.set_title(f"Spectrum, converted to {rpm} rpm")
plt.show()
