"""The privileged teacher's part for a plug that turns."""

from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.rotation import small_rotvec
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.scripted.turning import PRESS, TurningScript
from tenonlab_tasks.assembly.skill import turning

AT_ENTRY = 0.0003  # m above where the push ends


class TurnWhenIn(TurningScript):
    """The teacher's turn. It sees when the plug has truly gone as far as a push takes it."""

    def __init__(self, env: ManagerBasedRLEnv, action_name: str) -> None:
        super().__init__(env, action_name)
        self._parts = env.scene.get("parts", Parts)

    def tilt(self) -> Tensor:
        """(num_envs, 3) rad: the true rotation vector of the plug, less its measured turn."""
        return small_rotvec(self._parts.rotation @ turning.spin(self._state, self._plan).mT)

    def __call__(self, search: Tensor) -> Tensor:
        offset = self._parts.offset
        is_in = offset[:, 2] < self._plan.entry_height + AT_ENTRY
        return self._action(search, is_in, -offset[:, :2], PRESS)
