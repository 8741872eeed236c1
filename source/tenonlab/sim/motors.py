"""What the engine cannot do of a robot's `actuators`: a delay, and a hard limit of speed."""

# mypy: disable-error-code="no-untyped-def"

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from tenonlab.base.kernels import KERNEL_OPTIONS, wp
from tenonlab.base.names import match, spread
from tenonlab.base.schema import IntRange, blame
from tenonlab.math.masks import assign
from tenonlab.sim.actuators import SERVO_SUFFIX
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.component import Component
from tenonlab.sim.kernel_hook import Call, KernelHook
from tenonlab.sim.substep_hook import Engine

if TYPE_CHECKING:
    from tenonlab.sim.scene import Scene


def motor_components(blueprint: Blueprint) -> dict[str, Component]:
    """The components that the entities' actuator groups call for. It adds their hooks too."""
    components: dict[str, Component] = {}
    for entity, cfg in blueprint.entities.items():
        servos = [each for each in blueprint.spec.actuators if each.name.endswith(SERVO_SUFFIX)]
        owned = [servo.target for servo in servos if servo.target.startswith(f"{entity}/")]
        joints = list(dict.fromkeys(name.removeprefix(f"{entity}/") for name in owned))
        speeds: dict[str, float] = {}
        delays = []
        for group, actuator in cfg.actuators.items():
            names = [joints[index] for index in match(actuator.joint_names, joints, "joint")]
            with blame(f"task.scene.entities.{entity}.actuators.{group}"):
                limits: list[float | None] = spread(
                    actuator.velocity_limit_sim, names, "joint", None
                )
            for name, limit in zip(names, limits, strict=True):
                if limit is not None:
                    speeds[f"{entity}/{name}"] = limit
            if actuator.max_delay:
                delays.append((names, (actuator.min_delay, actuator.max_delay)))
        if speeds:
            blueprint.hooks.append(_Brake(speeds))
        if delays:
            # The dot keeps it apart from the names in `task.scene.components`.
            components[f"{entity}.delay"] = CommandDelay(blueprint, entity, delays)
    return components


class CommandDelay(Component):
    """Each group's targets reach its servos late, by a lag that is drawn for each episode.

    Args:
        entity: Its name.
        groups: The joints of each group, and the least and the most substeps of its lag.

    Attributes:
        lags: (num_envs, groups) substeps.
    """

    def __init__(
        self, blueprint: Blueprint, entity: str, groups: list[tuple[list[str], IntRange]]
    ) -> None:
        self._entity = entity
        self._ranges = [lags for _, lags in groups]
        group_of_servo = {
            f"{entity}/{joint}{SERVO_SUFFIX}": group
            for group, (joints, _) in enumerate(groups)
            for joint in joints
        }
        self._line = _DelayLine(group_of_servo, max(most for _, most in self._ranges))
        blueprint.hooks.append(self._line)

    def bind(self, scene: "Scene") -> None:
        self._rng = scene.rng
        self._line.register(scene.state)
        self.lags = self._line.tensors["lags"]
        self._fresh = self._line.tensors["fresh"]
        scene.entities[self._entity].delayed_controls = self._line.tensors["commanded"]

    def reset(self, mask: Tensor) -> None:
        drawn = [self._rng.integers(*lags) for lags in self._ranges]
        assign(self.lags, mask, torch.stack(drawn, dim=1).int())
        # The first targets are yet to be set. `refresh` follows that.
        self._fresh.logical_or_(mask)

    def refresh(self, mask: Tensor) -> None:
        self._fresh.zero_()


