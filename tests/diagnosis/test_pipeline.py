"""make_diagnosis_pipeline, trained on healthy windows alone."""

import numpy as np
import pytest

from sklearn_vibgan import Fault, bearing_faults, make_diagnosis_pipeline, with_speed
from sklearn_vibgan.datasets import make_bearing_faults
from sklearn_vibgan.evaluation import predict_recording

GEOMETRY = {"n_rollers": 9, "roller_diameter": 7.94, "pitch_diameter": 39.04, "contact_angle": 0}
FAULTS = {name: bearing_faults(**GEOMETRY)[name] for name in ("inner", "outer")}
FS, LENGTH, RPM = 12_800, 4096, 1800


def simulate_bearings(counts, seed):
    return make_bearing_faults(
        counts, length=LENGTH, fs=FS, speeds=RPM / 60, random_state=seed, **GEOMETRY
    )


@pytest.mark.parametrize(
    ("params", "channel_rpm"),
    [
        ({"rpm": RPM}, None),
        ({"speed_channel": -1}, RPM),
        ({"rpm": 0.92 * RPM, "speed_tolerance": 0.1}, None),
        ({"speed_channel": -1, "speed_tolerance": 0.1}, 1.08 * RPM),
    ],
)
def test_recording_from_healthy_to_stopped_is_diagnosed(params, channel_rpm):
    X, y = (healthy := simulate_bearings((30, 0, 0, 0), seed=0)).data, healthy.target
    model = make_diagnosis_pipeline(FAULTS, fs=FS, random_state=0, **params)
    model.fit(X if channel_rpm is None else with_speed(X, channel_rpm), y)
    later = simulate_bearings((1, 1, 1, 0), seed=2).data
    recording = np.concatenate([*later, 24 * later[0], later[1] / 1000])
    timeline = predict_recording(model, recording, length=LENGTH, rpm=channel_rpm)
    assert timeline.label[:4].tolist() == ["normal", "inner", "outer", "unknown"]
    assert timeline.severity_db[3] - timeline.severity_db[0] == pytest.approx(27.6, abs=0.1)
    assert timeline.problem[4] == "stopped"
    assert timeline.label.isna().tolist() == [False] * 4 + [True]


def test_speed_tolerance_keeps_close_faults_distinct():
    faults = {"first": Fault(5.0), "second": Fault(5.25)}
    model = make_diagnosis_pipeline(faults, fs=FS, rpm=RPM, speed_tolerance=0.2, random_state=0)
    model.fit(simulate_bearings((10, 0, 0, 0), seed=0).data, ["healthy"] * 10)
    assert model.classes_.tolist() == ["first", "healthy", "second", "unknown"]
