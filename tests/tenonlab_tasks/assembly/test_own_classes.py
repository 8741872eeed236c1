"""A user's classes in the places of `Parts` and `ResetParts`."""

import pytest
import torch

import tenonlab
from tenonlab import ConfigError
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.mdp.events import Errors, ResetParts


class ForwardingParts(Parts):
    def __init__(self, blueprint, **params):
        super().__init__(blueprint, **params)


class ForwardingReset(ResetParts):
    def __init__(self, env, **params):
        protocols = {name: Errors(**keys) for name, keys in params.pop("protocols", {}).items()}
        super().__init__(env, protocols=protocols, **params)


class PartsOfTheFirstRelease(Parts):
    def __init__(self, blueprint, assembly_id, fingers, assets_dir, units, axis, friction, site):
        super().__init__(blueprint, assembly_id, fingers, assets_dir, units, axis, friction, site)


class ResetOfTheFirstRelease(ResetParts):
    def __init__(
        self,
        env,
        socket_pos,
        socket_spread,
        socket_yaw_degrees,
        clearance=None,
        spread=0.0,
        protocol=None,
        protocols: dict[str, Errors] | None = None,
    ):
        place = (socket_pos, socket_spread, socket_yaw_degrees)
        super().__init__(env, *place, clearance, spread, protocol, protocols)


def using(parts, reset):
    return [
        f"task.scene.components.parts.func={__name__}.{parts.__name__}",
        f"task.events.reset_parts.func={__name__}.{reset.__name__}",
    ]


FORWARDING = using(ForwardingParts, ForwardingReset)
OF_THE_FIRST_RELEASE = using(PartsOfTheFirstRelease, ResetOfTheFirstRelease)


def after_a_step(task, overrides):
    with tenonlab.make(task, 2, ["task.rewards=null", *overrides]) as env:
        env.step(torch.zeros(env.action_space.shape))
        return env.sim.qpos.clone(), env.scene["parts"].plug_pos.clone()


@pytest.mark.parametrize("task", ["assembly", "disassembly"])
def test_subclasses_that_change_nothing_step_as_the_stock_classes_do(task):
    stock = after_a_step(task, [])
    for own in (FORWARDING, OF_THE_FIRST_RELEASE):
        torch.testing.assert_close(after_a_step(task, own), stock, rtol=0, atol=0)


def test_a_forwarded_section_takes_effect():
    with tenonlab.make("assembly", 2, [*FORWARDING, "task.tolerances.sideways=0.0007"]) as env:
        assert env.scene["parts"].assemblies[0].seat.sideways == 0.0007


@pytest.mark.parametrize(
    ("setting", "name"),
    [
        ("task.mass=0.1", "mass"),
        ("task.tolerances.depth=0.001", "tolerances"),
        ("task.socket.rpy_degrees=[30,0,0]", "socket_rpy_degrees"),
    ],
)
def test_a_newer_setting_that_the_class_lacks_is_refused_and_not_ignored(setting, name):
    with pytest.raises(ConfigError, match=f"is set, but .* takes no `{name}`"):
        tenonlab.make("assembly", 2, [*OF_THE_FIRST_RELEASE, setting])