class _DelayLine(KernelHook):
    """Slot `k` of `past` holds the controls of `k` substeps ago."""

    reads_poses = False

    def __init__(self, group_of_servo: dict[str, int], longest: int) -> None:
        super().__init__()
        self._group_of_servo = group_of_servo
        self._longest = longest

    def before(self, engine: Engine) -> Call:
        model = engine.model
        servos = [
            (model.actuator_ctrladr[model.actuator(name).id], group)
            for name, group in self._group_of_servo.items()
        ]
        groups = len(set(self._group_of_servo.values()))
        args = [
            wp.array(servos, dtype=wp.vec2i, device=engine.device),
            self.rows(engine, "lags", groups, dtype=torch.int32),
            self.rows(engine, "fresh", dtype=torch.bool),
            self.rows(engine, "commanded", model.nu),
            self._past(engine),
            engine.array("ctrl"),
        ]
        return Call(_delay, args)

    def after(self, engine: Engine) -> Call:
        return Call(age_by_one_substep, [self._past(engine)])

    def _past(self, engine: Engine) -> wp.array:
        return self.rows(engine, "past", self._longest + 1, len(self._group_of_servo))


class _Brake(KernelHook):
    """A joint that ends a substep too fast is put back to its limit."""

    reads_poses = False

    def __init__(self, speeds: dict[str, float]) -> None:
        super().__init__()
        self._speeds = speeds

    def after(self, engine: Engine) -> Call:
        joints = [engine.model.joint(name) for name in self._speeds]
        addresses = [(joint.qposadr[0], joint.dofadr[0]) for joint in joints]
        args = [
            wp.array(addresses, dtype=wp.vec2i, device=engine.device),
            wp.array(list(self._speeds.values()), dtype=float, device=engine.device),
            engine.model.opt.timestep,
            engine.array("qpos"),
            engine.array("qvel"),
        ]
        return Call(_brake_all, args)


# The engine's arrays are float64 on the CPU backend and float32 on Warp's, hence `Any`.
@wp.kernel(module="unique", module_options=KERNEL_OPTIONS)
def _delay(
    first: int,
    stride: int,
    mask: wp.array[wp.bool],
    servos: wp.array[wp.vec2i],  # each one's column of `ctrl`, and its group
    lags: wp.array2d[int],
    fresh: wp.array[wp.bool],
    commanded: wp.array2d[float],
    past: wp.array3d[float],
    ctrl: wp.array2d[Any],
):
    world = first + stride * wp.tid()
    if not mask[world]:
        return
    for index in range(servos.shape[0]):
        servo = servos[index]
        for slot in range(wp.where(fresh[world], past.shape[1], 1)):
            past[world, slot, index] = commanded[world, servo[0]]
        ctrl[world, servo[0]] = ctrl.dtype(past[world, lags[world, servo[1]], index])


@wp.kernel(module="unique", module_options=KERNEL_OPTIONS)
def age_by_one_substep(first: int, stride: int, past: wp.array3d[float]):
    world = first + stride * wp.tid()
    for slot in range(past.shape[1] - 1, 0, -1):
        for column in range(past.shape[2]):
            past[world, slot, column] = past[world, slot - 1, column]


@wp.func
def brake(
    qpos: wp.array2d[Any],
    qvel: wp.array2d[Any],
    world: int,
    address: wp.vec2i,
    speed: float,
    timestep: float,
):
    """Hold one joint to `speed`, after a substep. `address` is in `qpos` and in `qvel`."""
    velocity = float(qvel[world, address[1]])
    if wp.abs(velocity) > speed:
        allowed = wp.sign(velocity) * speed
        qvel[world, address[1]] = qvel.dtype(allowed)
        # The engine has moved the joint by its new velocity already.
        excess = qpos.dtype((velocity - allowed) * timestep)
        qpos[world, address[0]] = qpos[world, address[0]] - excess


@wp.kernel(module="unique", module_options=KERNEL_OPTIONS)
def _brake_all(
    first: int,
    stride: int,
    addresses: wp.array[wp.vec2i],
    speeds: wp.array[float],
    timestep: float,
    qpos: wp.array2d[Any],
    qvel: wp.array2d[Any],
):
    world = first + stride * wp.tid()
    for index in range(addresses.shape[0]):
        brake(qpos, qvel, world, addresses[index], speeds[index], timestep)
