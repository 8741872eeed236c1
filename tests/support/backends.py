"""The places where physics can run, and a small scene that has one of everything."""

from contextlib import nullcontext
from pathlib import Path

import mujoco
import pytest
import torch

from pretend_graphs import pretend_graphs
from tenonlab.sim.cfg import SimCfg
from tenonlab.sim.scene import Component
from toy import make_toy

PILE = Path(__file__).with_name("pile.xml")
SIM_KEYS = {
    "cpu": {"backend": "cpu"},
    "warp": {"backend": "warp", "device": "cpu"},
    "cuda": {"backend": "warp", "device": "cuda"},
    "cuda in order": {"backend": "warp", "device": "cuda", "deterministic": True},
}
ON_WARP = ["warp", pytest.param("cuda", marks=pytest.mark.gpu)]
REPEATABLY_ON_WARP = ["warp", pytest.param("cuda in order", marks=pytest.mark.gpu)]
"""For a test that compares two runs bit for bit. Any other takes the solver that users get."""
EVERYWHERE = ["cpu", *ON_WARP]
REPEATABLY_EVERYWHERE = ["cpu", *REPEATABLY_ON_WARP]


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


def graphs_on(place):
    """A scope in which steps are captured: by CUDA, or elsewhere by its stand-in."""
    return nullcontext() if SIM_KEYS[place].get("device") == "cuda" else pretend_graphs()


def assert_same_steps(captured, plain, actions, between=lambda env, step: None):
    """Step two envs alike, and hold all that they return and keep to be equal bit for bit."""
    results = {captured: [], plain: []}
    for env, own in results.items():
        for step, action in enumerate(actions):
            between(env, step)
            with torch.inference_mode(step % 3 == 1):
                own.append(env.step(action.to(env.device)))
    # Compared only now, so that a result that a later step overwrites is found out.
    for (*ours, our_extras), (*theirs, their_extras) in zip(*results.values(), strict=True):
        assert dict(our_extras.pop("log")) == pytest.approx(dict(their_extras.pop("log")))
        torch.testing.assert_close((ours, our_extras), (theirs, their_extras), rtol=0, atol=0)
    torch.testing.assert_close(captured.state_dict(), plain.state_dict(), rtol=0, atol=0)


def count_python_steps(env):
    """A list that grows whenever a step's own Python runs, which in a replay it does not."""
    steps, compute = [], env.termination_manager.compute
    env.termination_manager.compute = lambda: steps.append(compute())
    return steps
