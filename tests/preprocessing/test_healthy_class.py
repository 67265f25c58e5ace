import numpy as np
import pytest

from sklearn_vibgan.preprocessing.healthy_class import find_healthy_class, require_healthy_class


@pytest.mark.parametrize(
    ("classes", "healthy", "expected"),
    [
        (["inner", "NORMAL"], None, 1),
        (["inner"], None, 0),
        (["good", "ok", "worn"], None, None),
        (["healthy", "new"], "new", 1),
        ([0, 1], None, None),
        ([-1, 0], 0, 1),
    ],
)
def test_healthy_class_is_found_by_label(classes, healthy, expected):
    assert find_healthy_class(np.array(classes), healthy) == expected


def test_errors_name_the_healthy_parameter():
    with pytest.raises(ValueError, match=r"healthy must be one of the classes \[0, 1\].*'ok'"):
        find_healthy_class([0, 1], "ok")
    with pytest.raises(ValueError, match=r"hold_out needs the healthy class.*Pass healthy="):
        require_healthy_class([0, 1], None, "hold_out")
