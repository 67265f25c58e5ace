import importlib
import re
from pathlib import Path


def test_gpu_benchmark_runs_on_cpu(monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    assert importlib.import_module("gpu").main(["--device", "cpu", "--quick"]) == 0
    output = capsys.readouterr().out
    assert output.count(",True\n") == 5
    assert len(re.findall(r"step 1: [\d.]+ % test accuracy", output)) == 2
