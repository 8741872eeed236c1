"""The world follows `task.protocol` wherever it is given, and the learner only in a new run."""

import argparse
import logging
from dataclasses import fields
from pathlib import Path
from typing import get_args

import pytest

from tenonlab import ConfigError
from tenonlab.base.notices import warn_once
from tenonlab.config import choose
from tenonlab.config.check import check
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from tenonlab_cli._part_flags import part_config
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_tasks.assembly.realism import KEYS_OF_KIND, Kind, Realism

ROOT = Path(__file__).parents[3]
RELEASED_RUN = ROOT / "tests/releases/2c07e26/assembly"
REALISTIC = "task.protocol=realistic"
PROTOCOLS = "task.events.reset_parts.params.protocols"


@pytest.fixture(scope="module")
def standard():
    return compose(["task=assembly"])


def world(config):
    """All of a task that makes its physics and its readings."""
    task = check(config).task
    components = {name: term.params for name, term in task.scene.components.items()}
    events = {name: term.params for name, term in task.events.items()}
    reset = events.pop("reset_parts")
    return {
        "seconds": task.episode_length_s,
        "errors": reset["protocols"][reset["protocol"]],
        "slips": components["parts"].get("slips", False),
        **{key: components.get(key) or None for key in ("latency", "motor_limits", "wrist")},
        **{f"sensed_{key}": value for key, value in components["sensor_model"].items()},
        **events,
    }


def test_the_world_follows_the_protocol_of_a_stored_config_both_ways(standard):
    realistic = compose([REALISTIC])
    assert world(realistic)["seconds"] == 10.0 and world(realistic)["slips"]
    assert world(compose([REALISTIC], stored=standard)) == world(realistic)
    assert world(compose(["task.protocol=standard"], stored=realistic)) == world(standard)
    assert world(standard.override("task.protocol=hard"))["seconds"] == 5.0


def test_a_released_run_gets_the_same_world_and_the_same_measures(standard):
    released = compose([REALISTIC], stored=Checkpoint(RELEASED_RUN).config)
    current = standard.override(REALISTIC)
    assert world(released) == world(current)
    assert released.resolved["task"]["max_force"] == current.resolved["task"]["max_force"]
    ours, theirs = (check(config).task for config in (current, released))
    assert theirs.evaluation.baselines == ours.evaluation.baselines
    assert theirs.metrics["peak_force"] == ours.metrics["peak_force"]


def test_the_world_follows_through_a_saved_config(standard, tmp_path):
    realistic = standard.override(REALISTIC)
    for saved, other in [(standard, realistic), (realistic, standard)]:
        saved.save(tmp_path / "config.yaml")
        protocol = other.resolved["task"]["protocol"]
        read = standard.merge_file(tmp_path / "config.yaml").override(f"task.protocol={protocol}")
        assert world(read) == world(other)
        assert world(Config(saved.resolved, saved.settings)) == world(saved)  # As in a dump.


def test_the_users_own_length_and_protocols_win(standard):
    assert world(standard.override("task.episode_length_s=5.0").override(REALISTIC))["seconds"] == 5
    own = standard.override(f"+{PROTOCOLS}.mine={{goal_std: 0.003}}", "task.protocol=mine")
    assert world(own) == world(standard) | {"errors": {"goal_std": 0.003}}
    wider = standard.override(f"+{PROTOCOLS}.realistic={{goal_std: 0.003}}", REALISTIC)
    assert world(wider)["errors"]["goal_std"] == 0.003


def test_a_file_may_give_the_length_itself(standard):
    source = standard.source | {"task": standard.source["task"] | {"episode_length_s": 3.0}}
    assert world(Config(source).override(REALISTIC))["seconds"] == 3.0


def test_a_released_protocol_that_was_called_realistic_stays_the_users():
    stored = Checkpoint(RELEASED_RUN).contents["config"]
    stored["task"]["events"]["reset_parts"]["params"]["protocols"]["realistic"] = {"goal_std": 0.0}
    assert "variant" not in Config(stored).source["task"]


def test_each_kind_can_be_switched_on_alone_and_off_alone(standard):
    realistic = standard.override(REALISTIC)
    none = world(realistic.override("task.realism.only=[]"))
    assert none == world(standard) | {"seconds": 10.0}
    alone = [world(realistic.override(f"task.realism.only=[{kind}]")) for kind in KEYS_OF_KIND]
    off = [world(realistic.override(f"task.realism.without=[{kind}]")) for kind in KEYS_OF_KIND]
    worlds = [none, world(realistic), *alone, *off]
    assert len(set(map(repr, worlds))) == len(worlds)


