import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.dummy import DummyClassifier

from sklearn_vibgan.evaluation import predict_recording
from sklearn_vibgan.plotting import TimelineDisplay


def make_timeline(n_windows, **columns):
    timeline = pd.DataFrame(
        {"start": np.arange(n_windows), "label": "ok", "problem": None} | columns
    )
    timeline.attrs = {"unit": "s", "hop": 1}
    return timeline


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_aggregation_keeps_a_single_faulty_window_and_a_single_dead_one():
    timeline = make_timeline(50_000, **{"_$a$": 1.0 * (np.arange(50_000) == 777)})
    timeline.loc[30_000, "problem"] = "dead"
    ax = TimelineDisplay(timeline).plot(Figure().subplots()).ax_
    band, shading = (collection.get_paths()[0].vertices for collection in ax.collections)
    assert set(band[band[:, 1] == 1, 0]) == {700, 800}
    assert set(shading[:, 0]) == {30_000, 30_100}
    assert get_legend_labels(ax) == ["_$a$", "dead"]


def test_labels_are_drawn_if_there_are_no_probabilities():
    display = TimelineDisplay(make_timeline(3, label=["a", None, "b"])).plot(Figure().subplots())
    fractions = [line.get_ydata()[::2] for line in display.ax_.lines]
    np.testing.assert_array_equal(fractions, [[1, np.nan, 0], [0, np.nan, 1]])
    assert display.severity_ax_ is None


@pytest.mark.parametrize("n_axes", [1, 2])
def test_severity_has_its_own_axes_and_is_not_drawn_as_a_probability(n_axes):
    timeline = make_timeline(3, ok=[1, 0.5, 0], severity_db=[0, 12, 30])
    display = TimelineDisplay(timeline).plot(Figure().subplots(n_axes))
    (probability_line,), (severity_line,) = display.ax_.lines, display.severity_ax_.lines
    assert probability_line.get_ydata()[::2].tolist() == [1, 0.5, 0]
    assert severity_line.get_ydata()[::2].tolist() == [0, 12, 30]
    assert display.severity_ax_.get_ylabel() == "Severity (dB)"


def test_every_problem_is_shaded():
    model = DummyClassifier().fit(np.eye(2), ["ok", "ok"])
    problems = predict_recording(model, [0, 1], length=2).problem.cat.categories
    timeline = make_timeline(len(problems), ok=np.nan, problem=problems)
    ax = TimelineDisplay(timeline).plot(Figure().subplots()).ax_
    assert get_legend_labels(ax) == ["ok", *problems]
