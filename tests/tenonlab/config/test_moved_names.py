"""What an earlier release wrote is upgraded on its way in, and a moved term stays one term."""

from copy import deepcopy

import pytest
import yaml

import tenonlab
from extensions import replace, write_extension  # noqa: F401
from tenonlab.base import moved
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from toy import toy_config

RELEASED = "old_toy.closeness"


@pytest.fixture(autouse=True)
def _the_toy_has_moved(monkeypatch):
    monkeypatch.setitem(moved.MOVED_NAMES, "old_toy", "toy")


def closeness(config):
    return config.resolved["task"]["rewards"]["closeness"]


@pytest.mark.parametrize(
    ("old", "new"), [("toy.closeness", RELEASED), (RELEASED, "toy.closeness"), (RELEASED, RELEASED)]
)
def test_an_override_merges_into_the_term_under_either_name(old, new):
    config = toy_config(f"task.rewards.closeness.func={old}")
    term = closeness(config.override(f"task.rewards.closeness={{func:{new},params:{{std:1}}}}"))
    assert term == {"func": "toy.closeness", "weight": 2.0, "params": {"std": 1}}


def test_so_does_a_file(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(f"task.rewards.closeness: {{func: {RELEASED}, params: {{std: 1}}}}")
    term = closeness(toy_config().merge_file(path))
    assert term == {"func": "toy.closeness", "weight": 2.0, "params": {"std": 1}}


def test_another_function_of_the_moved_module_replaces_the_term():
    config = toy_config("task.rewards.closeness={func:old_toy.distance}")
    assert closeness(config) == {"func": "toy.distance"}


def test_the_env_sees_todays_name_and_the_stored_data_is_left_alone():
    stored = deepcopy(toy_config().source)
    stored["task"]["rewards"]["closeness"]["func"] = RELEASED
    with tenonlab.make(Config(stored)) as env:
        assert env.config["task"]["rewards"]["closeness"]["func"] == "toy.closeness"
    assert stored["task"]["rewards"]["closeness"]["func"] == RELEASED


def test_a_task_file_is_upgraded(write_extension, monkeypatch):  # noqa: F811
    monkeypatch.setitem(moved.MOVED_NAMES, "old_terms", "aged.terms")
    folder = write_extension("aged")
    expected = compose(["task=aged"])
    replace(folder / "config/task/aged.yaml", "aged.terms", "old_terms")
    assert compose(["task=aged"]) == expected


def assembly_without_its_estimator():
    data = deepcopy(compose(["task=assembly"]).resolved)
    del data["task"]["scene"]["components"]["sensor_model"]
    del data["task"]["scene"]["components"]["pose_estimator"]
    return data


def test_an_override_reaches_a_component_that_the_stored_config_lacked():
    stored = Config(assembly_without_its_estimator())
    config = compose(["task.scene.components.pose_estimator=null"], stored=stored)
    components = config.resolved["task"]["scene"]["components"]
    assert components["sensor_model"] and components["pose_estimator"] is None


def test_a_saved_file_is_upgraded_before_it_is_merged(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text(yaml.safe_dump({"format_version": 1} | assembly_without_its_estimator()))
    config = compose(["task=assembly", "task.scene.components.sensor_model=null"])
    assert config.merge_file(path).resolved["task"]["scene"]["components"]["sensor_model"]