def test_every_setting_belongs_to_a_kind_reaches_the_world_and_is_in_the_docs(standard):
    keys = [key for keys in KEYS_OF_KIND.values() for key in keys]
    assert list(KEYS_OF_KIND) == list(get_args(Kind))
    assert {field.name for field in fields(Realism)} == {*keys, "only", "without"}
    realistic = standard.override(REALISTIC)
    usual = world(realistic)
    page = (ROOT / "docs/realism.md").read_text()
    for key in keys:
        value = [0.011, 0.012] if isinstance(getattr(Realism(), key), tuple) else 0.011
        assert world(realistic.merge({f"task.realism.{key}": value})) != usual, key
        assert f"`{key}`" in page


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("task.realism.stifness=[1,2]", r"task\.realism\.stifness: unknown key.*'stiffness'"),
        ("task.realism.stiffness=[800,600]", r"task\.realism\.stiffness: .*Swap"),
        ("task.realism.stiffness=[0,600]", r"task\.realism\.stiffness: must be above 0"),
        ("task.realism.force_bias=-2", r"task\.realism\.force_bias: must be finite and 0 or more"),
        ("task.realism.latency=[0,40]", r"task\.realism\.latency: .*in seconds"),
        ("task.realism.goal_std=1.5", r"task\.realism\.goal_std: .*in metres"),
        ("task.realism.only=[latancy]", "'latency'"),
        ("task.episode_lengths_s.hart=8", r"task\.episode_lengths_s\.hart: .*'hard'"),
        ("task.max_force=0", r"task\.max_force: must be above 0"),
        ("task.max_force=much", r"task\.max_force: expected a number"),
    ],
)
def test_a_wrong_setting_is_refused_by_its_own_key(standard, override, message):
    with pytest.raises(ConfigError, match=message):
        check(standard.override(REALISTIC, override))


@pytest.mark.parametrize(
    ("overrides", "remark"),
    [
        (["task.realism.latency=[0,0.01]"], "no effect under task.protocol=standard"),
        ([REALISTIC, "task.realism={latency: [0, 0.01], only: [slip]}"], "switches off 'latency'"),
        ([REALISTIC, "task.scene.components.parts.params.friction=0.2"], "realism.part_friction"),
        ([REALISTIC, "task.realism.latency=[0,0.01]"], None),
    ],
)
def test_a_setting_without_effect_is_remarked_on(standard, caplog, overrides, remark):
    warn_once.cache_clear()
    with caplog.at_level(logging.WARNING, "tenonlab"):
        check(standard.override(*overrides))
    assert remark in caplog.text if remark else not caplog.text


@pytest.fixture
def skills(monkeypatch):
    """The files of `skill/` that were merged last."""
    merged = []
    arguments = choose._hydra_arguments

    def spy(choices):
        merged[:] = [each for each in arguments(choices) if each.startswith("skill=")]
        return arguments(choices)

    monkeypatch.setattr(choose, "_hydra_arguments", spy)
    return merged


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ([REALISTIC], ["skill=realistic"]),
        (["task={protocol: realistic}"], ["skill=realistic"]),
        ([REALISTIC, "task.protocol=hard"], []),
        ([REALISTIC, "skill=null"], []),
        (["task=ant", "+task.protocol=realistic"], []),
    ],
)
def test_a_new_run_merges_the_skill_of_its_protocol(skills, overrides, expected):
    compose(overrides)
    assert skills == expected


def test_a_stored_run_keeps_its_learner(standard):
    played = compose([REALISTIC], stored=standard)
    assert played.source == standard.source | {
        "task": standard.source["task"] | {"protocol": "realistic"}
    }


def test_a_recipe_wins_over_the_skill_and_the_user_over_both():
    recipe = compose(["recipe=generalist"]).resolved
    both = compose([REALISTIC, "recipe=generalist", "max_iterations=7"]).resolved
    assert (both["num_envs"], both["max_iterations"]) == (recipe["num_envs"], 7)


def test_run_w_id_merges_it_too(skills, tmp_path):
    (tmp_path / "keys.yaml").write_text("task: {protocol: realistic}")
    for overrides, cfg_path in [([REALISTIC], None), ([], str(tmp_path / "keys.yaml"))]:
        skills.clear()
        part_config(argparse.Namespace(overrides=overrides, cfg_path=cfg_path), "assembly")
        assert skills == ["skill=realistic"]
