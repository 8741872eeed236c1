"""The places where physics can run, and a small scene that has one of everything."""

from pathlib import Path

import mujoco
import pytest

from tenonlab.sim.cfg import SimCfg
from tenonlab.sim.scene import Component
from toy import make_toy

PILE = Path(__file__).with_name("pile.xml")
SIM_KEYS = {
    "cpu": {"backend": "cpu"},
    "warp": {"backend": "warp", "device": "cpu"},
    "cuda": {"backend": "warp", "device": "cuda", "deterministic": True},
}
ON_WARP = ["warp", pytest.param("cuda", marks=pytest.mark.gpu)]
EVERYWHERE = ["cpu", *ON_WARP]


def sim_cfg(place, **keys):
    return SimCfg(**SIM_KEYS[place] | keys)


def sim_overrides(place):
    return [
        f"sim={SIM_KEYS[place]['backend']}",
        *(f"sim.{key}={value}" for key, value in SIM_KEYS[place].items()),
    ]


class SparseJacobian(Component):
    """As in a scene with many joints."""

    def __init__(self, blueprint):
        blueprint.spec.option.jacobian = mujoco.mjtJacobian.mjJAC_SPARSE


def make_pile(place, *overrides):
    """The toy task in that scene."""
    scene = (
        f"robot.model='{PILE}'",
        "task.scene.components={sparse: {func: backends.SparseJacobian}}",
    )
    return make_toy(*sim_overrides(place)[1:], *scene, "task.physics.timestep=0.005", *overrides)
