"""No override is lost: not behind a reference, a saved file, or a section that is gone."""

import gymnasium as gym
import numpy as np
import pytest

import tenonlab
from tenonlab import ConfigError
from tenonlab.config.build import check
from tenonlab.config.compose import compose, compose_from
from tenonlab.config.tree import Config
from toy import toy_config

OWN_POSE = "task.scene.entities.robot.pos=[0,0,1]"


def test_a_runs_own_config_file_does_not_pin_what_is_overridden_after_it(tmp_path, caplog):
    stock = compose(["task=assembly"])
    stock.override("task.assembly_id=d_shaft", "task.protocol=hard").save(
        path := tmp_path / "config.yaml"
    )
    changes = (
        "task.assembly_id=two_pin_plug",
        "task.protocol=standard",
        "robot.impedance.damping=[1,2]",
    )
    assert stock.merge_file(path).override(*changes).resolved == stock.override(*changes).resolved
    assert not caplog.text


def test_a_saved_value_that_had_left_its_original_stays_and_is_named(tmp_path, caplog):
    run = toy_config(
        "task.events.scatter.params.reach=0.1",
        "task.rewards.closeness={func:toy.distance,weight:1}",
    )
    run.save(path := tmp_path / "config.yaml")
    assert (
        toy_config("task.rewards.closeness.params.std=1").merge_file(path).resolved == run.resolved
    )
    assert "task.events.scatter.params.reach differs from task.reach" in caplog.text


@pytest.mark.parametrize("order", [1, -1])
def test_a_write_through_a_reference_does_not_hide_a_change_to_its_original(order):
    robot = check(toy_config(*[OWN_POSE, "robot.joint_pos=0.3"][::order])).task.scene.entities[
        "robot"
    ]
    assert (robot.pos, robot.joint_pos) == ((0, 0, 1), 0.3)


def test_the_later_of_two_overlapping_overrides_wins():
    task = check(
        toy_config("task.observations.critic.terms.joint_vel=null", "task.observations.critic=null")
    ).task
    assert list(task.observations) == ["policy"]


def test_a_nested_mapping_merges_into_what_a_reference_stands_for():
    assert (
        toy_config("task.scene={entities:{robot:{pos:[0,0,1]}}}").resolved
        == toy_config(OWN_POSE).resolved
    )


def test_a_setting_outlives_its_last_user_when_the_backend_is_chosen_again():
    config = compose(["task=ant", "task.seconds=3", "task.episode_length_s=${task.seconds}"])
    config = config.override("task.episode_length_s=2")
    assert "seconds" not in Config(config.source).settings
    assert check(compose_from(config, ["sim=cpu"])).task.episode_length_s == 2


@pytest.mark.parametrize(
    "section", ["task.evaluation", "task.view", "task.physics", "task.rewards", "task.metrics"]
)
def test_null_removes_a_section(section):
    with tenonlab.make(toy_config(f"{section}=null"), np.int64(1)) as env:
        assert env.step(np.zeros((1, 2)))[1].shape == (1,)


def test_make_vec_needs_no_arguments_and_is_told_when_episodes_restart(recwarn):
    with gym.make_vec("tenonlab_tasks:Tenon-Ant-v0") as env:
        assert (env.num_envs, env.metadata["autoreset_mode"]) == (
            1,
            gym.vector.AutoresetMode.SAME_STEP,
        )
    assert not [warning for warning in recwarn if "Autoreset" in str(warning.message)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task: velocity", "task=NAME"),
        ("task:\n  # reach: 1", "must hold the task's keys"),
        ("guard:", "guard.mode=off"),
        ("task: {observations: {actor: null}}", "no such group"),
    ],
)
def test_a_file_that_cannot_do_what_it_says_is_refused(tmp_path, text, message):
    (path := tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        check(toy_config().merge_file(path))
