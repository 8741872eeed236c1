"""A gait for any number of feet, on any ground: rewards for keeping time with `gait_clock`.

Each foot has a phase. It swings for the first part of its stride, and stands for the share `duty`.
By default, neighbours are half a stride apart: two feet walk, four trot, and six go as tripods.
"""

import math

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.math.rotation import to_local
from tenonlab.mdp import SceneEntityCfg
from tenonlab.mdp.observations import STANDING_COMMAND_NORM
from tenonlab.mdp.sensors import contact_sensor, sensed_points
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import Points
from tenonlab_tasks.locomotion.gait import MIN_TOTAL_LOAD

_REFLECTIONS = {"left_right": (1.0, -1.0), "front_back": (-1.0, 1.0)}


class _Schedule:
    """When each foot swings."""

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        asset: Entity,
        feet: Points,
        command_name: str,
        frequency: float,
        duty: float,
        phases: list[float] | None,
    ) -> None:
        if not (frequency > 0 and 0 < duty < 1):
            raise ConfigError("frequency must be above 0, and duty between 0 and 1.")
        feet_w = feet.pos_w[0]
        places = to_local(asset.data.root_mat_w[0], feet_w - feet_w.mean(0))[:, :2]
        if phases is not None and len(phases) != len(places):
            raise ConfigError(f"phases has {len(phases)} values. Give one for each of the feet.")
        self._phases = _alternating(places) if phases is None else places.new_tensor(phases)
        for plane in env.config.get("agent", {}).get("mirror") or ():
            _require_mirrored(places, self._phases, plane)
        self._command_name = command_name
        self._strides_per_step = frequency * env.step_dt
        self._duty = duty

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        """(num_envs, feet): a half sine up in each swing, and one down in each stance.

        It is zero while the command is to stand.
        """
        strides = env.episode_length_buf.unsqueeze(1) * self._strides_per_step
        since_swing = (strides + self._phases) % 1 - (1 - self._duty)
        share = since_swing / torch.where(since_swing < 0, 1 - self._duty, self._duty)
        command = env.command_manager.get_command(self._command_name)
        moving = command.norm(dim=1, keepdim=True) >= STANDING_COMMAND_NORM
        return torch.sin(share * -math.pi) * moving


@selects("body", "geom", "site")
class GaitLift:
    """A reward for lifting each swinging foot over the ground near it, and keeping the others down.

    Args:
        command_name: The velocity command of the gait clock.
        frequency: Strides per second, in Hz.
        height: How far a swing peaks above the highest ground within `reach`, in m.
        std: The error at which the reward falls to 1/e, in m.
        asset_cfg: The robot and its feet: bodies, geoms or sites, with their origins at the soles.
        duty: The share of a stride for which a foot stands.
        phases: Each foot's head start, in strides. None: neighbours alternate.
        reach: How far round a foot the ground counts, in m.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        command_name: str,
        frequency: float,
        height: float,
        std: float,
        asset_cfg: SceneEntityCfg,
        duty: float = 0.5,
        phases: list[float] | None = None,
        reach: float = 0.18,
    ) -> None:
        if min(height, std) <= 0 or reach < 0:
            raise ConfigError("height and std must both be above 0, and reach 0 or more.")
        asset = env.scene.get(asset_cfg.name, Entity)
        self._feet = Points(env.scene, asset, asset_cfg.elements(asset))
        self._schedule = _Schedule(env, asset, self._feet, command_name, frequency, duty, phases)
        self._height = height
        self._std = std
        self._reach = reach

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        """exp(-Σ (foot's height - its target)² / std²), from 0 to 1. Shape (num_envs,)."""
        feet = self._feet.pos_w
        ground = env.scene.ground_near(feet, self._reach)
        swing = self._schedule(env).clamp_(min=0.0)
        target = torch.lerp(ground[..., 0], ground.amax(-1) + self._height, swing)
        return torch.exp((feet[..., 2] - target).square().sum(1) / -(self._std**2))


@selects("body", "geom", "site")
class GaitSupport:
    """A reward for putting the robot's weight on the feet that should stand.

    Args:
        command_name: The velocity command of the gait clock.
        frequency: Strides per second, in Hz.
        sensor_cfg: A contact sensor, and the feet among what it senses.
        duty: The share of a stride for which a foot stands.
        phases: Each foot's head start, in strides. None: neighbours alternate.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        command_name: str,
        frequency: float,
        sensor_cfg: SceneEntityCfg,
        duty: float = 0.5,
        phases: list[float] | None = None,
    ) -> None:
        self._sensor = contact_sensor(env, sensor_cfg)
        self._foot_ids = sensor_cfg.body_ids
        asset = env.scene.get(self._sensor.asset_name, Entity)
        feet = sensed_points(env, self._sensor, self._foot_ids)
        self._schedule = _Schedule(env, asset, feet, command_name, frequency, duty, phases)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        """From -1, with all the load on a foot in mid-swing, to 1. Shape (num_envs,)."""
        load = self._sensor.force[:, self._foot_ids]
        total = load.sum(1).clamp_(min=MIN_TOTAL_LOAD)
        return (load * self._schedule(env)).sum(1) / -total


def _alternating(places: Tensor) -> Tensor:
    """Phases by position, like a chessboard's colours. The left front foot swings first."""
    forward, leftward = places.unbind(1)
    is_right = leftward < 0
    if 2 * int(is_right.sum()) != len(places):
        raise ConfigError(
            f"the {len(places)} feet are not in pairs of a left and a right one. Give `phases`."
        )
    is_behind = (forward.unsqueeze(1) < forward) & (is_right.unsqueeze(1) == is_right)
    return (is_behind.sum(1) + is_right) % 2 / 2


def _require_mirrored(places: Tensor, phases: Tensor, plane: str) -> None:
    """Symmetry augmentation takes a gait's image to be the same gait half a stride later."""
    images = places * places.new_tensor(_REFLECTIONS.get(plane, (1.0, 1.0)))
    lags = (phases[torch.cdist(images, places).argmin(1)] - phases) % 1
    if not torch.allclose(lags, torch.full_like(lags, 0.5), atol=1e-3):
        raise ConfigError(
            f"in the {plane} mirror, this gait is not itself half a stride later. "
            f"Take {plane} out of agent.mirror."
        )
