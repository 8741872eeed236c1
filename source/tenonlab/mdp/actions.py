"""Actions that set the targets of joint servos."""

from typing import ClassVar, Literal

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import spread
from tenonlab.base.notices import warn_once
from tenonlab.base.schema import ConfigData, IntRange, Range
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers import ActionTerm
from tenonlab.math.masks import as_index, assign
from tenonlab.mdp._servos import require_servos
from tenonlab.sim.cfg import PerJoint
from tenonlab.sim.entity import Entity


class _JointAction(ActionTerm):
    """One action per joint: target = offset + scale × action, kept within `clip`."""

    target: ClassVar[Literal["pos", "vel", "effort"]]

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        asset_name: str = "robot",
        joint_names: str | list[str] = ".*",
        preserve_order: bool = False,
        scale: PerJoint = 1.0,
        offset: PerJoint = 0.0,
        clip: Range | dict[str, Range] | None = None,
        use_default_offset: bool = True,
        delay_substeps: IntRange = (0, 0),
    ) -> None:
        """`scale`, `offset` and `clip` are each one value, or a table by joint pattern.

        Args:
            asset_name: The entity.
            joint_names: Patterns that select the joints. Each must have a servo.
            preserve_order: Order the actions by the patterns, instead of as in the model.
            scale: The target's change per unit of action, in the target's unit.
            offset: The target at an action of zero, in the target's unit.
            clip: The target's [low, high]. It also sets the bounds of the action space.
            use_default_offset: Add the default pose to the offset of a position target. In Isaac
                Lab it takes the offset's place.
            delay_substeps: The [least, most] physics substeps by which a target reaches its servo
                late, drawn for each env once an episode. With a delay, the physics returns to
                Python at every substep, which costs time.
        """
        asset = env.scene.get(asset_name, Entity)
        ids = asset.find("joint", joint_names, preserve_order)
        require_servos(env.sim, asset, ids)
        self._warn_of_no_gain(env, asset, ids)
        names = [asset.joint_names[index] for index in ids]
        self.action_dim = len(ids)
        self._joint_names = names
        self._joint_ids = as_index(ids, env.device)
        self._targets: Tensor = getattr(asset.data, f"joint_{self.target}_target")

        self._scale = torch.tensor(spread(scale, names, "joint", 1.0), device=env.device)
        self._offset = torch.tensor(spread(offset, names, "joint", 0.0), device=env.device)
        if use_default_offset and self.target == "pos":
            self._offset += asset.data.default_joint_pos[0, self._joint_ids]

        self._clip: Tensor | None = None  # (2, joints)
        if clip is not None:
            limits = spread(clip, names, "joint", (-torch.inf, torch.inf))
            self._clip = torch.tensor(limits, device=env.device).T
            if self._scale.all():
                action_limits = (self._clip - self._offset) / self._scale
                low, high = action_limits.sort(dim=0).values.cpu()  # A negative scale swaps them.
                self.bounds = (low, high)

        self._delay: _DelayLine | None = None
        if delay_substeps != (0, 0):
            self._delay = _DelayLine(env, delay_substeps, self.action_dim)
            self.apply_every = 1

    def process_actions(self, actions: Tensor) -> None:
        targets = self._targets_for(actions)
        if self._delay is None:
            self._targets[:, self._joint_ids] = targets
        else:
            self._delay.newest.copy_(targets)

    def apply_actions(self) -> None:
        if self._delay is not None:
            self._targets[:, self._joint_ids] = self._delay.advance()

    def reset(self, mask: Tensor) -> None:
        if self._delay is not None:
            self._delay.reset(mask, self._targets[:, self._joint_ids])

    def processed_actions_of(self, actions: Tensor) -> Tensor:
        return self._targets[:, self._joint_ids] if self._delay is None else self._delay.newest

    def describe(self) -> ConfigData:
        return {
            "target": self.target,
            "joint_names": self._joint_names,
            "scale": self._scale.tolist(),
            "offset": self._offset.tolist(),
            "clip": None if self._clip is None else self._clip.T.tolist(),
        }

    def _targets_for(self, actions: Tensor) -> Tensor:
        """It is called once a control step. Both have shape (num_envs, joints)."""
        targets = torch.addcmul(self._offset, self._scale, actions)
        if self._clip is not None:
            low, high = self._clip
            targets.clamp_(low, high)
        return targets

    def _warn_of_no_gain(self, env: ManagerBasedRLEnv, asset: Entity, ids: list[int]) -> None:
        """Not refused, since an event may yet give the servos their gains."""
        events = env.cfg.task.events.values()
        if self.target == "effort" or any("gains" in event.func for event in events):
            return
        gain = "stiffness" if self.target == "pos" else "damping"
        gains = getattr(asset.data, f"joint_{gain}")[0].tolist()
        limp = [asset.joint_names[index] for index in ids if not gains[index]]
        if limp:
            warn_once(
                f"{env.state.key}: its targets have no effect on {', '.join(limp)}, whose servos "
                f"have no {gain}. Set `{gain}` under the robot's `actuators`."
            )


class JointPositionAction(_JointAction):
    """Position targets in rad or m: offset + scale × action, of shape (num_envs, joints).

    With `use_default_offset`, they are measured from the default pose. The servos need stiffness.
    """

    target = "pos"


class JointVelocityAction(_JointAction):
    """Velocity targets in rad/s or m/s: offset + scale × action, of shape (num_envs, joints).

    The servos' damping follows them. Give those servos no stiffness.
    """

    target = "vel"


class JointEffortAction(_JointAction):
    """Torques in N·m or forces in N: offset + scale × action, of shape (num_envs, joints).

    They are added to whatever the servos' gains give.
    """

    target = "effort"


class _DelayLine:
    """The targets of the last few substeps, newest first. Each env reads at a lag of its own."""

    def __init__(self, env: ManagerBasedRLEnv, substeps: tuple[int, int], size: int) -> None:
        self._least, self._most = substeps
        if not 0 <= self._least <= self._most:
            raise ConfigError(
                "delay_substeps must be [least, most] with 0 <= least <= most, "
                f"and is {list(substeps)}."
            )
        self._rng = env.rng
        self._line = env.state.zeros("delay_line", self._most + 1, size)
        self._lag = env.state.zeros("lag", 1, 1, dtype=torch.long)
        self.newest = self._line[:, 0]

    def advance(self) -> Tensor:
        """Move on by one substep, and return the targets that are due, (num_envs, size)."""
        due = self._line.take_along_dim(self._lag, dim=1)[:, 0]
        self._line[:, 1:] = self._line[:, :-1].clone()
        return due

    def reset(self, mask: Tensor, targets: Tensor) -> None:
        """Fill these envs' lines with `targets`, and draw their new lags."""
        assign(self._line, mask, targets.unsqueeze(1))
        assign(self._lag, mask, self._rng.integers(self._least, self._most, 1, 1))
