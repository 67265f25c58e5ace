"""
Evaluating synthetic data
=========================

The quality report and the displays, for a GAN and for its baseline, ``SpliceSampler``. Both are
fitted on six simulated windows of each fault; ``max_steps`` is set low, so that the example runs
quickly. :doc:`/judging` explains the measures.
"""

import matplotlib.pyplot as plt
import pandas as pd

from sklearn_vibgan import SpliceSampler, TransformerSTFTGANSampler, plotting
from sklearn_vibgan.datasets import make_bearing_faults
from sklearn_vibgan.metrics import mmd_by_class, quality_report

bearing = make_bearing_faults(speeds=20, random_state=0)
X, y = bearing.data, bearing.target
samplers = {
    "SpliceSampler": SpliceSampler(random_state=0).fit(X, y),
    "TransformerSTFTGANSampler": TransformerSTFTGANSampler(max_steps=20, random_state=0).fit(X, y),
}
counts = dict.fromkeys(["inner", "outer", "roller"], 50)
for name, sampler in samplers.items():
    synthetic = sampler.sample(counts)
    print(name, quality_report(X, y, *synthetic), sep="\n", end="\n\n")


def plot_samplers(display, panel_count=1, **options):
    """Draw one display, of `panel_count` axes, for each sampler."""
    figure = plt.figure(figsize=(10, 1.2 + 1.9 * panel_count), layout="constrained")
    for subfigure, (name, sampler) in zip(figure.subfigures(1, 2), samplers.items(), strict=True):
        display.from_estimator(sampler, X, y, ax=subfigure.subplots(panel_count), **options)
        subfigure.suptitle(name)


# %%
# Impacts should keep their shape, and excite the same resonances.
inner_options = {"classes": ["inner"], "unit": "g"}
plot_samplers(plotting.WaveformDisplay, panel_count=2, fs=bearing.fs, **inner_options)

# %%
plot_samplers(plotting.ScalogramDisplay, panel_count=2, fs=bearing.fs, **inner_options)

# %%
plot_samplers(plotting.SpectrumDisplay, fs=bearing.fs, **inner_options)

# %%
# After Hilbert demodulation, the peak of the envelope spectrum must stay at the defect frequency.
marks = bearing.defect_frequencies
plot_samplers(
    plotting.EnvelopeSpectrumDisplay, fs=bearing.fs, defect_frequencies=marks, **inner_options
)

# %%
plot_samplers(plotting.AmplitudeDensityDisplay, **inner_options)

# %%
# Crosses should lie among the dots of their color. Distances between clusters are not meaningful.
plot_samplers(plotting.TSNEDisplay, max_rows=25)

# %%
# The MMD is computed against held-out windows, because synthetic ones lie close to their sources.
held_out = make_bearing_faults(50, speeds=20, random_state=1, return_X_y=True)
table = {
    name: mmd_by_class(*held_out, *sampler.sample(counts)) for name, sampler in samplers.items()
}
plotting.MMDDisplay(pd.DataFrame(table)).plot()

# %%
# Adversarial losses need not decrease, but no loss should diverge.
plotting.TrainingCurveDisplay.from_estimator(samplers["TransformerSTFTGANSampler"])
plt.show()
