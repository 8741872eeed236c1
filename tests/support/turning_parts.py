"""Threads and bayonets in millimetres, and an env that runs a script on them."""

import numpy as np
import torch
from manifold3d import CrossSection

import tenonlab
from part_files import box, prism, rod
from tenonlab.config.compose import compose
from tenonlab.managers.term import Term


def twisted_rod(diameter, depth, lead, bottom, top, starts=1):
    """A round thread, made by twisting a cam. It shares no code with the built-in one."""
    angles = np.linspace(0, 2 * np.pi, 36, endpoint=False)
    points = (diameter / 2 - depth / 2 * (1 - np.cos(starts * angles))) * np.exp(1j * angles)
    cam = CrossSection([np.column_stack([points.real, points.imag])]).rotate(360 * bottom / lead)
    turns = (top - bottom) / lead
    twisted = cam.extrude(top - bottom, round(36 * abs(turns)) - 1, 360 * turns)
    return twisted.translate((0, 0, bottom))


def nut_and_bolt(lead=2.0, starts=1, on=4.0):
    """A nut that is `on` mm onto a bolt of 10."""
    nut = prism(6, 20, 0, 8) - twisted_rod(10.4, 0.9, lead, -2, 10, starts)
    return nut, twisted_rod(10, 0.9, lead, on - 8, on, starts) + rod(16, on - 12, on - 7.9)


def screw_and_plate():
    """A screw of pitch 1.5 whose head lies on the plate."""
    screw = twisted_rod(8, 0.8, 1.5, 0, 6) + prism(6, 14, 4.5, 16)
    return screw, box(24, 24, -1, 4.5) - twisted_rod(8.4, 0.8, 1.5, -1.5, 6)


def key_and_lock(degrees=90, lugs=1, slot_bottom=0):
    """A shaft with lugs under a lid, whose slots are `degrees` anticlockwise from them."""
    key = rod(8, 0, 45)
    lock = box(40, 40, -15, 15) - rod(28, 0, 4.6) - rod(8.8, slot_bottom, 16)
    for angle in np.arange(lugs) * 360 / lugs:
        key += box(12, 4, 0, 4, (6, 0)).rotate((0, 0, angle))
        lock -= box(13, 5, slot_bottom, 16, (6.5, 0)).rotate((0, 0, angle + degrees))
    return key, lock


def make(task, assembly_id, num_envs, *overrides):
    bare = ["task.rewards=null", "task.curriculum=null"] if task == "assembly" else []
    config = compose([f"task={task}", "sim.threads=1", *bare, *overrides])
    return tenonlab.make(
        config.merge({"task.assembly_id": assembly_id}), num_envs, auto_reset=False
    )


def baseline(env):
    with env.building():
        return Term(env, env.cfg.task.evaluation.baselines["scripted"], "scripted")


def pull(env, newtons, steps=12):
    """Pull up, while circling sideways with a few newtons."""
    for step in range(steps):
        action = torch.zeros(env.num_envs, 7)
        action[:, :3] = torch.tensor([np.cos(step) / 5, np.sin(step) / 5, newtons / 30])
        env.step(action)
