import pytest

import tenonlab
from toy import toy_config


@pytest.fixture
def guarded(tmp_path):
    """Builds toys whose dumps go to `tmp_path / "faults"`, and closes them after the test."""
    envs = []

    def build(*overrides, **options):
        envs.append(env := tenonlab.make(toy_config(), overrides=overrides, **options))
        env.guard.dump_dir = tmp_path / "faults"
        return env

    yield build
    for env in envs:
        env.close()
