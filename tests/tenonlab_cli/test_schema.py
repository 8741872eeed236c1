"""The JSON Schemas, judged by an independent validator and against the config's own checks."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from omegaconf import OmegaConf

from tenonlab.base.errors import ConfigError
from tenonlab.config.compose import compose
from tenonlab_cli._schemas import robot_schema, task_schema
from tenonlab_cli.main import main
from tenonlab_rl.cfg import check_run

CONFIG = Path(__file__).parents[2] / "config"
TASK = Draft7Validator(task_schema())
ROBOT = Draft7Validator(robot_schema())


def read(path):
    return OmegaConf.to_container(OmegaConf.load(path))


def problems(validator, data):
    return [f"{error.json_path}: {error.message}" for error in validator.iter_errors(data)]


def test_they_are_schemas():
    for validator in (TASK, ROBOT):
        Draft7Validator.check_schema(json.loads(json.dumps(validator.schema, allow_nan=False)))


@pytest.mark.parametrize("group", ["task", "term", "skill", "recipe", "robot"])
def test_every_shipped_file_passes(group):
    found = {
        path.name: problems(ROBOT if group == "robot" else TASK, read(path))
        for path in (CONFIG / group).glob("*.yaml")
    }
    assert found and not any(found.values()), found


@pytest.mark.parametrize(
    "mistake",
    [
        "num_envs=many",
        "task.decimation=1.5",
        "task.physics.integrator=verlet",
        "task.physics.gravity=[0,-9.81]",
        "task.rewards.fall.weight=high",
        "task.rewards.fall.func=tenonlab.mdp.is_termnated",
        "task.rewards.track_lin_vel_xy_exp.params.sd=1",
        "task.events.push_robot.params.velocity_range=3",
        "task.events.base_mass.params.asset_cfg.body_name=base",
        "task.observations.policy.terms.joint_pos.noise.nmin=0",
        "task.scene.components.height_scanner.params.resolution=fine",
        "task.scene.components.contact_forces.params.threshold=1",
        "robot.actuators.legs.stifness=1",
    ],
)
def test_it_marks_what_a_run_would_refuse(mistake):
    config = compose(["task=velocity_rough"])
    assert not problems(TASK, config.resolved)
    with pytest.raises(ConfigError):
        check_run(config.override(mistake))
    assert problems(TASK, config.override(mistake).resolved)


def test_an_editor_is_told_what_a_key_means():
    definitions = TASK.schema["definitions"]
    assert definitions["PhysicsCfg"]["properties"]["timestep"]["default"] == 0.005
    assert "substep" in definitions["PhysicsCfg"]["properties"]["timestep"]["description"]
    cases = {
        case["if"]["properties"]["func"]["const"]: case["then"]["properties"]["params"]
        for case in definitions["stock_env"]["allOf"]
    }
    delay = cases["tenonlab.mdp.JointPositionAction"]["properties"]["delay_substeps"]
    assert re.fullmatch(r"The \[least, most\] .* which costs time\.", delay["description"])


def test_a_new_extensions_files_name_schemas_that_they_pass(tmp_path):
    assert main(["new", str(tmp_path / "checked")]) == 0
    files = list(tmp_path.glob("checked/config/*/*.yaml"))
    assert len(files) == 2
    for path in files:
        named = re.search(r"^# yaml-language-server: \$schema=(.*)", path.read_text(), re.MULTILINE)
        validator = Draft7Validator(json.loads((path.parent / named[1]).read_text()))
        assert not problems(validator, read(path))
        assert problems(validator, read(path) | {"modle": 1})


def test_the_command_replaces_its_own_files_and_no_others(tmp_path, refusal):
    for _ in range(2):
        assert main(["schema", str(tmp_path)]) == 0
    (tmp_path / "robot.json").write_text("{}")
    assert "left as it is" in refusal("schema", tmp_path)
    assert (tmp_path / "robot.json").read_text() == "{}"
