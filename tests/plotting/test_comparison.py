import numpy as np
from imblearn.over_sampling import RandomOverSampler
from matplotlib.figure import Figure
from sklearn.linear_model import RidgeClassifier

from sklearn_vibgan.evaluation import compare_samplers
from sklearn_vibgan.plotting import ComparisonDisplay


def test_plot_shows_each_interval_verdict_and_literal_name():
    y = np.repeat([0, 1], [100, 10])
    X = np.random.default_rng(0).normal(size=(110, 4)) + 0.7 * y[:, None]
    samplers = {"_$a$": RandomOverSampler(random_state=0)}
    table = compare_samplers(samplers, RidgeClassifier(), X, y, groups=range(110))
    axes, result = ComparisonDisplay(table).plot(Figure().subplots(1, 2)).ax_, table.iloc[1]
    score_bar, difference_bar = (ax.collections[0].get_segments()[1][:, 0] for ax in axes)
    np.testing.assert_allclose(score_bar, result.mean_score + result.std_score * np.array([-1, 1]))
    np.testing.assert_allclose(difference_bar, [result.difference_low, result.difference_high])
    assert axes[1].texts[1].get_text() == result.verdict
    assert axes[0].get_yticklabels()[1].get_text() == "_$a$"
