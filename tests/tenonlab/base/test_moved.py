"""Moved names and migrations. tests/releases tries them on what the releases really wrote."""

import copy
from importlib import import_module

import pytest
import torch

import tenonlab
from tenonlab.base.migrations import upgrade_config
from tenonlab.base.moved import MOVED_ATTRIBUTES, MOVED_NAMES, current_name
from tenonlab.base.names import lookup
from tenonlab.base.state_migrations import upgrade_state

PARTS = {"func": "tenonlab_tasks.assembly.scene.Parts", "params": {"friction": 0.3}}
DESCENT = {"func": "tenonlab_tasks.assembly.descent.Descent"}


def scene_of(**components):
    return {"task": {"scene": {"components": components}}}


@pytest.mark.parametrize(("old", "new"), MOVED_NAMES.items())
def test_each_row_leads_somewhere_in_one_step(old, new):
    assert current_name(new) == new
    if old.rpartition(".")[0] in MOVED_NAMES:
        assert lookup(old, "key") is lookup(new, "key")
    else:
        assert dir(import_module(old)) == dir(import_module(new))


def test_a_released_import_gives_todays_object_and_a_wrong_one_still_fails():
    from tenonlab_tasks.assembly.success import seated, settled

    from tenonlab_tasks.assembly.mdp import success, terminations

    assert seated is success.seated and settled is terminations.settled
    with pytest.raises(ImportError):
        from tenonlab_tasks.assembly.success import sated  # noqa: F401
    with pytest.raises(ModuleNotFoundError):
        import_module("tenonlab_tasks.assembly.successes")


def test_a_term_written_for_the_release_reads_the_same_tensors():
    with tenonlab.make("assembly", 2, ["task.rewards=null"]) as env:
        components = {type(each).__name__: each for each in env.scene.components.values()}
        for row in MOVED_ATTRIBUTES:
            kind, name = row.split(".")
            found = getattr(components[kind], name)
            assert callable(found) or (isinstance(found, torch.Tensor) and len(found) == 2)
        assert env.scene["parts"].seen_offset is env.scene["pose_estimator"].estimate.offset
        assert not hasattr(env.scene["parts"], "seen_everything")


def test_a_released_scene_gains_its_sensor_model_and_estimator_in_order_and_only_once():
    released = scene_of(parts=PARTS, descent=DESCENT)
    untouched = copy.deepcopy(released)
    upgraded = upgrade_config(released)
    components = upgraded["task"]["scene"]["components"]
    assert list(components) == ["parts", "sensor_model", "pose_estimator", "descent"]
    assert components["parts"]["func"] == "tenonlab_tasks.assembly.cell.parts.Parts"
    assert components["parts"]["params"].items() >= PARTS["params"].items()
    assert upgrade_config(upgraded) == upgraded and released == untouched


@pytest.mark.parametrize(
    "config",
    [
        scene_of(parts={"func": "mine.Parts"}),
        scene_of(parts=None),
        {"task": {"scene": "${elsewhere}"}},
        {"task": None},
    ],
)
def test_a_config_that_has_no_assembly_is_left_alone(config):
    assert upgrade_config(config) == config


def test_the_state_of_a_users_own_parts_keeps_its_name():
    state = {"task.scene.components.parts/wrench": torch.zeros(1)}
    assert upgrade_state(state) == state
