"""
Real and synthetic windows
==========================

Two samplers oversample an inner race fault from six simulated windows. ``SpliceSampler`` crossfades
segments of them. ``TACGANSampler`` replaces part of such a window with noise, which its trained
generator removes. ``max_steps`` is set low here, so that the example runs quickly.

With a file name as its argument, this script trains for the default number of steps and saves the
figure, as for ``docs/_static/real_and_synthetic.png``.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from sklearn_vibgan import CWTTransformer, SpliceSampler, TACGANSampler
from sklearn_vibgan.datasets import make_bearing_faults

bearing = make_bearing_faults(speeds=20, random_state=0)
X, y, fs = bearing.data, bearing.target, bearing.fs
output_path = sys.argv[1] if len(sys.argv) > 1 else None
gan = TACGANSampler(max_steps=None if output_path else 20, random_state=1)

windows = {"One of six (simulated) windows": X[y == "inner"][0]}
for sampler in [SpliceSampler(random_state=0), gan]:
    X_synthetic, _ = sampler.fit(X, y).sample({"inner": 1})
    windows[type(sampler).__name__] = X_synthetic[0]

signals = np.stack(list(windows.values()))
cwt = CWTTransformer(fs=fs, fmin=500, n_times=None, flatten=False)
scalograms = cwt.fit_transform(signals)[:, 0]
times_ms = 1000 * np.arange(signals.shape[1]) / fs

figure, (top, bottom) = plt.subplots(
    2, 3, figsize=(9, 3.6), sharex=True, sharey="row", layout="constrained"
)
for column, (title, window) in enumerate(windows.items()):
    top[column].plot(times_ms, window, linewidth=0.6, color="#e07b00" if column else "#1f4e79")
    top[column].set_title(title, fontsize="medium")
    bottom[column].pcolormesh(
        times_ms,
        cwt.frequencies_ / 1000,
        scalograms[column],
        cmap="magma",
        vmax=scalograms.max(),
    )
    bottom[column].set_xlabel("Time (ms)")
top[0].set_ylabel("Amplitude (g)")
bottom[0].set_ylabel("Frequency (kHz)")

if output_path:
    figure.savefig(output_path, dpi=90, pil_kwargs={"optimize": True})
else:
    plt.show()
