"""A bare scene of one MJCF text, for the tests of terrain, sensors and motors."""

import tempfile
from pathlib import Path

import torch

from backends import sim_cfg
from tenonlab.base.schema import parse
from tenonlab.sim.cfg import PhysicsCfg, SceneCfg
from tenonlab.sim.scene import Scene

TIMESTEP = 0.005
STAIRS = {"type": "pyramid_stairs", "step_height_range": [0.12, 0.12]}
"""On one tile, its risers are at 1.2, 1.5 ... 3.0 m from the origin, and its top is at 0.84 m."""


def one_tile(kind, **keys):
    return {"num_rows": 1, "num_cols": 1, "sub_terrains": {"only": kind}} | keys


def free_body(geom, more=""):
    return f'<body name="thing" pos="0 0 1"><freejoint/><geom name="shape" {geom}/>{more}</body>'


def sensor(kind, **params):
    return {"func": f"tenonlab.sim.sensors.{kind}", "params": params}


def build(place, num_envs, bodies, robot=None, others=None, gravity=-9.81, seed=0, **scene_keys):
    """`bodies` is the worldbody of the entity `robot`, and `others` are MJCF texts by name."""
    texts = {"robot": f"<mujoco><worldbody>{bodies}</worldbody></mujoco>"} | (others or {})
    with tempfile.TemporaryDirectory() as folder:
        entities = {}
        for name, text in texts.items():
            Path(folder, f"{name}.xml").write_text(text)
            entities[name] = {"model": str(Path(folder, f"{name}.xml"))}
        entities["robot"] |= robot or {}
        cfg = parse(SceneCfg, {"entities": entities} | scene_keys, "task.scene")
        physics = PhysicsCfg(timestep=TIMESTEP, gravity=(0, 0, gravity))
        scene = Scene(cfg, physics, sim_cfg(place, threads=2), num_envs, seed)
    scene.reset(everyone(scene))
    scene.forward(everyone(scene))
    return scene


def everyone(scene):
    return torch.ones(scene.sim.num_envs, dtype=torch.bool, device=scene.sim.device)


def begin_at(scene, pos, quat=(1, 0, 0, 0), lin=(0, 0, 0), ang=(0, 0, 0), mask=None):
    """Reset, as an env does, with the robot's root in this state."""
    mask = everyone(scene) if mask is None else mask
    pos, quat, lin, ang = (
        torch.as_tensor(each, dtype=torch.float32, device=mask.device).expand(len(mask), size)
        for each, size in ((pos, 3), (quat, 4), (lin, 3), (ang, 3))
    )
    scene.reset(mask)
    scene["robot"].write_root_pose(pos, quat, mask)
    scene["robot"].write_root_velocity(lin, ang, mask)
    scene.forward(mask)


def advance(scene, steps=1, substeps=4):
    for _ in range(steps):
        scene.step(substeps, ends_policy_step=True, step_dt=substeps * TIMESTEP)
