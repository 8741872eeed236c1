"""Latency between an action and the impedance controller that follows it."""

# mypy: disable-error-code="no-untyped-def"

import math
from typing import Any

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.kernels import KERNEL_OPTIONS, wp
from tenonlab.base.schema import Range
from tenonlab.math.masks import assign
from tenonlab.sim.actuators import IMPEDANCE_TARGET, redirect_impedance
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.component import Component
from tenonlab.sim.kernel_hook import Call, KernelHook
from tenonlab.sim.motors import age_by_one_substep
from tenonlab.sim.scene import Scene
from tenonlab.sim.substep_hook import Engine

MAX_LATENCY = 1.0  # s; a longer one was most likely given in milliseconds
_POSE = 7  # a position and a quaternion


class ImpedanceLatency(Component):
    """The impedance controller follows its target late, by a time that is drawn for each episode.

    Actions go on writing to `Entity.impedance_target()`. The latency need be no whole number of
    substeps: in the substep in which a new target arrives, the springs pull towards a blend of
    the old and the new, each by the time for which it holds.

    Args:
        seconds: The range of the latency, in s.
        asset_name: The entity, whose robot file must have the key `impedance`.

    Attributes:
        seconds: (num_envs,) s, the latency of each env's episode.
    """

    def __init__(self, blueprint: Blueprint, seconds: Range, asset_name: str = "robot") -> None:
        if not 0 <= seconds[0] <= seconds[1] <= MAX_LATENCY:
            raise ConfigError(
                f"seconds must lie from 0 to {MAX_LATENCY}, and is {list(seconds)}. "
                "Give the latency in seconds."
            )
        self._range = seconds
        delayed = f"{asset_name}:delayed_target"
        redirect_impedance(blueprint.spec, asset_name, delayed)
        self._line = _DelayLine(f"{asset_name}/{IMPEDANCE_TARGET}", delayed, seconds[1])
        blueprint.hooks.append(self._line)

    def bind(self, scene: Scene) -> None:
        self._rng = scene.rng
        self._line.register(scene.state)
        self.seconds = self._line.tensors["seconds"]
        self._fresh = self._line.tensors["fresh"]

    def reset(self, mask: Tensor) -> None:
        assign(self.seconds, mask, self._rng.uniform(*self._range))
        self._fresh.logical_or_(mask)  # The first target is yet to be set. `refresh` follows that.

    def refresh(self, mask: Tensor) -> None:
        self._fresh.zero_()


class _DelayLine(KernelHook):
    """Slot `k` of `past` holds the target of `k` substeps ago."""

    def __init__(self, commanded: str, delayed: str, longest: float) -> None:
        super().__init__()
        self._bodies = (commanded, delayed)
        self._longest = longest

    def before(self, engine: Engine) -> Call:
        model = engine.model
        mocaps = [int(model.body(name).mocapid[0]) for name in self._bodies]
        args = [
            *mocaps,
            model.opt.timestep,
            self.rows(engine, "seconds"),
            self.rows(engine, "fresh", dtype=torch.bool),
            self._past(engine),
            engine.array("mocap_pos"),
            engine.array("mocap_quat"),
        ]
        return Call(_delay, args)

    def after(self, engine: Engine) -> Call:
        return Call(age_by_one_substep, [self._past(engine)])

    def _past(self, engine: Engine) -> wp.array:
        slots = math.floor(self._longest / engine.model.opt.timestep) + 2
        return self.rows(engine, "past", slots, _POSE)


# The engine's arrays are float64 on the CPU backend and float32 on Warp's, hence `Any`.
@wp.kernel(module="unique", module_options=KERNEL_OPTIONS)
def _delay(
    first: int,
    stride: int,
    mask: wp.array[wp.bool],
    commanded: int,
    delayed: int,
    timestep: float,
    seconds: wp.array[float],
    fresh: wp.array[wp.bool],
    past: wp.array3d[float],
    mocap_pos: wp.array2d[Any],
    mocap_quat: wp.array2d[Any],
):
    world = first + stride * wp.tid()
    if not mask[world]:
        return
    slots = past.shape[1]
    for slot in range(wp.where(fresh[world], slots, 1)):
        for axis in range(3):
            past[world, slot, axis] = float(mocap_pos[world, 3 * commanded + axis])
        for part in range(4):
            past[world, slot, 3 + part] = float(mocap_quat[world, 4 * commanded + part])

    substeps = seconds[world] / timestep
    newer = wp.clamp(int(substeps), 0, slots - 2)
    older_share = substeps - float(newer)
    for axis in range(3):
        position = wp.lerp(past[world, newer, axis], past[world, newer + 1, axis], older_share)
        mocap_pos[world, 3 * delayed + axis] = mocap_pos.dtype(position)

    new = wp.vec4()
    old = wp.vec4()
    for part in range(4):
        new[part] = past[world, newer, 3 + part]
        old[part] = past[world, newer + 1, 3 + part]
    # A quaternion and its negative are one rotation.
    quat = wp.normalize(wp.lerp(new, old * wp.sign(wp.dot(new, old)), older_share))
    for part in range(4):
        mocap_quat[world, 4 * delayed + part] = mocap_quat.dtype(quat[part])
