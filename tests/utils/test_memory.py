import numpy as np
import pytest

from sklearn_vibgan.utils import memory


@pytest.mark.parametrize(
    ("membership", "limit_file"),
    [
        ("0::/", "memory.max"),
        ("0::/slurm/job/step", "slurm/job/memory.max"),
        ("5:cpu:/\n4:memory:/slurm/job", "memory/slurm/job/memory.limit_in_bytes"),
        ("4:memory:/docker/unseen", "memory/memory.limit_in_bytes"),
    ],
)
def test_allocation_above_the_cgroup_limit_raises(membership, limit_file, tmp_path, monkeypatch):
    (tmp_path / "cgroup").write_text(membership)
    monkeypatch.setattr(memory, "_CGROUP_MEMBERSHIP_FILE", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUP_ROOT_DIRECTORY", tmp_path)
    monkeypatch.setattr(memory.psutil, "LINUX", True)
    (tmp_path / limit_file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / limit_file).write_text("max\n")
    assert memory.allocate_array((2**25,), np.uint8, "").size == 2**25
    (tmp_path / limit_file).write_text(f"{2**24}\n")
    with pytest.raises(MemoryError, match="Use less"):
        memory.allocate_array((2**25,), np.uint8, "Use less.")
