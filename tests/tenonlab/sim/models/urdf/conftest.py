import pytest

import tenonlab
from tenonlab.sim.models import read_model
from toy import toy_config


@pytest.fixture
def load(tmp_path):
    """Compile a URDF's text."""

    def load(text):
        path = tmp_path / "robot.urdf"
        path.write_text(text, "utf-8")
        return read_model(str(path)).compile()

    return load


@pytest.fixture
def make(tmp_path):
    """An env of a URDF's text, whose actions are the torques on its joints."""

    def make(text, *overrides, **robot):
        path = tmp_path / "robot.urdf"
        path.write_text(text, "utf-8")
        config = toy_config(
            "num_envs=1",
            "task.events.scatter=null",
            "task.terminations.out_of_bounds=null",
            "task.episode_length_s=10",
            "task.physics.timestep=0.004",
            "task.actions.push.params={scale: 1.0, clip: [-100, 100]}",
            "robot.actuators.slides.damping=0",
            *overrides,
        )
        keys = {f"robot.{key}": value for key, value in robot.items()}
        env = tenonlab.make(config.merge({"robot.model": str(path)} | keys))
        env.reset()
        return env

    return make
