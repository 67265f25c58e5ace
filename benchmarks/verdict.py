"""Coverage and power of compare_samplers' verdict, and false positives of quality_report.

    python benchmarks/verdict.py coverage [--runs 200]
    python benchmarks/verdict.py power SOURCE ... [--runs 8] [--features fft] [--repeats 3]
    python benchmarks/verdict.py artifacts SOURCE ... [--runs 8]

"coverage" counts the "unclear" verdicts on simulated noise, where the true difference is zero.
"power" compares the verdict on SpliceSampler, from 6 real windows per fault, with its gain on 60
held-out windows per class. "artifacts" counts the classes in which quality_report flags held-out
real windows. recordings.py defines SOURCE. Run k has seed k.
"""

import argparse

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from recordings import build_few_shot_task, load_recordings
from scipy.fft import rfft
from scipy.sparse.csgraph import connected_components
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sklearn_vibgan import MultiSTFTFeaturizer, SpliceSampler
from sklearn_vibgan.evaluation import compare_samplers
from sklearn_vibgan.metrics import quality_report
from sklearn_vibgan.preprocessing.overlap import OverlapIndex

FEATURIZERS = {
    "stft": MultiSTFTFeaturizer(),
    "fft": FunctionTransformer(lambda X: np.abs(rfft(X)).reshape(len(X), -1)),
}
# The class sizes, the classifier, and the options of compare_samplers.
NOISE_CASES = {
    "3 faults of 6 samples": ((100, 6, 6, 6), LogisticRegression(), {}),
    "with 3 repeats": ((100, 6, 6, 6), LogisticRegression(), {"n_repeats": 3}),
    "with 3 groups": ((100, 6, 6, 6), LogisticRegression(), {"groups": np.arange(118) % 3}),
    "with 3 nearest neighbors": ((100, 6, 6, 6), KNeighborsClassifier(3), {}),
    "2 faults of 20 samples": ((100, 20, 20), LogisticRegression(), {}),
    "1 fault of 6 samples": ((100, 6), LogisticRegression(), {}),
    "scored by ROC AUC": ((100, 6), LogisticRegression(), {"scoring": "roc_auc"}),
}


def measure_coverage(options: argparse.Namespace) -> None:
    for name, (class_sizes, classifier, overrides) in NOISE_CASES.items():
        y, unclear_count = np.repeat(range(len(class_sizes)), class_sizes), 0
        parameters = {"groups": range(len(y))} | overrides
        for seed in range(options.runs):
            X = np.random.default_rng(seed).normal(size=(len(y), 8))
            samplers = {"SMOTE": SMOTE(k_neighbors=2, random_state=seed)}
            table = compare_samplers(samplers, classifier, X, y, **parameters)
            unclear_count += table.verdict["SMOTE"] == "unclear"
        coverage = unclear_count / options.runs
        standard_error = np.sqrt(coverage * (1 - coverage) / options.runs)
        print(f"{name:30}{coverage:5.0%} ± {standard_error:.0%}", flush=True)


def measure_power(options: argparse.Namespace) -> None:
    steps = FEATURIZERS[options.features], StandardScaler(), LogisticRegression(max_iter=1000)
    for recordings in map(load_recordings, options.sources):
        runs = []
        for seed in range(options.runs):
            X, y, X_test, y_test = build_few_shot_task(recordings, 6, seed)
            sampler = SpliceSampler(random_state=seed)
            reference_score, score = (
                balanced_accuracy_score(y_test, model.fit(X, y).predict(X_test))
                for model in (make_pipeline(*steps), make_pipeline(sampler, *steps))
            )
            # The windows of a short recording overlap, and then form one group.
            groups = connected_components(OverlapIndex(X).find_overlaps(np.arange(len(X))))[1]
            result = compare_samplers(
                {"splice": sampler},
                make_pipeline(*steps),
                X,
                y,
                groups=groups,
                n_repeats=options.repeats,
            ).loc["splice"]
            gain = score - reference_score
            runs.append(
                {
                    "runs": 1,
                    "mean gain in points": 100 * gain / options.runs,
                    "positive gain": gain > 0,
                    "better": result.verdict == "better",
                    "worse": result.verdict == "worse",
                    "gain in interval": result.difference_low <= gain <= result.difference_high,
                }
            )
        print(recordings.name, pd.DataFrame(runs).sum().round(1).to_dict(), flush=True)


def count_false_artifacts(options: argparse.Namespace) -> None:
    for recordings in map(load_recordings, options.sources):
        tasks = (build_few_shot_task(recordings, 6, seed) for seed in range(options.runs))
        flagged = [names for task in tasks for names in quality_report(*task).problems.values()]
        problem_counts = pd.Series([name for names in flagged for name in names]).value_counts()
        n_classes = options.runs * len(recordings.signals_by_class)
        print(
            f"{recordings.name:14}{len(flagged)} of {n_classes} classes", problem_counts.to_dict()
        )


def main() -> None:
    jobs = {
        "coverage": measure_coverage,
        "power": measure_power,
        "artifacts": count_false_artifacts,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("sources", nargs="*", default=["cwru"])
    parser.add_argument("--runs", type=int)
    parser.add_argument("--features", choices=FEATURIZERS, default="fft")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    options.runs = options.runs or (200 if options.job == "coverage" else 8)
    jobs[options.job](options)


if __name__ == "__main__":
    main()
