"""The action that drives the actuators which a robot's MJCF file declares."""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import match, spread
from tenonlab.base.schema import ConfigData
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers import ActionTerm
from tenonlab.math.masks import as_index
from tenonlab.sim.entity import Entity
from tenonlab.sim.file_actuators import Control, controls_of

_UNLIMITED = (-torch.inf, torch.inf)


class ActuatorAction(ActionTerm):
    """One action per control: ctrl = offset + scale × action, within the file's `ctrlrange`.

    A control has the meaning and the unit that the file gives it. An actuator with several inputs,
    such as a `<pid>`, has an action for each, called `ACTUATOR:INPUT`. `scale` and `offset` are
    each one value, or a table by the patterns of those names.

    Args:
        asset_name: The entity, whose robot file must have the key `file_actuators`.
        actuator_names: Patterns that select among those actuators.
        preserve_order: Order the actions by the patterns, instead of as in the file.
        scale: The control's change per unit of action.
        offset: The control at an action of zero.
        use_default_offset: Add the `ctrl` of the robot's `keyframe` to the offset.
        rescale_to_limits: Multiply the scale by half the `ctrlrange`, and add the middle of that
            range to the offset in place of the keyframe's. Actions within ±1 then span it.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        asset_name: str = "robot",
        actuator_names: str | list[str] = ".*",
        preserve_order: bool = False,
        scale: float | dict[str, float] = 1.0,
        offset: float | dict[str, float] = 0.0,
        use_default_offset: bool = True,
        rescale_to_limits: bool = False,
    ) -> None:
        controls = _select_controls(env, asset_name, actuator_names, preserve_order)
        self.action_dim = len(controls)
        self._names = [control.name for control in controls]
        self._ctrl = env.sim.ctrl
        self._columns = as_index([control.column for control in controls], env.device)

        limits = [control.limits or _UNLIMITED for control in controls]
        self._clip = torch.tensor(limits, device=env.device).T  # (2, actions)
        self._scale = torch.tensor(spread(scale, self._names, "actuator", 1.0), device=env.device)
        self._offset = torch.tensor(spread(offset, self._names, "actuator", 0.0), device=env.device)
        if rescale_to_limits:
            _require_limits(controls)
            self._scale *= (self._clip[1] - self._clip[0]) / 2
            self._offset += self._clip.mean(dim=0)
        elif use_default_offset:
            self._offset += self._offset.new_tensor([control.default for control in controls])
        if self._scale.all():
            action_limits = (self._clip - self._offset) / self._scale
            low, high = action_limits.sort(dim=0).values.cpu()  # A negative scale swaps them.
            self.bounds = (low, high)

    def process_actions(self, actions: Tensor) -> None:
        low, high = self._clip
        controls = torch.addcmul(self._offset, self._scale, actions)
        self._ctrl[:, self._columns] = controls.clamp_(low, high)

    def describe(self) -> ConfigData:
        return {
            "target": "ctrl",
            "actuator_names": self._names,
            "scale": self._scale.tolist(),
            "offset": self._offset.tolist(),
            "clip": self._clip.T.tolist(),
        }


def _select_controls(
    env: ManagerBasedRLEnv, asset_name: str, patterns: str | list[str], preserve_order: bool
) -> list[Control]:
    asset = env.scene.get(asset_name, Entity)
    names = asset.file_actuators
    if not names:
        raise ConfigError(
            f"'{asset.name}' uses none of its file's actuators. "
            "Give its robot file `file_actuators: true`."
        )
    controls = []
    for index in match(patterns, names, "actuator in `file_actuators`", preserve_order):
        controls += controls_of(env.sim.model, asset.name, names[index])
    if not controls:
        raise ConfigError("the selected actuators take no input. Change `actuator_names`.")
    return controls


def _require_limits(controls: list[Control]) -> None:
    unlimited = [control.name for control in controls if control.limits is None]
    if unlimited:
        raise ConfigError(
            f"rescale_to_limits needs a ctrlrange, and {', '.join(unlimited)} has none. "
            "Give it one in the file, or use `scale` instead."
        )
