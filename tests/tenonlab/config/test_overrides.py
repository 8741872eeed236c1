import pickle
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import gymnasium as gym
import hydra
import pytest
import torch

import tenonlab
from tenonlab import ConfigError
from tenonlab.base.errors import FileError
from tenonlab.config import choose, registry
from tenonlab.config.build import check
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from toy import toy_config


@pytest.mark.parametrize("plus", ["", "+", "++"])
@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("num_env=3", "num_env: unknown key. Did you mean 'num_envs'"),
        ("sim.thread=1", "sim.thread: unknown key. Did you mean 'threads'"),
        ("task.reech=1", "task.reech: unknown key. Did you mean 'reach'"),
        ("task.reward.closeness.weight=1", "Did you mean 'rewards'"),
        ("task.rewards.closenes.weight=1", "task.rewards.closenes: .* Did you mean 'closeness'"),
        ("task.rewards.closenes=null", "Did you mean 'closeness'"),
        ("task.observations.polcy=null", "Did you mean 'policy'"),
        ("task.observations.polcy.enable_corruption=false", "Did you mean 'policy'"),
        ("task.rewards.closeness.wieght=1", "closeness.wieght: unknown key. Did you mean 'weight'"),
        ("task.rewards.closeness.params.sdt=1", "params.sdt: unknown key. Did you mean 'std'"),
        ("task.rewards.closeness.func=toy.closenes", "Did you mean 'closeness'"),
        (
            "robot.actuators.slides.dampng=1",
            "robot.actuators.slides.dampng: unknown key. Did you mean 'damping'",
        ),
        ("robot.actuators.slids.damping=1", "Did you mean 'slides'"),
        ("task.rewards.closeness.weight=high", "weight: expected a number, got 'high'"),
        ("task.reach=far", "task.reach: expected a number"),
        ("num_envs=1.5", "num_envs: expected a whole number"),
        ("num_envs=0", "num_envs: must be above 0"),
        ("num_envs.x=1", "has no 'x'"),
        ("seed=1,2", "--multirun"),
        ("seed", "key=value"),
    ],
)
def test_a_mistake_names_the_key_and_the_nearest_right_one(plus, override, message):
    with pytest.raises(ConfigError, match=message):
        check(toy_config(plus + override))


def test_terms_are_overridden_added_and_removed():
    task = check(
        toy_config(
            "task.rewards.closeness.params.std=0.1",
            "+task.rewards.alive.weight=3",
            "+task.rewards.alive.func=tenonlab.mdp.is_alive",
            "task.terminations.out_of_bounds=null",
            "~task.events.scatter",
        )
    ).task
    assert task.rewards["closeness"].params == {"std": 0.1} and task.rewards["alive"].weight == 3.0
    assert list(task.terminations) == ["time_out"] and not task.events


def test_a_config_is_a_value_that_no_override_changes():
    config = toy_config()
    changed = config.override("task.rewards.closeness.weight=5").merge({"task.events": None})
    assert config == toy_config() != changed
    assert pickle.loads(pickle.dumps(changed)) == changed
    with pytest.raises(AttributeError):
        config.source = changed.source


def test_dependants_follow_an_override_also_in_a_stored_config():
    stored = Config(toy_config("task.reach=0.2").source)
    assert check(stored.override("task.reach=0.9")).task.events["scatter"].params == {"reach": 0.9}


def test_a_write_through_an_interpolation_leaves_its_source_alone():
    groups = check(toy_config("task.observations.critic.terms.joint_vel=null")).task.observations
    assert [list(group.terms) for group in groups.values()] == [
        ["joint_pos", "joint_vel"],
        ["joint_pos"],
    ]


@pytest.mark.parametrize("path", ["/data/pièces (v2)/run 1", r"C:\Users\me\runs", "~/runs"])
def test_an_ordinary_path_needs_no_quotes(path):
    assert toy_config(f"run_dir={path}").resolved["run_dir"] == path


def test_a_saved_config_merges_back_and_keeps_its_ids_as_text(tmp_path):
    config = compose(["task=assembly", "task.assembly_id=00015", "seed=5"])
    config.save(path := tmp_path / "config.yaml")
    assert compose(["task=assembly"]).merge_file(path).resolved == config.resolved
    assert config.resolved["task"]["assembly_id"] == "00015"
    path.write_text("format_version: 99\n")
    with pytest.raises(FileError, match="Upgrade"):
        config.merge_file(path)


@pytest.mark.parametrize(
    ("override", "message"),
    [("task=asembly", "'assembly'"), ("sim=wrap", "'warp'"), ("robot=frank", "'franka'")],
)
def test_an_unknown_file_of_a_group_is_refused(override, message):
    with pytest.raises(ConfigError, match=f"Did you mean {message}"):
        compose([override])


def test_composing_works_inside_another_hydra_program(tmp_path):
    (tmp_path / "mine.yaml").write_text("answer: 42")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert compose(["task=Tenon-Ant-v0"]).resolved["task"]["name"] == "ant"
        assert hydra.compose("mine").answer == 42


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
@pytest.mark.parametrize("task", registry.tasks(), ids=lambda task: task.name)
def test_every_task_file_registers_a_gym_id(task, make):
    with make(f"tenonlab_tasks:{task.gym_id}", num_envs=2, overrides=["seed=1"]) as env:
        env.reset(mask=torch.tensor([True, False]))
        obs, reward, *_ = env.step(torch.zeros(env.action_space.shape))
        assert env.cfg.seed == 1 and reward.shape == (2,) and len(obs["policy"]) == 2


def test_importing_is_silent_and_light_and_the_version_is_the_manifests():
    code = (
        "import sys, tenonlab, tenonlab_tasks; print(tenonlab.__version__, 'torch' in sys.modules)"
    )
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    manifest = tomllib.loads((Path(tenonlab.__file__).parents[2] / "extension.toml").read_text())
    assert (said.stdout, said.stderr) == (f"{manifest['package']['version']} False\n", "")


def test_a_recipe_wins_over_its_task_and_an_override_over_both():
    plain, recipe = (
        compose(["task=assembly", "num_envs=7", *more]).resolved
        for more in ([], ["recipe=generalist"])
    )
    assert recipe["max_iterations"] > plain["mastery"]["max_iterations"] and recipe["num_envs"] == 7
    assert (
        recipe["task"] == plain["task"]
        and recipe["warm_start"]["teacher"] == plain["warm_start"]["teacher"]
    )


@pytest.mark.parametrize(
    ("overrides", "cure"),
    [
        (["env.rewards.alive.weight=1"], "is `task.` here"),
        (["agent.max_iterations=1"], "without `agent.`"),
        (["task=lift", "robot=franka"], "a robot= that match"),
    ],
)
def test_a_habit_from_elsewhere_gets_its_cure(overrides, cure):
    with pytest.raises(ConfigError, match=cure):
        _ = compose(overrides).resolved


def test_a_second_composition_has_its_own_data_and_sees_an_edited_file(tmp_path, monkeypatch):
    folder = shutil.copytree(registry.config_folders()[0], tmp_path / "config")
    monkeypatch.setattr(registry, "config_folders", lambda: [folder])
    choose.merge_files("train", [("task", "ant")])["task"].clear()
    assert choose.merge_files("train", [("task", "ant")])["task"]["name"] == "ant"

    file = folder / "task" / "ant.yaml"
    file.write_text(file.read_text() + "\nseed: 7\n")
    assert choose.merge_files("train", [("task", "ant")])["seed"] == 7
