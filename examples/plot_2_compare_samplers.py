"""
Comparing samplers by cross-validation
======================================

Does oversampling improve this classifier? A simulated bearing has long healthy recordings at five
speeds, and short recordings of each fault at four of them. Each fold tests the faults at a speed
that is held out from their training data. :doc:`/verdict` explains the table.
"""

import matplotlib.pyplot as plt
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from sklearn_vibgan import MultiSTFTFeaturizer, SpliceSampler
from sklearn_vibgan.datasets import make_bearing_faults, make_windows
from sklearn_vibgan.evaluation import compare_samplers
from sklearn_vibgan.plotting import ComparisonDisplay

speeds_hz = [12, 16, 20, 25, 30]
healthy = make_bearing_faults((5, 0, 0, 0), length=40_960, speeds=speeds_hz, random_state=0)
faulty = make_bearing_faults((0, 4, 4, 4), length=6144, speeds=speeds_hz[:4], random_state=1)
windows = make_windows(
    [*healthy.data, *faulty.data],
    [*healthy.target, *faulty.target],
    length=2048,
    rpm=[*healthy.rpm, *faulty.rpm],
)

# %%
# The last channel of each window is the speed in rpm, so every step needs ``speed_channel=-1``.
model = make_pipeline(MultiSTFTFeaturizer(speed_channel=-1), StandardScaler(), LogisticRegression())
samplers = {
    "SMOTE": SMOTE(k_neighbors=3, random_state=0),
    "SpliceSampler": SpliceSampler(speed_channel=-1, random_state=0),
}
table = compare_samplers(
    samplers,
    model,
    windows.data,
    windows.target,
    groups=windows.groups,
    hold_out=windows.rpm,
    n_repeats=3,
)
ComparisonDisplay(table).plot()
table[["mean_score", "difference_low", "difference_high", "verdict"]].round(2)

# %%
# An interval that contains zero is "unclear": so few speeds cannot resolve the difference. The
# recalls show which faults are still missed.
plt.show()
table.filter(like="recall_").round(2)
