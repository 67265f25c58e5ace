"""The package imports its dependencies lazily, and reports the version that it is built as."""

import subprocess
import sys
import tomllib
from pathlib import Path

import sklearn_vibgan


def test_transformer_imports_no_training_library():
    script = (
        "import sys, numpy, sklearn_vibgan as vibgan\n"
        "print('torch' in sys.modules)\n"
        "vibgan.MultiSTFTFeaturizer().fit_transform(numpy.eye(64))\n"
        "print(*({'skorch', 'imblearn', 'matplotlib', 'pooch'} & set(sys.modules)))\n"
        "print(vibgan.datasets.make_windows.__name__)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == ["False", "make_windows"]


def test_version_equals_that_of_the_distribution():
    pyproject = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    assert sklearn_vibgan.__version__ == pyproject["project"]["version"]
