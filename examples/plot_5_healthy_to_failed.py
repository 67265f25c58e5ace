"""
Follow a bearing from healthy to failed
=======================================

A model is trained on healthy windows, the bearing's geometry and a nameplate speed that is 6 % off.
It then monitors a simulated bearing that develops an outer race defect, wears until the impacts
merge into noise, and stops. :doc:`/healthy_only` has the results on real bearings.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_vibgan import bearing_faults, make_diagnosis_pipeline
from sklearn_vibgan.datasets import make_bearing_faults
from sklearn_vibgan.evaluation import predict_recording
from sklearn_vibgan.plotting import TimelineDisplay

FS, LENGTH = 12_800, 8192
geometry = {"n_rollers": 9, "roller_diameter": 7.94, "pitch_diameter": 39.04, "contact_angle": 0}
machine = {"fs": FS, "length": LENGTH, "speeds": 29, **geometry}  # 29 Hz is 1740 rpm

X, y = make_bearing_faults((100, 0, 0, 0), random_state=0, return_X_y=True, **machine)
faults = {race: bearing_faults(**geometry)[race] for race in ("inner", "outer")}
model = make_diagnosis_pipeline(faults, fs=FS, rpm=1850, speed_tolerance=0.1, random_state=0)
model.fit(X, y)

# %%
# The bearing's life is 120 windows. The defect appears in window 40 and grows. From window 80,
# broadband noise replaces its impacts, and at window 110 the machine is switched off.

healthy = make_bearing_faults((120, 0, 0, 0), random_state=1, **machine).data
defective = make_bearing_faults((0, 0, 120, 0), random_state=2, **machine).data
noise = np.random.default_rng(0).standard_normal(healthy.shape)
age = np.arange(120)[:, None]
defect_gain = np.interp(age, [39, 40, 80, 95], [0, 1, 4, 0])
wear_gain = np.interp(age, [80, 110], [0, 6])
running = np.where(age < 40, healthy, defect_gain * defective) + wear_gain * noise
recording = np.where(age < 110, running, 0.005 * noise).ravel()

# %%
# The fault is named while its impacts last. The worn bearing has no defect frequency, so envelope
# analysis alone would label it healthy. Here it is "unknown", and its severity keeps rising.

timeline = predict_recording(model, recording, length=LENGTH, fs=FS)
figure, axes = plt.subplots(3, figsize=(8, 5.5), sharex=True, layout="constrained")
axes[0].plot(np.arange(0, len(recording), 8) / FS, recording[::8], linewidth=0.3, color="0.3")
axes[0].set_ylabel("Acceleration")
TimelineDisplay(timeline).plot(ax=axes[1:])
plt.show()
