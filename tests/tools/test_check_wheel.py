import os
import sys
from importlib import metadata

import pytest

from tools.check_wheel import Installation, base_requirements, contents


def test_the_base_requirements_reach_deep_and_hold_no_extra():
    names = {found.name.lower() for found in base_requirements(metadata.distribution("tenonlab"))}
    assert {"torch", "sympy", "mpmath"} <= names
    assert not names & {
        "matplotlib",
        "mjviser",
        "imageio-ffmpeg",
        "torchrl",
        "submitit",
        "pytest",
        "numba",
    }


def test_a_file_that_came_and_went_is_noticed(tmp_path):
    os.utime(tmp_path, (0, 0))
    before = contents(tmp_path)
    (tmp_path / "lock").touch()
    (tmp_path / "lock").unlink()
    assert contents(tmp_path) != before


@pytest.mark.parametrize(
    ("code", "said"), [("import warnings; warnings.warn('old')", "a warning"), ("1 / 0", "with 1")]
)
def test_a_warning_or_a_failure_fails_the_check(tmp_path, code, said):
    with pytest.raises(SystemExit, match=said):
        Installation(tmp_path).run(sys.executable, "-c", code)
