"""Extensions in temporary folders."""

import os
import sys

import gymnasium as gym
import pytest

from tenonlab.base.extension import PATH_VARIABLE
from tenonlab_cli import new


@pytest.fixture
def write_extension(tmp_path, monkeypatch):
    """Write the template under a name, and put its folder in the variable for this test alone."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv(PATH_VARIABLE, "")
    gym_ids, names = set(gym.registry), []

    def write(name, announce=True):
        folder = tmp_path / "my extensions (é)" / name
        new.main([str(folder)])
        names.append(name)
        if announce:
            monkeypatch.setenv(PATH_VARIABLE, os.environ[PATH_VARIABLE] + os.pathsep + str(folder))
        return folder

    yield write
    for module in [module for module in sys.modules if module.partition(".")[0] in names]:
        del sys.modules[module]
    for gym_id in set(gym.registry) - gym_ids:
        if not gym_id.startswith("Tenon-"):
            del gym.registry[gym_id]


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
